"""fp16, judged with true half arithmetic."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import dense, kept_db, make, normal, operators, run_in_halves, samples, weight


def between_layers(middle, constants=""):
    """x -> h -> `middle` -> m -> y."""
    graph = f"""(float[N, 64] x) => (float[N, 32] y) <{constants}> {{
        h = MatMul(x, w1)  {middle}  y = MatMul(m, w2) }}"""
    return make(graph, w1=weight(64, 64), w2=weight(64, 32))


def half_operators():
    graph = onnx.shape_inference.infer_shapes(onnx.load("out.onnx")).graph
    halves = {v.name for v in graph.value_info if v.type.tensor_type.elem_type == 10}
    return {node.op_type for node in graph.node if node.output[0] in halves} - {"Cast", "Identity"}


def test_casts_are_only_at_the_borders(tool):
    tool.save(dense())
    printed = tool.run("quantize", "model.onnx", "--to", "fp16").stdout
    assert operators("model_fp16.onnx")["Cast"] == 2
    for name in ("model.onnx", "model_fp16.onnx"):
        assert f"{Path(name).stat().st_size / 1000:.1f} kB" in printed


@pytest.mark.parametrize("with_data", [True, False])
def test_a_variance_that_would_overflow_stays_in_float(tool, with_data):
    middle = """square = Mul(h, h)  mean = ReduceMean <axes = [1]> (square)
        deviation = Sqrt(mean)  m = Div(h, deviation)"""
    feeds = samples(2, 64, scale=500)
    tool.quantize(between_layers(middle), feeds if with_data else [], "fp16")
    assert "MatMul" in half_operators() and "Mul" not in half_operators()
    assert kept_db(feeds, run_in_halves) > 50


def test_values_that_would_underflow_stay_in_float(tool):
    middle = "a = Mul(h, small)  b = Mul(a, small)  c = Div(b, small)  m = Div(c, small)"
    feeds = samples(2, 64)
    tool.quantize(between_layers(middle, "float small = {0.0011}"), feeds, "fp16")
    assert kept_db(feeds, run_in_halves) > 50


@pytest.mark.parametrize("with_data", [True, False])
def test_a_large_constant_is_not_clamped(tool, with_data):
    middle = "a = Mul(h, large)  m = Div(a, larger)"
    model = between_layers(middle, "float large = {1e6}, float larger = {3e6}")
    feeds = samples(2, 64)
    tool.quantize(model, feeds if with_data else [], "fp16")
    assert kept_db(feeds, run_in_halves) > 50


def test_indices_that_are_computed_in_float_stay_exact(tool):
    graph = """(float[N] x) => (float[N, 32] y) <float offset = {3000}> {
        moved = Add(x, offset)  index = Cast <to = 7> (moved)
        rows = Gather(table, index)  y = MatMul(rows, w) }"""
    model = make(graph, table=normal(3100, 16), w=weight(16, 32))
    tool.quantize(model, [], "fp16")
    assert kept_db([{"x": np.arange(100, dtype=np.float32)}], run_in_halves) > 50


def test_a_tensor_is_cast_once_however_many_read_it(tool):
    middle = "c = CumSum(h, axis)  a = Tanh(c)  b = Sigmoid(c)  m = Sum(a, b, c)"
    tool.quantize(between_layers(middle, "int64 axis = {1}"), samples(2, 64), "fp16")
    assert operators("out.onnx")["Cast"] == 4


def test_keep_float_op_extends_the_list(tool):
    tool.quantize(dense(), [], "fp16")
    assert half_operators() == {"Gemm", "Relu", "MatMul"}
    tool.quantize(dense(), [], "fp16", "--keep-float-op", "Relu")
    assert half_operators() == {"Gemm", "MatMul"}


@pytest.mark.parametrize("with_data", [True, False])
@pytest.mark.parametrize(
    ("middle", "scale"),
    [
        ("r = Relu(h)  a = Add(r, tiny)  m = Log(a)", 1),
        ("c = Clip(h, tiny)  m = Log(c)", 1),
        ("p = Softmax(h)  m = Log(p)", 8),
        ("r = Relu(h)  a = Add(r, tiny)  m = Div(r, a)", 1),
        ("q = Mul(h, h)  a = Div(q, count)  s = Sqrt(a)  m = Div(s, count)", 500),
        ("q = Mul(h, h)  c = Clip(q, tiny)  s = Sqrt(c)  m = Div(s, count)", 500),
    ],
)
def test_logarithms_roots_and_divisors_keep_their_range(tool, middle, scale, with_data):
    model = between_layers(middle, "float tiny = {1e-10}, float count = {64}")
    feeds = samples(2, 64, scale=scale)
    tool.quantize(model, feeds if with_data else [], "fp16")
    assert kept_db(feeds, run_in_halves) > 25


@pytest.mark.parametrize("with_data", [True, False])
@pytest.mark.parametrize(("mean", "spread"), [(2020.0, np.ones(64)), (0.0, np.logspace(0, 6, 64))])
def test_raw_features_are_standardised_in_float(tool, mean, spread, with_data):
    graph = """(float[N, 64] x) => (float[N, 32] y) {
        t = Identity(x)  a = Sub(t, mean)  b = Mul(a, factor)  y = MatMul(b, w) }"""
    spread = spread.astype(np.float32)
    model = make(graph, mean=np.array(mean, np.float32), factor=1 / spread, w=weight(64, 32))
    feeds = [{"x": feed["x"] * spread + mean} for feed in samples(2, 64)]
    tool.quantize(model, feeds if with_data else [], "fp16")
    assert kept_db(feeds, run_in_halves) > 50


def test_tune_can_choose_fp16(tool):
    tool.save(dense(), samples(2, 64))
    words = ["--formats", "fp16", "--pick", "smallest", "-o", "run"]
    record = tool.json("tune", "model.onnx", "--data", "data", *words)
    assert record["picks"]["smallest"]["formats"] == {"fp16": 2}


def test_an_input_that_a_half_cannot_hold_is_named(tool):
    tool.save(dense(), samples(2, 64, scale=1e5))
    words = ["--to", "fp16", "--io-type", "fp16", "--data", "data"]
    assert "'x' reaches" in tool.error("quantize", "model.onnx", *words)


@pytest.mark.parametrize("with_data", [True, False])
def test_a_node_with_a_sparse_weight_stays_in_float(tool, with_data):
    model = between_layers("m = MatMul(h, diagonal)")
    values = onnx.numpy_helper.from_array(np.full(64, 2, np.float32), "diagonal")
    places = onnx.numpy_helper.from_array(np.arange(64) * 65)
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, places, [64, 64]))
    feeds = samples(2, 64)
    record = tool.quantize(model, feeds if with_data else [], "fp16")
    assert record["output"]["formats"] == {"fp16": 2}
    assert kept_db(feeds) > 50
