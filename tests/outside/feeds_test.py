"""Models whose results depend on more than one sample of finite numbers, or are no scores."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import dense, faults, kept_db, make, nodes, normal, operators, run, samples, sqnr, weight

TUNE = ["tune", "model.onnx", "--data", "data", "--pick", "smallest", "-o", "out"]
PICK = "out/smallest.onnx"
DYNAMIC = ["--formats", "int8-dynamic,w16"]


def embedder(shape):
    graph = f"""(float[{shape}, 64] x) => (float[{shape}, 64] y) {{
        h = MatMul(x, w1)  r = Relu(h)  z = MatMul(r, w2)  y = LpNormalization(z) }}"""
    return make(graph, w1=weight(64, 128), w2=weight(128, 64))


def uneven(shape_of):
    """Some are 100 times as large as others."""
    scales = np.random.default_rng(0).permutation(np.geomspace(0.1, 10, 80))
    return [{"x": normal(*shape_of(i), seed=i, scale=scale)} for i, scale in enumerate(scales)]


@pytest.mark.parametrize(
    ("declared", "shape_of"),
    [("N", lambda i: (1, 64)), ("N, T", lambda i: (1, 4 + i, 64)), ("1, N", lambda i: (1, 1, 64))],
)
def test_a_pick_keeps_its_budget_in_batches(tool, declared, shape_of):
    tool.save(embedder(declared), uneven(shape_of))
    record = tool.json(*TUNE, *DYNAMIC, "--min-sqnr", 25)
    assert "int8-dynamic" not in record["picks"]["smallest"]["formats"]
    rows = [feed["x"] for feed in uneven(lambda i: shape_of(0))]
    batch = [{"x": np.concatenate(rows, axis=1 if declared == "1, N" else 0)}]
    assert sqnr(run("model.onnx", batch), run(PICK, batch)) > 25


def test_a_fixed_batch_is_only_tested_as_it_is(tool):
    tool.save(embedder("N"), uneven(lambda i: (1, 64)))
    pick = tool.json(*TUNE, *DYNAMIC, "--min-sqnr", 25, "--shape", "1x64")["picks"]["smallest"]
    assert pick["formats"] == {"int8-dynamic": 2} and "in_batches" not in pick["trials"][0]


def test_the_figure_in_batches_is_shown_and_true(tool):
    held_out = [{"x": normal(1, 64, seed=i, scale=1 + i / 16)} for i in range(32)]
    np.save("held_out.npy", np.concatenate([feed["x"] for feed in held_out]))
    tool.save(embedder("N"), samples(1, 64))
    words = [*TUNE, *DYNAMIC, "--min-sqnr", 20, "--holdout-data", "held_out.npy"]
    summary = tool.run(*words).stdout
    (trial,) = json.loads(Path("out/run.json").read_text())["picks"]["smallest"]["trials"]
    batch = [{"x": np.load("held_out.npy")}]
    alone, together = (sqnr(run("model.onnx", f), run(PICK, f)) for f in (held_out, batch))
    assert together < alone - 1
    assert trial["fidelity"]["sqnr_db"]["estimate"] == pytest.approx(alone, abs=0.01)
    assert trial["in_batches"]["sqnr_db"]["estimate"] == pytest.approx(together, abs=0.01)
    assert re.search(rf"SQNR in batches +{together:.1f} dB", summary)


def test_padding_in_a_batch_counts(tool):
    """Only the padding's own token is large, and no sample holds it."""
    graph = "(int64[N, T] x) => (float[N, T, 64] y) { e = Gather(table, x)  y = MatMul(e, w) }"
    table = normal(100, 64) * np.r_[100, np.ones(99)].astype(np.float32)[:, None]
    random = np.random.default_rng(0)
    feeds = [{"x": random.integers(1, 100, (1, 8 + i % 2))} for i in range(200)]
    tool.save(make(graph, table=table, w=weight(64, 64)), feeds)
    record = tool.json(*TUNE, *DYNAMIC, "--min-sqnr", 25)
    assert record["picks"]["smallest"]["formats"] == {"w16": 2}


@pytest.mark.parametrize(
    ("outputs", "tail"),
    [
        ("float[] y", "y = Squeeze(u)"),
        ("float[N, 64] u, float y", "a = Abs(u)  y = ReduceMean<keepdims=0>(a)"),
        ("float[N, 64] y", "n = RandomNormalLike<scale=0.05>(u)  y = Add(u, n)"),
    ],
    ids=["squeezed", "pooled", "noisy"],
)
def test_batches_are_tested_whatever_follows_the_rows(tool, outputs, tail):
    graph = f"(float[N, 64] x) => ({outputs}) {{ z = MatMul(x, w)  u = LpNormalization(z) {tail} }}"
    words = [*TUNE, *DYNAMIC, "--min-sqnr", 25, "--overwrite"]
    for feeds, chosen in ((samples(1, 64), "int8-dynamic"), (uneven(lambda i: (1, 64)), "w16")):
        tool.save(make(graph, w=weight(64, 64)), feeds)
        assert tool.json(*words)["picks"]["smallest"]["formats"] == {chosen: 1}


def test_a_mate_that_is_no_sample_once_it_is_cut_is_left_out(tool):
    graph = """(float[N, T, 64] x, int64[N, 1] last) => (float[N, 64] y) {
        h = MatMul(x, w)  z = GatherND<batch_dims=1>(h, last)  y = LpNormalization(z) }"""
    feeds = uneven(lambda i: (1, 2 + i % 3, 64))
    feeds = [feed | {"last": np.array([[feed["x"].shape[1] - 1]])} for feed in feeds]
    tool.save(make(graph, w=weight(64, 64)), feeds)
    record = tool.json(*TUNE, *DYNAMIC, "--min-sqnr", 25)
    assert (record["picks"]["smallest"]["formats"], record["warnings"]) == ({"w16": 1}, [])


def test_a_free_axis_that_takes_no_batch_is_named_in_a_warning(tool):
    graph = "(float[N, 64] x) => (float[1, 64] y) { r = Reshape(x, one)  y = MatMul(r, w) }"
    tool.save(make(graph, one=np.array([1, 64]), w=weight(64, 64)), samples(1, 64))
    (warning,) = faults(tool.json(*TUNE, *DYNAMIC, "--min-sqnr", 25))
    assert "only tested on samples as they are given" in warning


GENERATORS = {
    "normal": "n = RandomNormalLike<scale=0.5>(h)",
    "seeded": "n = RandomNormal<shape=[1, 128], seed=1.0>()",
    "uniform": "n = RandomUniformLike<low=-1.0, high=1.0>(h)",
    "bernoulli": "p = Sigmoid(b)  n = Bernoulli(p)",
    "multinomial": "k = Multinomial<sample_size=128>(few)  n = Cast<to=1>(k)",
}


def noisy(generator, opset=17):
    graph = f"""(float[1, 64] x) => (float[1, 64] y) {{
        h = MatMul(x, w1)  {generator}  s = Add(h, n)  y = MatMul(s, w2) }}"""
    constants = {"w1": weight(64, 128), "w2": weight(128, 64), "b": normal(1, 128)}
    return make(graph, opset, few=normal(1, 3), **constants)


@pytest.mark.parametrize(("name", "opset"), [*((name, 17) for name in GENERATORS), ("normal", 9)])
def test_random_numbers_are_no_error_and_stay_random(tool, name, opset):
    model = noisy(GENERATORS[name], opset)
    for node in model.graph.node:
        node.ClearField("name")
    feeds = samples(1, 64)
    tool.save(model, feeds)
    record = tool.json(*TUNE)
    pick = record["picks"]["smallest"]
    assert pick["size_ratio"] < 0.35 and 30 < pick["fidelity"]["sqnr_db"]["estimate"] < 60
    assert all(0 < layer["sensitivity"]["w8"] < 1e-3 for layer in record["layers"])
    assert "not deterministic" in json.dumps(record["warnings"])
    assert [value.name for value in onnx.load(PICK).graph.input] == ["x"]
    first, second = run(PICK, feeds[:1] * 2)
    assert not np.array_equal(first, second)


def test_each_sample_gets_noise_of_its_own_from_the_right_distribution(tool):
    """The label is 1 where a normal draw passes 1, as 15.9% do."""
    graph = """(float[1, 64] x) => (float[1, 2] y) {
        h = MatMul(x, w)  n = RandomNormal<shape=[1, 1], mean=-1.0, scale=2.0>()
        s = Concat<axis=1>(one, n)  z = Add(s, h)  y = Softmax(z) }"""
    tool.save(make(graph, w=weight(64, 2) / 1000, one=np.ones((1, 1), np.float32)))
    np.savez("x.npz", x=normal(3000, 64), labels=np.zeros(3000, int))
    record = tool.json("quantize", "model.onnx", "--to", "w8", "--data", "x.npz")
    assert record["output"]["fidelity"]["reference_accuracy"] == pytest.approx(0.841, abs=0.04)


def test_each_turn_of_a_loop_gets_noise_of_its_own(tool):
    """The same draw in all 50 turns would add 17 dB to the signal."""
    graph = """(float[1, 64] x) => (float[1, 64] y) {
        h = MatMul(x, w)
        y = Loop(turns, "", h) <body = walk (int64 i, bool go, float[1, 64] at)
            => (bool on, float[1, 64] to) {
            on = Identity(go)  n = RandomNormalLike(at)  to = Add(at, n) }> }"""
    model = make(graph, w=weight(64, 64), turns=np.array(50))
    feeds = samples(1, 64)
    measured = tool.quantize(model, feeds, "w6")["output"]["fidelity"]["sqnr_db"]["estimate"]
    for path in ("model.onnx", "out.onnx"):
        seeded = onnx.load(path)
        draw = next(node for node in nodes(seeded.graph) if node.op_type == "RandomNormalLike")
        draw.attribute.append(onnx.helper.make_attribute("seed", 1.0))
        onnx.save(seeded, path)
    unseen = [{"x": normal(1, 64, seed=i)} for i in range(40)]
    assert measured == pytest.approx(kept_db(unseen), abs=1.5)


WORDS = ["good", "bad", "naïve", "映画", *(f"w{i}" for i in range(60))]


def reader():
    graph = """(string[1, T] x) => (float[1, 64] y, string[1] mood) {
        counts = Identity(x)  y = MatMul(counts, w)
        best = ArgMax<axis=1, keepdims=0>(y)  mood = Gather(moods, best) }"""
    model = make(graph, w=weight(64, 64), moods=np.array(WORDS, object))
    model.graph.node[0].CopyFrom(
        onnx.helper.make_node(
            "TfIdfVectorizer",
            ["x"],
            ["counts"],
            mode="TF",
            min_gram_length=1,
            max_gram_length=1,
            max_skip_count=0,
            ngram_counts=[0],
            ngram_indexes=range(64),
            pool_strings=WORDS,
        )
    )
    return model


@pytest.mark.parametrize("stacked", [False, True])
def test_text_is_fed_and_judged(tool, stacked):
    words = np.random.default_rng(0).choice(WORDS, (60, 1, 9))
    tool.save(reader(), [] if stacked else [{"x": row} for row in words])
    np.save("words.npy", words[:, 0])
    command = ["tune", "model.onnx", "--data", "words.npy" if stacked else "data", "-o", "out"]
    for _ in ("afresh", "from the journal"):
        record = tool.json(*command, "--pick", "smallest")
        assert record["budget"]["guards"] == [{"output": "mood", "min_unchanged": 0.98}]
        assert record["picks"]["smallest"]["fidelity"]["id_agreement"]["estimate"] == 1
    feeds = [{"x": row} for row in words]
    assert operators(PICK)["Cast"] > 0 and sqnr(run("model.onnx", feeds), run(PICK, feeds)) > 30


def test_numbers_are_no_text(tool):
    tool.save(reader(), samples(1, 9))
    assert "input 'x' takes text" in tool.error(*TUNE)


def with_gaps(value):
    feeds = samples(4, 64)
    for number, feed in enumerate(feeds):
        feed["x"][:, number] = value
    return feeds


def test_missing_values_that_the_model_fills_are_good_samples(tool):
    graph = """(float[N, 64] x) => (float[N, 64] y) {
        gaps = IsNaN(x)  filled = Where(gaps, zero, x)  y = MatMul(filled, w) }"""
    feeds = with_gaps(np.nan)
    feeds[3]["x"][0, 9] = np.inf
    tool.save(make(graph, zero=np.zeros((), np.float32), w=weight(64, 64)), feeds)
    tuned = tool.json(*TUNE)
    compared = tool.json("diff", "model.onnx", PICK, "--data", "data", "--min-sqnr", 30)
    for record in (tuned, compared):
        (warning,) = faults(record)
        assert "003.npz: input 'x' holds NaN or infinity" in warning
    del feeds[3]
    assert sqnr(run("model.onnx", feeds), run(PICK, feeds)) > 30


def test_a_mask_may_reach_the_output(tool):
    graph = """(float[N, 64] x, float[N, 64] mask) => (float[N, 64] y) {
        h = MatMul(x, w)  y = Add(h, mask) }"""
    masks = np.where(normal(40, 1, 64) > 1, -np.inf, 0).astype(np.float32)
    feeds = [feed | {"mask": mask} for feed, mask in zip(samples(1, 64), masks, strict=True)]
    tool.save(make(graph, w=weight(64, 64)), feeds)
    record = tool.json(*TUNE)
    assert faults(record) == []
    assert 30 < record["picks"]["smallest"]["fidelity"]["sqnr_db"]["estimate"] < 60


@pytest.mark.parametrize("command", [TUNE, ["diff", "model.onnx", "model.onnx", "--data", "data"]])
def test_nan_that_reaches_the_scores_proves_nothing(tool, command):
    model = make("(float[N, 64] x) => (float[N, 8] y) { y = MatMul(x, w) }", w=weight(64, 8))
    tool.save(model, with_gaps(np.nan))
    assert "no finite scores" in tool.error(*command)


def class_map(rows):
    graph = f"""(float[{rows}, 64] x) => (int64[{rows}] y) {{
        h = MatMul(x, w1)  r = Relu(h)  s = MatMul(r, w2)  y = ArgMax<axis=1, keepdims=0>(s) }}"""
    return make(graph, w1=weight(64, 256), w2=weight(256, 4))


@pytest.mark.parametrize(("rows", "most"), [(512, 0.4), (1, 0.55)])
def test_a_model_that_gives_only_ids_is_tuned_on_those(tool, rows, most):
    tool.save(class_map(rows), samples(rows, 64, count=100))
    record = tool.json(*TUNE)
    pick = record["picks"]["smallest"]
    assert record["budget"]["min_agreement"] == 0.98 and pick["size_ratio"] < most
    assert pick["fidelity"]["sqnr_db"] is None
    fresh = [{"x": normal(rows, 64, seed=i)} for i in range(20 if rows > 1 else 100)]
    assert np.mean(np.equal(run("model.onnx", fresh), run(PICK, fresh))) >= 0.98
    assert "no output to measure SQNR" in tool.error(*TUNE, "--min-sqnr", 30, "--overwrite")


def test_ids_alone_do_not_vouch_for_four_bits_without_data(tool):
    record = tool.quantize(class_map(1), [], "w4")
    assert set(record["output"]["formats"]) == {"w8"}


@pytest.mark.parametrize(
    ("names", "shape"), [(("a", "b"), (1, 1, 64)), (("h0", "hn"), (1, 64))], ids=["shape", "names"]
)
def test_state_is_no_answer(tool, names, shape):
    (given, made), size = names, list(shape)
    graph = f"""(float[1, 64] x, float{size} {given}) => (float[1, 1] y, float{size} {made}) {{
        h = MatMul(x, w1)  {made} = Add(h, {given})  y = MatMul(h, w2) }}"""
    feeds = [feed | {given: normal(*shape, seed=i)} for i, feed in enumerate(samples(1, 64))]
    tool.save(make(graph, w1=weight(64, 64), w2=weight(64, 1)), feeds)
    gate = ["diff", "model.onnx", "model.onnx", "--data", "data"]
    for command in (TUNE, gate):
        line = tool.error(*command, "--min-agreement", "90%")
        assert f"'y' is float32 [1, 1], '{made}' is state" in line


def test_scores_with_the_shape_of_their_mask_are_an_answer(tool):
    graph = """(float[1, 64] x, float[1, 8] action_mask) => (float[1, 1] value, float[1, 8] y) {
        h = MatMul(x, w1)  y = Add(h, action_mask)  value = MatMul(x, w2) }"""
    feeds = [feed | {"action_mask": np.zeros((1, 8), np.float32)} for feed in samples(1, 64)]
    tool.save(make(graph, w1=weight(64, 8), w2=weight(64, 1)), feeds)
    assert tool.json(*TUNE, "--min-agreement", "90%")["scoring"]["class_output"] == "y"


def test_the_worst_channel_is_named(tool):
    model = dense()
    model.graph.output.append(onnx.helper.make_tensor_value_info("h", 1, ["N", 96]))
    feeds = samples(8, 64)
    tool.save(model, feeds)
    words = ["--to", "w6", "--data", "data", "--holdout-data", "new.npy", "-o", "out.onnx"]
    np.save("new.npy", normal(200, 64, seed=5))
    summary = tool.run("quantize", "model.onnx", *words).stdout
    new = [{"x": np.load("new.npy")}]
    pairs = zip(run("model.onnx", new)[0], run("out.onnx", new)[0], "yh", strict=True)
    noise, channel, name = max(
        (ratio, channel, name)
        for want, got, name in pairs
        for channel, ratio in enumerate(((got - want) ** 2).sum(0) / (want**2).sum(0))
    )
    assert f"{-10 * np.log10(noise):.1f} dB, channel {channel} of '{name}'" in summary
