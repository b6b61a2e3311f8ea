"""What must not be certified, passed or written."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from engines import write_set
from judge import EXAMPLE, SHARED, dense, faults, formats, make, normal, run, samples, sqnr, weight
from PIL import Image

TUNE = ["tune", "model.onnx", "--data", "data", "--pick", "smallest", "-o", "out"]
DIFF = ["diff", "model.onnx", "other.onnx", "--data", "data"]
NEW = [{"x": normal(500, 64, seed=7)}]


def two_heads(second="float[N, 32] z", tail="z = MatMul(g, w4)", spoiled=0.0):
    """The second head shares no layer with the classifier."""
    graph = f"""(float[N, 64] x) => (float[N, 4] p, {second}) {{
        h = MatMul(x, w1)  s = MatMul(h, w2)  p = Softmax(s)  g = MatMul(x, w3)  {tail} }}"""
    w3 = weight(64, 128, seed=3) + spoiled * weight(64, 128, seed=9)
    return make(graph, w1=weight(64, 64), w2=weight(64, 4), w3=w3, w4=weight(128, 32, seed=4))


def pick_formats(record):
    chosen = record["picks"]["smallest"]["layers"]
    return {a["name"]: b["format"] for a, b in zip(record["layers"], chosen, strict=True)}


@pytest.mark.parametrize("budget", [[], ["--min-agreement", "90%"]])
def test_an_output_that_the_budget_does_not_cover_is_guarded(tool, budget):
    tool.save(two_heads(), samples(2, 64, count=300))
    done = tool.run(*TUNE, *budget)
    expected, actual = (run(path, NEW)[0][1:] for path in ("model.onnx", "out/smallest.onnx"))
    assert sqnr([expected], [actual]) > 30
    assert "guard on the other outputs: SQNR >= 30 dB on 'z'" in done.stdout
    record = json.loads(Path("out/run.json").read_text())
    assert record["budget"]["guards"] == [{"output": "z", "min_sqnr": 30}]
    assert record["picks"]["smallest"]["size_ratio"] < 0.4


def test_a_limit_on_kl_is_measured_as_numpy_does_and_kept_on_new_samples(tool):
    def divergence(other, feeds):
        p, q = (np.concatenate(run(path, feeds), 1)[0] for path in ("model.onnx", other))
        return np.mean(np.sum(p * np.log(p.astype(float) / q), axis=1))

    feeds = samples(2, 64, count=300, scale=3)
    tool.save(dense("y = Softmax(z)"), feeds)
    sizes = []
    for limit in (1e-2, 2e-4):
        done = tool.run(*TUNE, "--max-kl", limit, "--confidence", "95%", "--overwrite")
        record = json.loads(Path("out/run.json").read_text())
        pick = record["picks"]["smallest"]
        assert (record["budget"]["max_kl"], pick["verdict"]) == (limit, "certified")
        assert pick["fidelity"]["kl"]["high"] <= limit and f"KL <= {limit:g}" in done.stdout
        assert divergence("out/smallest.onnx", [{"x": 3 * NEW[0]["x"]}]) < limit
        sizes.append(pick["bytes"])
    assert sizes[0] < sizes[1]

    Path("out/smallest.onnx").rename("other.onnx")
    true = divergence("other.onnx", feeds)
    (comparison,) = tool.json(*DIFF, "--max-kl", 2 * true)["comparisons"]
    assert comparison["kl"]["estimate"] == pytest.approx(true, rel=0.01)
    assert comparison["kl"]["low"] < true < comparison["kl"]["high"]
    assert tool.run(*DIFF, "--max-kl", true / 2).returncode == 1


@pytest.mark.parametrize(
    ("tail", "cause"),
    [("y = Sigmoid(z)", "nearly flat"), ("y = LpNormalization(z)", "an embedding")],
)
def test_kl_is_refused_where_any_model_would_keep_it(tool, tail, cause):
    tool.save(dense(tail), samples(2, 64, count=100, scale=3))
    onnx.save(dense(tail), "other.onnx")
    assert cause in tool.error(*TUNE, "--max-kl", 0.02)
    assert cause in tool.error(*DIFF, "--max-kl", 0.02)


def test_scores_that_are_all_minus_infinity_break_a_limit_on_kl(tool):
    tool.save(dense("y = Identity(z)"), samples(2, 64, count=100, scale=3))
    onnx.save(dense("zero = Sub(z, z)  y = Log(zero)"), "other.onnx")
    assert tool.run(*DIFF, "--max-kl", 0.02).returncode == 1


def test_a_limit_on_kl_is_shown_once_for_a_pair_and_for_each_mutant(tool):
    tool.save(dense("y = Softmax(z)"), samples(2, 64, count=100, scale=3))
    onnx.save(dense("y = Softmax(z)"), "other.onnx")
    (heading,) = [x for x in tool.run(*DIFF, "--max-kl", 1).stdout.splitlines() if "top-1" in x]
    assert heading.split().count("KL") == 1
    record = tool.json("mutate", "model.onnx", "--data", "data", "--max-kl", 0.02, "-o", "out")
    runs = [run for mutant in record["mutants"] for run in mutant["runs"] if "metrics" in run]
    assert any(run["result"] == "caught" for run in runs)
    for judged in runs:
        assert (judged["result"] == "caught") == (judged["metrics"]["kl"]["estimate"] > 0.02)


def test_integer_outputs_are_guarded(tool):
    tail = "q = MatMul(g, w4)  z = ArgMax<axis = 1>(q)"
    tool.save(two_heads("int64[N, 1] z", tail), samples(1, 64, count=400))
    record = tool.json(*TUNE, "--min-sqnr", 20)
    expected, actual = (run(path, NEW)[0][1] for path in ("model.onnx", "out/smallest.onnx"))
    assert np.mean(expected == actual) >= 0.98
    assert record["budget"]["guards"] == [{"output": "z", "min_unchanged": 0.98}]


def test_a_layer_that_no_judged_output_depends_on_is_not_rounded(tool):
    tool.save(two_heads("int64[2] z", "q = MatMul(g, w4)  z = Shape(q)"), samples(2, 64, count=100))
    chosen = pick_formats(tool.json(*TUNE))
    assert (chosen["g"], chosen["q"]) == ("fp32", "fp32") and chosen["h"] != "fp32"


def test_a_mask_adds_no_signal(tool):
    graph = """(float[N, 64] x) => (float[N, 64] y) <float zero = {0}, float filler = {-1e9}> {
        z = MatMul(x, w)  hidden = Less(x, zero)  y = Where(hidden, filler, z) }"""
    tool.save(make(graph, w=weight(64, 64)), samples(2, 64, count=100))
    tool.json(*TUNE, "--min-sqnr", 30)
    shown = NEW[0]["x"] >= 0
    expected, actual = (run(p, NEW)[0][0][shown] for p in ("model.onnx", "out/smallest.onnx"))
    assert sqnr([[expected]], [[actual]]) > 29.5


def test_the_gate_and_mutants_are_guarded_too(tool):
    tool.save(two_heads(), samples(2, 64))
    onnx.save(two_heads(spoiled=0.5), "other.onnx")
    assert "default guard of 30 dB" in tool.error(*DIFF, "--min-agreement", "98%", status=1)
    tool.json(*DIFF, "--min-agreement", "98%", "--min-sqnr", 3)
    words = ["--data", "data", "--at", "z", "--kinds", "step-after", "-o", "out"]
    (mutant,) = tool.json("mutate", "model.onnx", *words)["mutants"]
    assert mutant["runs"][0]["result"] == "caught"


def example_images():
    with np.load(EXAMPLE / "samples.npz") as archive:
        return archive[archive.files[0]].reshape(-1, 28, 28), archive["labels"]


def noisy_copies(images, count):
    copies = images[np.arange(count) % len(images)] + normal(count, 28, 28, scale=4)
    return copies.clip(0, 255).astype(np.uint8)


def on_example(command, data, *more):
    return [command, EXAMPLE / "model.onnx", "--data", data, "--preprocess", "unit", *more]


@pytest.mark.parametrize("scenes", [6, 40])
def test_near_copies_count_once(tool, scenes):
    np.save("frames.npy", noisy_copies(example_images()[0][:scenes], 600))
    words = on_example("tune", "frames.npy", "--pick", "smallest", "--formats", "w8", "-o", "out")
    record = tool.json(*words)
    counts = record["data"]["samples"]
    assert counts["search"] + counts["held_out"] == scenes // 2
    assert record["picks"]["smallest"]["verdict"] == "insufficient"
    assert "near-copies" in record["warnings"][0]
    assert tool.json(*words, "--independent-samples")["data"]["samples"]["held_out"] == 300


def test_an_exact_repeat_that_keeps_coming_back_keeps_its_weight(tool):
    tool.save(dense())
    np.save("rows.npy", np.where(np.arange(1000)[:, None] % 2, normal(1000, 64), np.float32(0)))
    record = tool.json("quantize", "model.onnx", "--data", "rows.npy", "--to", "w8", "-o", "o.onnx")
    fidelity = record["output"]["fidelity"]
    assert (fidelity["samples"], fidelity["near_copies"]) == (250, 250)


def test_a_state_that_keeps_coming_back_keeps_its_weight(tool):
    """Half of the rows are one reading, right between two classes."""
    w = weight(64, 4)
    graph = "(float[N, 64] x) => (float[N, 4] y) { z = MatMul(x, w)  y = Softmax(z) }"
    tool.save(make(graph, w=w))
    idle = np.linalg.lstsq(w.T, np.array([20.0, 20, 0, 0]), rcond=None)[0]

    def draw(seed):
        rows = normal(3000, 64, seed=seed)
        rows[::2] = idle + 0.03 * rows[::2]
        return rows

    np.save("rows.npy", draw(1))
    words = ["--data", "rows.npy", "--min-agreement", "95%", "--pick", "smallest", "-o", "out"]
    assert "near-copies" in tool.json("tune", "model.onnx", *words)["warnings"][0]
    models = ("model.onnx", "out/smallest.onnx")
    expected, actual = (run(path, [{"x": draw(2)}])[0][0].argmax(1) for path in models)
    assert np.mean(expected == actual) > 0.95


def test_noisy_readings_in_a_row_are_near_copies(tool):
    tool.save(dense("y = Softmax(z)"))
    np.save("rows.npy", np.repeat(normal(6, 64), 200, 0) + normal(1200, 64, scale=0.3))
    words = ["--data", "rows.npy", "--formats", "w16", "--pick", "smallest", "-o", "out"]
    assert tool.json("tune", "model.onnx", *words)["picks"]["smallest"]["verdict"] == "insufficient"


def test_copies_of_one_image_are_too_few_to_tune_on_but_all_calibrate(tool):
    large = np.kron(example_images()[0][0], np.ones((4, 4)))
    np.save("still.npy", (large + normal(200, 112, 112, scale=3)).clip(0, 255).astype(np.uint8))
    assert "too few distinct" in tool.error(*on_example("tune", "still.npy", "-o", "out"))
    record = tool.json(*on_example("quantize", "still.npy", "--to", "w8", "-o", "out.onnx"))
    assert record["data"]["samples"] == {"calibration": 40, "search": 0, "held_out": 0}


def test_a_panning_video_is_one_sample(tool):
    graph = "(float[1, 3, 64, 64] x) => (float[1, 8, 62, 62] y) { y = Conv(x, w) }"
    tool.save(make(graph, w=weight(8, 3, 3, 3)))
    for scene in range(8):
        colours = np.random.default_rng(scene).integers(0, 256, (4, 16, 3), np.uint8)
        view = Image.fromarray(colours).resize((256, 64), Image.Resampling.BICUBIC)
        for frame in range(20):
            view.crop((3 * frame, 0, 3 * frame + 64, 64)).save(f"data/{scene}-{frame:02}.png")
    words = ["--data", "data", "--preprocess", "unit", "--to", "w8", "-o", "out.onnx"]
    counts = tool.json("quantize", "model.onnx", *words)["data"]["samples"]
    assert counts["search"] + counts["held_out"] <= 8


def test_near_copies_of_held_out_samples_stay_out_of_the_search(tool):
    images = example_images()[0]
    np.save("held.npy", images[:100])
    np.save("data.npy", np.concatenate([noisy_copies(images[:100], 100), images[100:200]]))
    words = ["--holdout-data", "held.npy", "--to", "w8", "-o", "out.onnx"]
    counts = tool.json(*on_example("quantize", "data.npy", *words))["data"]["samples"]
    assert (counts["calibration"] + counts["search"], counts["held_out"]) == (100, 100)


@pytest.mark.parametrize(
    "rows",
    [
        normal(1000, 64),
        normal(1000, 64) * np.repeat([0.001, 1], 500)[:, None].astype(np.float32),
        normal(1000, 64) * np.r_[1e6, np.ones(63)].astype(np.float32) + 1000,
        np.pad(normal(1000, 2), [(0, 0), (0, 62)]),
        np.c_[normal(1000, 2), np.eye(62, dtype=np.float32)[np.arange(1000) % 7]],
    ],
    ids=["plain", "quiet and loud", "one wide column", "two columns", "one-hot"],
)
def test_independent_samples_are_not_taken_for_copies(tool, rows):
    tool.save(dense())
    np.save("rows.npy", rows)
    words = ["--data", "rows.npy", "--to", "w16", "-o", "out.onnx"]
    counts = tool.json("quantize", "model.onnx", *words)["data"]["samples"]
    assert counts == {"calibration": 200, "search": 300, "held_out": 500}


@pytest.mark.parametrize("shuffled", [False, True])
def test_rows_that_repeat_inside_batches_count_once(tool, shuffled):
    tool.save(dense("y = Softmax(z)"))
    order = np.repeat(np.arange(150), 8)
    np.save(
        "rows.npy",
        normal(150, 64)[np.random.default_rng(0).permutation(order) if shuffled else order],
    )
    words = ["--data", "rows.npy", "--shape", "8x64", "--formats", "w16", "--min-agreement", "98%"]
    pick = tool.json("tune", "model.onnx", *words, "-o", "out")["picks"]["smallest"]
    assert pick["verdict"] == "insufficient" and pick["fidelity"]["agreement"]["low"] < 0.97


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_gate_is_not_certified_on_copies(tool, noise):
    tool.save(dense("y = Softmax(z)"))
    np.save("rows.npy", np.tile(normal(6, 64), (60, 1)) + normal(360, 64, scale=noise))
    words = ["model.onnx", "model.onnx", "--data", "rows.npy", "--confidence", "95%"]
    assert "not certified" in tool.error("diff", *words, status=1)


@pytest.mark.parametrize(
    "command",
    [
        ["tune", "-o", "out"],
        ["quantize", "--to", "w8", "-o", "out.onnx"],
        ["diff", "--engine", "ort", "--engine", "ort:opt=none", "--min-sqnr", 30],
        ["mutate", "-o", "out"],
    ],
    ids=lambda command: command[0],
)
def test_a_model_at_chance_on_its_labels_is_refused(tool, command):
    words = on_example(command[0], EXAMPLE / "samples.npz", "--samples", 200, *command[1:])
    line = tool.error(*words, "--std", 2, "--mean", 1)
    assert "near chance" in line and "preprocessing" in line
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("renumber", "cause"),
    [(lambda labels: labels + 1, "lowered by 1"), (lambda labels: 9 - labels, "another order")],
)
def test_labels_that_are_numbered_otherwise_are_named_and_can_be_passed_over(tool, renumber, cause):
    images, labels = example_images()
    np.savez("data.npz", x=images[:200], labels=renumber(labels[:200]))
    words = on_example("quantize", "data.npz", "--to", "w8", "-o", "out.onnx")
    assert cause in tool.error(*words)
    assert tool.json(*words, "--no-labels")["scoring"]["labels_used"] is False


def test_always_giving_the_commonest_class_is_chance(tool):
    graph = "(float[N, 64] x) => (float[N, 2] y) { z = Gemm(x, w, b)  y = Softmax(z) }"
    tool.save(make(graph, w=weight(64, 2) / 6, b=np.array([1.5, 0], np.float32)))
    rows = normal(300, 64)
    labels = run("model.onnx", [{"x": rows}])[0][0].argmax(1)
    assert 0.04 < labels.mean() < 0.25
    words = ["quantize", "model.onnx", "--data", "rows.npz", "--to", "w8", "-o", "out.onnx"]
    np.savez("rows.npz", x=rows / 255, labels=labels)
    assert "near chance" in tool.error(*words)
    np.savez("rows.npz", x=rows, labels=labels)
    assert tool.json(*words)["scoring"]["labels_used"]


def test_an_embedding_is_not_at_chance(tool):
    tool.save(dense())
    np.savez("rows.npz", x=normal(100, 64), labels=np.arange(100) % 10)
    words = ["--data", "rows.npz", "--to", "w8", "-o", "out.onnx"]
    assert "not seem to be scores" in tool.json("quantize", "model.onnx", *words)["warnings"][0]
    top_1 = ["--data", "rows.npz", "--min-agreement", "98%", "-o", "out"]
    assert "near chance" in tool.error("tune", "model.onnx", *top_1)


def test_a_ranking_is_judged_by_its_first_place_and_its_set(tool):
    graph = """(float[N, 64] x) => (float[N, 50] y, int64[N, 50] best) {
        z = MatMul(x, w)  y, best = TopK(z, k) }"""
    model = make(graph, w=weight(64, 500), k=np.array([50]))
    fidelity = tool.quantize(model, samples(1, 64, count=200), "int8")["output"]["fidelity"]
    assert 0.85 < fidelity["id_agreement"]["estimate"] < 1
    assert "--min-agreement 98% on ids" in tool.error(*TUNE, "--formats", "w4", status=1)
    assert (
        tool.json(*TUNE, "--min-agreement", "90%", "--overwrite")["picks"]["smallest"]["size_ratio"]
        < 0.4
    )


def fragile():
    """One input drowns the others, so few bits ruin the second layer."""
    w2 = weight(64, 64, seed=2)
    w2[0] *= 300
    w1 = weight(64, 64)
    w1[:, 0] = 0
    graph = "(float[N, 64] x) => (float[N, 64] y) { h = MatMul(x, w1)  y = MatMul(h, w2) }"
    return make(graph, w1=w1, w2=w2)


@pytest.mark.parametrize("to", ["w4", "w8"])
def test_without_data_a_layer_that_is_ruined_falls_back(tool, to):
    record = tool.quantize(fragile(), [], to)
    assert formats(record) == {"h": to, "y": "w16"}
    assert "made-up samples" in record["warnings"][0]
    assert sqnr(run("model.onnx", NEW), run("out.onnx", NEW)) > 15


@pytest.mark.parametrize("data", [[], ["--data", "data"]])
def test_a_plan_that_ruins_the_model_writes_nothing(tool, data):
    tool.save(fragile(), samples(2, 64))
    plan = {"format": "onnxtune-plan", "format_version": 1, "target": "x86", "float_nodes": []}
    plan |= {"model_hash": tool.json("inspect", "model.onnx")["model"]["hash"]}
    Path("plan.json").write_text(json.dumps(plan | {"layers": {"y": "w3"}}))
    words = ["quantize", "model.onnx", "--plan", "plan.json", *data, "-o", "out.onnx"]
    assert "so it is not written" in tool.error(*words, status=1)


def test_few_bits_are_not_used_where_nothing_can_check_them(tool):
    record = tool.quantize(
        dense("n = Neg(r)  l = Log(n)  q = Mul(l, r)  y = MatMul(q, w2)"), [], "w4"
    )
    assert "w4" not in formats(record).values() and "give --data" in record["warnings"][0]


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not beside the checkout")
def test_mobilenet_in_four_bits_without_data_keeps_most_answers(tool):
    model = SHARED / "models/mobilenet_v1_025.onnx"
    tool.json("quantize", model, "--to", "w4", "-o", "out.onnx")
    data = ["--data", SHARED / "imagenet-val/dataset.txt", "--samples", 200]
    record = tool.json("diff", model, "out.onnx", *data, "--preprocess", "inception")
    assert record["comparisons"][0]["agreement"]["estimate"] > 0.7


def scores(tail, shape="N, ?"):
    graph = f"(float[N, 64] x) => (float[{shape}] y) {{ z = MatMul(x, w)  {tail} }}"
    bounds = {"first": np.array([1]), "end": np.array([99]), "axis": np.array([1])}
    return make(graph, w=weight(64, 32), **bounds)


@pytest.mark.parametrize("budget", [["--min-agreement", "90%"], ["--min-sqnr", 30]])
@pytest.mark.parametrize(
    ("tail", "cause", "bridge"),
    [
        ("y = Identity(z)", "lacked a Softmax", "other.onnx:scores=logits"),
        ("y = LogSoftmax(z)", "lacked a Softmax", "other.onnx:scores=logits"),
        (
            "s = Slice(z, first, end, axis)  y = Softmax(s)",
            "one class fewer",
            "model.onnx:background=first",
        ),
    ],
)
def test_a_gate_bridges_only_what_it_is_asked_to(tool, tail, cause, bridge, budget):
    tool.save(scores("y = Softmax(z)"), samples(1, 64))
    onnx.save(scores(tail), "other.onnx")
    line = tool.error(*DIFF, *budget, status=1)
    assert cause in line and bridge in line
    assert (
        json.loads(tool.run(*DIFF, *budget, "--json").stdout)["comparisons"][0]["verdict"]
        == "failed"
    )
    tool.json(*DIFF, *budget, "--for", bridge)


@pytest.mark.parametrize(
    ("tail", "changed"),
    [
        ("y = Sigmoid(z)", "y = Identity(z)"),
        ("y = LogSoftmax(z)", "y = Identity(z)"),
        ("y = Softmax(z)", "s = Softmax(z)  y = Softmax(s)"),
    ],
)
def test_a_gate_on_top_1_sees_another_last_activation(tool, tail, changed):
    tool.save(scores(tail), samples(1, 64))
    onnx.save(scores(changed), "other.onnx")
    assert "in another Softmax" in tool.error(*DIFF, "--min-agreement", "90%", status=1)


def test_a_softmax_that_is_spelt_out_passes(tool):
    tool.save(scores("y = Softmax(z)"), samples(1, 64))
    onnx.save(scores("e = Exp(z)  t = ReduceSum(e, axis)  y = Div(e, t)"), "other.onnx")
    tool.json(*DIFF, "--min-agreement", "90%")


def test_a_gate_fails_a_copy_whose_output_alone_changed_its_layout(tool):
    graph = "(float[1, 3, 6, 8] x) => (float[?, ?, ?, ?] y) {{ r = Relu(x)  y = {} }}"
    tool.save(make(graph.format("Identity(r)")), samples(1, 3, 6, 8))
    onnx.save(make(graph.format("Transpose<perm = [0, 2, 3, 1]>(r)")), "other.onnx")
    assert "[1, 6, 8, 3], not" in tool.error(*DIFF, "--min-sqnr", 30, status=1)
    tool.json(*DIFF, "--min-sqnr", 30, "--for", "2:outputs=y")


def test_a_file_that_the_engine_refuses_does_not_pass(tool):
    tool.save(dense(), samples(1, 64))
    broken = dense()
    broken.graph.node[1].name = broken.graph.node[0].name
    onnx.save(broken, "other.onnx")
    assert "cannot load" in tool.error(*DIFF, "--min-sqnr", 30, status=3)
    assert "cannot load" in tool.error("run", "other.onnx", "--data", "data", status=3)
    assert tool.diff("model.onnx", "other.onnx")["sqnr_db"]["estimate"] == 300


@pytest.mark.parametrize("spread", [1, 0.01])
def test_an_unrelated_classifier_does_not_verify(tool, spread):
    graph = "(float[1, 64] x) => (float[1, 1000] y) { z = MatMul(x, w)  y = Softmax(z) }"
    tool.save(make(graph, w=normal(64, 1000, scale=spread)))
    onnx.save(make(graph, w=normal(64, 1000, seed=1, scale=spread)), "other.onnx")
    tool.json("run", "model.onnx", "--save-ref", "ref")
    verify = ["--load-ref", "ref", "--verify", "ref"]
    assert "differs" in tool.error("run", "other.onnx", *verify, status=1)
    tool.json("run", "other.onnx", *verify, "--atol", 0.01)
    tool.json("run", "model.onnx", *verify, "--engine", "reference")


def test_the_next_class_is_not_nearly_right(tool):
    tool.save(make("(int64[2] x) => (int64[2] y) { y = Identity(x) }"))
    write_set("ref", [np.array([5, 981])], [np.array([5, 980])])
    tool.error("run", "model.onnx", "--load-ref", "ref", "--verify", "ref", status=1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--engine ort:disable=ConstantFoldng", "the nearest is ConstantFolding"),
        ("--engine ort:disable=ConvAddFusion,convmulfusion", "the nearest is ConvMulFusion"),
        ("--engine ort:config.session.disable_prepaking=1", "no session configuration entry"),
        ("--keep-float-op MatMull", "MatMull: neither ONNX nor this model"),
    ],
)
def test_a_misspelt_name_is_a_usage_error(tool, words, cause):
    tool.save(dense())
    assert cause in tool.error("quantize", "model.onnx", "--to", "w8", *words.split())


def test_real_names_are_taken(tool):
    tool.save(dense())
    engine = "ort:disable=NchwcTransformer,EliminateIdentity,config.session.disable_prepacking=1"
    tool.json("quantize", "model.onnx", "--to", "w8", "--engine", engine, "--keep-float-op", "Conv")


@pytest.mark.parametrize("io_type", ["int8", "uint8"])
@pytest.mark.parametrize("order", [1, -1])
def test_diff_reads_the_scales_of_integer_inputs_and_outputs(tool, io_type, order):
    words = on_example("quantize", EXAMPLE / "samples.npz", "--samples", 100)
    tool.json(*words, "--to", "int8", "--io-type", io_type, "-o", "out.onnx")
    np.save("floats.npy", example_images()[0][:50, None].astype(np.float32) / 255)
    models = [EXAMPLE / "model.onnx", "out.onnx"][::order]
    for data in (words[2:], ["--data", "floats.npy"]):
        (found,) = tool.json("diff", *models, *data, "--min-sqnr", 20, "--layers")["comparisons"]
        assert found["agreement"]["estimate"] > 0.9 and found["first_divergence"] is None


def test_layer_times_survive_any_name(tool):
    model = dense()
    model.graph.node[0].name = 'say "hi" \\ 100%'
    model.graph.node[1].output[0] = model.graph.node[2].input[0] = 'a"b'
    tool.save(model, samples(1, 64))
    record = tool.json(*TUNE)
    assert faults(record) == [] and all(layer["float_ms"] > 0 for layer in record["layers"])


def test_run_takes_a_free_batch_as_one(tool):
    graph = "(float[B, 4] x, float[2, B, 4] state) => (float[2, B, 4] y) { y = Add(x, state) }"
    tool.save(make(graph))
    record = tool.json("run", "model.onnx")
    assert [value["shape"] for value in record["samples"][0]["inputs"]] == [[1, 4], [2, 1, 4]]
    assert "taken as 1" in record["warnings"][0]
