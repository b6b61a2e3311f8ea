"""--io-type, --shape, --outputs and --cut-at."""

import numpy as np
import onnx
import pytest
from judge import dense, make, operators, run, samples, sqnr, weight


def shapes():
    graph = onnx.load("out.onnx").graph
    return {
        value.name: [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in [*graph.input, *graph.output]
    }


def test_half_inputs_and_outputs_need_no_casts(tool):
    tool.quantize(dense(), [], "fp16", "--io-type", "fp16")
    assert operators("out.onnx")["Cast"] == 0
    feeds = samples(2, 64)
    results = run("out.onnx", [{"x": feed["x"].astype(np.float16)} for feed in feeds])
    assert results[0][0].dtype == np.float16
    assert sqnr(run("model.onnx", feeds), [[y.astype(np.float32)] for (y,) in results]) > 50


@pytest.mark.parametrize("to", ["int8", "w8"])
@pytest.mark.parametrize("name", ["uint8", "int8"])
def test_the_metadata_is_enough_to_use_an_integer_interface(tool, name, to):
    feeds = samples(8, 64)
    tool.quantize(dense(), feeds, to, "--io-type", name)
    stored = {entry.key: float(entry.value) for entry in onnx.load("out.onnx").metadata_props}
    results = []
    for feed in feeds:
        codes = np.round(feed["x"] / stored["x.scale"]) + stored["x.zero_point"]
        codes = codes.clip(np.iinfo(name).min, np.iinfo(name).max).astype(name)
        y = run("out.onnx", [{"x": codes}])[0][0]
        assert y.dtype == name
        results.append([(y.astype(np.float32) - stored["y.zero_point"]) * stored["y.scale"]])
    assert sqnr(run("model.onnx", feeds), results) > 27


def test_a_fixed_shape_reaches_the_outputs(tool):
    tool.quantize(dense(), [], "w8", "--shape", "x:5x64")
    assert shapes() == {"x": [5, 64], "y": [5, 32]}
    assert "does not fit" in tool.error("quantize", "model.onnx", "--to", "w8", "--shape", "5x63")


def test_outputs_drop_the_tail(tool):
    tool.quantize(dense(), [], "w8", "--outputs", "r,h")
    assert shapes() == {"x": ["N", 64], "r": ["N", 96], "h": ["N", 96]}
    assert operators("out.onnx")["MatMul"] == 0
    assert "'nope'" in tool.error("quantize", "model.onnx", "--to", "w8", "--outputs", "nope")


def test_cut_at_drops_only_the_last_of_an_operator(tool):
    model = dense("a = Tanh(z)  b = Neg(a)  c = Tanh(b)  y = Abs(c)")
    tool.quantize(model, samples(2, 64), "w8", "--cut-at", "Tanh")
    assert shapes() == {"x": ["N", 64], "b": ["N", 32]}
    assert operators("out.onnx")["Tanh"] == 1
    assert "Erf" in tool.error("quantize", "model.onnx", "--to", "w8", "--cut-at", "Erf")


def test_a_plan_rebuilds_a_model_that_was_tuned_without_its_tail(tool):
    tool.save(dense("y = Tanh(z)"), samples(2, 64))
    common = ["model.onnx", "--data", "data", "--cut-at", "Tanh", "-o"]
    tool.json("tune", *common, "run", "--pick", "smallest")
    tool.json("quantize", *common, "out.onnx", "--plan", "run/smallest.plan.json")
    assert onnx.load("out.onnx") == onnx.load("run/smallest.onnx")
    assert shapes()["z"] == ["N", 32]


@pytest.mark.parametrize(("options", "rows"), [([], 0), (["--shape", "3x64"], 3)])
def test_an_output_that_shape_inference_cannot_reach_is_still_described(tool, options, rows):
    graph = """(float[N, 64] x) => (float[N, 32] y) {
        h = MatMul(x, w)  g = com.microsoft.FastGelu(h)  size = Shape(h)  y = Reshape(g, size) }"""
    tool.quantize(make(graph, w=weight(64, 32)), [], "w8", "--cut-at", "Reshape", *options)
    onnx.checker.check_model("out.onnx")
    assert shapes() == {"x": [rows or "N", 64], "g": [rows, 32 if rows else 0]}


def test_shapes_that_contradict_each_other_are_bad_usage(tool):
    graph = """(float[N, 64] a, float[N, 64] b) => (float[N, 32] y) {
        s = Add(a, b)  y = MatMul(s, w) }"""
    tool.save(make(graph, w=weight(64, 32)))
    words = ["--to", "w8", "--shape", "a:2x64", "--shape", "b:3x64"]
    assert "--shape" in tool.error("quantize", "model.onnx", *words)


def test_a_shape_leaves_an_output_of_maps_as_it_is(tool):
    graph = """(float[N, 2] x) => (seq(map(int64, float)) y) {
        h = MatMul(x, w)  y = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1]>(h) }"""
    model = make(graph, w=weight(2, 2))
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    model.graph.output[0].type.sequence_type.elem_type.map_type.value_type.tensor_type.ClearField(
        "shape"
    )
    tool.quantize(model, [], "fp32", "--shape", "3x2")
    assert len(run("out.onnx", samples(3, 2, count=1))[0][0]) == 3
