"""Each format on the oldest ONNX Runtime that the manual names for it, and on the newest."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import ROOT, formats, make, run, samples, sqnr, weight
from layer_models import LAYER_MODELS

RUNTIMES = ROOT / "build/runtimes"
MANUAL = (ROOT / "docs/formats.md").read_text()
OLDEST = {
    name: version
    for names, version in re.findall(r"^\| (`.*?`) \|.*\| (1\.\d+) \|$", MANUAL, re.MULTILINE)
    for name in re.findall(r"`([\w-]+)`", names)
}
RUN_EACH = """
import sys, numpy, onnxruntime
for name in sys.argv[1:]:
    session = onnxruntime.InferenceSession(name + ".onnx", providers=["CPUExecutionProvider"])
    numpy.save(name + ".npy", session.run(None, dict(numpy.load(name + ".npz")))[0])
print(onnxruntime.__version__)
"""


def run_on(runtime, names):
    """Runs NAME.onnx on NAME.npz, and returns the results."""
    is_recent = runtime in ("newest", OLDEST["int4"] + ".0")
    python = sys.executable if is_recent else RUNTIMES / "python/bin/python"
    # The old wheels ask for an executable stack, which glibc 2.41 no longer gives unasked.
    more = {"PYTHONPATH": str(RUNTIMES / runtime), "GLIBC_TUNABLES": "glibc.rtld.execstack=2"}
    done = subprocess.run(
        [python, "-c", RUN_EACH, *names], env=os.environ | more, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (RUNTIMES / runtime / f"onnxruntime-{done.stdout.strip()}.dist-info").exists()
    return [np.load(f"{name}.npy") for name in names]


def test_the_manual_has_a_row_for_every_format(tool):
    refusal = tool.error("quantize", "model.onnx", "--to", "none")
    assert set(refusal.split("one of ")[1].strip().split(", ")) == set(OLDEST)


BLOCK_FORMATS = [name for name in OLDEST if OLDEST[name] == OLDEST["int4"]]


@pytest.mark.parametrize("to", BLOCK_FORMATS)
def test_a_block_format_runs_on_its_oldest_runtime_and_on_the_newest(tool, to):
    graph = """(int64[N] x) => (float[N, 64] y) {
        rows = Gather(table, x)  h = Gemm(rows, first)  y = MatMul(h, second) }"""
    model = make(graph, 13, table=weight(900, 64), first=weight(64, 128), second=weight(128, 64))
    assert set(formats(tool.quantize(model, [], to)).values()) == {to}
    np.savez("out.npz", x=np.arange(40))
    want = run("out.onnx", [{"x": np.arange(40)}])[0][0]
    for runtime in (f"{OLDEST[to]}.0", "newest"):
        assert sqnr([[want]], [run_on(runtime, ["out"])]) > 35, runtime


@pytest.mark.parametrize("to", [name for name in OLDEST if name not in BLOCK_FORMATS])
def test_a_format_runs_on_its_oldest_runtime_and_on_the_newest(tool, to):
    names, expected, covered = [], [], set()
    for build in LAYER_MODELS:
        model, feeds = build()
        # Without a budget, so few bits would fall back.
        more = ["--min-sqnr", 1] if to == "w2" else []
        record = tool.quantize(model, feeds if to in ("int8", "int16") or more else [], to, *more)
        covered |= {layer["op"] for layer in record["layers"] if layer["format"] == to}
        written = onnx.load("out.onnx")
        versions = {opset.domain: opset.version for opset in written.opset_import}
        assert (written.ir_version, versions[""]) == (7, 13)
        expected.append(run("out.onnx", feeds[:1])[0][0])
        names.append(build.__name__)
        Path("out.onnx").rename(f"{names[-1]}.onnx")
        np.savez(f"{names[-1]}.npz", **feeds[0])
    lacking = {"int8": {"LSTM"}, "int8-dynamic": set(), "int8-token": {"LSTM", "Conv"}}
    lacking["int16"] = lacking["int8"]
    lacking = lacking[to] | {"Gather"} if to in lacking else set()
    assert covered == {"Conv", "Gemm", "MatMul", "LSTM", "Gather"} - lacking
    for runtime in (f"{OLDEST[to]}.0", "newest"):
        for name, want, got in zip(names, expected, run_on(runtime, names), strict=True):
            assert sqnr([[want]], [[got]]) > 35, (runtime, name)


@pytest.mark.parametrize(("given", "written"), [((6, 11), (7, 13)), ((8, 17), (8, 17))])
def test_versions_are_raised_only_to_what_scales_per_channel_need(tool, given, written):
    graph = "(float[1, 64] x) => (float[1, 64] y) { y = MatMul(x, w) }"
    model = make(graph, given[1], w=weight(64, 64))
    model.ir_version = given[0]
    tool.quantize(model, samples(1, 64, count=8), "int8")
    result = onnx.load("out.onnx")
    assert (result.ir_version, *(opset.version for opset in result.opset_import)) == written
