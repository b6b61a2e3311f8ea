"""The work of each MPI rank and the bytes that ranks exchange, on loopback.

All ranks share one core. Those that wait do not spin, so the CPU time of each is its own work, and
the busiest bounds the wall time on as many machines. See docs/benchmarks.md.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from cases import CASES, ROOT, add_places, all_images, model_path, write_list
from process import run_to_end
from results import print_table

MPIEXEC = ROOT / ".conda/bin/mpiexec"


def rows(title: str, words: list[str | Path], counts: list[int], out: Path) -> Iterator[list[str]]:
    command = [*words, "--jobs", "1", "--overwrite", "-o"]
    alone = run_to_end([*command, out / "1"], out / "log.txt").cpu_seconds
    yield [title, "1", f"{alone:.1f}", "", "1.0", "", ""]
    for count in counts:
        folder = out / str(count)
        run_to_end([MPIEXEC, "-n", str(count), *command, folder], out / "log.txt")
        record = folder / ("run.json" if words[1] == "tune" else "diff.json")
        ranks = json.loads(record.read_text())["ranks"]
        seconds = [rank["cpu_seconds"] for rank in ranks]
        same = ""
        if words[1] == "tune":
            models = {(place / "smallest.onnx").read_bytes() for place in (folder, out / "1")}
            same = "Yes" if len(models) == 1 else "No"
        yield [
            title,
            str(count),
            f"{max(seconds):.1f}",
            f"{sum(seconds[1:]) / (count - 1):.1f}",
            f"{alone / max(seconds):.1f}",
            f"{max(rank['bytes_sent'] for rank in ranks) / 1e6:.0f}",
            same,
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("--models", nargs="+", default=["squeezenet", "resnet18"])
    parser.add_argument("--ranks", nargs="+", type=int, default=[2, 4, 8])
    args = parser.parse_args()

    # Two cores of one machine slow each other down, which separate machines do not.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    table: list[list[str]] = []
    for case in (CASES[name] for name in args.models):
        with tempfile.TemporaryDirectory() as scratch:
            data = write_list(all_images(args), Path(scratch, "images.txt"))
            common: list[str | Path] = [model_path(case, args), "--data", data, *case.flags(0.95)]
            for command, more in {
                "tune": ["--pick", "smallest"],
                "diff": ["--engine", "ort", "--engine", "ort:opt=extended"],
            }.items():
                out = Path(tempfile.mkdtemp(dir=scratch))
                words = [args.program, command, *common, *more]
                table += rows(f"`{command}`, {case.name}", words, args.ranks, out)
    header = ["Run", "Ranks", "Busiest, CPU s", "Others, mean", "Speed-up", "Most MB sent"]
    print_table([*header, "Same `smallest.onnx`"], table)


if __name__ == "__main__":
    main()
