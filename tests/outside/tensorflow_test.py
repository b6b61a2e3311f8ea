"""The engine for Keras models and SavedModels. `make test-converters` runs these."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conformance_test import EXACT, WORKER, B, W, write_case
from engines import read_pb, write_set
from judge import ROOT, make, normal

TENSORFLOW = ROOT / "build/converters/tensorflow/bin/python"
pytestmark = pytest.mark.converters


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tensorflow")
    np.savez(folder / "weights.npz", w=W, b=B)
    script = Path(__file__).with_name("tensorflow_models.py")
    subprocess.run([TENSORFLOW, script], cwd=folder, check=True)
    return folder


def names(values):
    return [value["name"] for value in values]


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_runs_keras_and_leaves_nothing_behind(tool, made, name, monkeypatch):
    write_case()
    shutil.copy(made / name, "no-suffix")
    Path("scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("scratch").absolute()))
    record = tool.json("run", "no-suffix", "--load-ref", "ref", *EXACT, "--threads", 2)
    assert record["machine"]["engine"].startswith("TensorFlow")
    assert (names(record["inputs"]), names(record["outputs"])) == (["x", "k"], ["y", "z"])
    assert [check["values"] for check in record["verification"]["checks"]] == [64, 9]
    assert list(Path("scratch").iterdir()) == []


@pytest.mark.parametrize(
    "model",
    [
        ["saved"],
        ["only/saved_model.pb"],
        ["several", f"exec:{WORKER} --engine tensorflow:signature=both"],
    ],
)
def test_runs_a_saved_model_from_the_same_state_each_time(tool, made, model):
    x, k = normal(5, 16), np.array([1, 2, 3], np.int32)
    write_set("ref", [k, x], [np.maximum(x @ W + B, 0), k + k])
    engine = ["--engine", model[1]] if model[1:] else []
    record = tool.json("run", made / model[0], *engine, "--load-ref", "ref", *EXACT, "-n", 3)
    assert (names(record["inputs"]), names(record["outputs"])) == (["k", "x"], ["y", "z"])


def test_feeds_and_fetches_strings(tool, made):
    write_set("ref", [np.array(["a", "bc"], object)])
    more = ("--load-ref", "ref", "--save-ref", "got")
    tool.json("run", made / "saved", "--engine", "tensorflow:signature=shout", *more)
    assert [read_pb(f"got/output_{n}.pb").tolist() for n in (0, 1)] == ["abc", ["A", "BC"]]


def test_names_values_by_their_keys(tool, made):
    record = tool.json("run", made / "keyed.keras")
    assert [(v["name"], v["type"]) for v in record["inputs"] + record["outputs"]] == [
        ("counts", "int32"),
        ("rows", "float32"),
        ("scores", "float32"),
        ("twice", "int32"),
    ]


def test_diff_and_eval_take_every_format(tool, made):
    graph = "(float[N, 16] x) => (float[N, 8] y) { h = Gemm(x, w, b)  y = Relu(h) }"
    rows = normal(40, 16)
    tool.save(make(graph, w=W, b=B))
    np.savez("rows.npz", x=rows)
    np.save("labels.npy", (rows @ W + B).argmax(1))
    models = [made / name for name in ("chain.keras", "exported", "first")]
    record = tool.json("diff", "model.onnx", *models, "--data", "rows.npz")
    assert [m["kind"] for m in record["models"]] == ["onnx", "keras", "saved_model", "saved_model"]
    assert [pair["largest_error"] < 1e-4 for pair in record["comparisons"]] == [True] * 3
    record = tool.json("eval", *models[:2], "--data", "rows.npz", "--labels", "labels.npy")
    assert [one["metrics"]["accuracy"]["value"] for one in record["results"]] == [1, 1]


def test_tells_saved_models_apart_by_their_variables(tool, made):
    tool.save(make("(float[1] x) => (float[1] y) { y = Neg(x) }"))
    np.savez("data/0.npz", x=normal(2, 16), k=np.zeros(3, np.int32))
    done = tool.run(
        "diff", made / "saved", made / "negated", "--data", "data", "-o", "out", "--min-sqnr", 40
    )
    assert done.returncode == 1, done.stderr


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("lambda.keras", "the layer 'marks' holds Python code"),
        ("lambda.h5", "the layer 'marks' holds Python code"),
        ("lambda2.h5", "the layer 'marks' holds Python code"),
        ("own.keras", "needs 'Own', which is not part of Keras"),
        ("own.h5", "needs 'Own', which is not part of Keras"),
        ("only.weights.h5", "perhaps only weights"),
        ("several", "signatures both, shout; choose one"),
    ],
)
def test_refuses_in_one_line(tool, made, name, words):
    line = tool.error("run", made / name)
    assert name in line and words in line
    assert not Path("ran").exists()


def test_refuses_what_is_damaged_or_misdirected(tool, made):
    Path("cut.keras").write_bytes((made / "model.keras").read_bytes()[:999])
    assert "cut.keras: is damaged" in tool.error("run", "cut.keras")
    assert "use --engine tensorflow" in tool.error("run", made / "saved", "--engine", "ort")
    wrong = ("--engine", "tensorflow:signature=none")
    assert "only serving_default, shout" in tool.error("run", made / "saved", *wrong)
