"""Qualcomm's NPU, on its emulator; the format int16; and the cost model."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from engines import PYTHON
from judge import dense, formats, kept_db, make, normal, operators, run, samples, sqnr, weight
from target_test import Quantized, as_written

FEEDS = samples(1, 4, 8, 8)
QNN = ("--engine", "qnn")


def mobile(middle="Identity"):
    graph = f"""(float[1, 4, 8, 8] x) => (float[1, 10] y) {{
        a = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)  g = Sigmoid(a)  r = Mul(a, g)
        d = Conv<pads = [1, 1, 1, 1], group = 8>(r, w2, b1)  c = Relu(d)  m = {middle}(c)
        p = Conv(m, w3)  top = GlobalMaxPool(r)  e = Expand(top, sizes)  s = Add(p, e)
        q = GlobalAveragePool(s)  f = Flatten(q)
        y = Gemm(f, w4) }}"""
    weights = {"w1": weight(8, 4, 3, 3), "w2": weight(8, 1, 3, 3), "w3": weight(8, 8, 1, 1)}
    weights |= {"b1": normal(8, scale=0.1), "w4": weight(8, 10)}
    return make(graph, sizes=np.array([1, 8, 8, 8]), **weights)


def encoder():
    """Attention, a layer norm and GELU, as exporters write them before opset 17."""
    graph = """(int64[1, 8] x, int64[1, 8] mask) => (float[1, 8, 16] y) {
        e = Gather(table, x)  kept = Cast<to = 1>(mask)  gone = Sub(one, kept)
        bias = Mul(gone, lowest)  q = MatMul(e, wq)  k = MatMul(e, wk)
        t = Transpose<perm = [0, 2, 1]>(k)  s = MatMul(q, t)  masked = Add(s, bias)
        p = Softmax(masked)  a = MatMul(p, e)  h = Add(a, e)
        mean = ReduceMean<axes = [-1]>(h)  c = Sub(h, mean)  square = Pow(c, two)
        variance = ReduceMean<axes = [-1]>(square)  v = Add(variance, tiny)  root = Sqrt(v)
        n = Div(c, root)  scaled = Mul(n, gain)  normed = Add(scaled, offset)
        u = MatMul(normed, up)  z = Div(u, root2)  erf = Erf(z)  e1 = Add(erf, one)
        ue = Mul(u, e1)  gelu = Mul(ue, half)  y = MatMul(gelu, down) }"""
    numbers = {"one": 1, "two": 2, "half": 0.5, "root2": 2**0.5, "tiny": 1e-5, "lowest": -3e38}
    constants = {name: np.array(value, np.float32) for name, value in numbers.items()}
    constants |= {"wq": weight(16, 16) / 2, "wk": weight(16, 16, seed=1) / 2, "up": weight(16, 32)}
    constants |= {"gain": 1 + normal(16, scale=0.1), "offset": normal(16, seed=1, scale=0.1)}
    rng = np.random.default_rng(0)
    feeds = [
        {"x": rng.integers(0, 50, (1, 8)), "mask": (np.arange(8)[None] < 4 + i % 5).astype(int)}
        for i in range(40)
    ]
    return make(graph, 13, table=normal(50, 16), down=weight(32, 16), **constants), feeds


def on_cpu(assignment):
    return [node["op"] for node in assignment["left"]]


@pytest.mark.parametrize(
    ("kind", "to", "decibels"),
    [("cnn", "int8", 25), ("cnn", "int16", 35), ("text", "int8", 12), ("text", "int16", 30)],
)
def test_a_model_is_one_segment_on_the_emulator(tool, kind, to, decibels):
    model, feeds = (mobile(), FEEDS) if kind == "cnn" else encoder()
    record = tool.quantize(model, feeds, to, *QNN, "--min-sqnr", 10)
    output = record["output"]
    assert record["machine"]["emulated"] and output["latency"]["modelled"]
    assert set(formats(record).values()) == {to} and "Sum" not in operators("out.onnx")
    assignment = output["assignment"]
    assert (assignment["provider"], assignment["segments"], on_cpu(assignment)) == ("QNN", 1, [])
    assert len(output["device"]["segments"]) == 1
    assert output["fidelity"]["sqnr_db"]["estimate"] > decibels
    assert output["fidelity"]["sqnr_db"]["estimate"] == pytest.approx(
        kept_db(feeds, as_written), abs=4
    )


def test_compat_and_the_provider_leave_the_same_node(tool):
    record = tool.quantize(mobile("Softsign"), FEEDS, "int8", *QNN)
    checked = tool.json("compat", "model.onnx", "--target", "qnn")
    assignment = record["output"]["assignment"]
    assert [one["node"] for one in checked["incompatible"]] == ["m"]
    assert on_cpu(assignment) == ["Softsign"]
    assert assignment["segments"] == len(checked["segments"]) == 2


def test_an_empty_bias_and_a_contrib_activation_are_as_compat_says(tool):
    graph = """(float[1, 4, 8, 8] x) => (float[1, 4, 8, 8] y) {
        a = Conv(x, w, "")  g = com.microsoft.FastGelu(a)  y = Conv(g, v) }"""
    model = make(graph, w=weight(4, 4, 1, 1), v=weight(4, 4, 1, 1, seed=1))
    output = tool.quantize(model, FEEDS, "int8", *QNN)["output"]
    assert output["formats"] == {"int8": 2}
    assert {"a", "y"} <= set(output["assignment"]["taken"])


@pytest.mark.parametrize("more", [QNN, ("--target", "qnn"), ("--target", "npu.json")])
def test_a_float_layer_between_quantized_ones_is_not_rounded_as_it_loads(tool, more):
    """One channel is so large that a single scale would ruin the others."""
    graph = """(float[1, 4, 8, 8] x) => (float[1, 4, 8, 8] y) {
        a = Conv(x, w1)  b = Conv(a, w2)  c = Clip(b, low, high)  y = Conv(c, w1) }"""
    middle = weight(4, 4, 1, 1, seed=1) * np.float32([99, 1, 1, 1]).reshape(4, 1, 1, 1)
    first = weight(4, 4, 1, 1) * np.float32([0, 1, 1, 1]).reshape(1, 4, 1, 1)
    bounds = {"low": np.array(-3, np.float32), "high": np.array(3, np.float32)}
    target = {"name": "npu", "formats": ["int16"], "operators": {"Conv": {}, "Clip": {}}}
    Path("npu.json").write_text(json.dumps(target))
    model = make(graph, w1=first, w2=middle, **bounds)
    record = tool.quantize(model, FEEDS, "int16", "--keep-float", "b", *more)
    assert record["output"]["fidelity"]["sqnr_db"]["estimate"] > 33 and kept_db(FEEDS) > 33
    assert "Sum" not in operators("out.onnx")


def test_an_input_may_be_read_in_float_and_quantized_and_a_clip_may_leave_out_0(tool):
    graph = """(float[1, 64] x) => (float[1, 64] y) {
        a = MatMul(x, w1)  b = MatMul(x, w2)  c = Clip(a, low, high)  y = Add(c, b) }"""
    bounds = {"low": np.array(0.5, np.float32), "high": np.array(2, np.float32)}
    model = make(graph, w1=weight(64, 64), w2=weight(64, 64, seed=1), **bounds)
    output = tool.quantize(model, samples(1, 64), "int16", "--keep-float", "b", *QNN)["output"]
    assert output["fidelity"]["sqnr_db"]["estimate"] > 35 and output["formats"]["int16"] == 1
    assert output["device"]["segments"][0]["inputs"] == [{"name": "x", "bytes": 128}]


def test_the_emulator_is_never_timed(tool):
    tool.quantize(mobile(), FEEDS, "int8", "--target", "qnn")
    assert tool.json("run", "out.onnx", *QNN, "-n", 2)["timing"] is None
    done = tool.run("diff", "out.onnx", "--engine", "ort", *QNN, "--data", "data", "-o", "diff")
    assert done.returncode == 0, done.stderr
    cells = json.loads(Path("diff/diff.json").read_text())["cells"]
    assert [cell["latency_ms"] is None for cell in cells] == [False, True]
    words = ("tune", "model.onnx", "--data", "data", "-o", "out", "--target", "qnn")
    assert "--max-latency" in tool.error(*words, "--max-latency", "5ms")


def test_tune_widens_only_what_needs_it_and_certifies_on_the_emulator(tool):
    """One feature is huge and unused, so 8 bits leave little of the others in the first layer."""
    graph = """(float[1, 16] x) => (float[1, 64] y) {
        a = MatMul(x, w1)  r = Relu(a)  b = MatMul(r, w2)  t = Relu(b)  c = MatMul(t, w3)
        u = Relu(c)  y = MatMul(u, w4) }"""
    first, feeds = weight(16, 64), samples(1, 16, count=300)
    first[0] = 0
    for feed in feeds:
        feed["x"][0, 0] *= 60
    later = {f"w{i}": weight(64, 64, seed=i) for i in (2, 3, 4)}
    tool.save(make(graph, w1=first, **later), feeds)
    words = ["tune", "model.onnx", "--data", "data", "--min-sqnr", 24, "-o", "out", *QNN]
    pick = tool.json(*words, "--pick", "fastest")["picks"]["fastest"]
    plan = json.loads(Path("out/fastest.plan.json").read_text())["layers"]
    assert (plan["a"], plan["c"]) == ("int16", "int8") and set(pick["formats"]) == {"int8", "int16"}
    assert (pick["assignment"]["segments"], on_cpu(pick["assignment"])) == (1, [])
    assert pick["latency"]["modelled"] and 0.25 < pick["latency"]["ratio"] < 0.6
    assert sqnr(run("model.onnx", feeds), as_written("out/fastest.onnx", feeds)) > 24
    assert "memory" not in pick
    stepwise = tool.json(*words[:-4], "-o", "steps", "--target", "qnn", "--strategy", "stepwise")
    assert set(stepwise["picks"]["smallest"]["formats"]) <= {"int8", "int16"}
    assert "modelled cost" in Path("out/report.html").read_text()


@pytest.mark.parametrize(("to", "width"), [("int8", 1), ("int16", 2)])
def test_the_cost_is_as_the_manual_states_it(tool, to, width):
    model = make("(float[1, 64] x) => (float[1, 32] y) { y = MatMul(x, w) }", w=weight(64, 32))
    record = tool.quantize(model, samples(1, 64), to, "--target", "qnn")
    work, conversions = 64 * 32 + 32 * 32, 32 * (64 + 32) * 4
    expected = (work * width + conversions) / (work * 4)
    assert record["output"]["latency"]["ratio"] == pytest.approx(expected, rel=1e-3)


def test_int16_has_wide_activations_and_narrow_weights(tool):
    tool.quantize(mobile(), FEEDS, "int8", "--target", "qnn")
    narrow = kept_db(FEEDS, as_written)
    for target in ("x86", "qnn"):
        tool.quantize(mobile(), FEEDS, "int16", "--target", target)
        onnx.checker.check_model("out.onnx", full_check=True)
        model = Quantized("out.onnx")
        convs = [node for node in model.graph.node if node.op_type == "Conv"]
        zeros = [[model.constants[model.decoder(x).input[2]] for x in c.input[:2]] for c in convs]
        assert [[zero.dtype for zero in pair] for pair in zeros] == [["uint16", "int8"]] * 3
    assert kept_db(FEEDS, as_written) > narrow + 5


def test_without_floats_a_depthwise_conv_gets_the_scales_that_round_best(tool):
    """Edge filters on smooth images, where the sum of a channel's errors counts most."""
    graph = "(float[1, 16, 8, 8] x) => (float[1, 16, 6, 6] y) { y = Conv<group = 16>(x, w) }"
    filters = normal(16, 1, 3, 3)
    model = make(graph, w=filters - filters.mean((2, 3), keepdims=True) + normal(16, 1, 1, 1) / 99)
    feeds = [
        {"x": normal(1, 16, 1, 1, seed=i) + normal(1, 16, 8, 8, seed=i) / 50} for i in range(60)
    ]
    kept = []
    for target in ("x86-vnni", "qnn"):
        tool.quantize(model, feeds, "int16", "--target", target)
        kept.append(kept_db(feeds, as_written))
    assert kept[1] > kept[0] + 6


@pytest.mark.parametrize("target", ["qnn", "tensorrt", "akida2"])
def test_the_cpus_sum_reaches_no_device(tool, target):
    graph = """(float[1, 3, 8, 8] x) => (float[1, 4, 8, 8] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, w1)  s = Softsign(a)  b = Conv(s, w2)  t = Softsign(b)
        y = Conv(t, w2) }"""
    model = make(graph, w1=weight(4, 3, 3, 3), w2=weight(4, 4, 1, 1))
    tool.quantize(model, samples(1, 3, 8, 8), "int8")
    assert "Sum" in operators("out.onnx")
    tool.quantize(model, samples(1, 3, 8, 8), "int8", "--target", target)
    assert "Sum" not in operators("out.onnx")


def test_any_plugin_is_reached_by_name_and_keeps_its_secrets(tool):
    tool.save(dense())
    words = ("run", "model.onnx", "--shape-info", "0:1x64", "--engine")
    libraries = PYTHON.parents[1].glob("lib/python*/site-packages/onnxruntime_qnn/**/libQnnHtp.so")
    backend = f"provider.backend_path={next(libraries)}"
    plugin = f"ort:python={PYTHON},plugin="
    record = tool.json(*words, plugin + "onnxruntime_qnn,provider.api_key=hunter2," + backend)
    assert "assignment" in record and "hunter2" not in json.dumps(record)
    assert "no installed module" in tool.error(*words, plugin + "absent_plugin")
