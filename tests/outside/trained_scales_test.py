"""Models that were exported after quantization-aware training."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import formats, kept_db, make, normal, operators, run, samples, sqnr, weight

FEEDS = samples(1, 8, 8, 8)
WEIGHT = weight(64, 8, 3, 3)
# No search would choose these: they clip the largest weights.
SCALES = (np.abs(WEIGHT).max(axis=(1, 2, 3)) / 150).astype(np.float32)


def trained(between="Identity(q)", tail="y = Relu(c)", scale="s", opset=17, **more):
    graph = f"""(float[1, 8, 8, 8] x) => (float[1, 64, 6, 6] y)
        <float xs = {{0.03}}, int8 xz = {{0}}, int8 low = {{-7}}, int8 high = {{7}}> {{
        xq = QuantizeLinear(x, xs, xz)  xd = DequantizeLinear(xq, xs, xz)
        peak = ReduceMax<keepdims=0>(x)  live = Mul(s, peak)
        q = QuantizeLinear<axis=0>(w, {scale}, z)  b = {between}
        d = DequantizeLinear<axis=0>(b, {scale}, z)  c = Conv(xd, d)  {tail} }}"""
    return make(graph, opset, w=WEIGHT, s=SCALES, z=np.zeros(64, np.int8), **more)


def constants(path):
    stored = onnx.load(path).graph.initializer
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in stored}


def assert_stores_the_learnt_codes(path):
    stored = constants(path)
    codes = np.clip(np.rint(WEIGHT / SCALES[:, None, None, None]), -128, 127)
    assert stored["w"].dtype == np.int8 and np.array_equal(stored["w"], codes)
    assert np.array_equal(stored["s"], SCALES) and stored["xs"] == np.float32(0.03)


@pytest.mark.parametrize("between", ["Identity(q)", "Cast<to=3>(q)", "Clip(q, low, high)"])
def test_tune_keeps_the_scales_and_stores_the_integers(tool, between):
    tool.save(trained(between), FEEDS)
    assert [(x["name"], x["op"]) for x in tool.json("inspect", "model.onnx")["layers"]] == [
        ("c", "Conv")
    ]
    tool.json("tune", "model.onnx", "--data", "data", "-o", "out")
    assert_stores_the_learnt_codes("out/smallest.onnx")
    onnx.checker.check_model("out/smallest.onnx", full_check=True)
    assert Path("out/smallest.onnx").stat().st_size < 0.32 * Path("model.onnx").stat().st_size
    assert sqnr(run("model.onnx", FEEDS), run("out/smallest.onnx", FEEDS)) > 100


@pytest.mark.parametrize(
    ("to", "more", "taken"),
    [("int8", [], "int8"), ("int8", ["--target", "tensorrt"], "int8"), ("w4", [], "w8")],
)
def test_quantize_never_rounds_them_again(tool, to, more, taken):
    assert formats(tool.quantize(trained(), FEEDS, to, *more)) == {"c": taken}
    assert_stores_the_learnt_codes("out.onnx")
    assert operators("out.onnx")["QuantizeLinear"] == 1 and kept_db(FEEDS) > 100


def test_four_bit_codes_are_stored_in_four_bits(tool):
    model = trained(opset=21)
    model.ir_version = 10
    zero = next(tensor for tensor in model.graph.initializer if tensor.name == "z")
    zero.CopyFrom(onnx.helper.make_tensor("z", onnx.TensorProto.INT4, [64], [0] * 64))
    tool.quantize(model, [], "w8")
    assert constants("out.onnx")["w"].dtype.name == "int4" and kept_db(FEEDS) > 100


@pytest.mark.parametrize("to", ["w8", "int8"])
def test_a_layer_that_training_left_in_float_is_rounded(tool, to):
    model = trained(tail="r = Relu(c)  y = Conv(r, last)", last=weight(64, 64, 1, 1))
    assert formats(tool.quantize(model, FEEDS, to)) == {"c": to, "y": to}
    assert_stores_the_learnt_codes("out.onnx")
    assert kept_db(FEEDS) > 25


def test_a_weight_stays_in_float_if_asked_or_if_its_scales_vary(tool):
    assert formats(tool.quantize(trained(), [], "w8", "--keep-float", "c")) == {"c": "fp32"}
    assert constants("out.onnx")["w"].dtype == np.float32
    record = tool.quantize(trained(scale="live"), FEEDS, "w8")
    assert set(formats(record).values()) == {"fp32"} and "constant scales" in record["warnings"][0]


def test_a_model_whose_weights_are_integers_is_still_refused(tool):
    graph = """(float[N, 64] x) => (float[N, 64] y) <float s = {0.1}> {
        q = QuantizeLinear(b, s)  bias = DequantizeLinear(q, s)
        d = DequantizeLinear(w, s)  y = Gemm(x, d, bias) }"""
    tool.save(make(graph, w=np.ones((64, 64), np.int8), b=normal(64)))
    assert "already quantized" in tool.error("quantize", "model.onnx", "--to", "w8")


def test_a_target_with_only_integers_is_refused(tool):
    tool.save(trained(), FEEDS)
    words = ["quantize", "model.onnx", "--target", "akida2", "--data", "data"]
    assert "quantization-aware training" in tool.error(*words)
