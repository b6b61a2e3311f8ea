"""The models that are benchmarked, their budgets, and the samples that every tool gets."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SPLITS = {"given": slice(0, 800), "unseen": slice(800, 1300)}
Feed = dict[str, Any]

# Mean and deviation, on a scale of 0 to 255.
PRESETS = {
    "inception": ([127.5], [127.5]),
    "caffe": ([104, 117, 123], [1]),
    "imagenet": ([123.675, 116.28, 103.53], [58.395, 57.12, 57.375]),
}


@dataclass(frozen=True)
class Case:
    name: str
    file: str
    data: str  # "text", "speech", or the preprocessing of images.
    metric: str
    budgets: tuple[float, ...]
    shared: bool = False  # Otherwise prepare.py makes the model.

    @property
    def is_transformer(self) -> bool:
        return self.data == "text" or self.metric == "cosine"

    def describe(self, figure: float) -> str:
        forms = {"agreement": "{:.1%}", "cosine": "{:.4f}", "sqnr": "{:.1f} dB"}
        return forms[self.metric].format(figure)

    def flags(self, budget: float) -> list[str]:
        """For onnxtune."""
        limit = f"{budget * 100:g}%" if self.metric == "agreement" else f"{budget:g}"
        images = ["--preprocess", self.data, "--resize", "stretch"] if self.data in PRESETS else []
        return [f"--min-{self.metric}", limit, *images]


CASES = {
    "mobilenet": Case(
        "MobileNet", "mobilenet_v1_025.onnx", "inception", "agreement", (0.98, 0.95, 0.9), True
    ),
    "squeezenet": Case(
        "SqueezeNet", "squeezenet1_1.onnx", "caffe", "agreement", (0.98, 0.95), True
    ),
    "resnet18": Case("ResNet-18", "resnet18.onnx", "imagenet", "agreement", (0.95,)),
    "resnet50": Case("ResNet-50", "resnet50.onnx", "imagenet", "agreement", (0.95,)),
    "minilm": Case("MiniLM", "minilm.onnx", "text", "cosine", (0.99,)),
    "distilbert": Case("DistilBERT", "distilbert.onnx", "text", "agreement", (0.98,)),
    "dinov2": Case("DINOv2", "dinov2.onnx", "imagenet", "cosine", (0.99,)),
    "ultraface": Case("UltraFace", "ultraface_rfb320.onnx", "inception", "sqnr", (30,), True),
    "silero": Case("Silero VAD", "silero_vad.onnx", "speech", "sqnr", (30,), True),
}


def absolute(word: str) -> Path:
    return Path(word).absolute()


def add_places(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--shared", type=absolute, default=ROOT.parent / "shared")
    parser.add_argument("--prepared", type=absolute, default=ROOT / "build/prepared")
    parser.add_argument("--program", type=absolute, default=ROOT / "build/bin/onnxtune")


def model_path(case: Case, places: argparse.Namespace) -> Path:
    return (places.shared / "models" if case.shared else places.prepared) / case.file


def all_images(places: argparse.Namespace) -> list[Path]:
    folder = (places.shared / "imagenet-val").resolve()
    return [folder / row.split(",")[0] for row in (folder / "dataset.txt").read_text().splitlines()]


def librispeech_clips(shared: Path) -> list[tuple[Path, str]]:
    """Each with its transcript."""
    return sorted(
        (listing.parent / f"{line.split()[0]}.flac", line.split(maxsplit=1)[1])
        for listing in (shared / "tasks/librispeech").rglob("*.trans.txt")
        for line in listing.read_text().splitlines()
    )


def sample_paths(case: Case, split: str, places: argparse.Namespace) -> list[Path]:
    if case.data in PRESETS:
        return all_images(places)[SPLITS[split]]
    return sorted((places.prepared / f"{case.data}-{split}").iterdir())


def write_list(images: list[Path], file: Path) -> Path:
    file.write_text("".join(f"{image}\n" for image in images))
    return file


def given_data(case: Case, places: argparse.Namespace, scratch: Path) -> Path:
    """The given samples, as onnxtune's --data."""
    paths = sample_paths(case, "given", places)
    return write_list(paths, scratch / "images.txt") if case.data in PRESETS else paths[0].parent


def open_session(model: Path | bytes) -> Any:
    # Imported late, here and below: a child's peak memory starts from its parent's.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options)


def read_feed(case: Case, path: Path, inputs: list[Any]) -> Feed:
    import numpy as np
    from PIL import Image

    if case.data not in PRESETS:
        with np.load(path) as arrays:
            return {value.name: arrays[value.name] for value in inputs}
    size = inputs[0].shape[:1:-1]
    image = Image.open(path).convert("RGB").resize(size, Image.Resampling.BILINEAR)
    pixels = np.asarray(image, np.float32)[..., :: -1 if case.data == "caffe" else 1]
    mean, deviation = (np.array(values, np.float32) for values in PRESETS[case.data])
    scaled = (pixels - mean) / deviation
    return {inputs[0].name: np.ascontiguousarray(scaled.transpose(2, 0, 1)[None])}
