"""The matrix of `diff`: its figures, bridges, gate and folder."""

import csv
import json
import shlex
import signal
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from judge import SHARED, dense, make, normal, run, samples, sqnr, weight
from page_test import NAME
from PIL import Image
from resume_test import records, start_until
from scipy import special, stats

FEEDS = samples(1, 64, count=30)
PAIR = ["model.onnx", "other.onnx"]


def noisy(model, share=0.3):
    tensor = model.graph.initializer[0]
    values = onnx.numpy_helper.to_array(tensor)
    noise = normal(*values.shape, seed=9, scale=share * float(values.std()))
    tensor.CopyFrom(onnx.numpy_helper.from_array(values + noise, tensor.name))
    return model


def save_pair(tool, model, other, feeds=FEEDS):
    tool.save(model, feeds)
    onnx.save(other, "other.onnx")


def overlap(first, second, p=0.9):
    """Equation 32 of Webber, Moffat and Zobel, for lists of one length."""
    shares = [len(set(first[:d]) & set(second[:d])) / d for d in range(1, 6)]
    return shares[-1] * p**5 + (1 - p) / p * sum(x * p**d for d, x in enumerate(shares, 1))


@pytest.mark.parametrize("tail", ["y = Identity(z)", "y = Relu(z)"])  # The second has ties.
def test_each_figure_is_what_scipy_and_numpy_give(tool, tail):
    save_pair(tool, dense(tail), noisy(dense(tail)))
    found = tool.diff(*PAIR)
    results = [run(path, FEEDS) for path in PAIR]
    a, b = (np.concatenate([outputs[0] for outputs in side]).astype(float) for side in results)
    tops = [np.argsort(-side, kind="stable")[:, :5] for side in (a, b)]
    rows, lists = list(zip(a, b, strict=True)), list(zip(*tops, strict=True))
    expected = {
        "agreement": np.mean([x[0] == y[0] for x, y in lists]),
        "top5_agreement": np.mean([x[0] in y for x, y in lists]),
        "kendall_tau": np.mean([stats.kendalltau(x, y).statistic for x, y in rows]),
        "jaccard": np.mean([len({*x} & {*y}) / len({*x, *y}) for x, y in lists]),
        "rank_biased_overlap": np.mean([overlap(x, y) for x, y in lists]),
        "kl_divergence": stats.entropy(special.softmax(a, 1), special.softmax(b, 1), axis=1).mean(),
        "cosine": np.mean([x @ y / np.linalg.norm(x) / np.linalg.norm(y) for x, y in rows]),
        "sqnr_db": sqnr(*results),
        "largest_error": np.abs(a - b).max(),
    }
    for key, value in expected.items():
        figure = found[key]["estimate"] if isinstance(found[key], dict) else found[key]
        assert figure == pytest.approx(value, rel=1e-4), key
    changed = {f"data/{i:03}.npz": (x[0], y[0]) for i, (x, y) in enumerate(lists) if x[0] != y[0]}
    listed = {s["name"]: (s["reference_class"], s["class"]) for s in found["disagreements"]}
    assert changed and listed == changed
    assert 0 < found["latency_ratio"]["low"] <= found["latency_ratio"]["high"]


def test_a_budget_is_a_gate_and_a_failed_cell_stops_nothing(tool):
    save_pair(tool, dense(), noisy(dense()))
    words = ["diff", *PAIR, "--data", "data"]
    assert tool.run(*words, "--min-sqnr", 5).returncode == 0
    assert "other.onnx on ort breaks" in tool.error(*words, "--min-agreement", "99%", status=1)
    sure = ["--min-agreement", "95%", "--confidence", "95%"]
    same = ["diff", "model.onnx", "model.onnx", "--data", "data"]
    assert "not certified" in tool.error(*same, *sure, status=1)

    engines = ["--engine", "exec:false", "--engine", "ort", "--engine", "ort:opt=none"]
    done = tool.run(*words, *engines, "--min-sqnr", 5, "--all-pairs", "--json")
    record = json.loads(done.stdout)
    assert done.returncode == 3 and record["reference"] == 1
    assert [cell["status"] for cell in record["cells"]] == ["failed", "ran", "ran"] * 2
    pairs = [(pair["reference"], pair["other"]) for pair in record["comparisons"]]
    assert pairs == [(1, 2), (1, 4), (1, 5), (2, 4), (2, 5), (4, 5)]


def test_repeat_finds_what_is_not_deterministic(tool):
    save_pair(tool, dense(), dense("n = RandomNormalLike(z)  y = Add(z, n)"))
    cells = tool.json("diff", *PAIR, "--data", "data", "--repeat", 2)["cells"]
    assert [cell["repeat"]["varying_samples"] for cell in cells] == [0, 30]
    assert "is not deterministic" in tool.run("diff", "other.onnx", "--repeat", 2).stdout
    tool.error("diff", "other.onnx", "--repeat", 2, "--min-sqnr", 40, status=1)


def classifier(shape="1, 3, 6, 8", head="c = Identity(x)", tail="y = Identity(z)", **more):
    graph = f"""(float[{shape}] x) => (float[1, ?] y) {{
        {head}  f = Flatten(c)  z = MatMul(f, w)  {tail} }}"""
    return make(graph, w=weight(144, 10), **more)


def test_layout_softmax_and_background_are_bridged_and_named(tool):
    feeds = samples(1, 3, 6, 8, count=30)
    tail = "e = Concat<axis = 1>(none, z)  y = Softmax(e)"
    other = classifier(
        "1, 6, 8, 3", "c = Transpose<perm = [0, 3, 1, 2]>(x)", tail, none=normal(1, 1)
    )
    save_pair(tool, classifier(), other, feeds)
    answers = [outputs[0].argmax() for outputs in run("model.onnx", feeds)]
    for shift in (0, 1):
        rows = [f"{i:03}.npz {answer + shift}\n" for i, answer in enumerate(answers)]
        Path("labels.txt").write_text("".join(rows))
        found = tool.diff(*PAIR, "--labels", "labels.txt", "--layers")
        assert (found["accuracy"], found["first_divergence"]) == (1, None)
        assert found["sqnr_db"]["estimate"] > 110
    for words, bridge in zip(["NHWC", "background", "softmax"], found["bridges"], strict=True):
        assert words in bridge
    assert tool.diff(*PAIR, "--for", "2:background=last")["agreement"]["estimate"] < 0.5


def test_ids_are_equal_or_not(tool):
    graph = """(float[1, 64] x) => (float[1, 64] y, int64[1] id) {
        y = Relu(x)  top = ArgMax<axis = 1, keepdims = 0>(x)  id = Add(top, first) }"""
    save_pair(tool, *(make(graph, first=np.array([n])) for n in (30000, 30001)))
    found = tool.diff(*PAIR, "--layers")
    assert (found["id_agreement"]["estimate"], found["sqnr_db"]["estimate"]) == (0, 300)
    assert len(found["disagreements"]) == 30 and found["first_divergence"]["node"] == "id"
    words = ["diff", *PAIR, "--data", "data"]
    assert "changes integer" in tool.error(*words, "--min-sqnr", 60, status=1)
    assert "breaks" in tool.error(*words, "--outputs", "id", "--min-agreement", "50%", status=1)


def test_a_model_that_cannot_be_fed_stops_nothing(tool):
    save_pair(tool, dense(), dense("n = Log(z)  y = Mul(n, n)"), FEEDS[:2])
    onnx.save(classifier(), "wide.onnx")
    done = tool.run("diff", "model.onnx", "wide.onnx", "other.onnx", "--data", "data", "--json")
    record = json.loads(done.stdout)
    assert [cell["status"] for cell in record["cells"]] == ["ran", "failed", "ran"]
    (with_nan,) = record["comparisons"]
    assert (done.returncode, with_nan["largest_error"], with_nan["jaccard"]) == (3, None, 0)


@pytest.mark.parametrize(
    "tail", ["y = LogSoftmax(z)", "y = Sigmoid(z)", "s = Softmax(z)  y = Log(s)"]
)
def test_wrong_scores_are_not_taken_for_logits(tool, tail):
    save_pair(tool, dense("y = Softmax(z)"), dense(tail))
    found = tool.diff(*PAIR, "--layers")
    assert (found["bridges"], found["first_divergence"]["node"]) == ([], "y")


def test_outputs_are_paired_and_an_odd_one_is_named(tool):
    nodes = "{ a = Relu(x)  b = ReduceMax<axes = [1]>(x)  c = Tanh(x) }"
    first = make("(float[1, 64] x) => (float[1, 64] a, float[1, 1] b, float[1, 64] c)" + nodes)
    save_pair(tool, first, make("(float[1, 64] x) => (float[1, 64] c, float[1, 64] a)" + nodes))
    found = tool.diff(*PAIR)
    assert [(o["name"], o["other_name"]) for o in found["outputs"]] == [("a", "a"), ("c", "c")]
    assert "'b' of model.onnx is not compared" in found["bridges"][0]
    assert "lacks the output 'b'" in tool.error("diff", *PAIR, "--min-sqnr", 10, status=1)
    crossed = tool.diff(*PAIR, "--for", "1:outputs=a", "--for", "other.onnx:outputs=c")
    assert crossed["sqnr_db"]["estimate"] < 10


def test_each_model_may_have_its_own_preprocessing(tool):
    half, two = np.array(0.5, np.float32), np.array(2, np.float32)
    other = classifier(head="h = Sub(x, half)  c = Mul(h, two)", half=half, two=two)
    save_pair(tool, classifier(), other, [])
    for i in range(4):
        pixels = np.random.default_rng(i).integers(0, 256, (6, 8, 3), np.uint8)
        Image.fromarray(pixels).save(f"data/{i}.png")
    words = [*PAIR, "--preprocess", "inception", "--layers"]
    assert tool.diff(*words)["sqnr_db"]["estimate"] < 20
    found = tool.diff(*words, "--for", "2:preprocess=unit")
    assert found["sqnr_db"]["estimate"] > 110 and found["first_divergence"] is None


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not beside the checkout")
def test_mobilenet_agrees_across_frameworks_and_engines(tool):
    models = [SHARED / f"models/mobilenet_v1_025.{kind}" for kind in ("onnx", "tflite")]
    engines = [f"--engine={name}" for name in ("ort", "openvino", "tvm", "litert")]
    data = ["--data", SHARED / "imagenet-val/dataset.txt", "--samples", 10]
    words = ["--preprocess", "inception", "--min-sqnr", 90, "--for", "1:scores=logits", "--jobs", 1]
    record = tool.json("diff", *models, *engines, *data, *words)
    ran = [(cell["model"], cell["engine"]) for cell in record["cells"] if cell["status"] == "ran"]
    assert ran == [(0, 0), (0, 1), (0, 2), (1, 3)]
    assert [pair["agreement"]["estimate"] for pair in record["comparisons"]] == [1, 1, 1]


def test_an_interrupted_run_resumes_and_repeats_no_work(tool):
    save_pair(tool, dense(), noisy(dense()))
    relay = [sys.executable, Path(__file__).parent / "faulty_worker.py", "hang", "12", PROGRAM]
    engine = "exec:" + shlex.join(map(str, [*relay, "worker"]))
    words = ["diff", *PAIR, "--data", "data", "--engine", engine, "--jobs", 1, "-o", "out"]
    journal = Path("out/diff.journal")
    Path("runs.log").touch()
    process = start_until(tool, words, lambda: len(Path("runs.log").read_text().split()) == 12)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    resumed = tool.json(*words)
    assert [kind for _, kind in records(journal)].count("outputs") == 60
    runs = Path("runs.log").read_text()
    assert tool.json(*words)["comparisons"] == resumed["comparisons"]
    assert Path("runs.log").read_text() == runs
    assert resumed["comparisons"][0]["sqnr_db"] == tool.diff(*PAIR)["sqnr_db"]


def test_the_folder_keeps_what_is_not_its_own(tool):
    save_pair(tool, dense(), noisy(dense()))
    words = ["diff", *PAIR, "--data", "data", "-o", "out"]
    tool.json(*words, "--reduce")
    assert "other samples" in tool.error(*words, "--samples", 5)
    inside = ["diff", "out/reduced-1/reference.onnx", "out/reduced-1/model.onnx", "-o", "out"]
    assert "other models" in tool.error(*inside)
    assert "input" in tool.error(*inside, "--overwrite")
    Path("out/reduced-1/notes.txt").write_text("mine")
    tool.json(*words, "--overwrite")
    assert [path.name for path in Path("out/reduced-1").iterdir()] == ["notes.txt"]
    Path("taken").mkdir()
    Path("taken/report.html").write_text("mine")
    assert "report.html" in tool.error(*words[:-1], "taken")
    assert [path.read_text() for path in Path("taken").iterdir()] == ["mine"]


def test_the_page_shows_names_as_text_and_is_drawn_again(tool, page):
    model = dense()
    model.graph.node[0].name = NAME
    save_pair(tool, model, noisy(dense()))
    tool.diff(*PAIR, "--engine", "ort", "--engine", "ort:opt=none", "--reduce", "-o", "out")
    page.goto(Path("out/report.html").absolute().as_uri())
    assert page.locator("td.heat").count() == 3
    page.get_by_role("button", name="#2").click()
    assert NAME in page.locator("section:visible .card").inner_text()
    assert page.locator("section:visible svg.chart").count() == 6
    with Path("out/report/diff-2-layers.csv").open(newline="") as file:
        assert next(csv.DictReader(file))["name"] == "'" + NAME
    tool.json("report", "out", "-o", "again")
    assert Path("again/report.html").read_bytes() == Path("out/report.html").read_bytes()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["model.onnx"], "nothing to compare"),
        (["model.onnx", "--engine", "ort", "--engine", "litert"], "nothing to compare"),
        ([*PAIR, "--reduce"], "give -o"),
        ([*PAIR, "--engine", "ort", "--engine", "ort"], "given twice"),
        ([*PAIR, "--for", "3:bgr"], "from 1 to 2"),
        ([*PAIR, "--for", "2:colour=red"], "'colour' is not one of"),
        ([*PAIR, "--repeat", "0"], "--repeat"),
        ([*PAIR, "--layer-sqnr", "30"], "--layers"),
        ([*PAIR, "--max-accuracy-drop", "1%"], "needs labels"),
        (["model.onnx", "wide.onnx", "--data", "data"], "--for 2:data="),
    ],
)
def test_bad_usage_is_named(tool, words, cause):
    save_pair(tool, dense(), dense(), FEEDS[:2])
    onnx.save(classifier(), "wide.onnx")
    assert cause in tool.error("diff", *words)
