"""Run one peer on one case, on one thread, with its best settings. Models go to a folder."""

import argparse
import os
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from cases import (
    CASES,
    Case,
    Feed,
    absolute,
    add_places,
    model_path,
    open_session,
    read_feed,
    sample_paths,
)
from judge import sample_score
from onnxruntime import quantization

CALIBRATION_SAMPLES = 128


class Reader(quantization.CalibrationDataReader):
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def pre_process(source: Path, target: Path) -> None:
    """Folds constants and BatchNorm, and infers shapes. quant_pre_process drops its own folding
    unless it also runs symbolic shape inference, which fails on the transformers."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folded := target.with_name("folded.bin"))
    model = onnx.load(source)
    if next(opset.version for opset in model.opset_import if not opset.domain) < 13:
        model = onnx.version_converter.convert_version(model, 13)  # For scales per channel.
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    quantization.quant_pre_process(folded, target, skip_optimization=True, skip_symbolic_shape=True)


class Job:
    def __init__(self, args: argparse.Namespace) -> None:
        self.case: Case = CASES[args.case]
        self.out: Path = args.out
        self.paths = sample_paths(self.case, "given", args)
        self.original = model_path(self.case, args)
        self.float_session = open_session(self.original)
        self.model = self.out / "prepared.bin"
        pre_process(self.original, self.model)
        self.is_transformer = self.case.is_transformer

    def feeds(self, paths: list[Path]) -> Iterable[Feed]:
        return (read_feed(self.case, path, self.float_session.get_inputs()) for path in paths)


def keep_sessions_to_one_thread() -> None:
    """The peers make their own sessions, whose idle threads would spin and count as CPU time."""
    create = onnxruntime.InferenceSession.__init__

    def create_with_one(self: Any, model: Any, sess_options: Any = None, **rest: Any) -> None:
        options = sess_options or onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        create(self, model, options, **rest)

    onnxruntime.InferenceSession.__init__ = create_with_one


def ort_static(job: Job) -> None:
    quantization.quantize_static(
        job.model,
        job.out / "model.onnx",
        Reader(job.feeds(job.paths[:CALIBRATION_SAMPLES])),
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        # Rounding a transformer's masks and residual sums ruins it.
        op_types_to_quantize=["MatMul", "Gemm", "Gather"] if job.is_transformer else None,
    )


def ort_percentile(job: Job) -> None:
    """Slower kernels than ort_static's, but with 8-bit weights that cannot saturate."""
    quantization.quantize_static(
        job.model,
        job.out / "model.onnx",
        Reader(job.feeds(job.paths[:CALIBRATION_SAMPLES])),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QUInt8,
        calibrate_method=quantization.CalibrationMethod.Percentile,
    )


def ort_dynamic(job: Job) -> None:
    types = quantization.QuantType
    quantization.quantize_dynamic(
        # ConvInteger takes one scale, which suits weights that BatchNorm was not folded into. It
        # is quickest when they are unsigned.
        job.model if job.is_transformer else job.original,
        job.out / "model.onnx",
        per_channel=job.is_transformer,
        reduce_range=job.is_transformer,
        op_types_to_quantize=["MatMul", "Gemm", "Gather"] if job.is_transformer else None,
        weight_type=types.QInt8 if job.is_transformer else types.QUInt8,
    )


def nncf_accuracy_control(job: Job, budget: float, fast_bias_correction: bool) -> None:
    import nncf

    feeds = list(job.feeds(job.paths))
    items = [(feed, job.float_session.run(None, feed)[0]) for feed in feeds[CALIBRATION_SAMPLES:]]

    def validate(model: Any, chosen: Iterable[Any]) -> tuple[float, list[float]]:
        session = open_session(model.SerializeToString())
        scores = [sample_score(job.case, want, session.run(None, feed)[0]) for feed, want in chosen]
        return statistics.fmean(scores), scores

    tuned = nncf.quantize_with_accuracy_control(
        onnx.load(job.model, format="protobuf"),
        nncf.Dataset(feeds[:CALIBRATION_SAMPLES]),
        nncf.Dataset(items, lambda item: item[0]),
        validate,
        max_drop=1 - budget,
        subset_size=CALIBRATION_SAMPLES,
        fast_bias_correction=fast_bias_correction,
        model_type=nncf.ModelType.TRANSFORMER if job.is_transformer else None,
    )
    onnx.save(tuned, job.out / "model.onnx")


def main() -> None:
    plain = {"ort-static": ort_static, "ort-percentile": ort_percentile, "ort-dynamic": ort_dynamic}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=[*plain, "nncf", "nncf-bias", "seqto"])
    parser.add_argument("case", choices=CASES)
    parser.add_argument("out", type=absolute)
    parser.add_argument("--budget", type=float)
    add_places(parser)
    args = parser.parse_args()

    os.chdir(args.out)  # The quantizer leaves files where it runs.
    keep_sessions_to_one_thread()
    job = Job(args)
    if args.peer.startswith("nncf"):
        nncf_accuracy_control(job, args.budget, fast_bias_correction=args.peer == "nncf")
    elif args.peer == "seqto":
        from seqto import run_loop

        run_loop(job)
    else:
        plain[args.peer](job)


if __name__ == "__main__":
    main()
