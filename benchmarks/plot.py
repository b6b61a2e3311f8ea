"""The README's plot: what each tool made of the two shared classifiers at 98%, and how soon."""

from pathlib import Path

from cases import CASES
from results import NAMES, Row

MODELS = ("mobilenet", "squeezenet")
BUDGET = 0.98
OURS, KEPT, MISSED = "#1f66c9", "#566072", "#c62f35"


def draw(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    shown = [
        [
            row
            for row in rows
            if row.model == model and row.budget in (0, BUDGET) and row.pick in ("", "smallest")
            if row.seed == 0
        ]
        for model in MODELS
    ]
    if not all(shown):
        return
    figure = Figure((9, 4.6), layout="constrained")
    grid = figure.subplots(2, 2, sharex="col", sharey="row", height_ratios=list(map(len, shown)))
    for model, own, (sizes, times) in zip(MODELS, shown, grid, strict=True):
        names = [NAMES[row.tool] for row in own]
        colours = [MISSED if r.fidelity < BUDGET else OURS if r.pick else KEPT for r in own]
        labels = [f"{r.size:.2f} at {r.fidelity:.1%}" if r.size else "no model" for r in own]
        sizes.bar_label(sizes.barh(names, [r.size for r in own], color=colours), labels, padding=4)
        seconds = [row.cpu_seconds for row in own]
        labels = [f"{r.cpu_seconds:.1f} s" + (" (cap)" * (r.outcome == "capped")) for r in own]
        times.bar_label(times.barh(names, seconds, color=colours), labels, padding=4)
        sizes.set_title(CASES[model].name, loc="left", fontweight="bold")
        sizes.invert_yaxis()
        sizes.set(xlim=(0, 1.45), xticks=[0, 0.25, 0.5, 0.75, 1])
        times.margins(x=0.15)
        for axes in (sizes, times):
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(axis="y", length=0)
    grid[1][0].set_xlabel("Size against float, and agreement on unseen images")
    grid[1][1].set_xlabel("CPU seconds")
    figure.suptitle("Asked to keep 98% of answers. Red bars did not.")
    figure.savefig(path, dpi=130, metadata={"Software": None})
