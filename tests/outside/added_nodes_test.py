"""The nodes that quantizing adds must keep to the target too."""

import json
from pathlib import Path

import onnx
import pytest
from compat_test import reasons
from judge import dense, formats, kept_db, make, operators, samples, weight
from layer_models import LAYER_MODELS, convolutions, recurrence
from target_test import FOR_NPU, quantize_for

FLOATS = {"types": ["float32", "float16"]}


def write_target(**keys):
    Path("npu.json").write_text(json.dumps({"name": "npu"} | keys))


@pytest.mark.parametrize(
    ("to", "rules", "cause"),
    [
        ("w8", {"Cast": FLOATS}, "Cast on int8"),
        ("w10", {"Cast": FLOATS}, "Cast on int"),
        ("w6", {"Mul": FLOATS}, "Mul on int32"),
        ("int8", {"DequantizeLinear": {"types": ["uint8"]}}, "DequantizeLinear on int8"),
        ("int8", {"QuantizeLinear": {"y_zero_point": [0]}}, "QuantizeLinear with y_zero_point"),
        ("fp16", {"Cast": {"to": [1]}}, "Cast with to 10"),
        ("int8-dynamic", {}, "DynamicQuantizeLinear, which the target does not have"),
    ],
)
def test_a_format_whose_nodes_are_ruled_out_is_not_written(tool, to, rules, cause):
    write_target(formats=[to, "w16"], operators={"Gemm": {}, "Relu": {}, "MatMul": {}} | rules)
    record = tool.quantize(dense(), samples(1, 64, count=8), to, *FOR_NPU)
    assert set(formats(record).values()) == {"w16"}
    assert set(operators("out.onnx")) == {"Gemm", "Relu", "MatMul", "Identity", "Cast"}
    for warnings in record["warnings"], tool.json("compat", "model.onnx", *FOR_NPU)["warnings"]:
        assert any(cause in warning for warning in warnings)


def test_a_device_without_floats_loses_a_layer_whose_bias_it_cannot_read(tool):
    rules = {"*": {}, "DequantizeLinear": {"types": ["int8", "uint8"]}}
    model, feeds = convolutions()
    record = quantize_for(tool, {"name": "npu", "operators": rules}, model, feeds)
    assert formats(record) == {"a": "fp32", "d": "fp32", "c": "int8", "y": "fp32"}
    found = reasons(tool.json("compat", "model.onnx", *FOR_NPU))
    assert set(found) == {"a", "d", "y"}
    assert "DequantizeLinear on int32" in found["a"]

    target = {"name": "npu", "operators": rules, "bias_type": "float32"}
    assert set(formats(quantize_for(tool, target, model, feeds)).values()) == {"int8"}
    assert reasons(tool.json("compat", "model.onnx", *FOR_NPU)) == {}


def test_a_format_stands_for_its_conversions_and_decoders(tool):
    write_target(formats=["w4", "int8", "fp16"], operators={"Gemm": {}, "MatMul": {}})
    assert set(formats(tool.quantize(dense(), [], "w4", *FOR_NPU)).values()) == {"w4"}
    assert tool.json("compat", "model.onnx", *FOR_NPU)["warnings"] == []


@pytest.mark.parametrize("build", LAYER_MODELS)
def test_limits_that_a_layer_keeps_hold_for_what_it_adds(tool, build):
    limits = {"rank": 4, "channels": 72, "size": 32}
    every = ["int8", "int8-dynamic", "fp16", "w16", "w10", "w8", "w6", "w4"]
    write_target(formats=every, operators={"*": {}}, static_shapes=True, limits=limits)
    tool.save(build()[0])
    record = tool.json("compat", "model.onnx", *FOR_NPU)
    assert record["incompatible"] == record["warnings"] == []


def test_openvino_gets_no_operator_of_onnx_runtimes_own(tool):
    record = tool.quantize(recurrence()[0], [], "int8-dynamic", "--target", "openvino")
    assert set(formats(record).values()) == {"w8"}
    assert "com.microsoft.DynamicQuantizeLSTM" in record["warnings"][0]


def test_half_precision_stops_at_a_node_that_does_not_take_it(tool):
    graph = """(float[1, 8] x) => (float[1, 8] y) {
        h = MatMul(x, w)  t = Tanh(h)  y = Gemm(t, v) }"""
    rules = {"*": {}, "Tanh": {"types": ["float32"]}, "Gemm": {"types": ["float32"]}}
    write_target(formats=["fp16", "w16"], operators=rules)
    model = make(graph, w=weight(8, 8), v=weight(8, 8, seed=1))
    record = tool.quantize(model, [], "fp16", *FOR_NPU)
    assert formats(record) == {"h": "fp16", "y": "w16"}
    graph = onnx.shape_inference.infer_shapes(onnx.load("out.onnx")).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    assert types["t"] == types["h"] == onnx.TensorProto.FLOAT
    assert operators("out.onnx")["Tanh"] == 1 and kept_db(samples(1, 8)) > 50
