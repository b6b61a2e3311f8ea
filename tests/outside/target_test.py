"""`quantize` and `tune` for a target, --split, and `compat --probe`."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from compat_test import LEAST, reasons, residual
from judge import EXAMPLE, formats, make, normal, operators, run, samples, sqnr, weight
from layer_models import LAYER_MODELS
from onnx.numpy_helper import to_array
from random_graphs import random_graph, random_target

SEEDS = int(os.environ.get("ONNXTUNE_TEST_SEEDS", "16"))
FEEDS = samples(1, 3, 8, 8)
FOR_NPU = ["--target", "npu.json"]


def quantize_for(tool, target, model, feeds, *more):
    Path("npu.json").write_text(json.dumps(target))
    return tool.quantize(model, feeds, "int8", *FOR_NPU, *more)


def run_as_written(path, feed):
    """By name, and with no fusion, so that the same nodes give the same bits in any file."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(str(path), options)
    results = session.run(None, {value.name: feed[value.name] for value in session.get_inputs()})
    return dict(zip([value.name for value in session.get_outputs()], results, strict=True))


def as_written(path, feeds):
    """In float between the conversions, where no sum saturates on any CPU."""
    return [list(run_as_written(path, feed).values()) for feed in feeds]


def check_chain(whole, folder, feed):
    values = dict(feed)
    for part in sorted(Path(folder).glob("*.onnx")):
        values |= run_as_written(part, values)
    for name, expected in run_as_written(whole, feed).items():
        assert np.array_equal(values[name], expected), name


class Quantized:
    def __init__(self, path):
        self.graph = onnx.load(path).graph
        self.constants = {tensor.name: to_array(tensor) for tensor in self.graph.initializer}
        self.makers = {name: node for node in self.graph.node for name in node.output}

    def decoder(self, value):
        node = self.makers.get(value)
        return node if node is not None and node.op_type == "DequantizeLinear" else None

    def integer_nodes(self, host=()):
        """Those between decoders and a quantizer, which may come after a Relu or a Clip. A node of
        the host may lie between two segments so too, unless it has a weight."""
        rounded = {node.input[0] for node in self.graph.node if node.op_type == "QuantizeLinear"}
        clamps = [node for node in self.graph.node if node.op_type in ("Relu", "Clip")]
        rounded |= {node.input[0] for node in clamps if node.output[0] in rounded}
        return [
            node
            for node in self.graph.node
            if any(map(self.decoder, node.input)) and rounded & set(node.output)
            if node.op_type not in ("Sum", "DequantizeLinear")
            if node.name not in host or node.op_type in ("Conv", "ConvTranspose", "Gemm")
        ]


def check_scheme(model, node, target, first_inputs):
    weights, activations = target["weights"], target["activations"]
    inner = "int8" if activations["signed"] else "uint8"
    zero = model.constants[model.decoder(node.input[0]).input[2]]
    entering = target["input_type"] != "float32" and first_inputs
    assert zero.dtype == (target["input_type"] if entering else inner)
    assert not activations["symmetric"] or zero == (0 if zero.dtype == "int8" else 128)
    if not node.op_type.startswith("Conv"):
        return
    codes, scales, zeros = (model.constants[name] for name in model.decoder(node.input[1]).input)
    half = 2 ** (weights["bits"] - 1)
    assert codes.dtype == ("int8" if weights["signed"] else "uint8")
    assert set(zeros.flat) == {0 if weights["signed"] else half}
    assert half / 2 < np.abs(codes.astype(int) - zeros.flat[0]).max() < half
    assert (scales.size > 1) == weights["per_channel"]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_graph_on_any_target(tool, seed):
    rng = np.random.default_rng(seed)
    original, target, feeds = random_graph(rng), random_target(rng), samples(1, 4, 6, 6, count=20)
    record = quantize_for(tool, target, original, feeds, "--split", "parts", "--jobs", 1)
    onnx.checker.check_model("out.onnx", full_check=True)
    expected = run("model.onnx", feeds)
    assert sqnr(expected, as_written("out.onnx", feeds)) > 8
    run("out.onnx", feeds)
    check_chain("out.onnx", "parts", feeds[0])

    # Every node is on the device or has a reason, and no segment is without weights.
    device = record["output"]["device"]
    given = {node.name: node for node in original.graph.node}
    checked = tool.json("compat", "model.onnx", *FOR_NPU)
    computing = [node["name"] for node in checked["nodes"]]
    assert {given[name].op_type for name in set(given) - set(computing)} <= {"Shape", "Mul"}
    segments = [segment["nodes"] for segment in device["segments"]]
    on_device = {name for segment in segments for name in segment}
    excused = {name: found for found in device["incompatible"] for name in found["nodes"]}
    assert sorted([*on_device, *excused]) == sorted(computing)
    assert all(any("Conv" in given[name].op_type for name in segment) for segment in segments)
    for name in {name for segment in checked["segments"] for name in segment["nodes"]} - on_device:
        assert excused[name]["stage"] in ("island", "format", "pattern") and excused[name]["reason"]

    model = Quantized("out.onnx")
    only_int8 = target["formats"] == ["int8"]
    for node in model.graph.node:
        assert node.op_type != "QuantizeLinear" or not model.decoder(node.input[0])
    for node in model.integer_nodes(excused):
        rule = target["operators"][node.op_type]
        assert node.name in on_device
        if node.op_type == "Conv":
            codes = model.constants[model.decoder(node.input[1]).input[0]]
            assert list(codes.shape[2:]) in rule["kernel_shape"]
        if only_int8:
            borders = {value["name"] for value in device["segments"][0]["inputs"]}
            enters = node.name in segments[0] and given[node.name].input[0] in borders
            check_scheme(model, node, target, enters)
    if not only_int8:
        return
    integer = {node.name for node in model.integer_nodes()}
    assert all(name in integer or given[name].op_type in ("Relu", "Clip") for name in on_device)
    parts = sorted(Path("parts").glob("*_device.onnx"))
    assert len(parts) == len(segments)
    inner = "int8" if target["activations"]["signed"] else "uint8"
    for part in parts:
        onnx.checker.check_model(part, full_check=True)
        allowed = {"QuantizeLinear", "DequantizeLinear", "Shape", *target["operators"]}
        assert set(operators(part)) <= allowed
    listed = json.loads(Path("parts/segments.json").read_text())["models"][0]["parts"]
    for part in (part for part in listed if part["runs_on"] == "device"):
        types = {value["type"] for value in part["inputs"]}
        assert (target["input_type"] if part["segment"] == 0 else inner) in types
        assert {value["type"] for value in part["outputs"]} == {inner}


def test_the_least_target_gets_its_layers_and_the_rest_stays_float(tool):
    record = quantize_for(tool, LEAST, residual(), FEEDS)
    assert formats(record) == {"a": "int8", "b": "fp32", "y": "int8"}
    assert reasons(record["output"]["device"])["b"] == "kernel 5x5; the target takes 1x1, 3x3"
    assert {node.name for node in Quantized("out.onnx").integer_nodes(["s"])} == {"a", "y"}
    done = tool.run("quantize", "model.onnx", *FOR_NPU, "--data", "data")
    assert (
        "kernel 5x5" in done.stdout
        and Path("model_int8.onnx").read_bytes() == Path("out.onnx").read_bytes()
    )


def test_the_default_target_is_x86_and_vnni_lifts_its_limit(tool):
    tool.quantize(residual(), FEEDS, "int8")
    default = Path("out.onnx").read_bytes()
    for target, limit in [("x86", 128), ("x86-vnni", 254)]:
        record = tool.quantize(residual(), FEEDS, "int8", "--target", target)
        assert (Path("out.onnx").read_bytes() == default) == (target == "x86")
        codes = Quantized("out.onnx").constants["w5.q"].astype(int)
        assert limit / 2 < np.abs(codes[:, ::2] + codes[:, 1::2]).max() <= limit
        assert record["output"]["fidelity"]["sqnr_db"]["estimate"] > 25


def test_an_island_and_a_mask_stay_on_the_host(tool):
    graph = """(float[1, 8] x) => (float[1, 8] y) {
        h = MatMul(x, w)  m = Add(h, mask)  p = Softmax(m)  n = Neg(p)  y = Abs(n) }"""
    model = make(graph, w=weight(8, 8), mask=np.array([0] * 7 + [-1e9], np.float32))
    record = quantize_for(tool, {"name": "npu", "operators": {"*": {}}}, model, samples(1, 8))
    found = record["output"]["device"]["incompatible"]
    assert [(one["stage"], one["nodes"]) for one in found] == [
        ("format", ["m"]),
        ("format", ["p"]),
        ("island", ["n", "y"]),
    ]
    assert operators("out.onnx")["QuantizeLinear"] == 2
    assert "2 more nodes" in tool.json("compat", "model.onnx", *FOR_NPU)["warnings"][0]


def test_a_kept_layer_takes_its_block_with_it(tool):
    target = {"name": "npu", "operators": {"*": {}}, "whole_blocks": True}
    record = quantize_for(tool, target, residual(), FEEDS, "--keep-float", "c")
    assert formats(record) == {"a": "int8", "b": "fp32", "y": "int8"}
    (found,) = record["output"]["device"]["incompatible"]
    assert (found["node"], found["nodes"]) == ("c", ["b", "c", "s"])


def test_a_model_that_does_not_fit_is_still_written(tool):
    record = quantize_for(tool, {"name": "npu", "operators": {"Gemm": {}}}, residual(), FEEDS)
    assert any("npu runs no layer" in warning for warning in record["warnings"])
    assert np.array_equal(run("out.onnx", FEEDS), run("model.onnx", FEEDS))
    assert "takes only int8" in tool.error("quantize", "model.onnx", "--to", "w8", *FOR_NPU)
    assert "has no Conv" in tool.error(
        "tune", "model.onnx", "--data", "data", "-o", "run", *FOR_NPU
    )


def test_split_replaces_its_own_files_and_no_others(tool):
    quantize_for(tool, LEAST, residual(), FEEDS, "--split", "parts")
    Path("parts/notes.txt").write_text("mine")
    tool.quantize(residual(), [], "fp16", "--split", "parts")
    assert {file.name for file in Path("parts").glob("[!.]*.[ot]*")} == {
        "01_device.onnx",
        "notes.txt",
    }
    check_chain("out.onnx", "parts", FEEDS[0])
    Path("parts/02_host.onnx").write_text("mine")
    words = ["quantize", "model.onnx", *FOR_NPU, "--data", "data", "--split", "parts"]
    assert "02_host.onnx" in tool.error(*words)


def test_the_parts_run_when_an_output_is_given_twice(tool):
    graph = (
        "(float[1, 8] x) => (float[1, 8] y, float[1, 8] z) { y = MatMul(x, w)  z = Identity(y) }"
    )
    feeds = samples(1, 8)
    target = {"name": "npu", "operators": {"*": {}}}
    quantize_for(tool, target, make(graph, w=weight(8, 8)), feeds, "--split", "parts")
    values = dict(feeds[0])
    for part in sorted(Path("parts").glob("*.onnx")):
        session = onnxruntime.InferenceSession(str(part))
        results = session.run(None, {one.name: values[one.name] for one in session.get_inputs()})
        values |= dict(zip([one.name for one in session.get_outputs()], results, strict=True))
    assert np.array_equal(values["y"], values["z"]) and values["y"].any()
    words = ["quantize", "model.onnx", *FOR_NPU, "--data", "data", "--split", "parts"]
    assert "--io-type" in tool.error(*words, "--io-type", "uint8")


def test_a_part_for_a_device_with_floats_holds_only_its_operators(tool):
    graph = """(float[1, 4, 8] x) => (float[1, 4, 8] y) {
        h = MatMul(x, w)  a = Add(h, b)  t = Tanh(a)  y = MatMul(t, v) }"""
    rules = {"MatMul": {}, "Add": {}, "Tanh": {}}
    target = {"name": "npu", "operators": rules, "formats": ["int8", "fp16"]}
    model, feeds = make(graph, w=weight(8, 8), b=weight(8), v=weight(8, 8)), samples(1, 4, 8)
    quantize_for(tool, target, model, feeds, "--split", "parts")
    assert "Sum" not in operators("out.onnx")
    (part,) = Path("parts").glob("*_device.onnx")
    assert set(operators(part)) <= {"QuantizeLinear", "DequantizeLinear", *rules}
    check_chain("out.onnx", "parts", feeds[0])


def test_an_attribute_of_a_later_opset_has_its_default(tool):
    graph = '(float[1, 3, 4, 4] x) => (float[1, 3, 8, 8] y) { y = Resize(x, "", s) }'
    tool.save(make(graph, s=np.array([1, 1, 2, 2], np.float32), opset=13))
    assert tool.json("compat", "model.onnx", "--target", "tensorrt")["incompatible"] == []


def test_tune_keeps_to_the_target_and_its_plan_rebuilds_the_model(tool):
    target = {"name": "npu", "operators": {op: {} for op in ("Conv", "Relu", "Gemm", "Add")}}
    Path("npu.json").write_text(json.dumps(target | {"activations": {"signed": True}}))
    data = [EXAMPLE / "model.onnx", "--data", EXAMPLE / "samples.npz", "--preprocess", "unit"]
    words = ["tune", *data, "--pick", "smallest", "--min-agreement", "95%", "-o", "run"]
    pick = tool.json(*words, *FOR_NPU, "--split", "run/parts")["picks"]["smallest"]
    assert set(pick["formats"]) <= {"int8", "fp32"} and len(pick["device"]["segments"]) > 1
    host = [name for found in pick["device"]["incompatible"] for name in found["nodes"]]
    integer = Quantized("run/smallest.onnx").integer_nodes(host)
    assert {node.op_type for node in integer} <= set(target["operators"])
    name = onnx.load("run/smallest.onnx").graph.input[0].name
    check_chain("run/smallest.onnx", "run/parts/smallest", {name: normal(1, 1, 28, 28)})

    again = ["quantize", *data, "--plan", "run/smallest.plan.json", "-o", "again.onnx"]
    assert "--target" in tool.error(*again)
    tool.json(*again, *FOR_NPU)
    assert Path("again.onnx").read_bytes() == Path("run/smallest.onnx").read_bytes()
    assert "another target" in tool.error(*words)
    assert "--split" in tool.error(*words, *FOR_NPU, "--split", "run/")


def test_the_probe_isolates_what_a_real_engine_refuses(tool):
    graph = """(float[1, 3, 8, 8] x) => (float[1, 4, 8, 8] y) {
        a = Conv(x, w1)  r = Relu(a)  g = com.microsoft.QuickGelu(r)  b = Conv(g, w2)
        t = Tanh(b)  h = com.microsoft.FastGelu(t)  y = Conv(h, w3) }"""
    tool.save(make(graph, w1=weight(4, 3, 1, 1), w2=weight(4, 4, 1, 1), w3=weight(4, 4, 1, 1)))
    assert tool.json("compat", "model.onnx", "--probe")["incompatible"] == []
    record = tool.json("compat", "model.onnx", "--probe", "--engine", "reference")
    assert [(found["stage"], found["nodes"]) for found in record["incompatible"]] == [
        ("probe", ["g"]),
        ("probe", ["h"]),
    ]
    assert "QuickGelu" in reasons(record)["g"]
    assert [segment["nodes"] for segment in record["segments"]] == [["a", "r"], ["b", "t"], ["y"]]
    assert "--probe" in tool.error("compat", "model.onnx", "--engine", "reference")


def test_nodes_may_share_weights_and_zero_points_that_could_saturate(tool):
    graph = """(float[1, 64] x) => (float[1, 64] y) {
        a = MatMul(x, w)  b = Mul(a, c)  d = MatMul(b, w)  y = Mul(d, c) }"""
    model, feeds = make(graph, w=weight(64, 64), c=np.full(64, 0.5, np.float32)), samples(1, 64)
    target = {"name": "npu", "operators": {"*": {}}, "activations": {"signed": True}}
    assert quantize_for(tool, target, model, feeds)["output"]["device"]["incompatible"] == []
    assert Path("out.onnx").stat().st_size < 2 * 64 * 64
    results = as_written("out.onnx", feeds)
    assert sqnr(run("model.onnx", feeds), results) > 10


@pytest.mark.parametrize("to", ["int8", "int8-dynamic"])
@pytest.mark.parametrize("build", LAYER_MODELS)
def test_8_bit_weights_are_judged_by_exact_sums_on_any_cpu(tool, build, to):
    """They gain on the 7-bit ones of x86, unless their sums saturate."""
    model, feeds = build()
    seven, eight = (tool.quantize(model, feeds, to, "--target", name) for name in ("x86", "arm64"))
    assert formats(eight) == formats(seven)
    decibels = [record["output"]["fidelity"]["sqnr_db"]["estimate"] for record in (seven, eight)]
    assert decibels[1] > decibels[0] - 0.5
