"""Tune the two ImageNet classifiers on 800 images, and judge the saved files on 500 others.

The judge shares no code with onnxtune: it is Pillow and stock Python onnxruntime. It prints a
Markdown table, and exits with 1 if a row misses its target. See docs/benchmarks.md.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TUNED_IMAGES = 800
MAX_SECONDS = 60
MAX_MEGABYTES = 1000


@dataclass(frozen=True)
class Case:
    model: str
    preprocess: str
    agreement: int
    pick: str
    limit: float  # Of the size ratio for smallest, and of the latency ratio for fastest.


CASES = [
    Case("mobilenet_v1_025", "inception", 95, "smallest", 0.30),
    Case("mobilenet_v1_025", "inception", 98, "smallest", 0.45),
    Case("squeezenet1_1", "caffe", 98, "smallest", 0.30),
    Case("squeezenet1_1", "caffe", 92, "fastest", 0.75),
]


@dataclass(frozen=True)
class Run:
    case: Case
    seed: int
    original: Path
    tuned: Path
    verdict: str
    seconds: float
    megabytes: float


def tune(args: argparse.Namespace, case: Case, seed: int, images: Path) -> Run:
    original = args.shared / "models" / f"{case.model}.onnx"
    out = Path(tempfile.mkdtemp(dir=images.parent))
    command = [args.program, "tune", original, "--data", images, "--preprocess", case.preprocess]
    command += ["--min-agreement", f"{case.agreement}%", "--seed", str(seed), "-o", out]
    command += [] if args.all_picks else ["--pick", case.pick]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"onnxtune failed on {case}")
    pick = json.loads((out / "run.json").read_text())["picks"][case.pick]
    megabytes = usage.ru_maxrss * 1024 / 1e6
    return Run(case, seed, original, out / pick["file"], pick["verdict"], seconds, megabytes)


def open_session(path: Path, threads: int = 0) -> Any:
    # Imported late: a child's peak memory starts from its parent's.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options)


def read_image(path: Path, size: int, preprocess: str) -> dict[str, Any]:
    import numpy as np
    from PIL import Image

    image = Image.open(path).convert("RGB").resize((size, size), Image.Resampling.BILINEAR)
    rgb = np.asarray(image, np.float32)
    scaled = rgb[..., ::-1] - [104, 117, 123] if preprocess == "caffe" else rgb / 127.5 - 1
    return {"input": np.ascontiguousarray(scaled.transpose(2, 0, 1)[None], np.float32)}


def latency_ratio(run: Run, feed: dict[str, Any]) -> float:
    def seconds(session: Any) -> float:
        start = time.perf_counter()
        for _ in range(4):
            session.run(None, feed)
        return time.perf_counter() - start

    tuned, original = open_session(run.tuned, 1), open_session(run.original, 1)
    return statistics.median(seconds(tuned) / seconds(original) for _ in range(31))


def judge(run: Run, unseen: list[Path]) -> bool:
    """Print the run's row, and return whether it meets every target."""
    case = run.case
    original, tuned = open_session(run.original), open_session(run.tuned)
    side = original.get_inputs()[0].shape[-1]
    feeds = [read_image(path, side, case.preprocess) for path in unseen]
    answers = [[s.run(None, feed)[0].argmax() for feed in feeds] for s in (original, tuned)]
    agreement = sum(int(a == b) for a, b in zip(*answers, strict=True)) / len(feeds)
    size = run.tuned.stat().st_size / run.original.stat().st_size
    latency = latency_ratio(run, feeds[0])

    budget = case.agreement / 100
    met = (
        agreement >= budget - 2 * math.sqrt(budget * (1 - budget) / len(feeds))
        and (size if case.pick == "smallest" else latency) <= case.limit
        and run.seconds < MAX_SECONDS
        and run.megabytes < MAX_MEGABYTES
    )
    print(
        f"| {case.model} | {case.agreement}% | {case.pick} | {run.seed} | {size:.3f} "
        f"| {latency:.2f} | {agreement:.1%} | {run.verdict} | {run.seconds:.0f} "
        f"| {run.megabytes:.0f} |{'' if met else ' MISSED'}",
        flush=True,
    )
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/onnxtune")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--all-picks", action="store_true", help="tune for all three picks")
    args = parser.parse_args()

    folder = (args.shared / "imagenet-val").resolve()
    rows = [line.split(",") for line in (folder / "dataset.txt").read_text().splitlines()]
    with tempfile.TemporaryDirectory() as scratch:
        images = Path(scratch) / "images.txt"
        images.write_text("".join(f"{folder / n},{c}\n" for n, c in rows[:TUNED_IMAGES]))
        runs = [tune(args, case, seed, images) for case in CASES for seed in args.seeds]
        print("| Model | Budget | Pick | Seed | Size | Latency | Agreement | Verdict | s | MB |")
        print("|---" * 10 + "|")
        results = [judge(run, [folder / n for n, _ in rows[TUNED_IMAGES:]]) for run in runs]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
