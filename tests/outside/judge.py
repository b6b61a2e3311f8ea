"""Builds small models, and judges results with stock packages that share no code with onnxtune."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/fashion-mnist"
SHARED = ROOT.parent / "shared"
INTEGER_KERNELS = {
    "QLinearConv",
    "QLinearMatMul",
    "QGemm",
    "ConvInteger",
    "MatMulInteger",
    "MatMulIntegerToFloat",
    "DynamicQuantizeMatMul",
    "DynamicQuantizeLSTM",
}
onnxruntime.set_default_logger_severity(3)


def normal(*shape, seed=0, scale=1.0):
    return (np.random.default_rng([seed, *shape]).normal(size=shape) * scale).astype(np.float32)


def weight(*shape, seed=0):
    return normal(*shape, seed=seed, scale=(shape[0] / np.prod(shape)) ** 0.5)


def samples(*shape, count=40, scale=1.0):
    return [{"x": normal(*shape, seed=100 + i, scale=scale)} for i in range(count)]


def make(graph, opset=17, **constants):
    """From a graph in ONNX's text syntax. A node gets the name of its first output."""
    foreign = ', "com.microsoft": 1' if "com.microsoft" in graph else ""
    header = f'<ir_version: 8, opset_import: ["": {opset}{foreign}]>'
    model = onnx.parser.parse_model(f"{header} test {graph}")
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    for node in nodes(model.graph):
        node.name = node.name or next(name for name in node.output if name)
    return model


def dense(tail="y = Identity(z)"):
    graph = f"""(float[N, 64] x) => (float[N, 32] y) {{
        h = Gemm(x, w1, b1)  r = Relu(h)  z = MatMul(r, w2)  {tail} }}"""
    return make(graph, w1=weight(64, 96), b1=normal(96, scale=0.1), w2=weight(96, 32) / 2)


def nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes(attribute.g)


def run(path, feeds):
    session = onnxruntime.InferenceSession(str(path))
    return [session.run(None, feed) for feed in feeds]


def run_in_halves(path, feeds):
    """ONNX Runtime computes halves in float32, which hides overflow. NumPy does not."""
    evaluator = ReferenceEvaluator(str(path))
    return [evaluator.run(None, feed) for feed in feeds]


def sqnr(expected, actual, columns=slice(None)):
    """In dB, of the worst float output."""
    worst = np.inf
    for index, first in enumerate(expected[0]):
        if not isinstance(first, np.ndarray) or first.dtype.kind != "f":
            continue
        signal = noise = 1e-300
        for want, got in zip(expected, actual, strict=True):
            assert (want[index].shape, want[index].dtype) == (got[index].shape, got[index].dtype)
            assert np.isfinite(got[index]).all()
            reference = want[index].astype(float)[..., columns]
            signal += np.sum(reference**2)
            noise += np.sum((got[index][..., columns] - reference) ** 2)
        worst = min(worst, 10 * (np.log10(signal) - np.log10(noise)))
    assert worst < np.inf
    return worst


def kept_db(feeds, runner=run):
    """Of out.onnx against model.onnx."""
    return sqnr(run("model.onnx", feeds), runner("out.onnx", feeds))


def interface(path):
    graph = onnx.load(path).graph
    stored = {tensor.name for tensor in graph.initializer}
    return [(v.name, v.type) for v in [*graph.input, *graph.output] if v.name not in stored]


def operators(path):
    return Counter(node.op_type for node in nodes(onnx.load(path).graph))


def running_operators(path):
    """Those of the graph that the runtime really runs."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = f"{folder}/optimized.onnx"
        onnxruntime.InferenceSession(str(path), options)
        return operators(options.optimized_model_filepath)


def integer_kernels(path):
    """How many running nodes multiply integers."""
    counts = running_operators(path)
    return sum(counts[op] for op in INTEGER_KERNELS)


def faults(record):
    """Its warnings, but for the one that so few samples always get."""
    return [warning for warning in record["warnings"] if "cannot certify" not in warning]


def formats(record):
    return {layer["name"]: layer["format"] for layer in record["layers"]}
