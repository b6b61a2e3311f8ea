"""How tune's cost grows with samples and layers, falls with threads, and compares with inference.

It prints a Markdown table, and exits with 1 if a row misses its target. See docs/benchmarks.md.
"""

import argparse
import itertools
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cases import CASES, add_places, all_images, model_path, open_session, read_feed, write_list
from process import Usage, run_to_end
from results import print_table

SQUEEZENET = CASES["squeezenet"]
IMAGES = 1000
LAYERS = 30
Figure = tuple[str, str, float, float]  # What, of what, the figure, and its limit.


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own: a child's peak memory starts from its parent's."""
    with multiprocessing.Pool(1) as pool:
        return pool.apply(work, arguments)


def float_pass_seconds(args: argparse.Namespace) -> float:
    session = open_session(model_path(SQUEEZENET, args))
    feed = read_feed(SQUEEZENET, all_images(args)[0], session.get_inputs())
    start = time.process_time()
    for _ in range(IMAGES):
        session.run(None, feed)
    return time.process_time() - start


def write_crops(images: list[Path], folder: Path) -> None:
    """Ten different views of each image."""
    from PIL import Image, ImageOps

    folder.mkdir()
    for path, margin in itertools.product(images, range(0, 40, 8)):
        image = Image.open(path).convert("RGB")
        view = ImageOps.crop(image, margin).resize(image.size)
        view.save(folder / f"{path.stem}-{margin}.jpg", quality=90)
        ImageOps.mirror(view).save(folder / f"{path.stem}-{margin}m.jpg", quality=90)


def write_deep_model(layers: int, path: Path) -> None:
    """A classifier of equal residual layers, with random weights."""
    import numpy as np
    import onnx

    random = np.random.default_rng(0)
    shapes = {"w0": (32, 3, 8, 8), "head": (32, 100)}
    lines = ["x0 = Conv <strides = [4, 4]> (input, w0)"]
    for i in range(1, layers - 1):
        shapes[f"w{i}"] = (32, 32, 3, 3)
        lines += [f"r{i} = Relu(x{i - 1})", f"c{i} = Conv <pads = [1, 1, 1, 1]> (r{i}, w{i})"]
        lines += [f"x{i} = Add(x{i - 1}, c{i})"]
    lines += [f"p = GlobalAveragePool(x{layers - 2})", "f = Flatten(p)", "y = MatMul(f, head)"]
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> '
        f"deep (float[1, 3, 64, 64] input) => (float[1, 100] y) {{ {' '.join(lines)} }}"
    )
    for name, shape in shapes.items():
        deviation = {"w0": 0.07, "head": 0.5}.get(name, 0.08 / layers**0.5)
        weight = random.normal(0, deviation, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.save(model, path)


class Bench:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args = args
        self.scratch = scratch
        self.images = write_list(all_images(args)[:IMAGES], scratch / "images.txt")

    def tune(self, model: Path, data: Path, flags: list[str]) -> Usage:
        out = Path(tempfile.mkdtemp(dir=self.scratch))
        command = [self.args.program, "tune", model, "--data", data, "-o", out, *flags]
        return run_to_end(command, self.scratch / "log.txt")

    def squeezenet(self, data: Path, jobs: int, picks: str = "smallest") -> Usage:
        flags = [*SQUEEZENET.flags(0.98), "--pick", picks, "--jobs", str(jobs)]
        return self.tune(model_path(SQUEEZENET, self.args), data, flags)

    def passes_and_jobs(self) -> Iterator[Figure]:
        rounds = []
        for _ in range(self.args.rounds):
            float_pass = apart(float_pass_seconds, self.args)
            one, two = (self.squeezenet(self.images, jobs) for jobs in (1, 2))
            rounds.append((one.cpu_seconds / float_pass, two.wall_seconds / one.wall_seconds))
        passes, jobs = map(statistics.median, zip(*rounds, strict=True))
        yield "CPU time, in float passes over 1,000 images", "smallest", passes, 4
        yield "Wall time at `--jobs 2`, against `--jobs 1`", "smallest", jobs, 0.6
        one, two = (self.squeezenet(self.images, n, "smallest,fastest,balanced") for n in (1, 2))
        yield "The same", "all", two.wall_seconds / one.wall_seconds, 0.6

    def samples(self) -> Iterator[Figure]:
        crops = self.scratch / "crops"
        apart(write_crops, all_images(self.args)[:IMAGES], crops)
        few, many = (self.squeezenet(data, 2) for data in (self.images, crops))
        ratio = many.cpu_seconds / few.cpu_seconds
        yield "CPU time for 10,000 images, against 1,000", "smallest", ratio, 10
        yield "Peak GB for 10,000 images", "smallest", many.megabytes / 1000, 1

    def layers(self) -> Iterator[Figure]:
        models = [self.scratch / f"{count}.onnx" for count in (LAYERS, 10 * LAYERS)]
        for model in models:
            apart(write_deep_model, int(model.stem), model)
        for name, picks in (("smallest", ["--pick", "smallest"]), ("all", [])):
            flags = ["--preprocess", "inception", "--min-agreement", "98%", "--jobs", "1", *picks]
            few, many = (self.tune(model, self.images, flags).cpu_seconds for model in models)
            yield f"CPU time for {10 * LAYERS} layers, against {LAYERS}", name, many / few, 12


def main() -> None:
    parts = ["passes_and_jobs", "samples", "layers"]
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args, Path(scratch))
        figures = [figure for part in args.only for figure in getattr(bench, part)()]
    print_table(
        ["Figure", "Picks", "Measured", "Limit"],
        ([what, picks, f"{value:.2f}", f"{limit:g}"] for what, picks, value, limit in figures),
    )
    sys.exit(0 if all(value <= limit for _, _, value, limit in figures) else 1)


if __name__ == "__main__":
    main()
