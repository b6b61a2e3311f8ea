"""Which layers `quantize` moves to safer formats, and for what."""

from pathlib import Path

import numpy as np
import pytest
from judge import formats, kept_db, make, normal, run, samples, weight

FEEDS = samples(1, 64, count=200)


def chain(depth=6):
    """Layer 3 gets a few inputs that are 45 times as loud as the rest, and needs those."""
    nodes = "".join(
        f"g{i} = Mul(h{i}, {'gain' if i == 3 else 'one'})  m{i} = Conv(g{i}, w{i}) "
        f"h{i + 1} = Add(h{i}, m{i}) "
        for i in range(depth)
    )
    gain = np.where(np.arange(64) % 32 == 0, 45, 1).astype(np.float32)[:, None]
    weights = {f"w{i}": weight(64, 64, 1, seed=i) / 2 for i in range(depth)}
    weights["w3"] = weights["w3"] / gain
    graph = f"""(float[1, 64] x) => (float[1, 64] y) <int64[1] last = {{2}}, float one = {{1}}> {{
        h0 = Unsqueeze(x, last) {nodes} flat = Flatten(h{depth})  y = Identity(flat) }}"""
    return make(graph, gain=gain, **weights)


def fallen(record):
    return [name for name, chosen in formats(record).items() if chosen != "int8"]


def test_a_tighter_budget_moves_more_layers_and_holds(tool):
    counts = []
    for decibels in (26, 36):
        record = tool.quantize(chain(), FEEDS, "int8", "--min-sqnr", decibels)
        assert record["output"]["verdict"] == "certified" and "m3" in fallen(record)
        assert decibels < kept_db([{"x": normal(1, 64, seed=-i + 900)} for i in range(99)])
        assert len([line for line in record["warnings"] if " back to " in line]) == 1
        counts.append(len(fallen(record)))
    assert counts[0] == 1 < counts[1]


def test_a_plan_that_breaks_the_budget_is_not_written(tool):
    tool.save(chain(), FEEDS)
    tool.json(
        "tune", "model.onnx", "--data", "data", "--min-sqnr", "15", "--pick", "smallest", "-o", "t"
    )
    words = ["quantize", "model.onnx", "--plan", "t/smallest.plan.json", "-o", "out.onnx"]
    assert "not written" in tool.error(*words, "--data", "data", "--min-sqnr", "40", status=1)
    assert "needs samples" in tool.error(*words, "--min-sqnr", "40")
    Path("both.json").write_text('{"min-sqnr": 40}')
    assert "verdict" not in tool.json(*words, "--config", "both.json")["output"]


def test_without_a_budget_the_role_of_the_output_decides(tool):
    """What is poor for values can be a fair cosine for an embedding."""
    assert fallen(tool.quantize(chain(), FEEDS, "int8")) == ["m3"]
    assert not fallen(tool.quantize(chain(), FEEDS, "int8", "--role", "y=embedding"))
    (expected, got) = (np.array(run(name, FEEDS))[:, 0, 0] for name in ("model.onnx", "out.onnx"))
    norms = np.linalg.norm(expected, axis=1) * np.linalg.norm(got, axis=1)
    assert np.mean((expected * got).sum(1) / norms) == pytest.approx(0.975, abs=0.025)
