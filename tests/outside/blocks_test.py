"""The formats that stay packed, on stock ONNX Runtime."""

import numpy as np
import onnx
import pytest
from judge import (
    formats,
    make,
    normal,
    run,
    run_in_halves,
    running_operators,
    samples,
    sqnr,
    weight,
)

FEEDS = samples(4, 128, count=60)


def products(**changed):
    graph = """(float[N, 128] x) => (float[N, 24] y) {
        a = Gemm(x, first, bias)  b = Gemm<transB = 1>(a, second)  y = MatMul(b, third) }"""
    constants = {"first": weight(128, 192), "bias": normal(192), "second": weight(128, 192, seed=1)}
    return make(graph, **(constants | {"third": weight(128, 24)} | changed))


@pytest.mark.parametrize(
    ("to", "decibels", "bits"),
    [
        ("int4", 15, 4.5),
        ("int4-wide", 14, 4.25),
        ("int4-float", 15, 4.5),
        ("int8-block", 37, 8.5),
        ("int8-wide", 35, 8.25),
    ],
)
@pytest.mark.parametrize("feeds", [FEEDS, []], ids=["data", "no data"])
def test_every_product_runs_packed(tool, to, decibels, bits, feeds):
    record = tool.quantize(products(), feeds, to)
    assert set(formats(record).values()) == {to}
    found = running_operators("out.onnx")
    assert (found["MatMulNBits"], found["MatMul"], found["Gemm"], found["Cast"]) == (3, 0, 0, 0)
    assert record["output"]["size_ratio"] < bits / 32 + 0.012
    assert sqnr(run("model.onnx", FEEDS), run("out.onnx", FEEDS)) > decibels


def test_loud_inputs_are_turned_down(tool):
    gain = np.where(np.arange(128) % 16 == 0, 300, 1).astype(np.float32)
    feeds = [{"x": feed["x"] * gain} for feed in FEEDS]
    tool.quantize(products(first=weight(128, 192) / gain[:, None]), feeds, "int8-block")
    assert sqnr(run("model.onnx", feeds), run("out.onnx", feeds)) > 25
    assert running_operators("out.onnx")["MatMulNBits"] == 3


@pytest.mark.parametrize("to", ["int4", "int8-wide"])
def test_a_lookup_keeps_the_shape_of_its_ids(tool, to):
    graph = "(int32[A, B, C] x) => (float[A, B, C, 64] y) { y = Gather(table, x) }"
    feeds = [{"x": np.arange(-6, 18, dtype=np.int32).reshape(2, 3, 4)}]
    tool.quantize(make(graph, table=normal(50, 64)), [], to)
    assert running_operators("out.onnx")["GatherBlockQuantized" if to == "int4" else "Cast"] == 1
    assert sqnr(run("model.onnx", feeds), run("out.onnx", feeds)) > 19


def test_a_layer_without_whole_blocks_falls_back(tool):
    graph = "(float[N, 128] x) => (float[N, 64] y) { a = MatMul(x, first)  y = MatMul(a, second) }"
    record = tool.quantize(
        make(graph, first=weight(128, 100), second=weight(100, 64)), FEEDS, "int4"
    )
    assert formats(record) == {"a": "int4", "y": "w8"}
    assert "no multiple of 16" in record["warnings"][0]


@pytest.mark.parametrize(
    ("to", "standard"), [("int4", True), ("int4-wide", True), ("int8-block", False)]
)
def test_blocks_are_standard_onnx_where_the_runtime_fuses_that(tool, to, standard):
    record = tool.quantize(products(), FEEDS, to)
    model = onnx.load("out.onnx")
    assert record["output"]["needs_onnxruntime"] != standard
    assert all(not node.domain for node in model.graph.node) == standard
    if standard:
        onnx.checker.check_model(model, full_check=True)
        assert sqnr(run_in_halves("out.onnx", FEEDS[:4]), run("out.onnx", FEEDS[:4])) > 35


def test_a_loud_mean_before_a_tied_table_costs_nothing(tool):
    graph = """(int64[N] x) => (float[N, 300] y) {
        rows = Gather(table, x)  h = Add(rows, mean)  turned = Transpose(table)
        logits = MatMul(h, turned)  y = Sub(logits, offset) }"""
    table, mean = normal(300, 64), normal(64, scale=100)
    feeds = [{"x": np.arange(i, 300, 40)} for i in range(40)]
    record = tool.quantize(make(graph, table=table, mean=mean, offset=table @ mean), feeds, "int4")
    assert set(formats(record).values()) == {"int4"}
    assert sqnr(run("model.onnx", feeds), run("out.onnx", feeds)) > 16


def test_the_opset_stays_where_raising_it_would_change_an_operator(tool):
    graph = """(float[N, 128] x) => (float[N, 64, 1] y) <int64[1] last = {2}> {
        h = MatMul(x, w)  u = Unsqueeze(h, last)
        y = GroupNormalization<num_groups = 2>(u, gain, shift) }"""
    tool.quantize(
        make(graph, 18, w=weight(128, 64), gain=normal(2), shift=normal(2)), FEEDS, "int4"
    )
    assert sqnr(run("model.onnx", FEEDS), run("out.onnx", FEEDS)) > 15
