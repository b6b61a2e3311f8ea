"""`tune` and `diff` on several ranks, with MPICH on loopback."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
from conftest import Tool
from judge import EXAMPLE, ROOT
from resume_test import SAMPLES, SMALLEST, TUNE, has_records, outcome, records, start_until

MPIEXEC = ROOT / ".conda/bin/mpiexec"


class Ranks(Tool):
    def __init__(self, count):
        self.count = count

    def command(self, *words):
        return [MPIEXEC, "-n", str(self.count), *super().command(*words)]


class Unlike(Tool):
    """Two ranks, of which the second gets more words."""

    def __init__(self, *more):
        self.more = more

    def command(self, *words):
        first, second = super().command(*words), super().command(*words, *self.more)
        return [MPIEXEC, "-n", "1", *first, ":", "-n", "1", *second]


def ranks_under(process):
    """Their process numbers, by rank."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "cwd").resolve() != Path.cwd() or int(folder.name) == process.pid:
                continue
            variables = (folder / "environ").read_bytes().split(b"\0")
        except OSError:
            continue
        for variable in variables:
            if variable.startswith(b"PMI_RANK="):
                found[int(variable[9:])] = int(folder.name)
    return found


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    Tool().json(*SMALLEST, "-o", folder)
    return outcome(folder)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_any_number_of_ranks_gives_the_same_run(tool, alone, count):
    record = Ranks(count).json(*SMALLEST, "-o", "out")
    assert outcome(Path("out")) == alone
    senders = [rank for rank in record["ranks"] or [] if rank["bytes_sent"] > 10_000]
    assert len(senders) == (count if count > 1 else 0)


def test_all_picks_and_int8_are_the_same_too(tool):
    for name, runner in [("one", tool), ("three", Ranks(3))]:
        record = runner.json(*TUNE, "--formats", "int8", "--min-agreement", "90%", "-o", name)
        assert set(record["picks"]) == {"smallest", "fastest", "balanced"}
    assert Path("one/smallest.onnx").read_bytes() == Path("three/smallest.onnx").read_bytes()


@pytest.mark.parametrize(("victim", "kind"), [(0, "float"), (1, "codes"), (2, "gradients")])
def test_the_same_command_resumes_after_a_killed_rank(tool, alone, victim, kind):
    words = [*SMALLEST, "-o", "out"]
    process = start_until(Ranks(3), words, Path("out/run.journal").exists)
    pid = ranks_under(process)[victim]
    while process.poll() is None and not has_records(kind, 1)():
        time.sleep(0.001)
    os.kill(pid, signal.SIGKILL)
    process.communicate(timeout=60)
    assert process.returncode != 0 and not Path("out/run.json").exists()
    assert kind in [own for _, own in records()]
    Ranks(3).json(*words)
    assert outcome(Path("out")) == alone


def test_a_signal_to_one_rank_stops_all(tool):
    process = start_until(Ranks(2), [*SMALLEST, "-o", "out", "--json"], has_records("float", 1))
    os.kill(ranks_under(process)[1], signal.SIGTERM)
    assert json.loads(process.communicate(timeout=60)[0])["stopped"] == "interrupt"


def test_ranks_that_would_differ_are_refused(tool):
    words = [*SMALLEST, "-o", "out"]
    refusal = Unlike("--engine", "ort:opt=none").error(*words)
    assert "rank 1" in refusal and "would give other results" in refusal
    assert "give every rank the same command" in Unlike("--seed", 1).error(*words)


@pytest.mark.parametrize(
    "more", ["--formats w8", "--calibration minmax", "--bgr", "--threads 0", "--min-cosine 7"]
)
def test_ranks_with_other_options_are_refused(tool, more):
    assert "rank 1" in Unlike(*more.split()).error(*SMALLEST, "-o", "out")
    assert not Path("out").exists()


def test_ranks_of_a_diff_must_repeat_alike(tool):
    model = EXAMPLE / "model.onnx"
    assert "rank 1" in Unlike("--repeat", 2).error("diff", model, model, *SAMPLES, "--samples", 9)


def test_an_error_is_given_once(tool):
    assert "nothing.npz" in Ranks(3).error(
        "tune", EXAMPLE / "model.onnx", "--data", "nothing.npz", "-o", "out"
    )


def test_diff_gives_the_same_figures_on_several_ranks(tool):
    tool.json("quantize", EXAMPLE / "model.onnx", "--to", "w4", "-o", "w4.onnx")
    words = ["diff", EXAMPLE / "model.onnx", "w4.onnx", *SAMPLES, "--samples", 100, "--layers"]
    one, three = (runner.json(*words)["comparisons"][0] for runner in (tool, Ranks(3)))
    assert one["layers"] and one["kl_divergence"] > 0
    assert one | {"latency_ratio": None} == three | {"latency_ratio": None}
