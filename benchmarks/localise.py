"""How often `diff --layers` names the node that `mutate` changed, and what memory it takes."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from cases import (
    CASES,
    ROOT,
    Case,
    Feed,
    add_places,
    given_data,
    model_path,
    open_session,
    read_feed,
    sample_paths,
)
from process import run_to_end
from results import print_table

SAMPLES = 8
SAME_DB = 120
MODELS = ["mobilenet", "squeezenet", "ultraface", "resnet18", "minilm", "silero"]


def call(*words: Any) -> Any:
    done = subprocess.run([*map(str, words), "--json"], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def results_of(model: Path, feeds: list[Feed]) -> list[Any]:
    session = open_session(model)
    return [output for feed in feeds for output in session.run(None, feed)]


def differ(expected: list[Any], actual: list[Any]) -> bool:
    """Judged by stock onnxruntime and NumPy, not by onnxtune."""
    import numpy as np

    with np.errstate(all="ignore"):
        return any(
            not np.sum((a.astype(float) - b) ** 2)
            <= np.sum(a.astype(float) ** 2) / 10 ** (SAME_DB / 10)
            for a, b in zip(expected, actual, strict=True)
        )


def measure_blame(case: Case, options: argparse.Namespace, scratch: Path) -> list[int]:
    """Mutants, those that change the output, those named, and false blames."""
    import numpy as np

    sys.path.append(str(ROOT / "tools"))
    from scramble import scramble

    model, data, copy = model_path(case, options), scratch / "data", scratch / "copy.onnx"
    inputs = open_session(model).get_inputs()
    paths = sample_paths(case, "given", options)[::25][:SAMPLES]
    feeds = [read_feed(case, path, inputs) for path in paths]
    data.mkdir()
    for number, feed in enumerate(feeds):
        np.savez(data / f"{number}.npz", **feed)

    def blamed(other: Path, *engines: str) -> str | None:
        scramble(other, copy, options.seed)
        record = call(options.program, "diff", model, copy, "--data", data, "--layers", *engines)
        found = record["comparisons"][-1]
        if found["layers"] is None:
            raise SystemExit(f"{other}: {found['layers_problem']}")
        return found["first_divergence"] and found["first_divergence"]["path"]

    words = ["--count", options.count, "--seed", options.seed, "-o", scratch / "mutants"]
    mutants = call(options.program, "mutate", model, *words)["mutants"]
    expected = results_of(model, feeds)
    changing = named = 0
    false = int(blamed(model) is not None)
    false += blamed(model, "--engine", "ort:opt=none", "--engine", "ort") is not None
    for mutant in mutants:
        file = scratch / "mutants" / mutant["file"]
        try:
            changes = differ(expected, results_of(file, feeds))
        except Exception:  # onnxruntime's errors have no common base.
            print(f"{case.name}, {mutant['file']}: crashes on these samples")
            continue
        node = blamed(file)
        changing += changes
        named += changes and node == mutant["path"]
        false += not changes and node not in (None, mutant["path"])
        if node != mutant["path"] and (changes or node):
            print(f"{case.name}, {mutant['path']}, {mutant['change']}: blamed {node}")
    return [len(mutants), changing, named, false]


def measure_memory(options: argparse.Namespace, scratch: Path) -> None:
    case = CASES["resnet50"]
    command = [options.program, "diff", model_path(case, options), "--layers", "--engine", "ort"]
    command += ["--engine", "ort:opt=none", "--preprocess", case.data]
    command += ["--data", given_data(case, options, scratch)]
    rows = []
    for count in ("20", "200"):
        usage = run_to_end([*command, "--samples", count, "-o", scratch / count], scratch / "log")
        rows.append([count, f"{usage.megabytes:.0f}", f"{usage.wall_seconds:.0f}"])
    print_table(["Samples of ResNet-50", "Peak MB", "Seconds"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("parts", nargs="*", default=["memory", *MODELS], help="memory, or models")
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rows = []
    for part in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            if part == "memory":
                measure_memory(options, Path(scratch))
            else:
                counts = measure_blame(CASES[part], options, Path(scratch))
                rows.append([CASES[part].name, *map(str, counts)])
    print_table(["Model", "Mutants", "Change the output", "Named first", "False blames"], rows)


if __name__ == "__main__":
    main()
