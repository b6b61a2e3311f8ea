"""--max-size and --max-latency, and the pick `best`."""

import re
from pathlib import Path

import pytest
from judge import dense, run, samples, sqnr

TUNE = ["tune", "model.onnx", "--data", "data"]
OTHERS = samples(1, 64, count=160)[120:]


@pytest.fixture(autouse=True)
def files(tool):
    tool.save(dense(), samples(1, 64, count=120))


def decibels(path):
    return sqnr(run("model.onnx", OTHERS), run(path, OTHERS))


def test_best_fits_and_gains_from_every_byte(tool):
    source, kept = Path("model.onnx").stat().st_size, []
    for limit, most in [("10kB", 10_000), ("0.4x", 0.4 * source), ("20 KiB", 20 * 1024)]:
        record = tool.json(*TUNE, "--max-size", limit, "-o", "out", "--overwrite")
        assert list(record["picks"]) == ["best"]
        assert record["picks"]["best"]["verdict"] == "measured"
        assert record["budget"]["max_bytes"] == int(most) and record["budget"]["min_sqnr"] is None
        assert 0.7 * most < Path("out/best.onnx").stat().st_size <= most
        kept.append(decibels("out/best.onnx"))
    assert kept[0] + 3 < kept[1] < kept[2] - 3


def test_a_size_that_cannot_be_met_is_answered_with_one_that_can(tool):
    error = tool.error(*TUNE, "--max-size", "1kB", "-o", "out", status=1)
    least = float(re.search(r"the smallest takes ([0-9.]+) kB", error)[1])
    assert tool.run(*TUNE, "--max-size", f"{least + 0.1}kB", "-o", "other").returncode == 0


def test_a_time_that_cannot_be_met_is_answered_with_the_fastest(tool):
    error = tool.error(*TUNE, "--max-latency", "0.001us", "-o", "out", status=1)
    assert re.search(r"--max-latency; the fastest takes [0-9.e-]+ ms", error)


def test_a_loose_time_costs_no_accuracy(tool):
    tool.json(*TUNE, "--max-latency", "1s", "-o", "out")
    assert decibels("out/best.onnx") > 100


def test_a_budget_beside_a_limit_binds_best_too(tool):
    record = tool.json(*TUNE, "--min-sqnr", "25", "--max-size", "0.4x", "-o", "out")
    assert list(record["picks"]) == ["smallest", "fastest", "balanced", "best"]
    assert record["picks"]["best"]["verdict"] == "certified"
    assert decibels("out/best.onnx") > decibels("out/smallest.onnx")

    done = tool.run(*TUNE, "--min-sqnr", "60", "--max-size", "0.3x", "-o", "tight")
    assert done.returncode == 1 and not Path("tight/best.onnx").exists()
    assert "breaks the budget" in done.stderr and "the smallest that keeps it takes" in done.stderr


def test_another_limit_does_not_replace_a_result(tool):
    tool.json(*TUNE, "--max-size", "0.4x", "-o", "out")
    assert "another budget" in tool.error(*TUNE, "--max-size", "0.3x", "-o", "out")
    assert "Take best.onnx" in tool.run(*TUNE, "--max-size", "0.4x", "-o", "out").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--max-size", "40"], "40MB or 0.2x"),
        (["--max-latency", "5"], "5ms or 0.6x"),
        (["--max-size", "0MB"], "above 0"),
        (["--pick", "best"], "needs a limit"),
        (["--speed-of", "prompt"], "generates text"),
    ],
)
def test_a_limit_that_makes_no_sense_is_refused(tool, words, cause):
    assert cause in tool.error(*TUNE, *words, "-o", "out")
