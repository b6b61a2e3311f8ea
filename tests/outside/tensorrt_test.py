"""What is written for `--target tensorrt`, judged by the types that its documentation lists."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from compat_test import reasons
from judge import dense, formats, make, run, sqnr, weight
from layer_models import LAYER_MODELS, convolutions, products
from onnx.numpy_helper import to_array
from target_test import as_written

FOR_TENSORRT = ["--target", "tensorrt"]
# From docs/operators.md of onnx-tensorrt, for TensorRT 10.15: the types of each first input.
FLOATS = {"float32", "float16"}
NUMBERS = FLOATS | {"int32", "int64"}
DOCUMENTED = {
    **dict.fromkeys(["Conv", "Gemm", "MatMul", "LSTM", "MaxPool", "QuantizeLinear"], FLOATS),
    **dict.fromkeys(["Add", "Mul", "Sum", "Relu"], NUMBERS),
    **dict.fromkeys(["Gather", "Flatten", "Identity", "Reshape", "Transpose"], NUMBERS | {"bool"}),
    "Cast": NUMBERS | {"bool"},
    "DequantizeLinear": {"int8"},
}


def check_documented(path):
    graph = onnx.shape_inference.infer_shapes(onnx.load(path), strict_mode=True).graph
    constants = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    types = {name: value.dtype.name for name, value in constants.items()}
    for value in [*graph.input, *graph.value_info, *graph.output]:
        code = value.type.tensor_type.elem_type
        types[value.name] = onnx.helper.tensor_dtype_to_np_dtype(code).name
    for node in graph.node:
        assert types[node.input[0]] in DOCUMENTED[node.op_type], node
        if node.op_type.endswith("Linear"):
            zero = constants[node.input[2]]
            assert zero.dtype == np.int8 and not zero.any()


@pytest.mark.parametrize("build", LAYER_MODELS)
def test_each_format_that_is_offered_has_only_documented_types(tool, build):
    model, feeds = build()
    tool.save(model)
    for to in tool.json("compat", "model.onnx", *FOR_TENSORRT)["target"]["formats"]:
        record = tool.quantize(model, feeds if to == "int8" else [], to, *FOR_TENSORRT)
        assert record["output"]["device"]["incompatible"] == []
        assert "fp32" not in formats(record).values()
        check_documented("out.onnx")
        results = as_written("out.onnx", feeds)
        assert sqnr(run("model.onnx", feeds), results) > 24


def test_the_picks_and_parts_of_tune_have_only_documented_types(tool):
    tool.save(*products())
    words = ["tune", "model.onnx", "--data", "data", "--min-sqnr", 15, "--pick", "smallest"]
    record = tool.json(*words, *FOR_TENSORRT, "-o", "run", "--split", "parts")
    assert "int8" in record["picks"]["smallest"]["formats"]
    for path in ["run/smallest.onnx", *Path("parts").rglob("*.onnx")]:
        check_documented(path)
    assert "takes only int8, fp16, w16" in tool.error(
        "quantize", "model.onnx", "--to", "w4", *FOR_TENSORRT
    )


def test_the_interface_may_be_int8_but_not_uint8(tool):
    tool.quantize(*convolutions(), "int8", *FOR_TENSORRT, "--io-type", "int8")
    check_documented("out.onnx")
    words = ["quantize", "model.onnx", "--data", "data", *FOR_TENSORRT, "--io-type", "uint8"]
    assert "DequantizeLinear on uint8" in tool.error(*words)


def test_the_models_own_types_and_opset_are_checked(tool):
    graph = """(uint8[1, 8] x) => (float[1, 8] y, uint8[1, 8] z) {
        t = Identity(x)  b = Add(t, x)  c = Cast<to = 1>(b)  d = Cast<to = 1>(x)
        s = Add(c, d)  y = MatMul(s, w)  z = Cast<to = 2>(s) }"""
    tool.save(make(graph, w=weight(8, 8)))
    found = tool.json("compat", "model.onnx", *FOR_TENSORRT)["incompatible"]
    assert [(one["node"], one["stage"]) for one in found] == [("b", "type"), ("c", "type")]

    tool.save(make("(float[1, 8] x) => (float[1, 8] y) { y = MatMul(x, w) }", 25, w=weight(8, 8)))
    assert reasons(tool.json("compat", "model.onnx", *FOR_TENSORRT)) == {
        "y": "it is written in opset 25; the target takes 9 to 24"
    }


def test_a_plan_in_a_format_that_the_target_lost_still_builds(tool):
    tool.save(dense())
    plan = {"format": "onnxtune-plan", "format_version": 1, "target": "tensorrt", "float_nodes": []}
    plan |= {"model_hash": tool.json("inspect", "model.onnx")["model"]["hash"]}
    Path("plan.json").write_text(json.dumps(plan | {"layers": {"h": "w8", "z": "w4"}}))
    record = tool.json("quantize", "model.onnx", "--plan", "plan.json", "-o", "out.onnx")
    assert record["output"]["formats"] == {"w16": 2} and "safer one" in record["warnings"][-1]
