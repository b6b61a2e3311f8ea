"""Models for Qualcomm's NPU, from onnxtune and from ONNX Runtime's own QNN recipe. Each saved file
is judged on Qualcomm's emulator, on images that no tool saw."""

import argparse
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import onnxruntime_qnn
from cases import CASES, ROOT, Feed, add_places, given_data, open_session, read_feed, sample_paths
from coco_judge import Picture, mean_average_precision, read_coco
from onnxruntime import quantization
from onnxruntime.quantization.execution_providers import qnn
from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed
from peers import CALIBRATION_SAMPLES, Reader, pre_process
from process import run_to_end

PROVIDER = "QNNExecutionProvider"
RECIPES = {8: quantization.QuantType.QUInt8, 16: quantization.QuantType.QUInt16}


class Emulator:
    """Has run a model on all feeds, and answers as a session would."""

    def __init__(self, model: Path, feeds: list[Feed]) -> None:
        sessions = [self.open(model) for _ in range(2)]
        with ThreadPoolExecutor(len(sessions)) as pool:
            halves = pool.map(lambda i: [sessions[i].run(None, f) for f in feeds[i::2]], (0, 1))
        self.results = {
            id(feed): result
            for i, half in enumerate(halves)
            for feed, result in zip(feeds[i::2], half, strict=True)
        }
        parts = sessions[0].get_provider_graph_assignment_info()
        self.segments = sum(part.ep_name == PROVIDER for part in parts)
        self.left = sum(
            "uantizeLinear" not in node.op_type
            for part in parts
            if part.ep_name != PROVIDER
            for node in part.get_nodes()
        )

    @staticmethod
    def open(model: Path) -> Any:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        devices = [one for one in onnxruntime.get_ep_devices() if one.ep_name == PROVIDER]
        chip = {"soc_model": "57", "vtcm_mb": "8"}
        options.add_provider_for_devices(
            devices[:1], {"backend_path": onnxruntime_qnn.get_qnn_htp_path(), **chip}
        )
        return onnxruntime.InferenceSession(model, options)

    def run(self, _: None, feed: Feed) -> Any:
        return self.results[id(feed)]


class Trial:
    source: Path
    flags: list[Any]
    given: list[Feed]
    unseen: list[Feed]
    figure: Callable[[Any], str]


def mobilenet(args: argparse.Namespace) -> Trial:
    case, trial = CASES["mobilenet"], Trial()
    trial.source = args.shared / "models" / case.file
    trial.flags = ["--data", given_data(case, args, args.out), *case.flags(0.95)]
    trial.flags += ["--shape", "1x3x128x128"]
    original = open_session(trial.source)
    trial.given, trial.unseen = (
        [read_feed(case, path, original.get_inputs()) for path in sample_paths(case, split, args)]
        for split in ("given", "unseen")
    )

    def agreement(session: Any) -> str:
        same = [
            session.run(None, feed)[0].argmax() == original.run(None, feed)[0].argmax()
            for feed in trial.unseen
        ]
        return f"{sum(same) / len(same):.1%} agreement"

    trial.figure = agreement
    return trial


def yolox(args: argparse.Namespace) -> Trial:
    trial, images = Trial(), args.shared / "tasks/coco-yolo/images"
    trial.source = args.shared / "models/yolox_nano.onnx"
    trial.flags = ["--data", images, "--preprocess", "yolox", "--max-drop", "map=2%"]
    trial.given = [Picture(path).feed for path in sorted(images.iterdir())]
    pictures = read_coco(args.shared / "tasks/coco")[: args.pictures]
    trial.unseen = [picture.feed for picture in pictures]
    reference = mean_average_precision(open_session(trial.source), pictures)
    trial.figure = lambda session: (
        f"{100 * (reference - mean_average_precision(session, pictures)):.1f} "
        f"of {100 * reference:.1f} mAP lost"
    )
    return trial


TRIALS = {"mobilenet": mobilenet, "yolox": yolox}


def make_models(args: argparse.Namespace, trial: Trial, out: Path) -> Iterator[tuple[str, Path]]:
    if "onnxtune" in args.tools:
        flags = [*trial.flags, "--engine", "qnn", "--pick", "fastest", "-o", out / "tuned"]
        run_to_end([args.program, "tune", trial.source, *flags], out / "log.txt")
        verdict = json.loads((out / "tuned/run.json").read_text())["picks"]["fastest"]["verdict"]
        yield f"onnxtune `fastest`, {verdict}", out / "tuned/fastest.onnx"
    model = onnx.load(trial.source)
    for name, array in trial.given[0].items():
        make_input_shape_fixed(model.graph, name, array.shape)
    onnx.save(model, prepared := out / "prepared.onnx")
    pre_process(prepared, prepared)
    model = onnx.load(prepared)
    del model.metadata_props[:]  # qnn_preprocess_model fails on any.
    onnx.save(model, prepared)
    if qnn.qnn_preprocess_model(prepared, out / "for_qnn.onnx"):
        prepared = out / "for_qnn.onnx"
    for bits, activations in RECIPES.items():
        if f"ort{bits}" not in args.tools:
            continue
        reader = Reader(trial.given[:CALIBRATION_SAMPLES])
        config = qnn.get_qnn_qdq_config(
            prepared,
            reader,
            activation_type=activations,
            weight_type=quantization.QuantType.QInt8,
            per_channel=True,
        )
        quantization.quantize(prepared, out / f"ort{bits}.onnx", config)
        yield f"ONNX Runtime's recipe, {bits} bits", out / f"ort{bits}.onnx"


def main() -> None:
    tools = ["onnxtune", "ort8", "ort16"]
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("--out", type=Path, default=ROOT / "build/bench/npu")
    parser.add_argument("--models", nargs="*", choices=TRIALS, default=TRIALS)
    parser.add_argument("--tools", nargs="*", choices=tools, default=tools)
    parser.add_argument("--pictures", type=int, help="judge the detector on only so many")
    args = parser.parse_args()
    onnxruntime.register_execution_provider_library(PROVIDER, onnxruntime_qnn.get_library_path())

    print("| Model | Tool | Segments | Nodes on the CPU | Size | On the emulator |")
    print("|---" * 6 + "|")
    for name in args.models:
        (out := args.out / name).mkdir(parents=True, exist_ok=True)
        trial = TRIALS[name](args)
        for title, path in make_models(args, trial, out):
            emulator = Emulator(path, trial.unseen)
            size = f"{path.stat().st_size / trial.source.stat().st_size:.2f}"
            cells = [name, title, emulator.segments, emulator.left, size, trial.figure(emulator)]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
