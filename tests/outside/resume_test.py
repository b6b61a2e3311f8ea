"""Runs that are killed, stopped, or left without disk."""

import fcntl
import json
import os
import resource
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest
from conftest import Tool
from judge import EXAMPLE

SAMPLES = ["--data", EXAMPLE / "samples.npz", "--preprocess", "unit"]
TUNE = ["tune", EXAMPLE / "model.onnx", *SAMPLES, "--samples", 300]
SMALLEST = [*TUNE, "--min-sqnr", 45, "--pick", "smallest"]
JOURNAL = Path("out/run.journal")


def records(journal=JOURNAL):
    """The offset and the kind of each whole record, read as docs/files.md describes them."""
    contents = journal.read_bytes() if journal.exists() else b""
    found, at = [], 0
    while at + 24 <= len(contents):
        sizes = struct.unpack_from("<IIQ", contents, at)
        if at + 24 + sum(sizes) <= len(contents):
            found.append((at, contents[at + 24 : at + 24 + sizes[0]].decode().split("/")[0]))
        at += 24 + sum(sizes)
    return found


def start_until(tool, words, is_time):
    process = subprocess.Popen(tool.command(*words), stdout=subprocess.PIPE, text=True)
    while process.poll() is None and not is_time():
        time.sleep(0.001)
    return process


def has_records(kind, count, journal=JOURNAL):
    return lambda: [own for _, own in records(journal)].count(kind) >= count


def outcome(folder):
    """All of a run that does not depend on a clock."""
    record = json.loads((folder / "run.json").read_text())
    pick = record["picks"]["smallest"]
    return (
        (folder / "smallest.onnx").read_bytes(),
        [pick["fidelity"], pick["changed_samples"], record["points"][0]["plan"], record["stopped"]],
        [(point["plan"], point["error"]) for point in record["points"]],
        [layer["sensitivity"] for layer in record["layers"]],
        sorted(path.relative_to(folder) for path in folder.rglob("*")),
    )


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    Tool().json(*SMALLEST, "-o", folder)
    return folder


KILL_POINTS = [
    *[("float", count) for count in (1, 100, 230)],
    *[("workload", 1), ("hessian", 3)],
    *[("codes", count) for count in (1, 8, 18)],
    *[("gradients", count) for count in (1, 4, 7)],
    *[("score", count) for count in (1, 64, 150, 300, 500)],
    *[("latency", 1), ("tensors", 1)],
    *[(".onnxtune-staging/smallest.onnx", None), ("smallest.plan.json", None)],
]


@pytest.mark.parametrize(("kind", "count"), KILL_POINTS)
def test_a_killed_run_resumes_to_the_same_result(tool, whole, kind, count):
    # A finished run has dropped its Hessians.
    assert not count or kind == "hessian" or has_records(kind, count, whole / "run.journal")()
    is_time = has_records(kind, count) if count else Path("out", kind).exists
    process = start_until(tool, [*SMALLEST, "-o", "out", "--jobs", 1], is_time)
    process.kill()
    process.communicate()
    for name in ("smallest.onnx", "smallest.plan.json"):
        if Path("out", name).exists():
            assert Path("out", name).read_bytes() == (whole / name).read_bytes()
    tool.json(*SMALLEST, "-o", "out", "--jobs", 3)
    assert outcome(Path("out")) == outcome(whole)


@pytest.mark.parametrize("damage", ["cut", "flip"])
@pytest.mark.parametrize("kind", ["subject", "float", "codes", "gradients", "score"])
def test_a_damaged_journal_is_used_as_far_as_it_is_whole(tool, whole, kind, damage):
    offsets = [at for at, own in records(whole / "run.journal") if own == kind]
    contents = bytearray((whole / "run.journal").read_bytes())
    at = offsets[len(offsets) // 2] + 70
    if damage == "cut":
        del contents[at:]
    else:
        contents[at] ^= 1
    Path("out").mkdir()
    JOURNAL.write_bytes(contents)
    tool.json(*SMALLEST, "-o", "out")
    assert outcome(Path("out")) == outcome(whole)


def test_a_finished_run_measures_nothing_again(tool, whole):
    shutil.copytree(whole, "out")
    record = tool.json(*SMALLEST, "-o", "out")
    assert record["picks"] == json.loads((whole / "run.json").read_text())["picks"]
    assert JOURNAL.read_bytes() == (whole / "run.journal").read_bytes()
    assert "hessian" not in dict.fromkeys(kind for _, kind in records())


@pytest.mark.parametrize(
    "change", [["--seed", 1], ["--keep-float-op", "Gemm"], ["--formats", "w8,w16,int8"]]
)
def test_the_journal_of_other_options_changes_nothing(tool, whole, change):
    shutil.copytree(whole, "out")
    for folder in ("out", "fresh"):
        tool.json(*SMALLEST, *change, "-o", folder, "--overwrite")
    assert outcome(Path("out")) == outcome(Path("fresh"))


def test_an_unfinished_run_is_kept_from_another(tool):
    process = start_until(tool, [*SMALLEST, "-o", "out"], has_records("codes", 1))
    process.kill()
    process.communicate()
    before = JOURNAL.read_bytes()
    assert has_records("hessian", 1)()
    assert "another budget" in tool.error(*TUNE, "--min-sqnr", 20, "-o", "out")
    assert "another data set" in tool.error(*SMALLEST, "--mean", 0.5, "-o", "out")
    assert JOURNAL.read_bytes()[: records()[-1][0]] == before[: records()[-1][0]]


def test_a_refused_command_leaves_nothing_in_the_way(tool):
    tool.error(*SMALLEST, "--keep-float", "nothing", "-o", "out")
    assert not Path("out").exists()


def test_one_run_at_a_time_works_in_a_folder(tool):
    Path("out").mkdir()
    folder = os.open("out", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    assert "another onnxtune" in tool.error(*SMALLEST, "-o", "out")
    os.close(folder)


def test_a_full_disk_loses_nothing(tool, whole):
    done = subprocess.run(
        tool.command(*SMALLEST, "-o", "out"),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000)),
    )
    assert done.returncode == 2 and "cannot grow" in done.stderr
    assert list(Path("out").iterdir()) == [JOURNAL] and len(records()) > 100
    tool.json(*SMALLEST, "-o", "out")
    assert outcome(Path("out")) == outcome(whole)


def test_ctrl_c_gives_a_tested_model_and_says_that_it_was_stopped(tool):
    words = ["tune", EXAMPLE / "model.onnx", *SAMPLES, "--jobs", 1, "-o", "out"]
    process = start_until(tool, words, has_records("gradients", 1))
    process.send_signal(signal.SIGINT)
    assert "Stopped early by an interrupt" in process.communicate()[0]
    assert process.returncode == 0
    record = json.loads(Path("out/run.json").read_text())
    assert record["stopped"] == "interrupt"
    assert record["picks"]["smallest"]["size_ratio"] < 0.3
    assert record["picks"]["smallest"]["fidelity"]["samples"] == 1090
    assert "Stopped early" in Path("out/report.html").read_text()
    assert tool.json(*words)["stopped"] is None


def test_a_time_limit_with_no_result_says_so_and_spares_a_finished_run(tool, whole):
    shutil.copytree(whole, "out")
    words = [*SMALLEST, "--time-limit", "0.0001s", "-o", "out"]
    assert "the time limit came" in tool.error(*words, status=1)
    assert json.loads(tool.run(*words, "--json").stdout)["stopped"] == "time_limit"
    assert outcome(Path("out")) == outcome(whole)
    assert tool.json(*SMALLEST, "--time-limit", "2h", "-o", "out")["options"]["time_limit"] == 7200
    assert "is not a time" in tool.error(*SMALLEST, "--time-limit", "5 days", "-o", "out")


@pytest.mark.parametrize(
    "name", ["fastest.onnx", "smallest.onnx.data", "plans/99.plan.json", "report.html"]
)
@pytest.mark.parametrize("finished", [False, True])
def test_a_users_file_among_a_runs_is_kept(tool, whole, name, finished):
    if finished:
        shutil.copytree(whole, "out")
    else:
        Path("out/plans").mkdir(parents=True)
        shutil.copy(whole / "run.journal", "out")
    Path("out", name).write_text("mine")
    assert f"holds a {name} that is not from a run" in tool.error(*SMALLEST, "-o", "out")
    assert Path("out", name).read_text() == "mine"


@pytest.mark.parametrize("name", ["run.journal", "report/points.csv"])
def test_a_first_run_replaces_nothing(tool, name):
    Path("out/report").mkdir(parents=True)
    Path("out", name).write_text("mine")
    assert name in tool.error(*SMALLEST, "-o", "out")
    assert Path("out", name).read_text() == "mine"


def test_a_rerun_says_what_became_of_the_earlier_models(tool, whole):
    shutil.copytree(whole, "out")
    line = tool.error(*TUNE, "--min-sqnr", 200, "-o", "out", "--overwrite", status=1)
    assert "earlier run in the folder is left" in line
    assert Path("out/run.json").read_bytes() == (whole / "run.json").read_bytes()
    record = tool.json(*TUNE, "--min-sqnr", 45, "--pick", "fastest", "-o", "out")
    assert "smallest.onnx is left as it is" in record["warnings"][-1]


def test_a_stop_spares_a_finished_run_that_was_not_certified(tool):
    words = [*TUNE, "--min-agreement", "99.5%", "--confidence", "95%", "--jobs", 1, "-o", "out"]
    assert tool.run(*words).returncode == 1
    before = Path("out/run.json").read_bytes()
    JOURNAL.unlink()
    process = start_until(tool, words, has_records("gradients", 1))
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert process.returncode == 1 and Path("out/run.json").read_bytes() == before


@pytest.mark.parametrize(("name", "decibels"), [("int8", 15), ("w5", 5)])
def test_a_stopped_run_falls_back_on_the_formats_that_it_may_use(tool, name, decibels):
    words = [*TUNE, "--min-sqnr", decibels, "--formats", name, "--jobs", 1, "-o", "out", "--json"]
    process = start_until(tool, words, has_records("gradients", 1))
    process.send_signal(signal.SIGINT)
    record = json.loads(process.communicate()[0])
    assert record["stopped"] == "interrupt"
    assert record["picks"]["smallest"]["formats"][name] >= 6
