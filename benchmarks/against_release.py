"""onnxtune against an earlier build: the CPU time of `quantize`, and what a file takes to load.

Run side_by_side.py first, since this loads the files that it left. See docs/benchmarks.md.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from cases import CASES, ROOT, absolute, add_places, model_path, sample_paths, write_list
from process import run_to_end
from results import print_table

SAMPLES = 128
LOADS = 7
LOAD = """
import sys, time, onnxruntime
def peak():
    return next(int(row.split()[1]) for row in open("/proc/self/status") if "VmHWM" in row)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
onnxruntime.InferenceSession(sys.argv[1], options)
before, start = peak(), time.process_time()
onnxruntime.InferenceSession(sys.argv[2], options)
print(time.process_time() - start, (peak() - before) / 1000)
"""


def write_letterboxed(images: list[Path], file: Path) -> Path:
    """As YOLOX takes them. Release 0.2.0 cannot do that itself."""
    import numpy as np
    from PIL import Image, ImageOps

    def pixels(path: Path) -> np.ndarray:
        image = Image.open(path).convert("RGB")
        padded = ImageOps.pad(image, (416, 416), color=(114, 114, 114), centering=(0, 0))
        return np.asarray(padded, np.float32)[..., ::-1].transpose(2, 0, 1)

    np.save(file, np.stack([pixels(path) for path in images]))
    return file


def quantize_rows(args: argparse.Namespace, scratch: Path) -> Iterator[list[str]]:
    photos = sorted((args.shared / "tasks/coco-yolo").rglob("*.jpg"))[:SAMPLES]
    images = sample_paths(CASES["dinov2"], "given", args)[:SAMPLES]
    jobs: dict[str, list[str | Path]] = {
        "YOLOX-Nano to `int8`": [
            *(args.shared / "models/yolox_nano.onnx", "--to", "int8"),
            *("--data", write_letterboxed(photos, scratch / "photos.npy")),
        ],
        "DINOv2 to `int8-dynamic`": [
            *(model_path(CASES["dinov2"], args), "--to", "int8-dynamic"),
            *("--data", write_list(images, scratch / "images.txt")),
            *("--preprocess", "imagenet", "--resize", "stretch"),
        ],
    }
    for name, words in jobs.items():
        seconds = []
        for program in (args.earlier, args.program):
            out = Path(tempfile.mkdtemp(dir=scratch))
            command = [program, "quantize", *words, "--jobs", "1", "-o", out / "model.onnx"]
            seconds.append(run_to_end(command, out / "log.txt").cpu_seconds)
        yield [name, *(f"{one:.1f}" for one in seconds), f"{seconds[1] / seconds[0]:.2f}"]


def load_cost(model: Path) -> tuple[float, float]:
    """CPU seconds and MB, in a process that has loaded a tiny model."""
    tiny = ROOT / "examples/fashion-mnist/model.onnx"
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", LOAD, tiny, model]).split()
    return float(seconds), float(megabytes)


def load_rows(args: argparse.Namespace, scratch: Path) -> Iterator[list[str]]:
    for name in ("mobilenet", "squeezenet", "resnet18", "resnet50", "minilm"):
        case, w6 = CASES[name], scratch / f"{name}.onnx"
        command = [args.earlier, "quantize", model_path(case, args), "--to", "w6", "-o", w6]
        run_to_end(command, scratch / "log.txt")
        smallest = args.out / f"{name}_onnxtune_{case.budgets[0]}_0/smallest.onnx"
        rounds = [(*load_cost(w6), *load_cost(smallest)) for _ in range(LOADS)]
        old_time, old_peak, time, peak = map(min, zip(*rounds, strict=True))
        yield [case.name, f"{time / old_time:.2f}", f"{peak / old_peak:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=absolute, help="the earlier build's program")
    parser.add_argument("--out", type=Path, default=ROOT / "build/bench")
    parser.add_argument("--only", choices=["quantize", "load"])
    add_places(parser)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.only != "load":
            heads = ["`quantize`", "Earlier, CPU s", "Now", "Ratio"]
            print_table(heads, quantize_rows(args, Path(scratch)))
        if args.only != "quantize":
            heads = ["`smallest` over the earlier `w6`", "Time to load", "Peak memory"]
            print_table(heads, load_rows(args, Path(scratch)))


if __name__ == "__main__":
    main()
