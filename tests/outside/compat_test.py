"""`compat`, and the target files that it reads."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import EXAMPLE, make, run, samples, weight
from page_test import NAME

LEAST = {"name": "my-npu", "operators": {"Conv": {"kernel_shape": [[1, 1], [3, 3]]}, "Relu": {}}}


def residual(batch=1):
    graph = f"""(float[{batch}, 3, 8, 8] x) => (float[{batch}, 4, 8, 8] y) {{
        a = Conv<auto_pad = "SAME_UPPER">(x, w3)  r = Relu(a)
        b = Conv<pads = [2, 2, 2, 2]>(r, w5)  c = Clip(b, low, high)  s = Add(c, r)
        y = Conv<group = 4>(s, w1) }}"""
    bounds = {"low": np.array(0, np.float32), "high": np.array(6, np.float32)}
    return make(
        graph, w3=weight(4, 3, 3, 3), w5=weight(4, 4, 5, 5), w1=weight(4, 1, 1, 1) + 4, **bounds
    )


def check(tool, target, *more, model=None):
    tool.save(model or residual())
    Path("target.json").write_text(json.dumps({"name": "npu"} | target))
    return tool.json("compat", "model.onnx", "--target", "target.json", *more)


def reasons(record):
    return {found["node"]: found["reason"] for found in record["incompatible"]}


def test_the_least_target_gives_shares_segments_borders_and_reasons(tool):
    record = check(tool, LEAST)
    assert record["incompatible"][0] == {
        "nodes": ["b"],
        "node": "b",
        "stage": "attribute",
        "reason": "kernel 5x5; the target takes 1x1, 3x3",
    }
    assert list(reasons(record)) == ["b", "c", "s"]
    assert record["node_count"] == {"fitting": 3, "total": 6, "share": 0.5}
    assert (record["macs"]["fitting"], record["macs"]["total"]) == (256 * 28, 256 * 128)
    first, second = record["segments"]
    assert (first["nodes"], second["nodes"]) == (["a", "r"], ["y"])
    assert first["inputs"] == [{"name": "x", "bytes": 192}]
    assert first["outputs"] == [{"name": "r", "bytes": 256}]


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        ({"Conv": {"group": [1, "depthwise"], "strides": [[1, 1]]}}, {}),
        ({"Conv": {"group": [1]}}, {"y": "group 4; the target takes 1"}),
        ({"Conv": {"pads": {"max": 1}}}, {"b": "pads [2, 2, 2, 2]; the target takes at most 1"}),
        ({"Conv": [{"first": True}, {"kernel_shape": [[1, 1], [5, 5]]}]}, {}),
        (
            {
                "Conv": [
                    {"kernel_shape": [[3, 3]], "group": [1]},
                    {"kernel_shape": [[1, 1]], "group": [1]},
                ]
            },
            {"b": "kernel 5x5; the target takes 3x3, 1x1", "y": "group 4; the target takes 1"},
        ),
        (
            {"Clip": {"min": [0], "max": [1]}, "Max": {"types": ["int32"]}},
            {"c": "max 6; the target takes 1"},
        ),
        (
            {"Clip": {"after": ["Gemm"]}, "Max": {"types": ["int32"]}},
            {"c": "the target takes Clip only after Gemm"},
        ),
        ({"Add": {"limits": {"channels": 3}}}, {"s": "4 channels; the target takes at most 3"}),
        ({"Conv": {"pads": ["same"]}}, {}),
        (
            {"Conv": [{"pads": ["valid"]}, {"first": True}]},
            {"b": "pads [2, 2, 2, 2]; the target takes valid"},
        ),
        (
            {"Conv": [{"last": True}, {"first": True}]},
            {"b": "the target takes Conv only as the last layer"},
        ),
        ({"Add": {"types": ["int32"]}}, {"s": "Add on float32; the target takes int32"}),
        ({"Add": {"after": [["Conv", "Clip"]], "before": ["*"]}}, {}),
        (
            {"Add": {"after": [["Clip", "Conv"]]}},
            {"s": "the target takes Add only after Clip+Conv"},
        ),
        (
            {"Add": {"input_dims": [None, [1, {"min": 5}], 8, 8]}},
            {"s": "4 input channels; the target takes 1, at least 5"},
        ),
        ({"Add": {"output_dims": [None, 4]}}, {"s": "output rank 4; the target takes 2"}),
        ({"Add": {"limits": {"rank": 2}}}, {"s": "rank 4; the target takes at most 2"}),
        ({"Add": {"limits": {"size": 7}}}, {"s": "size 8 on axis 2; the target takes at most 7"}),
        (
            {"Add": {"constant_inputs": [1]}},
            {"s": "input 1 is computed; the target takes only a constant"},
        ),
    ],
)
def test_each_rule_is_checked(tool, operators, expected):
    assert reasons(check(tool, {"operators": operators | {"*": {}}})) == expected


def test_patterns_and_blocks_go_with_the_node_at_fault(tool):
    operators = LEAST["operators"] | {"Clip": {"after": ["Conv"]}, "Add": {}}
    for whole, nodes in [(False, ["b", "c"]), (True, ["b", "c", "s"])]:
        (found,) = check(tool, {"operators": operators, "whole_blocks": whole})["incompatible"]
        assert (found["node"], found["nodes"]) == ("b", nodes)


def test_static_shapes_ask_for_a_shape(tool):
    target = {"operators": {"*": {}}, "static_shapes": True}
    assert "--shape" in reasons(check(tool, target, model=residual("N")))["a"]
    assert reasons(check(tool, target, "--shape", "2x3x8x8", model=residual("N"))) == {}


def test_a_reshape_to_a_computed_shape_is_static(tool):
    graph = """(float[2, 3, 4] x) => (float[?, ?] y) {
        s = Shape(x)  n = Gather(s, zero)  t = Concat<axis = 0>(n, rest)
        f = Reshape(x, t)  g = Slice(f, zero, n)  y = MatMul(g, w) }"""
    model = make(graph, 13, zero=np.array([0]), rest=np.array([-1]), w=weight(12, 5))
    target = {"operators": {"Reshape": {}, "Slice": {}, "MatMul": {}}, "static_shapes": True}
    record = check(tool, target, model=model)
    assert (record["node_count"]["fitting"], record["macs"]["fitting"]) == (3, 120)


def test_an_operator_that_is_listed_twice_is_refused(tool):
    Path("target.json").write_text('{"name": "npu", "operators": {"Conv": {}, "Conv": {}}}')
    assert "'Conv' twice" in tool.error("compat", EXAMPLE / "model.onnx", "--target", "target.json")


def test_what_is_folded_needs_no_rule(tool):
    record = tool.json(
        "compat", EXAMPLE / "model.onnx", "--target", "akida2", "--shape", "1x1x28x28"
    )
    assert "BatchNormalization" not in {node["op"] for node in record["nodes"]}
    assert tool.json("compat", EXAMPLE / "model.onnx")["node_count"]["share"] == 1


def test_the_page_and_the_annotated_model_say_the_same(tool, page):
    model = residual()
    model.graph.node[2].name = NAME
    check(tool, LEAST, "-o", "out", model=model)
    page.goto(Path("out/report.html").absolute().as_uri())
    assert [page.locator(f".graph .{kind}").count() for kind in ("even", "odd", "faulty")] == [
        2,
        1,
        3,
    ]
    assert NAME in page.locator("details table").text_content()
    notes = [node.doc_string for node in onnx.load("out/annotated.onnx").graph.node]
    assert "segment 1" in notes[0] and "kernel 5x5" in notes[2]
    feeds = samples(1, 3, 8, 8, count=1)
    assert np.array_equal(run("out/annotated.onnx", feeds), run("model.onnx", feeds))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"operaters": {}}, "'operaters' is not known; did you mean 'operators'?"),
        (
            {"operators": {"Conv": {"kernel_size": [1]}}},
            "'operators.Conv.kernel_size' is not known",
        ),
        ({"operators": {"Conv2d": {}}}, "'Conv2d' in 'operators.Conv2d' is no ONNX operator"),
        ({"operators": {"Relu": [{"after": ["conv"]}]}}, "'operators.Relu[0].after[0]'"),
        ({"operators": {"Conv": {"group": 1}}}, "'operators.Conv.group' must be a list"),
        ({"operators": {"Conv": {"strides": [["1", "1"]]}}}, "no quotes around numbers"),
        ({"weights": {"bits": 9}}, "'weights.bits' must be a whole number from 2 to 8"),
        ({"weights": {"bits": 4.5}}, "'weights.bits' must be a whole number"),
        ({"types": ["FP32"]}, "'types[0]' must be a type as NumPy names it"),
        ({"bias_type": "int8"}, "'bias_type' must be int32 or float32"),
        ({"opset": 13}, "'opset' must be an object"),
        ({"operators": {"Relu": {"input_dims": [[]]}}}, "'operators.Relu.input_dims[0]' must be"),
        ({"formats": ["int7"]}, "'formats[0]'"),
        ({"format_version": 2}, "upgrade onnxtune"),
    ],
)
def test_a_typo_is_named(tool, change, cause):
    Path("target.json").write_text(json.dumps(LEAST | change))
    assert cause in tool.error("compat", EXAMPLE / "model.onnx", "--target", "target.json")


def test_a_whole_number_may_have_a_point(tool):
    Path("target.json").write_text(json.dumps(LEAST | {"weights": {"bits": 4.0}}))
    assert "4 bits" in tool.run("compat", EXAMPLE / "model.onnx", "--target", "target.json").stdout
