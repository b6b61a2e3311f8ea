"""`convert` on torch.onnx, and its refusals. converters_test.py has the slower tests."""

import json
import sys
from pathlib import Path

import onnx
import pytest
from converting import (
    assert_as_recorded,
    converted,
    frozen_at,
    rejected,
    run_script,
    sizes_tried,
    spoil,
)
from hub_test import hub  # noqa: F401
from judge import dense

together = pytest.mark.xdist_group("convert")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    run_script("torch", "framework_models.py", folder, "pooler")
    return folder


@together
def test_a_program_is_proved_at_several_sizes(tool, sources):
    conversion = converted(tool, sources / "pooler.pt2", "-o", "new/p.onnx", "--jobs", 1)
    assert sizes_tried(conversion, "axis 0 of 'words'") == {1, 2, 3}
    assert sizes_tried(conversion, "axis 1 of 'words'") >= {1, 8, 16}
    assert_as_recorded("new/p.onnx", sources / "pooler")
    assert [path.name for path in Path("new").iterdir()] == ["p.onnx"]
    assert b"framework_models.py" not in Path("new/p.onnx").read_bytes()


@together
def test_a_frozen_axis_is_caught_though_the_data_agrees(tool, sources, monkeypatch):
    """Made-up samples start at 8, the size of the program's example, and so differ at once."""
    assert "axis 1 of 'words' at 8" in frozen_at(5, tool, sources, monkeypatch)


@together
def test_a_dropped_softmax_is_caught(tool, sources, monkeypatch):
    spoil(monkeypatch, "torch_onnx", "drop_softmax")
    conversion = rejected(tool, sources / "pooler.pt2", "p.onnx", "--jobs", 1)
    assert "as if it lacked a Softmax" in conversion["reason"]


def checkpoint(weights="model.safetensors", contents=b"weights"):
    Path("source").mkdir(exist_ok=True)
    Path("source/config.json").write_text('{"model_type": "bert"}')
    Path("source", weights).write_bytes(contents)
    return "source"


def test_a_missing_converter_gives_the_command_that_installs_it(tool, monkeypatch):
    monkeypatch.setenv("ONNXTUNE_PYTHON", sys.executable)
    monkeypatch.setenv("ONNXTUNE_CACHE", str(Path("my cache").resolve()))
    onnx.save(dense(), "model.onnx")
    message = tool.error("convert", "model.onnx", "-o", "model.tflite", status=3)
    folder = Path("my cache/converters/onnx2tf").resolve()
    assert f"python3 -m venv '{folder}' && '{folder}/bin/pip' install 'onnx2tf>=" in message
    assert not list(Path().glob("*.tflite*")) and not list(Path().glob(".*"))

    # What that command makes is then used.
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/python").write_text("#!/bin/sh\necho no space left >&2; exit 7\n")
    (folder / "bin/python").chmod(0o755)
    message = tool.error("convert", "model.onnx", "-o", "model.tflite", status=3)
    assert "onnx2tf ended with status 7: no space left" in message


@pytest.mark.parametrize("command", [("convert", "-o", "out"), ("quantize", "--to", "w8")])
def test_pickled_weights_are_refused(tool, hub, command, monkeypatch):  # noqa: F811
    monkeypatch.delenv("ONNXTUNE_CACHE")  # Its notes of absent files would pass for models.
    assert "only pickled weights" in tool.error(*command, checkpoint("pytorch_model.bin"))
    hub.files = {f"/o/r/resolve/main/{p.name}": p.read_bytes() for p in Path("source").iterdir()}
    assert "only pickled weights" in tool.error(*command, "hf://o/r")
    assert ("GET", "/o/r/resolve/main/pytorch_model.bin") not in {one[:2] for one in hub.requests}
    hub.files["/o/r/resolve/main/m.pt2"] = b"PK\3\4 m/archive_format"
    for words in (command, ("run",), ("diff", "hf://o/r/m.pt2")):
        assert "unpickles" in tool.error(*words, "hf://o/r/m.pt2")
    assert not any(one[1].endswith(".pt2") for one in hub.requests)
    # A file's kind is known by its contents, whatever its name.
    hub.files["/o/r/resolve/main/m.tflite"] = hub.files["/o/r/resolve/main/m.pt2"]
    for words in (command, ("run",), ("diff", "hf://o/r/m.tflite")):
        assert "unpickles" in tool.error(*words, "hf://o/r/m.tflite")


@pytest.mark.parametrize("shard", ["../other.safetensors", "shard.bin", "absent.safetensors"])
def test_an_index_names_only_safetensors_beside_it(tool, shard):
    checkpoint("model.safetensors.index.json", json.dumps({"weight_map": {"w": shard}}).encode())
    assert shard in tool.error("convert", "source", "-o", "out")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["source"], "needs -o"),
        (["source", "-o", "out.pt2"], "no converter writes that kind"),
        (["source", "-o", "out.tflite"], "to ONNX first"),
        (["source", "-o", "out", "--via", "tf2onnx"], "--via takes optimum or torch.onnx"),
        (["source", "-o", "source"], "input"),
        (["source", "-o", "mine.onnx"], "--overwrite"),
        (["source", "-o", "out", "--min-agreement", "99%"], "give --data"),
        (["source", "-o", "out", "--data", "absent"], "absent"),
        (["mine.onnx", "-o", "out.onnx"], "is ONNX already"),
        (["absent.pt2", "-o", "out.onnx"], "absent.pt2"),
    ],
)
def test_a_request_that_cannot_be_met_starts_no_converter(tool, monkeypatch, words, cause):
    monkeypatch.setenv("ONNXTUNE_PYTHON", "/bin/false")
    checkpoint()
    onnx.save(dense(), "mine.onnx")
    assert cause in tool.error("convert", *words)


def test_other_commands_say_that_a_checkpoint_needs_converting(tool):
    assert "onnxtune convert" in tool.error("inspect", checkpoint())
    checkpoint(contents=b"version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in tool.error("convert", "source", "-o", "out")
