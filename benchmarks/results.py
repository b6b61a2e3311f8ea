"""The side-by-side results as Markdown."""

import statistics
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
        NAMES[row.tool] + f" {row.pick}".rstrip(),
        *figures,
        f"{row.cpu_seconds:.1f}"
        + (" (cap)" if row.outcome == "capped" else "")
        + (f"; first pass at {row.first_pass_seconds:.0f}" if row.first_pass_seconds else ""),
        f"{row.megabytes:.0f}",
    ]


def print_rows(rows: list[Row]) -> None:
    first = [row for row in rows if row.seed == 0 and row.pick != "balanced"]
    ordered = sorted(first, key=lambda row: (list(CASES).index(row.model), -row.budget))
    heads = ["Model", "Budget", "Tool", "Unseen", "Size", "Latency", "CPU s", "MB"]
    print_table(heads, map(cells_of, ordered))


def keeps_budget(row: Row, budget: float) -> bool:
    return row.size > 0 and row.fidelity >= budget


def best_peer(peers: list[Row], budget: float, column: str) -> str:
    """The best of those that kept the budget, and a better one that did not."""

    def best_of(rows: list[Row]) -> Row | None:
        return min(rows, key=lambda row: getattr(row, column), default=None)

    def words(row: Row) -> str:
        return f"{getattr(row, column):.2f} ({NAMES[row.tool]})"

    kept = best_of([row for row in peers if keeps_budget(row, budget)])
    best = best_of([row for row in peers if row.size])
    missed = f"; {words(best)} at {CASES[best.model].describe(best.fidelity)}" if best else ""
    return (words(kept) if kept else "none") + (missed if best is not kept else "")


def leading_rows(rows: list[Row]) -> Iterator[list[str]]:
    for model, case in CASES.items():
        budget = case.budgets[0]
        own = [r for r in rows if r.model == model and r.budget in (0, budget) and r.seed == 0]
        picks = {row.pick: row for row in own}
        if not {"smallest", "fastest"} <= picks.keys():
            continue
        peers = [row for row in own if not row.pick]
        searches = [row.cpu_seconds for row in peers if row.tool.startswith("nncf")]
        yield [
            f"{case.name}, {case.describe(budget)}",
            *(f"{picks['smallest'].size:.3f}", best_peer(peers, budget, "size")),
            *(f"{picks['fastest'].latency:.2f}", best_peer(peers, budget, "latency")),
            *(f"{picks['smallest'].cpu_seconds:.1f}", f"{min(searches):.1f}" if searches else ""),
        ]


def print_leading_rows(rows: list[Row]) -> None:
    heads = ["Model, budget", "`smallest`", "Best peer", "`fastest`", "Best peer"]
    print_table([*heads, "CPU s to `smallest`", "NNCF"], leading_rows(rows))


def seed_rows(rows: list[Row]) -> Iterator[list[str]]:
    groups: dict[tuple[str, float, str], list[Row]] = {}
    for row in rows:
        if row.pick:
            groups.setdefault((row.model, row.budget, row.pick), []).append(row)
    for (model, budget, pick), own in groups.items():
        case = CASES[model]
        figures = [row.latency if pick == "fastest" else row.size for row in own]
        yield [
            *(case.name, case.describe(budget), f"`{pick}`"),
            f"{sum(keeps_budget(row, budget) for row in own)} of {len(own)}",
            case.describe(min(row.fidelity for row in own)),
            f"{statistics.median(figures):.3f} ({min(figures):.3f} to {max(figures):.3f})",
        ]


def print_seeds(rows: list[Row]) -> None:
    heads = ["Model", "Budget", "Pick", "Kept", "Worst", "Size, or for `fastest` latency"]
    print_table(heads, seed_rows(rows))
