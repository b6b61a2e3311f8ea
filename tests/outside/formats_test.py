"""int8-dynamic, w4 and tables, and what `tune` makes of them."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import (
    dense,
    formats,
    integer_kernels,
    kept_db,
    make,
    normal,
    operators,
    run,
    running_operators,
    samples,
    sqnr,
    weight,
)


def recurrent(op, gates):
    graph = f"""(float[T, 1, 32] x) => (float[T, 2, 1, 24] y) {{
        y = {op} <hidden_size = 24, direction = "bidirectional"> (x, w, r) }}"""
    return make(
        graph, w=normal(2, gates * 24, 32, scale=0.15), r=normal(2, gates * 24, 24, scale=0.15)
    )


def branches(limit):
    graph = f"""(float[1, 64] x) => (float[1, 64] y) <float limit = {{{limit}}}> {{
        top = ReduceMax <keepdims = 0> (x)
        rare = Greater(top, limit)
        y = If(rare) <then_branch = a () => (float[1, 64] p) {{ p = MatMul(x, w1) }},
                      else_branch = b () => (float[1, 64] q) {{ q = MatMul(x, w2) }}> }}"""
    return make(graph, w1=weight(64, 64, seed=1), w2=weight(64, 64, seed=2))


def test_dynamic_needs_no_data_and_follows_any_range(tool):
    tool.quantize(dense(), [], "int8-dynamic")
    assert integer_kernels("out.onnx") == 2
    for scale in (1, 1000):
        assert kept_db(samples(3, 64, scale=scale)) > 30


def test_dynamic_covers_an_lstm_of_any_length(tool):
    feeds = [{"x": normal(3 + i % 7, 1, 32, seed=i)} for i in range(30)]
    record = tool.quantize(recurrent("LSTM", 4), feeds, "int8-dynamic")
    assert formats(record) == {"y.W": "int8-dynamic", "y.R": "int8-dynamic"}
    assert integer_kernels("out.onnx") == 1
    assert kept_db(feeds) > 30


def test_a_gru_shrinks_and_is_said_to_compute_in_float(tool):
    feeds = samples(5, 1, 32)
    record = tool.quantize(recurrent("GRU", 3), feeds, "int8-dynamic")
    assert formats(record) == {"y.W": "w8", "y.R": "w8"}
    assert "GRU has no integer kernel" in record["warnings"][0]
    assert kept_db(feeds) > 35


def test_dynamic_reaches_into_branches(tool):
    feeds = samples(1, 64)
    tool.quantize(branches(2.3), feeds, "int8-dynamic")
    assert integer_kernels("out.onnx") == 2
    assert kept_db(feeds) > 30


def test_smoothing_is_used_only_where_a_channel_is_loud(tool):
    loudness = np.where(np.arange(64) == 5, 300, 1).astype(np.float32)
    graph = "(float[N, 64] x) => (float[N, 32] y) { y = MatMul(x, w) }"
    tool.quantize(make(graph, w=weight(64, 32)), samples(8, 64), "int8-dynamic")
    plain = operators("out.onnx")["Mul"]

    feeds = [{"x": feed["x"] * loudness} for feed in samples(8, 64)]
    model = make(graph, w=weight(64, 32) / loudness[:, None])
    tool.quantize(model, [], "int8-dynamic")
    without_statistics = kept_db(feeds)
    assert formats(tool.quantize(model, feeds, "int8-dynamic")) == {"y": "int8-dynamic"}
    assert operators("out.onnx")["Mul"] == plain + 1
    assert kept_db(feeds) > max(30, without_statistics + 15)


def test_w4_has_a_scale_for_each_block(tool):
    # One scale for a whole column would round its quiet half to zero.
    loudness = np.where(np.arange(256) < 128, 100, 1).astype(np.float32)
    graph = "(float[N, 256] x) => (float[N, 128] y) { y = MatMul(x, w) }"
    record = tool.quantize(make(graph, w=weight(256, 128) * loudness[:, None]), [], "w4")
    assert record["output"]["size_ratio"] < 0.15
    assert kept_db([{"x": feed["x"] / loudness} for feed in samples(4, 256)]) > 18


@pytest.mark.parametrize(
    ("to", "ratio", "decibels"), [("w8", 0.3, 35), ("w6", 0.23, 27), ("w4", 0.16, 14)]
)
def test_a_tied_embedding_is_stored_once(tool, to, ratio, decibels):
    graph = """(int64[T] x) => (float[T, 500] y) {
        e = Gather(table, x)  t = Transpose(table)  y = MatMul(e, t) }"""
    record = tool.quantize(make(graph, table=normal(500, 64)), [], to)
    assert record["output"]["size_ratio"] < ratio
    assert kept_db([{"x": np.arange(500)}]) > decibels


def test_tune_takes_the_narrowest_width_that_keeps_the_budget(tool):
    graph = "(float[N, 256] x) => (float[N, 512] y) { y = MatMul(x, w) }"
    tool.save(make(graph, w=weight(256, 512)), samples(4, 256, count=200))
    for decibels, width in [(13, "w3"), (25, "w6"), (37, "w8-packed"), (49, "w10")]:
        words = ["--data", "data", "--min-sqnr", decibels, "--pick", "smallest", "-o", width]
        assert tool.json("tune", "model.onnx", *words)["picks"]["smallest"]["formats"] == {width: 1}


@pytest.mark.parametrize(("op", "shape"), [("MatMul", "128, 128"), ("Mul", "16, 128")])
def test_a_weight_that_w8_holds_exactly_is_not_taken_to_be_harmless(tool, op, shape):
    graph = f"""(float[1, 16, 128] x) => (float[1, 16, 256] y) {{
        a = MatMul(x, first)  b = {op}(a, ones)  y = MatMul(b, second) }}"""
    ones = np.tri(*map(int, shape.split(",")), dtype=np.float32)
    model = make(graph, first=weight(128, 128), ones=ones, second=weight(128, 256))
    tool.save(model, samples(1, 16, 128, count=100))
    words = ["--data", "data", "--min-sqnr", 25, "--pick", "smallest", "-o", "out"]
    assert tool.json("tune", "model.onnx", *words)["picks"]["smallest"]["size_ratio"] < 0.22
    if op == "Mul":
        assert formats(tool.quantize(model, samples(1, 16, 128), "w10"))["b.1"] == "w16"


def test_a_weight_in_a_loop_shrinks(tool):
    graph = """(float[1, 64] x) => (float[1, 64] y) <int64 count = {3}, bool go = {1}> {
        y = Loop(count, go, x) <body = step (int64 i, bool c, float[1, 64] a)
                => (bool d, float[1, 64] b) { d = Identity(c)  m = MatMul(a, w)  b = Tanh(m) }> }"""
    tool.save(make(graph, w=weight(64, 64)), samples(1, 64))
    record = tool.json("tune", "model.onnx", "--data", "data", "--pick", "smallest", "-o", ".")
    assert record["picks"]["smallest"]["size_ratio"] < 0.35
    feeds = samples(1, 64, count=200)
    assert sqnr(run("model.onnx", feeds), run("smallest.onnx", feeds)) > 30


def test_a_branch_that_the_search_cannot_see_takes_no_risk(tool):
    tool.save(branches(50), samples(1, 64))
    np.save("rare.npy", normal(40, 64, scale=100))
    words = ["tune", "model.onnx", "--data", "data", "--pick", "smallest", "-o"]
    record = tool.json(*words, "tested", "--holdout-data", "rare.npy")
    plan = json.loads(Path("tested/smallest.plan.json").read_text())
    assert plan["layers"]["y/then_branch/p"] == "w16"
    assert "y/then_branch/p" in record["warnings"][0]

    tool.json(*words, "unseen")
    feeds = samples(1, 64, scale=100)
    assert sqnr(run("model.onnx", feeds), run("unseen/smallest.onnx", feeds)) > 120


@pytest.mark.parametrize("to", ["int8", "int8-dynamic", "fp16"])
def test_attention_keeps_its_mask_at_any_length(tool, to):
    graph = """(float[1, T, 48] x, int64[1, T] mask) => (float[1, T, 48] y)
        <float one = {1}, float lowest = {-3.4028234e38}, float shrink = {0.1}> {
        m = Cast <to = 1> (mask)  hidden = Sub(one, m)  penalty = Mul(hidden, lowest)
        q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)
        kt = Transpose <perm = [0, 2, 1]> (k)  raw = MatMul(q, kt)  scaled = Mul(raw, shrink)
        scores = Add(scaled, penalty)  p = Softmax(scores)  mixed = MatMul(p, v)
        y = MatMul(mixed, wo) }"""
    weights = {f"w{name}": weight(48, 48, seed=i) for i, name in enumerate("qkvo")}
    feeds = [
        {"x": normal(1, n, 48, seed=n), "mask": (np.arange(n) < n * 2 // 3)[None].astype(np.int64)}
        for n in range(4, 44)
    ]
    assert set(formats(tool.quantize(make(graph, **weights), feeds, to)).values()) == {to}
    assert kept_db(feeds) > 24


def test_a_foreign_operator_is_named_and_its_neighbours_are_quantized(tool):
    graph = """(float[N, 64] x) => (float[N, 64] y) {
        h = MatMul(x, w1)  g = com.microsoft.FastGelu(h)  y = MatMul(g, w2) }"""
    model = make(graph, w1=weight(64, 64, seed=1), w2=weight(64, 64, seed=2))
    record = tool.quantize(model, samples(4, 64), "int8")
    assert "com.microsoft.FastGelu" in record["warnings"][0]
    assert integer_kernels("out.onnx") == 2


def test_random_data_must_be_asked_for_and_is_marked(tool):
    tool.save(dense())
    assert "--random-data" in tool.error("quantize", "model.onnx", "--to", "int8")
    record = tool.quantize(dense(), [], "int8", "--random-data")
    assert record["data"]["random"] and record["output"]["fidelity"] is None
    assert "not fit for judging accuracy" in onnx.load("out.onnx").metadata_props[0].value
    assert integer_kernels("out.onnx") == 2


@pytest.mark.parametrize(
    ("name", "cause"), [("float16", "already in fp16"), ("double", "has float64 weights")]
)
def test_a_model_that_is_not_float32_is_refused_by_name(tool, name, cause):
    graph = f"({name}[N, 64] x) => ({name}[N, 64] y) {{ y = MatMul(x, w) }}"
    tool.save(make(graph, w=weight(64, 64).astype(name)))
    assert cause in tool.error("quantize", "model.onnx", "--to", "fp16")


def test_a_constant_mask_is_not_a_weight(tool):
    graph = """(float[40, 64] x) => (float[40, 40] y) {
        s = MatMul(x, w)  masked = Add(s, mask)  y = Softmax(masked) }"""
    mask = np.triu(np.full((40, 40), np.finfo(np.float32).min), 1)
    tool.save(make(graph, w=weight(64, 40), mask=mask), samples(40, 64))
    record = tool.json("tune", "model.onnx", "--data", "data", "--pick", "smallest", "-o", "run")
    assert record["picks"]["smallest"]["formats"] == {"fp32": 1, "w8": 1}


@pytest.mark.parametrize("to", ["w8", "fp16"])
def test_a_float_table_of_indices_is_not_rounded_without_data(tool, to):
    graph = """(int64[N] x) => (float[N, 2, 16] y) {
        found = Gather(places, x)  index = Cast <to = 7> (found)  y = Gather(table, index) }"""
    places = np.arange(3000, 4200, dtype=np.float32).reshape(600, 2)
    tool.quantize(make(graph, places=places, table=normal(4200, 16)), [], to)
    assert kept_db([{"x": np.arange(600)}]) > 35


@pytest.mark.parametrize(("bits", "stored"), [(6, 5.5), (10, 9.4)])
def test_packed_codes_take_their_bits_and_fold_away_at_load(tool, bits, stored):
    graph = "(float[1, 64, 8, 8] x) => (float[1, 256, 6, 6] y) { y = Conv(x, w) }"
    record = tool.quantize(make(graph, w=weight(256, 64, 3, 3)), [], f"w{bits}")
    assert record["output"]["size_ratio"] == pytest.approx(stored / 32, abs=0.007)
    onnx.checker.check_model("out.onnx", full_check=True)
    assert kept_db(samples(1, 64, 8, 8, count=4)) == pytest.approx(6 * bits - 5.5, abs=2)
    assert not running_operators("out.onnx").keys() & {"Exp", "Cast", "Add", "Mul", "Slice"}


def test_calibration_chooses_the_ranges_and_is_part_of_a_plans_command(tool):
    feeds = [{"x": feed["x"] ** 3} for feed in samples(256, 64)]
    tool.save(dense(), feeds)
    tune = ["tune", "model.onnx", "--data", "data", "--formats", "int8", "--min-sqnr", 5]
    steps = {}
    for method in ("mse", "minmax", "percentile", "entropy"):
        record = tool.json(*tune, "--pick", "smallest", "--calibration", method, "-o", "out")
        assert record["data"]["calibration_method"] == method
        graph = onnx.load("out/smallest.onnx").graph
        scale = next(n for n in graph.node if n.op_type == "QuantizeLinear").input[1]
        (stored,) = (tensor for tensor in graph.initializer if tensor.name == scale)
        steps[method] = float(onnx.numpy_helper.to_array(stored))
    assert len(set(steps.values())) == 4
    assert max(steps, key=steps.get) == "minmax"

    point = record["picks"]["smallest"]["point"]
    tool.json(*record["points"][point]["command"].split()[1:])
    assert Path(f"plan-{point}.onnx").read_bytes() == Path("out/smallest.onnx").read_bytes()
    assert "mse, minmax, percentile, entropy" in tool.error(*tune, "--calibration", "kl", "-o", "x")
