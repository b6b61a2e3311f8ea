"""Tune a detector, a voice detector, two transformers and a ResNet, and judge on unseen samples.

It takes the folder that prepare.py made. The judge is Pillow and stock Python onnxruntime. It
prints a Markdown table, and exits with 1 if a row misses its target. See docs/benchmarks.md.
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
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
Feed = dict[str, Any]


class Case(NamedTuple):
    name: str
    model: str | Path
    data: str
    options: str
    limit: float  # Of the size ratio.


def cases(folder: Path, shared: Path) -> list[Case]:
    detector = "--min-sqnr 30 --preprocess inception --resize stretch"
    resnet = "--min-agreement 98% --preprocess imagenet"
    minilm = "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
    return [
        Case("UltraFace", shared / "models/ultraface_rfb320.onnx", "images", detector, 0.45),
        Case("Silero VAD", shared / "models/silero_vad.onnx", "speech", "--min-sqnr 30", 0.45),
        Case("MiniLM", minilm, "text", "--min-cosine 0.99", 0.30),
        Case("ResNet-18", folder / "resnet18.onnx", "images", resnet, 0.30),
        Case("DistilBERT", folder / "distilbert.onnx", "text", "--min-agreement 98%", 0.30),
    ]


def tune(args: argparse.Namespace, case: Case, out: Path) -> float:
    """Returns the peak memory in MB."""
    command = [args.program, "tune", case.model, "--data", args.folder / f"{case.data}-tuned"]
    process = subprocess.Popen([*command, *case.options.split(), "-o", out], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"onnxtune failed on {case.name}")
    return usage.ru_maxrss * 1024 / 1e6


def unseen_feeds(folder: Path, case: Case, session: Any) -> list[Feed]:
    # Imported late: a child's peak memory starts from its parent's.
    import numpy as np
    from PIL import Image

    source, inputs = folder / f"{case.data}-unseen", session.get_inputs()
    if source.is_dir():
        return [
            {i.name: np.load(path)[i.name] for i in inputs} for path in sorted(source.iterdir())
        ]
    mean, deviation = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    if "inception" in case.options:
        mean = deviation = [0.5]
    feeds = []
    for path in source.read_text().splitlines():
        size = inputs[0].shape[:1:-1]
        image = Image.open(path).convert("RGB").resize(size, Image.Resampling.BILINEAR)
        scaled = (np.asarray(image) / 255 - mean) / deviation
        feeds.append({inputs[0].name: scaled.transpose(2, 0, 1)[None].astype(np.float32)})
    return feeds


def fidelity(case: Case, expected: list[Any], actual: list[Any]) -> tuple[str, bool]:
    """The budget's figure, and whether it holds: for agreement, within two standard errors."""
    option, limit = case.options.replace("%", "e-2").split()[:2]
    outputs = [
        [(want[i].ravel(), got[i].ravel()) for want, got in zip(expected, actual, strict=True)]
        for i in range(len(expected[0]))
    ]
    if option == "--min-agreement":
        share = statistics.fmean(a.argmax() == b.argmax() for a, b in outputs[0])
        error = math.sqrt(float(limit) * (1 - float(limit)) / len(expected))
        return f"{share:.1%}", share >= float(limit) - 2 * error
    if option == "--min-cosine":
        cosine = statistics.fmean(a @ b / math.sqrt((a @ a) * (b @ b)) for a, b in outputs[0])
        return f"{cosine:.4f}", cosine >= float(limit)
    decibels = min(
        10 * math.log10(sum(a @ a for a, _ in pairs) / sum((a - b) @ (a - b) for a, b in pairs))
        for pairs in outputs
        if any((a != b).any() for a, b in pairs)
    )
    return f"{decibels:.1f} dB", decibels >= float(limit)


def judge(folder: Path, case: Case, out: Path, megabytes: float) -> bool:
    from held_out import open_session

    def timed(session: Any, feed: Feed) -> tuple[Any, float]:
        start = time.perf_counter()
        return session.run(None, feed), time.perf_counter() - start

    record = json.loads((out / "run.json").read_text())
    original = open_session(record["model"]["path"], 1)
    feeds = unseen_feeds(folder, case, original)
    cells, met = [case.name, " ".join(case.options.split()[:2])], True
    for pick in ("smallest", "fastest"):
        tuned = open_session(out / f"{pick}.onnx", 1)
        runs = [(*timed(original, feed), *timed(tuned, feed)) for feed in feeds]
        expected, before, actual, after = map(list, zip(*runs, strict=True))
        size = (out / f"{pick}.onnx").stat().st_size / record["model"]["bytes"]
        latency = statistics.median(b / a for a, b in zip(before, after, strict=True))
        exact = record["picks"][pick]["point"] == 0
        figure, kept = ("float", True) if exact else fidelity(case, expected, actual)
        cells += [f"{size:.3f}" if pick == "smallest" else f"{latency:.2f}", figure]
        met = met and kept and (pick == "fastest" or size <= case.limit)
    cells += [f"{record['seconds']:.0f}", f"{megabytes:.0f}"]
    print("| " + " | ".join(cells) + (" |" if met else " | MISSED"), flush=True)
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/onnxtune")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    args = parser.parse_args()

    chosen = [c for c in cases(args.folder, args.shared) if not args.only or c.name in args.only]
    with tempfile.TemporaryDirectory() as scratch:
        peaks = [tune(args, case, Path(scratch, case.name)) for case in chosen]
        print("| Model | Budget | smallest: size | Unseen | fastest: latency | Unseen | s | MB |")
        print("|---" * 8 + "|")
        results = [
            judge(args.folder, case, Path(scratch, case.name), peak)
            for case, peak in zip(chosen, peaks, strict=True)
        ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
