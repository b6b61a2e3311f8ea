"""`mutate`: the mutants that it writes, and what it says of them."""

import csv
import shlex
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from judge import dense, make, normal, run, samples, sqnr, weight

FEEDS = samples(1, 4, 6, 6, count=4)
KINDS = """activation arithmetic comparison pooling transpose-before transpose-after step-before
    step-after attribute threshold narrow weights"""


def varied():
    graph = """(float[1, 4, 6, 6] x) => (float[1, 4, 3, 3] y) {
        c = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x, w)  r = Relu(c)
        d = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(r, w)  s = Add(d, r)
        g = Greater(s, level)  k = Where(g, s, x)
        y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(k) }"""
    return make(graph, w=weight(4, 4, 3, 3), level=np.array(0.4, np.float32))


def definitions(path):
    """Of each node, without the names of activations."""
    graph = onnx.load(path).graph
    constants = {tensor.name: tensor.raw_data for tensor in graph.initializer}
    return {
        node.name: (
            node.op_type,
            sorted(attribute.SerializeToString() for attribute in node.attribute),
            [constants.get(name) for name in node.input],
        )
        for node in graph.node
    }


def test_every_kind_gives_valid_models_with_one_fault(tool):
    tool.save(varied(), FEEDS)
    words = ["--count", 30, "--data", "data", "--min-sqnr", 25]
    record = tool.json("mutate", "model.onnx", *words, "-o", "out")
    assert {mutant["kind"] for mutant in record["mutants"]} == set(KINDS.split())
    expected, original = run("model.onnx", FEEDS), definitions("model.onnx")
    for mutant in record["mutants"]:
        path = Path("out", mutant["file"])
        onnx.checker.check_model(path, full_check=True)
        nodes = definitions(path)
        changed = [name for name in original if nodes[name] != original[name]]
        assert changed == ([mutant["node"]] if len(nodes) == len(original) else []), mutant
        actual = run(path, FEEDS)
        finite = all(np.isfinite(outputs[0]).all() for outputs in actual)
        kept = finite and sqnr(expected, actual) >= 25
        assert mutant["runs"][0]["result"] == ("survived" if kept else "caught"), mutant
    totals = record["engines"][0]
    assert min(totals["caught"], totals["survived"]) > 0
    with Path("out/manifest.csv").open(newline="") as file:
        assert sum(row["result"] == "caught" for row in csv.DictReader(file)) == totals["caught"]


def test_the_seed_and_the_choices_decide_the_bytes(tool):
    tool.save(varied(), FEEDS)

    def written(*more):
        tool.json("mutate", "model.onnx", "-o", "out", *more)
        return [path.read_bytes() for path in sorted(Path("out").glob("*.onnx"))]

    first = written("--count", 6)
    assert len(first) == 6 and written("--count", 6, "--data", "data") == first
    assert "--overwrite" in tool.error("mutate", "model.onnx", "-o", "out", "--seed", 1)
    assert written("--count", 6, "--seed", 1, "--overwrite") != first
    assert len(written("--at", "[cd]", "--kinds", "weights,step-before", "--overwrite")) == 4


def test_crashes_and_engines_that_differ_are_reported(tool):
    tool.save(dense(), samples(1, 64, count=2))
    # The original takes the first two requests, and the first mutant's fails three times.
    relay = [sys.executable, Path(__file__).parent / "faulty_worker.py", "crash", "3,4,5", PROGRAM]
    engines = ["--engine", "ort", "--engine", "exec:" + shlex.join(map(str, [*relay, "worker"]))]
    words = ["--count", 2, "--data", "data", "--jobs", 1, "-o", "out"]
    first, second = tool.json("mutate", "model.onnx", *engines, *words)["mutants"]
    assert (first["runs"][1]["result"], first["engines_differ"]) == ("crashed", True)
    assert "on fire" in first["runs"][1]["error"]
    assert not second["engines_differ"]
    # A lost worker is not held against the mutant for good.
    first, _ = tool.json("mutate", "model.onnx", *engines, *words)["mutants"]
    assert first["runs"][1]["result"] != "crashed"


def test_a_node_inside_a_branch_can_be_mutated(tool):
    graph = """(float[1, 8] x, bool c) => (float[1, 8] y) { y = If(c)<
        then_branch = g () => (float[1, 8] t) { t = MatMul(x, w) },
        else_branch = h () => (float[1, 8] e) { e = MatMul(x, w) }> }"""
    tool.save(make(graph, w=weight(8, 8)), [{"x": normal(1, 8), "c": np.array(True)}])
    record = tool.json("mutate", "model.onnx", "--kinds", "weights", "--data", "data", "-o", "out")
    changes = {m["path"]: m["runs"][0]["changes_output"] for m in record["mutants"]}
    assert changes == {"y/then_branch/t": True, "y/else_branch/e": False}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--at", "nope"], "matches no node"),
        (["--kinds", "pooling"], "no valid mutant"),
        (["--kinds", "colour"], "is not one of"),
        (["--count", 0], "at least 1"),
        (["--min-sqnr", 30], "give --data"),
    ],
)
def test_bad_usage_is_named_and_leaves_nothing(tool, words, cause):
    tool.save(dense())
    assert cause in tool.error("mutate", "model.onnx", "-o", "out", *words)
    assert not Path("out").exists()
