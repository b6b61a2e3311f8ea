"""The side-by-side results as Markdown, and the targets that onnxtune is held to."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cases import CASES

NAMES = {
    "onnxtune": "onnxtune",
    "ort-static": "ONNX Runtime, static",
    "ort-percentile": "ONNX Runtime, percentile",
    "ort-dynamic": "ONNX Runtime, dynamic",
    "nncf": "NNCF",
    "nncf-bias": "NNCF, full bias correction",
    "seqto": "SeQTO's loop",
}
# The most that a pick's size or latency may be.
LIMITS = {
    ("mobilenet", 0.95, "smallest"): 0.27,
    ("mobilenet", 0.98, "smallest"): 0.38,
    ("squeezenet", 0.98, "smallest"): 0.265,
    ("resnet18", 0.95, "smallest"): 0.22,
    ("resnet50", 0.95, "smallest"): 0.22,
    ("squeezenet", 0.95, "fastest"): 0.75,
    ("mobilenet", 0.9, "fastest"): 0.92,
}
LEAST_SPEEDUP = 7
Target = tuple[str, str, bool | None]  # Its name, the figure, and whether it is met, if measured.


class Row(NamedTuple):
    model: str
    tool: str
    pick: str
    budget: float  # 0 for a tool that takes none.
    seed: int
    outcome: str
    cpu_seconds: float
    wall_seconds: float
    megabytes: float
    # All 0 if there is no model.
    fidelity: float = 0
    size: float = 0
    latency: float = 0
    first_pass_seconds: float = 0  # When SeQTO's loop first kept the budget, on its own images.


def print_table(heads: list[str], rows: Iterable[list[str]]) -> None:
    print("| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|")
    for cells in rows:
        print("| " + " | ".join(cells) + " |", flush=True)
    print()


def cells_of(row: Row) -> list[str]:
    case = CASES[row.model]
    figures = ["no model" if row.outcome in ("done", "capped") else row.outcome, "", ""]
    if row.size:
        missed = " (missed)" if row.fidelity < row.budget else ""
        figures = [case.describe(row.fidelity) + missed, f"{row.size:.3f}", f"{row.latency:.2f}"]
    return [
        case.name,
        case.describe(row.budget) if row.budget else "",
        NAMES[row.tool] + f" {row.pick}".rstrip() + (f", seed {row.seed}" if row.seed else ""),
        *figures,
        f"{row.cpu_seconds:.1f}"
        + (" (cap)" if row.outcome == "capped" else "")
        + (f"; first pass at {row.first_pass_seconds:.0f}" if row.first_pass_seconds else ""),
        f"{row.megabytes:.0f}",
    ]


def print_rows(rows: list[Row]) -> None:
    ordered = sorted(rows, key=lambda row: (list(CASES).index(row.model), -row.budget))
    heads = ["Model", "Budget", "Tool", "Unseen", "Size", "Latency", "CPU s", "MB"]
    print_table(heads, map(cells_of, ordered))


def speedups(ours: Row, rows: list[Row]) -> Iterator[Target]:
    """Against the quicker of NNCF's settings, and against SeQTO's loop."""
    for peer in ("nncf", "seqto"):
        times = [
            row.cpu_seconds
            for row in rows
            if row.tool.startswith(peer) and (row.model, row.budget) == (ours.model, ours.budget)
            if row.outcome != "failed"
        ]
        name = f"{CASES[ours.model].name} at 98%: {LEAST_SPEEDUP}x less CPU than {NAMES[peer]}"
        if times and ours.size:
            ratio = min(times) / ours.cpu_seconds
            yield name, f"{ratio:.1f}x", ratio >= LEAST_SPEEDUP
        else:
            yield name, "", None


def beats(peer: Row, ours: Row) -> bool:
    return peer.fidelity > ours.fidelity and peer.size < ours.size and peer.latency < ours.latency


def targets(rows: list[Row]) -> Iterator[Target]:
    ours = [row for row in rows if row.tool == "onnxtune"]
    for row in ours:
        if CASES[row.model].shared and (row.budget, row.pick) == (0.98, "smallest"):
            yield from speedups(row, rows)
        if limit := LIMITS.get((row.model, row.budget, row.pick)):
            figure = row.size if row.pick == "smallest" else row.latency
            name = f"{CASES[row.model].name} at {row.budget:.0%}: {row.pick} at most {limit}"
            yield name, f"{figure:.3f}", 0 < figure <= limit
    kept = sum(row.fidelity >= row.budget for row in ours)
    yield (
        "Every pick keeps its budget",
        f"{kept} of {len(ours)}",
        kept == len(ours) if ours else None,
    )
    # Stricter than beating the whole front.
    peers = [row for row in rows if row.tool != "onnxtune" and row.size]
    pairs = [(peer, row) for peer in peers for row in ours if peer.model == row.model]
    beaten = len({row for peer, row in pairs if beats(peer, row)})
    name = "No pick is beaten by a peer in error, size and latency at once"
    yield name, f"{beaten} of {len(ours)} are", beaten == 0 if pairs else None


def print_targets(rows: list[Row]) -> bool:
    """Returns whether all are met."""
    found = list(targets(rows))
    words = {True: "met", False: "MISSED", None: "not measured"}
    cells = ([name, figure, words[met]] for name, figure, met in found)
    print_table(["Target", "Measured", ""], cells)
    return all(met for _, _, met in found)
