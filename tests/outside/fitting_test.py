"""What `compat` says to do, and the rewrites that make a model fit a target."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from compat_test import check
from folders_test import SMALL_FILES, contents, model_folder
from judge import dense, make, normal, run, samples, sqnr, weight

IMAGE = "float[1, 4, 14, 14] image"
SLICES = """a = Slice(x, s00, end, axes, two)  b = Slice(x, s01, end, axes, two)
    c = Slice(x, s10, end, axes, two)  d = Slice(x, s11, end, axes, two)"""
CONSTANTS = {f"s{i}{j}": np.array([i, j]) for i in (0, 1) for j in (0, 1)}
CONSTANTS |= {"end": np.array([12, 2**62]), "axes": np.array([2, 3]), "two": np.array([2, 2])}
CONSTANTS |= {f"k{n}": weight(4, 4, n, n) for n in (1, 2, 4)}
CONSTANTS |= {"m": weight(4, 6), "bias": normal(6), "v": 1 + np.abs(normal(4))}
CONSTANTS |= {"big": np.array([1, 1, 3, 5])}
SMALL_POOLS = {"kernel_shape": [[2, 2], [3, 3]]}
REWRITES = [
    (
        "strided slices as SpaceToDepth",
        f"{SLICES} z = Concat<axis = 1>(a, b, c, d)",
        ["SpaceToDepth"],
    ),
    ("strided slices as a Conv", f"{SLICES} z = Concat<axis = 1>(a, c, b, d)", []),
    ("strided slices as a Conv", "z = Slice(x, s01, end, axes, two)", []),
    ("BatchNormalization as Mul and Add", "z = BatchNormalization(x, v, v, v, v)", ["Mul", "Add"]),
    ("ReduceMean as GlobalAveragePool", "z = ReduceMean<axes = [2, -1]>(x)", ["GlobalAveragePool"]),
    ("Expand as Tile", "p = GlobalMaxPool(x)  z = Expand(p, big)", ["GlobalMaxPool", "Tile"]),
    (
        "a kernel padded with zeros",
        "z = Conv<strides = [2, 2]>(x, k2)",
        {"Conv": {"kernel_shape": [[3, 3]]}},
    ),
    (
        "a strided Conv as SpaceToDepth and a Conv",
        "z = Conv<strides = [4, 4]>(x, k4)",
        {"Conv": {"strides": [[1, 1]]}, "SpaceToDepth": {}},
    ),
    (
        "Gemm as a 1x1 Conv",
        "p = GlobalAveragePool(x)  f = Flatten(p)  z = Gemm(f, m, bias)",
        ["GlobalAveragePool"],
    ),
    (
        "a large pool as several small ones",
        "z = MaxPool<kernel_shape = [9, 9], pads = [4, 4, 4, 4]>(x)",
        {"MaxPool": SMALL_POOLS},
    ),
    (
        "a large pool as several small ones",
        "z = MaxPool<kernel_shape = [5, 5], pads = [0, 1, 3, 2], strides = [2, 2]>(x)",
        {"MaxPool": SMALL_POOLS},
    ),
    (
        "a large pool as several small ones",
        "z = AveragePool<kernel_shape = [6, 6], strides = [6, 6]>(x)",
        {"AveragePool": SMALL_POOLS},
    ),
]


def model_of(nodes):
    used = {name: value for name, value in CONSTANTS.items() if name in nodes}
    graph = f"({IMAGE}) => (float[] y) {{ h = Conv(image, k3)  x = Relu(h)  {nodes}  y = Relu(z) }}"
    model = make(graph, k3=weight(4, 4, 3, 3), **used)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return onnx.shape_inference.infer_shapes(model)


@pytest.mark.parametrize(("name", "nodes", "rules"), REWRITES)
def test_a_rewrite_is_named_makes_the_model_fit_and_changes_no_result(tool, name, nodes, rules):
    rules = {op: {} for op in rules} if isinstance(rules, list) else rules
    target = {"operators": {"Conv": {}, "Relu": {}} | rules}
    record = check(tool, target, model=model_of(nodes))
    assert [one["name"] for one in record["rewrites"]] == [name]
    assert all("Flatten" in one["reason"] for one in record["incompatible"])
    assert name in tool.run("compat", "model.onnx", "--target", "target.json").stdout
    tool.json("quantize", "model.onnx", "--to", "fp32", "--target", "target.json", "-o", "out.onnx")
    written = {node.op_type for node in onnx.load("out.onnx").graph.node}
    assert written <= {"Flatten", *target["operators"]}
    feeds = [{"image": normal(1, 4, 14, 14)}]
    assert sqnr(run("model.onnx", feeds), run("out.onnx", feeds)) > 100


def test_what_fits_or_would_change_is_not_rewritten(tool):
    overlapping = model_of("z = AveragePool<kernel_shape = [5, 5]>(x)")
    record = check(tool, {"operators": {"AveragePool": SMALL_POOLS, "*": {}}}, model=overlapping)
    assert record["rewrites"] == [] and record["incompatible"][0]["node"] == "z"
    large = model_of("z = MaxPool<kernel_shape = [9, 9]>(x)")
    assert check(tool, {"operators": {"MaxPool": {}}}, model=large)["rewrites"] == []


def test_reasons_are_grouped_after_the_segments_and_have_remedies(tool):
    nodes = """a = Conv(x, k1)  s = Sigmoid(a)  t = Mul(a, s)  b = Conv(t, k1)
        u = Sigmoid(b)  w = Mul(u, b)  c = Conv(w, k1)  z = Softmax(c)"""
    model = model_of(nodes)
    model.graph.node[0].input[0] = "n"
    model.graph.node.insert(0, onnx.helper.make_node("Neg", ["image"], ["n"], "n"))
    record = check(tool, {"operators": {"Conv": {}, "Relu": {}}}, model=model)
    silu, before, after = record["problems"]
    assert (silu["reason"], len(silu["places"])) == ("SiLU is not supported", 2)
    assert "use Relu" in silu["remedy"] and "results change" in silu["remedy"]
    assert "preprocessing" in before["remedy"] and "--cut-at" in after["remedy"]
    printed = tool.run("compat", "model.onnx", "--target", "target.json").stdout
    assert printed.startswith("4 segments on npu") and "100%" not in printed
    assert "SiLU is not supported, in 2 places" in printed and "Sigmoid" not in printed


def test_a_rule_for_any_operator_is_no_finding(tool):
    graph = "(int64[4] x) => (float[4, 32] y) { e = Gather(table, x)  y = MatMul(e, w) }"
    tool.save(make(graph, table=weight(99, 64), w=weight(64, 32)))
    assert "100" not in tool.run("compat", "model.onnx").stdout
    layers = tool.json("compat", "model.onnx", "--target", "tensorrt")["integer_layers"]
    assert (layers["count"], layers["total"]) == (1, 2)


@pytest.mark.parametrize("layout", ["model.onnx", "onnx/model.onnx"])
def test_a_folder_for_the_web_has_the_names_of_transformers_js(tool, layout):
    feeds = samples(1, 64)
    tool.save(dense(), feeds)
    words = ["quantize", model_folder(layout), "--target", "web", "-o", "site"]
    tool.json(*words, "--to", "fp32")
    names = {"onnx/model.onnx"}
    for suffix, to in [("quantized", []), ("fp16", ["--to", "fp16"]), ("q4", ["--to", "int4"])]:
        record = tool.json(*words, *to)
        names.add(name := f"onnx/model_{suffix}.onnx")
        assert record["output"]["path"] == f"site/{name}"
        assert sqnr(run("model.onnx", feeds), run(f"site/{name}", feeds)) > 15
    assert set(contents("site")) - {".onnxtune.json"} == {*SMALL_FILES, *names}
    assert "one file" in tool.error(*words, "--external-data")
    tool.json("tune", *words[1:4], "--data", "data", "--pick", "smallest", "-o", "out")
    assert json.loads(Path("out/run.json").read_text())["target"]["name"] == "web"
    assert Path("out/smallest/onnx/model_quantized.onnx").is_file()
    assert tool.json("run", "out/smallest")["model"]["path"].endswith("model_quantized.onnx")
