"""A file that --save-model wrote, as the MODEL of run, diff and eval."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from conformance_test import EXACT, WORKER, B, W, write_case
from judge import make, normal

KEPT = "kept/model.compiled"
GRAPH = "(float[N, 16] x) => (float[N, 8] y, float[N, 8] h) { h = Gemm(x, w, b)  y = Relu(h) }"


@pytest.fixture
def compile_(tool):
    """Also writes model.onnx, whose weights are W, and samples for it."""
    rows = normal(24, 16)
    np.savez("rows.npz", x=rows)
    np.save("labels.npy", (rows @ W + B).argmax(1))
    onnx.save(make(GRAPH, w=W, b=B), "model.onnx")

    def compile_(folder, *more, w=W):
        onnx.save(make(GRAPH, w=w, b=B), "source.onnx")
        tool.json("run", "source.onnx", "-C", "--save-model", folder, *more)

    return compile_


def edit_header(path, change):
    line, _, rest = Path(path).read_bytes().partition(b"\n")
    header = json.loads(line)
    change(header)
    Path(path).write_bytes(json.dumps(header).encode() + b"\n" + rest)


def test_run_takes_it_under_any_name(tool):
    write_case()
    tool.json("run", "model.onnx", "--engine", "openvino", "-C", "--save-model", "kept")
    Path(KEPT).rename("anything")
    record = tool.json("run", "anything", "--load-ref", "ref", *EXACT)
    assert record["compiled"] == "loaded" and record["machine"]["engine"].startswith("OpenVINO")
    assert "was compiled by OpenVINO" in tool.error("run", "anything", "--engine", "ort")
    for option in ("--save-model", "--cache-model", "--load-model"):
        assert option in tool.error("run", "anything", option, "kept")


def test_diff_runs_each_model_only_on_its_own_engine(tool, compile_):
    compile_("kept", "--engine", "openvino")
    record = tool.json("diff", "model.onnx", KEPT, "--data", "rows.npz", "--min-sqnr", 80)
    assert [model["kind"] for model in record["models"]] == ["onnx", "compiled"]
    assert len(record["comparisons"]) == 1
    line = tool.error("diff", "model.onnx", KEPT, "--data", "rows.npz", "--engine", "ort")
    assert "none of these engines loads; add --engine openvino" in line


def test_diff_takes_those_of_two_engines(tool, compile_):
    compile_("kept", "--engine", "openvino")
    compile_("other")
    record = tool.json("diff", KEPT, "other/model.compiled", "--data", "rows.npz")
    assert [cell["status"] for cell in record["cells"]] == ["ran", "skipped", "skipped", "ran"]


def test_eval_takes_those_of_two_engines(tool, compile_):
    compile_("kept", "--engine", "openvino")
    compile_("other", w=W * (np.arange(8) > 2))
    models = (KEPT, "other/model.compiled", "--for", "1:outputs=h", "--for", "2:outputs=h")
    record = tool.json("eval", *models, "--data", "rows.npz", "--labels", "labels.npy")
    right, wrong = (one["metrics"]["accuracy"]["value"] for one in record["results"])
    assert right == 1 and 0.3 < wrong < 1


def test_two_files_are_never_taken_for_one(tool, compile_):
    compile_("kept")
    compile_("other", w=-W)
    first = json.loads(Path(KEPT).read_bytes().partition(b"\n")[0])
    edit_header("other/model.compiled", lambda header: header.update(model=first["model"]))
    models = ("model.onnx", KEPT, "other/model.compiled")
    record = tool.json("diff", *models, "--data", "rows.npz", "-o", "out")
    assert len({model["hash"] for model in record["models"]}) == 3
    assert [pair["largest_error"] > 0.1 for pair in record["comparisons"]] == [False, True]


@pytest.mark.parametrize("command", [["run"], ["diff", "--data", "rows.npz", "model.onnx"]])
def test_is_checked_as_load_model_checks_it(tool, compile_, command):
    compile_("kept")
    edit_header(KEPT, lambda header: header["engine"].update(version="0.1"))
    assert "compile it again" in tool.error(*command, KEPT)
    edit_header(KEPT, lambda header: header.update(spec="exec:touch ran"))
    assert "give that --engine again" in tool.error(*command, KEPT)
    assert not Path("ran").exists()
    Path(KEPT).write_bytes(Path(KEPT).read_bytes()[:20])
    assert f"{KEPT}: is damaged" in tool.error(*command, KEPT)


def test_runs_through_a_worker_that_is_named_again(tool, compile_):
    engine = ("--engine", f"exec:{WORKER}")
    compile_("kept", *engine)
    tool.json("diff", "model.onnx", KEPT, *engine, "--data", "rows.npz", "--min-sqnr", 80)


def test_default_model_name_names_the_file(tool, compile_):
    compile_("kept", "-o", "net")
    assert [path.name for path in Path("kept").glob("*.compiled")] == ["net.compiled"]
    tool.json("run", "--load-model", "kept", "--default-model-name", "net")
    assert "has no model.compiled" in tool.error("run", "--load-model", "kept")
    for name in ("../net", "a/b", "..", ""):
        line = tool.error("run", "model.onnx", "--save-model", "kept", "--default-model-name", name)
        assert "--default-model-name" in line
