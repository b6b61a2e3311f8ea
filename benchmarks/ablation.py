"""What each technique buys: build onnxtune without it, and tune the two shared classifiers.

The sources are edited in a copy, so the product needs no switches. See docs/benchmarks.md.
"""

import argparse
import itertools
import json
import os
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import CASES, ROOT, add_places, given_data, model_path
from process import run_to_end
from results import print_table

MODELS = ("mobilenet", "squeezenet")
BUDGET = 0.98
# A file under src/, some text that it holds once, and what replaces that.
Edit = tuple[str, str, str]
WITHOUT: dict[str, list[Edit]] = {
    "Nothing": [],
    "Error-compensated rounding": [
        ("quant/lanes.cpp", "factor_->feedback.empty() || from == to", "true")
    ],
    "A scale for each block": [("quant/words.cpp", "kLeastWidth = 16", "kLeastWidth = 65536")],
    "Short names": [("graph/short_names.cpp", "kLeastSavedShare = 0.02", "kLeastSavedShare = 1")],
    "Gradients, with probes in their place": [
        ("tune/first_order.cpp", "if (directions.empty())", "if (true)")
    ],
    "Running plans mostly on close calls": [
        ("tune/explore.cpp", "kMinThinnedSplit = 150", "kMinThinnedSplit = SIZE_MAX")
    ],
}


def edited_sources(edits: list[Edit]) -> dict[str, str]:
    sources = {name: (ROOT / "src" / name).read_text() for name, _, _ in edits}
    for name, old, new in edits:
        if sources[name].count(old) != 1:
            raise SystemExit(f"src/{name} does not hold `{old}` exactly once")
        sources[name] = sources[name].replace(old, new)
    return sources


def build_with(edits: list[Edit], copy: Path) -> Path:
    every_file = {name for some in WITHOUT.values() for name, _, _ in some}
    plain = {name: (ROOT / "src" / name).read_text() for name in every_file}
    for name, source in (plain | edited_sources(edits)).items():
        if (copy / "src" / name).read_text() != source:
            (copy / "src" / name).write_text(source)
    env = os.environ | {"PATH": f"{ROOT / '.conda/bin'}{os.pathsep}{os.environ['PATH']}"}
    for words in (
        "--preset release --compile-no-warning-as-error -DONNXTUNE_BUILD_TESTS=OFF",
        "--build --preset release",
    ):
        subprocess.run(["cmake", *words.split()], cwd=copy, env=env, check=True, stdout=2)
    return copy / "build/bin/onnxtune"


def tune(program: Path, model: str, seed: int, args: argparse.Namespace) -> tuple[float, float]:
    """The size ratio, and the CPU seconds."""
    case = CASES[model]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        command: list[str | Path] = [program, "tune", model_path(case, args), "-o", out]
        command += ["--data", given_data(case, args, out), *case.flags(BUDGET)]
        command += ["--pick", "smallest", "--jobs", "1", "--seed", str(seed)]
        usage = run_to_end(command, out / "log.txt")
        pick = json.loads((out / "run.json").read_text())["picks"]["smallest"]
    return pick["size_ratio"], usage.cpu_seconds


def rows(args: argparse.Namespace, copy: Path) -> Iterator[list[str]]:
    programs = {
        name: Path(shutil.copy(build_with(edits, copy), copy / f"program-{i}"))
        for i, (name, edits) in enumerate(WITHOUT.items())
    }
    # Seed by seed, so that a machine whose speed drifts treats all builds alike.
    runs = list(itertools.product(range(args.seeds), MODELS, programs))
    with ThreadPoolExecutor(args.workers) as pool:
        figures = pool.map(lambda run: tune(programs[run[2]], run[1], run[0], args), runs)
        results = dict(zip(runs, figures, strict=True))
    for name in programs:
        cells = [name]
        for model in MODELS:
            sizes, times = zip(*(results[s, model, name] for s in range(args.seeds)), strict=True)
            cells += [f"{statistics.fmean(sizes):.3f}", f"{statistics.fmean(times):.1f}"]
        yield cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=1, help="runs at once")
    args = parser.parse_args()

    for edits in WITHOUT.values():
        edited_sources(edits)
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch)
        for name in ("adapters", "cmake", "include", "src", "targets"):
            shutil.copytree(ROOT / name, copy / name)
        for name in ("CMakeLists.txt", "CMakePresets.json"):
            shutil.copy(ROOT / name, copy)
        (copy / ".conda").symlink_to(ROOT / ".conda")
        table = list(rows(args, copy))
    heads = [head for model in MODELS for head in (f"{CASES[model].name}: size", "CPU s")]
    print_table(["Without", *heads], table)


if __name__ == "__main__":
    main()
