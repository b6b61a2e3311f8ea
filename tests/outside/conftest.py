import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import ROOT
from playwright.sync_api import sync_playwright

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

    def diff(self, *words):
        """Returns the last comparison, on data/."""
        return self.json("diff", *words, "--data", "data")["comparisons"][-1]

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
def tool(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.chdir(tmp_path)
    return Tool()


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Fails the test if the page loads anything, or if a script fails or opens a dialog."""
    opened, events = browser.new_page(), []
    opened.on("request", lambda r: r.is_navigation_request() or events.append(r.url))
    for kind in ("pageerror", "console", "dialog"):
        opened.on(kind, lambda event: events.append(event))
    yield opened
    opened.close()
    assert [event for event in events if not str(event).startswith("data:")] == []
