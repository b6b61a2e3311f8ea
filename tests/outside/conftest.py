import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import ROOT

PROGRAM = os.environ.get("ONNXTUNE_PROGRAM", ROOT / "build/bin/onnxtune")


class Tool:
    """Runs the built program in the current folder."""

    def command(self, *words):
        return [PROGRAM, *map(str, words)]

    def run(self, *words):
        return subprocess.run(
            self.command(*words), capture_output=True, text=True, errors="replace", check=False
        )

    def json(self, *words):
        done = self.run(*words, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def error(self, *words, status=2):
        """Returns the one line of a failure that wrote no model."""
        before = set(Path().rglob("*.onnx"))
        done = self.run(*words)
        assert done.returncode == status, done.stderr
        lines = [line for line in done.stderr.splitlines() if not line.startswith("warning: ")]
        assert len(lines) == 1 and lines[0].startswith("error: "), done.stderr
        assert set(Path().rglob("*.onnx")) == before
        return lines[0]

    def save(self, model, feeds=()):
        """Writes model.onnx and data/."""
        onnx.save(model, "model.onnx")
        Path("data").mkdir(exist_ok=True)
        for number, feed in enumerate(feeds):
            np.savez(f"data/{number:03}.npz", **feed)

    def quantize(self, model, feeds, to, *more):
        """Writes out.onnx, and returns the record."""
        self.save(model, feeds)
        data = ["--data", "data"] if feeds else []
        return self.json("quantize", "model.onnx", "--to", to, "-o", "out.onnx", *data, *more)


@pytest.fixture
def tool(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Tool()
