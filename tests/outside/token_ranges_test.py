"""int8-token, on stock ONNX Runtime."""

import numpy as np
import pytest
from judge import formats, integer_kernels, make, normal, operators, run, samples, sqnr, weight


def products(opset=17):
    graph = """(float[N, 64] x) => (float[N, 32] y) {
        a = Gemm(x, first, bias)  b = Gemm<transB = 1>(a, second)  y = MatMul(b, third) }"""
    constants = {"first": weight(64, 96), "bias": normal(96), "second": weight(48, 96)}
    return make(graph, opset, third=weight(48, 32), **constants)


@pytest.mark.parametrize("opset", [13, 18])
def test_every_product_runs_in_integers_from_standard_operators(tool, opset):
    feeds = samples(4, 64)
    record = tool.quantize(products(opset), feeds, "int8-token")
    assert set(formats(record).values()) == {"int8-token"} and integer_kernels("out.onnx") == 3
    assert not record["output"]["needs_onnxruntime"] and "MatMulInteger" not in operators(
        "out.onnx"
    )
    assert sqnr(run("model.onnx", feeds), run("out.onnx", feeds)) > 30


def test_a_row_does_not_depend_on_its_batch(tool):
    tool.quantize(products(), samples(4, 64), "int8-token")
    row = normal(1, 64)
    batch = np.concatenate([row, 1000 * normal(1, 64, seed=1), 0 * row])
    (alone,), (together,) = run("out.onnx", [{"x": row}, {"x": batch}])
    assert np.array_equal(alone[0], together[0]) and np.isfinite(together).all()
    assert run("out.onnx", [{"x": row[:0]}])[0][0].shape == (0, 32)


def test_it_rescues_a_layer_with_a_loud_token(tool):
    graph = """(float[N, 64] x) => (float[N, 512] y) {
        h = MatMul(x, w)  y = LpNormalization(h) }"""
    gain = np.array([[500], [1], [1], [1]], np.float32)
    feeds = [{"x": feed["x"] * gain} for feed in samples(4, 64, count=100)]
    tool.save(make(graph, w=weight(64, 512)), feeds)
    words = ["--data", "data", "--min-sqnr", "28", "--formats", "int8-dynamic,int8-token"]
    run = tool.json("tune", "model.onnx", *words, "--pick", "smallest", "-o", "out")
    assert run["picks"]["smallest"]["formats"] == {"int8-token": 1}
