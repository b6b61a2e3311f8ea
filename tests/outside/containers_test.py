"""Models whose outputs are sequences or maps."""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import dense, interface, make, normal, run, samples, sqnr, weight

TUNE = ["tune", "model.onnx", "--data", "data", "-o", "out"]
FEEDS = samples(2, 64, count=100)


def loud_and_quiet(spoiled=0.0):
    """The quiet element has a millionth of the power, and a weight that rounds badly."""
    graph = """(float[N, 64] x) => (seq(float[?, ?]) y) {
        a = MatMul(x, loud)  b = MatMul(x, quiet)  y = SequenceConstruct(a, b) }"""
    loud = weight(64, 256) + spoiled * weight(64, 256, seed=1)
    return make(graph, loud=loud, quiet=normal(64, 1024, scale=0.03) ** 3)


def with_zipmap():
    model = dense("y = Softmax(z)")
    zipmap = onnx.helper.make_node(
        "ZipMap", ["y"], ["scores"], domain="ai.onnx.ml", classlabels_int64s=range(32)
    )
    model.graph.node.append(zipmap)
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    value = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
    entry = onnx.helper.make_map_type_proto(onnx.TensorProto.INT64, value)
    declared = onnx.helper.make_value_info("scores", onnx.helper.make_sequence_type_proto(entry))
    model.graph.output[0].CopyFrom(declared)
    return model


def worst_element_db(path):
    return sqnr(*([outputs[0] for outputs in run(p, FEEDS)] for p in ("model.onnx", path)))


def test_each_element_of_a_sequence_keeps_the_budget(tool):
    tool.save(loud_and_quiet(), FEEDS)
    record = tool.json(*TUNE, "--min-sqnr", 30)
    assert record["picks"]["smallest"]["size_ratio"] < 0.4
    assert interface("out/smallest.onnx") == interface("model.onnx")
    worst = worst_element_db("out/smallest.onnx")
    assert worst > 29.5
    assert record["picks"]["smallest"]["fidelity"]["sqnr_db"]["estimate"] == pytest.approx(
        worst, abs=1.5
    )


def test_a_sequence_may_vary_in_length_and_be_read_again(tool):
    graph = """(float[N, 64] x) => (seq(float[1, 96]) rows, float[N, 32] y) {
        h = MatMul(x, w1)  rows = SplitToSequence(h)  g = MatMul(x, w3)
        j = ConcatFromSequence<axis=0>(rows)  s = Add(j, g)  y = MatMul(s, w2) }"""
    model = make(graph, w1=weight(64, 96), w2=weight(96, 32), w3=weight(64, 96, seed=1))
    tool.save(model, [{"x": normal(1 + i % 4, 64, seed=i)} for i in range(100)])
    tool.json(*TUNE, "--pick", "smallest")
    assert Path("out/smallest.onnx").stat().st_size < 0.4 * Path("model.onnx").stat().st_size
    assert worst_element_db("out/smallest.onnx") > 29.5


def test_maps_of_probabilities_are_class_scores(tool):
    tool.save(with_zipmap(), samples(2, 64, count=400, scale=3))
    record = tool.json(*TUNE, "--pick", "smallest")
    assert record["budget"]["min_agreement"] == 0.98
    assert record["picks"]["smallest"]["size_ratio"] < 0.6


def test_the_gate_sees_a_sequence_change(tool):
    tool.save(loud_and_quiet(), FEEDS[:40])
    onnx.save(loud_and_quiet(spoiled=0.1), "other.onnx")
    words = ["diff", "model.onnx", "other.onnx", "--data", "data", "--min-sqnr"]
    assert tool.run(*words, 30).returncode == 1
    tool.json(*words, 15)


def test_a_python_engine_packs_a_sequence_as_the_runtime_does(tool):
    tool.save(loud_and_quiet(), FEEDS[:2])
    worker = Path(__file__).resolve().parents[2] / "adapters/worker.py"
    engine = ["--engine", f"exec:{sys.executable} {worker} reference"]
    record = tool.json("run", "model.onnx", "--data", "data", *engine, "--verify", "onnxruntime")
    assert record["samples"][0]["outputs"][0]["shape"] == [2, 2, 1024]
    assert np.all([check["passed"] for check in record["verification"]["checks"]])
