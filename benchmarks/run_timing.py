"""The time that `onnxtune run` reports, against stock Python onnxruntime on the same inputs."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import onnx
from cases import CASES, add_places, model_path, open_session
from results import print_table

WARMUP, RUNS = 10, 100
ENGINES = ["ort", "exec:{program} worker"]


def python_median(model: Path, inputs: Path) -> float:
    session = open_session(model)
    feed = {
        value.name: onnx.numpy_helper.to_array(onnx.load_tensor(inputs / f"input_{i}.pb"))
        for i, value in enumerate(session.get_inputs())
    }
    seconds = []
    for _ in range(WARMUP + RUNS):
        start = time.perf_counter()
        session.run(None, feed)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[WARMUP:])


def our_median(program: Path, model: Path, engine: str, inputs: Path) -> float:
    images = inputs.parent / "images"
    words = [program, "run", model, "--engine", engine, "-w", WARMUP, "-n", RUNS, "--json"]
    words += ["--data", images, "--samples", 1, "--preprocess", "unit", "--save-ref", inputs]
    printed = subprocess.run(list(map(str, words)), capture_output=True, check=True).stdout
    return json.loads(printed)["timing"]["all"]["median"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch, "inputs")
        Path(scratch, "images").symlink_to(args.shared / "imagenet-val/data")
        for name in ("mobilenet", "squeezenet", "ultraface"):
            model = model_path(CASES[name], args)
            row = [name]
            for engine in (spec.format(program=args.program) for spec in ENGINES):
                ratios = [
                    our_median(args.program, model, engine, inputs) / python_median(model, inputs)
                    for _ in range(args.rounds)
                ]
                row.append(f"{statistics.median(ratios):.3f}")
            rows.append(row)
    print_table(["Model", "In process", "Through a worker"], rows)


if __name__ == "__main__":
    main()
