"""`tune` from the wheel's Python against its program: the CPU time, and the bytes of `smallest`.

Run it in a Python that has the wheel. See docs/benchmarks.md.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from cases import CASES, ROOT, add_places, model_path, open_session, read_feed, sample_paths
from process import run_to_end
from results import print_table

import onnxtune

ROUNDS = 3
PROGRAM = Path(onnxtune.__file__).with_name("bin") / "onnxtune"
SCRIPT = """
import sys, time, numpy, onnxtune
model, data, out = sys.argv[1], numpy.load(sys.argv[2], mmap_mode="r"), sys.argv[3]
start = time.process_time()
onnxtune.tune(model, data=data, min_agreement=0.98, pick="smallest", jobs=1, output=out)
print(time.process_time() - start)
"""


def compare(model: Path, samples: Path, scratch: Path) -> list[str]:
    flags = ["--min-agreement", "98%", "--pick", "smallest", "--jobs", "1"]
    commands: list[list[str | Path]] = [
        [PROGRAM, "tune", model, "--data", samples, *flags, "-o"],
        [sys.executable, "-c", SCRIPT, model, samples],
    ]
    seconds: list[list[float]] = [[], []]
    calls = []
    files = set()
    for _ in range(ROUNDS):
        for command, own in zip(commands, seconds, strict=True):
            with tempfile.TemporaryDirectory(dir=scratch) as out:
                own.append(run_to_end([*command, out], scratch / "log.txt").cpu_seconds)
                files.add(Path(out, "smallest.onnx").read_bytes())
        calls.append(float((scratch / "log.txt").read_text().split()[-1]))
    program, call, python = map(statistics.median, (seconds[0], calls, seconds[1]))
    same = "the same" if len(files) == 1 else "DIFFERENT"
    return [f"{program:.1f}", f"{call / program:.2f}", f"{python / program:.2f}", same]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        samples = scratch / "samples.npy"
        example = ROOT / "examples/fashion-mnist"
        np.save(samples, np.load(example / "samples.npz")["image"][:, None] / np.float32(255))
        rows = [["The example", *compare(example / "model.onnx", samples, scratch)]]
        case = CASES["squeezenet"]
        inputs = open_session(model_path(case, args)).get_inputs()
        feeds = (read_feed(case, path, inputs) for path in sample_paths(case, "given", args))
        np.save(samples, np.concatenate([feed[inputs[0].name] for feed in feeds]))
        rows.append(["SqueezeNet", *compare(model_path(case, args), samples, scratch)])
    print_table(["Model", "Program, CPU s", "The call, x that", "The whole script", "Bytes"], rows)


if __name__ == "__main__":
    main()
