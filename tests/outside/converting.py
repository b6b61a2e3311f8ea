"""What the tests of `convert` share."""

import json
import subprocess
from pathlib import Path

import numpy as np
from judge import ROOT, run

HERE = Path(__file__).parent


def python_of(environment):
    return ROOT / "build/converters" / environment / "bin/python"


def run_script(environment, script, *words):
    command = [python_of(environment), HERE / script, *words]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def spoil(monkeypatch, converter, fault):
    monkeypatch.setenv("PYTHONPATH", str(HERE / "faulty_converter"))
    monkeypatch.setenv("FAULTY", converter)
    monkeypatch.setenv("FAULT", fault)


def converted(tool, *words):
    """Returns the record of the one conversion, which must agree."""
    (conversion,) = tool.json("convert", *words)["conversions"]
    assert conversion["status"] == "agrees"
    assert all(trial["sqnr_db"] >= conversion["min_sqnr"] for trial in conversion["trials"])
    return conversion


def rejected(tool, source, output, *words):
    """Returns the record of a conversion that did not get its name."""
    done = tool.run("convert", source, "-o", output, *words, "--json")
    assert done.returncode == 1, done.stderr
    result = json.loads(done.stdout)
    conversion = result["conversions"][0]
    assert result["output"] is None and not Path(output).exists()
    assert conversion["path"].startswith(f"{output}.rejected") and Path(conversion["path"]).exists()
    assert conversion["reason"] in done.stderr and conversion["path"] in done.stderr
    assert "python=" not in done.stderr
    return conversion


def frozen_at(size, tool, sources, monkeypatch):
    """Returns why the pooler is rejected, if it is frozen at the one size that the data has."""
    spoil(monkeypatch, "torch_onnx", "freeze_inside")
    monkeypatch.setenv("FROZEN", str(size))
    rows = np.random.default_rng(0).normal(size=(2, 5, size, 6)).astype(np.float32)
    np.savez("data.npz", words=rows[0], context=rows[1])
    conversion = rejected(tool, sources / "pooler.pt2", "p.onnx", "--data", "data.npz", "--jobs", 1)
    first, *_, last = conversion["trials"]
    assert first["on_data"] and not first["problem"] and last["sqnr_db"] < 40
    return conversion["reason"]


def sizes_tried(conversion, axis):
    return {trial["sizes"][axis] for trial in conversion["trials"] if axis in trial["sizes"]}


def assert_as_recorded(model, record):
    """Stock ONNX Runtime gives what the framework itself did."""
    ((got,),) = run(model, [dict(np.load(f"{record}.npz"))])
    expected = np.load(f"{record}.npy")
    np.testing.assert_allclose(got, expected, atol=1e-4 * np.abs(expected).max())
