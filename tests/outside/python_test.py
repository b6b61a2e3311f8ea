"""The functions of the installed wheel, in one process with stock onnx and onnxruntime."""

import gc
import inspect
import json
import os
import pickle
import pty
import re
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from pathlib import Path

import language_models
import numpy as np
import onnx
import pytest
from judge import EXAMPLE, dense, make, normal, run, sqnr, weight
from sklearn.metrics import recall_score

import onnxtune

pytestmark = [pytest.mark.usefixtures("tool"), pytest.mark.filterwarnings("ignore::UserWarning")]
X = normal(300, 64)
COMMANDS = [
    "tune",
    "quantize",
    "convert",
    "inspect",
    "report",
    "run",
    "eval",
    "diff",
    "mutate",
    "compat",
]
WITH_PACKAGE = os.environ | {"PYTHONPATH": str(Path(onnxtune.__file__).parents[1])}


def classifier():
    graph = """(float[N, 64] x) => (float[N, 8] logits) {
        h = MatMul(x, v)  r = Relu(h)  logits = MatMul(r, w) }"""
    return make(graph, v=weight(64, 96), w=weight(96, 8))


def answers(path, rows=X):
    return np.array([outputs[0].argmax() for outputs in run(path, [{"x": r[None]} for r in rows])])


def test_smallest_has_the_bytes_of_the_command_lines(tool):
    model, samples = EXAMPLE / "model.onnx", EXAMPLE / "samples.npz"
    flags = [
        "--preprocess",
        "unit",
        "--samples",
        400,
        "--min-agreement",
        "97%",
        "--pick",
        "smallest",
    ]
    record = tool.json("tune", model, "--data", samples, *flags, "-o", "program")
    stored = np.load(samples)
    result = onnxtune.tune(
        onnx.load(model),
        data=(stored["image"], stored["labels"]),
        preprocess="unit",
        samples=400,
        min_agreement=0.97,
        pick="smallest",
        output="out",
    )
    pick = result.picks["smallest"]
    assert result and pick.path == Path("out/smallest.onnx")
    assert pick.path.read_bytes() == Path("program/smallest.onnx").read_bytes()
    stated = record["picks"]["smallest"]["fidelity"]
    assert vars(pick.fidelity.agreement) == stated["agreement"]
    assert pick.fidelity.accuracy == pick.fidelity.numbers["accuracy"] == stated["accuracy"]
    assert result.budget.min_agreement == 0.97 and "agreement >= 97%" in str(result)
    assert result.json == json.loads(Path("out/run.json").read_text())


@pytest.mark.parametrize("command", COMMANDS)
def test_each_flag_is_a_documented_keyword(tool, command):
    flags = set(re.findall(r"^ +(?:-\w, +)?--([a-z-]+)", tool.run(command, "--help").stdout, re.M))
    function = getattr(onnxtune, command)
    first, *keywords = inspect.signature(function).parameters
    named = {name.rstrip("_").replace("_", "-") for name in keywords} - {"metric"}
    assert named == flags - {"help", "json", "config", "no-mpi", "model"}
    assert all(f" {name}: " in function.__doc__ for name in [first, *keywords])
    assert not re.search(r"--[a-z]", function.__doc__)


def test_every_command_gives_its_typed_result():
    onnx.save(classifier(), "model.onnx")
    labels = answers("model.onnx")
    assert onnxtune.inspect(classifier()).inputs[0].shape == ["N", 64]
    int8 = onnxtune.quantize("model.onnx", to="int8", data=X, keep_float=["logits"])
    assert [layer.format for layer in int8.layers] == ["int8", "fp32"]
    assert list(Path().iterdir()) == [Path("model.onnx")]
    ran = onnxtune.run(int8.output.path, data=X[:2], n_iteration=3, print_output=True)
    assert ran.timing.all.runs == 6
    assert ran.samples[1].outputs[0].values == pytest.approx(ran.arrays[1]["logits"].ravel())
    models = ["model.onnx", int8.output.path]
    accuracy = onnxtune.eval(models, data=(X, labels)).results[1].metrics["accuracy"]
    assert accuracy.value == pytest.approx((answers(models[1]) == labels).mean())
    compared = onnxtune.diff(models, data=X, layers=True, for_={2: {"scores": "logits"}})
    assert compared.comparisons[0].agreement.estimate == pytest.approx(accuracy.value)
    assert "srcdoc" in compared._repr_html_() and ran._repr_html_() is None
    mutated = onnxtune.mutate("model.onnx", count=2, kinds=["activation", "weights"], data=X[:20])
    assert all((mutated.folder / one.file).is_file() for one in mutated.mutants)
    assert (
        onnxtune.compat("model.onnx", target="tensorrt", shape=(1, 64)).macs.total
        == 64 * 96 + 96 * 8
    )
    runs = onnxtune.tune_all(["model.onnx", dense()], data=X, pick="smallest", output="runs")
    assert [one.run.picks["smallest"].path.is_file() for one in runs.runs] == [True, True]
    assert len(onnxtune.report("runs", objectives=["error", "size"]).runs) == 2


def test_an_engine_runs_in_this_python():
    assert onnxtune.run(
        dense(), data=X[:2], engine="reference", verify="onnxruntime"
    ).verification.passed
    with pytest.raises(onnxtune.EngineError, match=re.escape(f"{sys.executable} -m pip install")):
        onnxtune.run(dense(), data=X[:2], engine="openvino")


def test_files_outlive_their_result_and_are_saved_without_loss():
    onnx.save(dense(), "model.onnx")
    source = Path("model.onnx").read_bytes()
    pick = onnxtune.tune("model.onnx", data=X, pick="smallest").picks["smallest"]
    gc.collect()
    assert pick.save("new/small.onnx").read_bytes() == pick.path.read_bytes()
    with pytest.raises(onnxtune.InputError, match="overwrite=True"):
        pick.save("new/small.onnx")
    with pytest.raises(onnxtune.InputError, match="is an input"):
        pick.save("model.onnx", overwrite=True)
    assert pick.save("new/small.onnx", overwrite=True) and Path("model.onnx").read_bytes() == source
    assert list(Path("new").iterdir()) == [Path("new/small.onnx")]


def test_a_saved_run_is_one_that_the_program_reads(tool):
    result = onnxtune.tune(dense(), data=X, pick="smallest")
    assert tool.json("report", result.save("kept"))["runs"]
    assert pickle.loads(pickle.dumps(result)).picks["smallest"].fidelity.sqnr_db.low > 25


def test_external_weights_are_saved_with_their_model():
    result = onnxtune.quantize(dense(), to="w8", external_data=True)
    with pytest.raises(onnxtune.InputError, match="save it to a folder"):
        result.save("other.onnx")
    feeds = [{"x": X[:4]}]
    onnx.save(dense(), "float.onnx")
    assert sqnr(run("float.onnx", feeds), run(result.save("kept"), feeds)) > 30


def test_a_model_folder_is_saved_as_one():
    language_models.save_causal()
    result = onnxtune.quantize("lm", to="int8-block")
    assert result.save("kept").is_file() and Path("kept/tokenizer.json").is_file()


def test_a_run_resumes_from_samples_in_memory():
    first, second = (onnxtune.tune(dense(), data=X, pick="smallest", output="out") for _ in "12")
    assert first.picks["smallest"].bytes == second.picks["smallest"].bytes
    with pytest.raises(onnxtune.InputError, match="overwrite="):
        onnxtune.tune(dense(), data=X + 1, pick="smallest", output="out")


def test_a_failed_check_is_false_and_warns():
    with pytest.warns(onnxtune.OnnxtuneWarning, match="budget") as caught:
        result = onnxtune.diff([dense(), dense("y = Neg(z)")], data=X, min_sqnr=20)
    assert not result and result.outcome == "check_failed" and result.keeps_budget is False
    assert {one.filename for one in caught} == {__file__}


def test_a_warning_that_is_an_error_ends_the_work():
    with warnings.catch_warnings(), pytest.raises(onnxtune.OnnxtuneWarning, match="held-out"):
        warnings.simplefilter("error")
        onnxtune.tune(classifier(), data=X[:30], min_agreement=0.999)


@pytest.mark.parametrize(
    ("arguments", "cause", "named"),
    [
        ({}, "give data=", "data"),
        ({"data": X, "min_agreement": 98}, "is a fraction", "min_agreement"),
        ({"data": X, "pick": ["tiny"]}, "pick=: 'tiny' is not one of", "pick"),
        ({"data": X, "jobs": 1.5}, "jobs=: '1.5' is not a whole number", "jobs"),
        ({"data": X, "overwrite": "no"}, "is True or False", "overwrite"),
        ({"data": X, "max_latency": 5}, "its unit", "max_latency"),
        ({"data": X, "max_drop": 0.01}, "needs its metric", "max_drop"),
        ({"data": X, "metric": len}, "needs one max_drop=", "metric"),
        ({"data": X, "metric": lambda s: s.output, "max_drop": 0.1}, "one number", "metric"),
        ({"data": "x.npy", "labels": [1, 2]}, "must be a path", "labels"),
    ],
)
def test_errors_name_keywords(arguments, cause, named):
    with pytest.raises(onnxtune.InputError, match=cause) as caught:
        onnxtune.tune(dense(), **arguments)
    assert named in caught.value.options and "--" not in str(caught.value)


def test_limits_and_shares_arrive_exactly():
    found = onnxtune.tune(
        classifier(), data=X, min_agreement=np.float64(0.929), max_size=0.5, pick="best"
    )
    assert found.budget.limits == {"min_agreement": 0.929}
    assert found.budget.max_bytes == found.model.bytes // 2


def test_a_metric_of_one_sample_gets_the_built_in_ones_figure():
    onnx.save(classifier(), "model.onnx")
    labels = answers("model.onnx", X + normal(300, 64, seed=1, scale=0.3))

    def right(sample):
        return sample.output.argmax() == sample.label

    result = onnxtune.tune(
        "model.onnx", data=(X, labels), metric=right, max_drop=0.05, pick="smallest"
    )
    held = result.picks["smallest"].fidelity
    assert held.reference_own_score == pytest.approx(held.reference_accuracy)
    assert held.own_score_drop.estimate == pytest.approx(held.accuracy_drop.estimate)
    assert held.own_score_drop.estimate <= 0.05 and "right drop" in str(result)
    assert result.picks["smallest"].size_ratio < 0.3


@pytest.mark.parametrize("keeps", [False, True])
def test_a_metric_of_a_whole_set_is_tested_on_the_held_out_samples(keeps):
    onnx.save(classifier(), "model.onnx")
    held = normal(80, 64, seed=2)
    labels, truth = (
        answers("model.onnx", x + normal(*x.shape, seed=1, scale=0.3)) for x in (X, held)
    )

    def pair(sample):
        return sample.label, sample.output.argmax()

    def recall(kept):
        wanted, given = np.array(kept if keeps else list(map(pair, kept))).T
        return np.mean([(given[wanted == one] == one).mean() for one in set(wanted)])

    metric = onnxtune.Metric(recall, whole_set=True, keep=pair if keeps else None, max_drop=0.08)
    more = {"data": (X, labels), "holdout_data": (held, truth), "pick": "smallest"}
    pick = onnxtune.tune("model.onnx", metric=metric, **more).picks["smallest"]
    before, after = (
        recall_score(truth, answers(path, held), labels=np.unique(truth), average="macro")
        for path in ("model.onnx", pick.path)
    )
    drop = pick.fidelity.own_score_drop
    assert drop.estimate == pytest.approx(before - after) and drop.low < drop.estimate < drop.high


class MineError(Exception):
    pass


def fail(*_):
    raise MineError("as it is")


@pytest.mark.parametrize(
    "arguments",
    [
        {"data": map(fail, X)},
        {"data": X, "metric": fail, "max_drop": 0.1},
        {"data": X, "metric": onnxtune.Metric(fail, whole_set=True), "max_drop": 0.1},
        {"data": X, "metric": onnxtune.Metric(len, whole_set=True, keep=fail), "max_drop": 0.1},
    ],
)
def test_an_exception_comes_back_as_itself(arguments):
    with pytest.raises(MineError, match=r"^as it is$") as caught:
        onnxtune.tune(dense(), pick="smallest", **arguments)
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "fail"


def test_other_threads_run_during_work():
    entered, answered = threading.Event(), threading.Event()

    def metric(_):
        entered.set()
        return answered.wait(60)

    arguments = {"data": X, "metric": metric, "max_drop": 0.1, "pick": "smallest", "jobs": 2}
    results = []
    work = threading.Thread(target=lambda: results.append(onnxtune.tune(dense(), **arguments)))
    work.start()
    assert entered.wait(60) and onnxtune.inspect(dense()).layers
    answered.set()
    work.join()
    assert results[0].picks["smallest"].fidelity.reference_own_score == 1


INTERRUPTED = """
import os, signal, sys, time, numpy, onnxtune
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
at, presses, calls = int(sys.argv[1]), int(sys.argv[2]), []
def metric(sample):
    calls.append(0)
    for _ in range(presses * (len(calls) == at)):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.5)
    return 1
data = numpy.random.default_rng(0).normal(size=(300, 64))
result = onnxtune.tune("model.onnx", data=data, metric=metric, max_drop=0.1, jobs=1)
print(result.stopped, result.picks["smallest"].path.exists())
"""


@pytest.mark.parametrize(
    ("at", "presses", "printed"), [(5, 1, ""), (500, 1, "interrupt True\n"), (500, 2, "")]
)
def test_ctrl_c_keeps_the_best_so_far_and_a_second_quits(tmp_path, at, presses, printed):
    onnx.save(dense(), "model.onnx")
    (scratch := tmp_path / "tmp").mkdir()
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTED, str(at), str(presses)],
        env=WITH_PACKAGE | {"TMPDIR": str(scratch)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout == printed
    assert done.returncode == (0 if printed else -signal.SIGINT), done.stderr
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("quiet", [False, True])
def test_a_terminal_shows_progress(quiet):
    onnx.save(dense(), "model.onnx")
    script = f"""import time, numpy, onnxtune
data = numpy.random.default_rng(0).normal(size=(60, 64))
slow = lambda sample: time.sleep(0.01) or 1
onnxtune.diff(["model.onnx"] * 2, data=data, metric=slow, max_drop=0.5, quiet={quiet})"""
    reader, terminal = pty.openpty()
    variables = WITH_PACKAGE | {"TERM": "xterm"}
    subprocess.run([sys.executable, "-c", script], stderr=terminal, env=variables, check=True)
    os.write(terminal, b"end")
    assert bool(re.search(rb"\r[^\r]+\[=* *\] \d+/\d+", os.read(reader, 1 << 16))) != quiet
