"""`mutate --level kernel`, on TVM."""

import csv
import os
import runpy
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from judge import ROOT, dense, make, run, samples, sqnr, weight

KERNELS = ["mutate", "model.onnx", "--level", "kernel", "--jobs", 1]
FEEDS = samples(1, 2, 6, 6, count=2)


def twins(activation="Relu({})"):
    """TVM fuses each Conv with its activation, and both pairs share that kernel."""
    graph = f"""(float[1, 2, 6, 6] x) => (float[1, 2, 3, 3] y) {{
        c = Conv<pads = [1, 1, 1, 1]>(x, w)  r = {activation.format("c")}
        d = Conv<pads = [1, 1, 1, 1]>(r, v)  s = {activation.format("d")}
        y = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(s) }}"""
    weights = {"w": weight(2, 2, 3, 3), "v": weight(2, 2, 3, 3, seed=1)}
    return make(graph, **weights, zero=np.zeros((), np.float32))


def test_each_kind_is_planted_and_traced_to_its_layers(tool):
    tool.save(twins(), FEEDS)
    record = tool.json(*KERNELS, "--count", 5, "--data", "data", "--min-sqnr", 30, "-o", "out")
    mutants = {mutant["kind"]: mutant for mutant in record["mutants"]}
    assert set(mutants) == {"arithmetic", "comparison", "threshold", "narrow", "loop-bound"}
    for mutant in mutants.values():
        assert mutant["kernel"]["layers"] == (["y"] if mutant["node"] == "y" else list("crds"))
    # Only the padding compares.
    assert (mutants["comparison"]["node"], mutants["comparison"]["op"]) == ("c", "Conv")
    (narrow,) = mutants["narrow"]["runs"]
    assert narrow["result"] == "survived" and 50 < narrow["sqnr_db"] < 90
    with Path("out/manifest.csv").open(newline="") as file:
        rows = [(row["kernel"], row["layers"].split()) for row in csv.DictReader(file)]
    assert rows == [(m["kernel"]["name"], m["kernel"]["layers"]) for m in mutants.values()]


def test_a_mutant_computes_what_its_row_says_even_through_a_relay(tool):
    tool.save(twins(), FEEDS)
    words = ["--at", "s", "--kinds", "arithmetic", "--data", "data", "--min-sqnr", 30, "-o", "out"]
    relay = "exec:" + shlex.join([str(PROGRAM), "worker", "--engine", "tvm"])
    (mutant,) = tool.json(*KERNELS, *words, "--engine", relay)["mutants"]
    assert mutant["node"] == "s" and "becomes min(" in mutant["change"]
    onnx.save(twins("Min({}, zero)"), "same.onnx")
    expected = sqnr(run("model.onnx", FEEDS), run("same.onnx", FEEDS))
    assert mutant["runs"][0]["result"] == "caught"
    assert mutant["runs"][0]["sqnr_db"] == pytest.approx(expected, abs=0.01)
    files = "same.onnx", Path("out", mutant["file"])
    assert tool.diff(*files, "--engine", "tvm", "--jobs", 1)["sqnr_db"]["estimate"] > 100


def test_a_crash_costs_only_its_mutant_and_is_not_repeated(tool):
    graph = "(int64[4] x, int64[4] z, int64[4] n) => (int64[4] y) { t = Sub(x, z)  y = Div(n, t) }"
    # As x + z, the divisor is 0; and so it is as x * z.
    feed = {"x": np.array([5, 0, 7, 9]), "z": np.array([-5, 3, 1, 2]), "n": np.full(4, 90)}
    tool.save(make(graph), [feed])
    words = [*KERNELS, "--kinds", "arithmetic,narrow", "--data", "data", "-o", "out"]
    record = tool.json(*words)
    runs = {(m["kind"], m["node"]): m["runs"][0] for m in record["mutants"]}
    assert "killed by signal 8" in runs["arithmetic", "t"]["error"]
    assert {place: one["result"] for place, one in runs.items()} == {
        ("arithmetic", "t"): "crashed",
        ("arithmetic", "y"): "caught",
        ("narrow", "t"): "survived",
        ("narrow", "y"): "survived",
    }
    assert not [warning for warning in record["warnings"] if "restart" in warning]
    # It knows a mutant by its bytes, so those must be the same again.
    journal = Path("out/manifest.journal").read_bytes()
    assert tool.json(*words)["mutants"] == record["mutants"]
    assert Path("out/manifest.journal").read_bytes() == journal
    assert "--overwrite" in tool.error("mutate", "model.onnx", *words[6:])


def test_an_isolated_run_can_neither_hang_nor_change_its_worker():
    run_isolated = runpy.run_path(str(ROOT / "adapters/isolation.py"))["run_isolated"]
    memory = np.zeros(4)

    def spin():
        while True:
            pass

    assert run_isolated(lambda: memory.fill(1) or memory.sum(), 30) == 4 and not memory.any()
    with pytest.raises(RuntimeError, match="it hung"):
        run_isolated(spin, 0.1)
    with pytest.raises(RuntimeError, match="status 7"):
        run_isolated(lambda: os._exit(7), 30)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--level", "kernel", "--kinds", "weights"], "kernel has no faults of the kind weights"),
        (["--kinds", "loop-bound"], "graph has no faults of the kind loop-bound"),
        (["--level", "kernel", "--engine", "ort"], "cannot put faults in its kernels"),
        (["--level", "kernel", "--engine", "tvm", "--engine", "ort"], "takes one --engine"),
    ],
)
def test_what_a_level_lacks_is_refused(tool, words, cause):
    tool.save(dense())
    assert cause in tool.error("mutate", "model.onnx", "-o", "out", *words)
    assert not Path("out").exists()
