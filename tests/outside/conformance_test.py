"""What every engine must do. Each runs for real, the remote ones on loopback."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from engines import (
    PYTHON,
    processes_with,
    read_pb,
    ssh_command,
    tvm_rpc_address,
    wait_for,
    write_set,
)
from judge import ROOT, dense, make, normal, samples, weight
from PIL import Image

W, B = weight(16, 8), normal(8)
WORKER = f"{shlex.quote(str(PROGRAM))} worker"
ADAPTERS = shlex.join([str(PYTHON), str(ROOT / "adapters/worker.py")])
SPECS = {
    "ort": "ort",
    "ort-unoptimised": "ort:opt=none",
    "openvino": "openvino",
    "tvm": "tvm",
    "tvm-rpc": "tvm:rpc={rpc}",
    "iree": "iree",
    "onnx-mlir": "onnx-mlir",
    "worker": f"exec:{WORKER}",
    "ssh": f"exec:{{ssh}} {WORKER}",
    "worker-openvino": f"exec:{WORKER} --engine openvino",
    "reference": "reference",
    "qnn": "qnn",
    "ort-python": f"ort:python={PYTHON}",
    "adapter-alone": f"exec:{ADAPTERS} reference",
    "litert": "litert",
    "torch": "torch",
}
FILES = {"litert": "model.tflite", "torch": "model.pt2"}
ONNX_ENGINES = [name for name in SPECS if name not in FILES]
COMPILERS = [name for name in ONNX_ENGINES if not re.search("reference|qnn|python=", SPECS[name])]
EXACT = ("--verify", "ref", "--rtol", 1e-4, "--atol", 1e-5)


@pytest.fixture(scope="module")
def ssh(tmp_path_factory):
    with ssh_command(tmp_path_factory.mktemp("ssh")) as command:
        yield command


@pytest.fixture(scope="module")
def rpc(tmp_path_factory):
    with tvm_rpc_address(tmp_path_factory.mktemp("rpc")) as address:
        yield address


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    folder = tmp_path_factory.mktemp("foreign")
    np.savez(folder / "weights.npz", w=W, b=B)
    subprocess.run([PYTHON, Path(__file__).with_name("foreign_models.py")], cwd=folder, check=True)
    return folder


@pytest.fixture
def engine(name, request, tool, monkeypatch):
    """The flags that choose it. Afterwards, none of its processes or files may be left."""
    spec = SPECS[name]
    if name == "onnx-mlir" and not os.environ.get("ONNX_MLIR_HOME"):
        pytest.skip("ONNX_MLIR_HOME is not set")
    for need in ("ssh", "rpc"):
        if f"{{{need}}}" in spec:
            spec = spec.replace(f"{{{need}}}", request.getfixturevalue(need))
    if name in FILES:
        shutil.copy(request.getfixturevalue("foreign") / FILES[name], ".")
    scratch = Path("scratch").absolute()
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    yield "--engine", spec
    assert processes_with(f"TMPDIR={scratch}") == {}
    assert list(scratch.iterdir()) == []


def write_case(**saving):
    graph = """(float[N, 16] x, int32[3] k) => (float[N, 8] y, int32[3] z) {
        h = MatMul(x, w)  s = Add(h, b)  y = Relu(s)  z = Add(k, k) }"""
    onnx.save(make(graph, w=W, b=B), "model.onnx", **saving)
    for number, batch in enumerate((2, 5, 1)):
        x, k = normal(batch, 16), np.array([number, -7, 2**20], np.int32)
        write_set(f"ref/test_data_set_{number}", [x, k], [np.maximum(x @ W + B, 0), k + k])


@pytest.mark.parametrize("name", SPECS)
def test_computes_times_and_describes(tool, name, engine):
    write_case()
    model = FILES.get(name, "model.onnx")
    more = ("--load-ref", "ref", *EXACT, "-w", 2, "-n", 4, "--save-ref", "got")
    record = tool.json("run", model, *engine, *more)
    assert [(v["name"], v["type"]) for v in record["inputs"]] == [("x", "float32"), ("k", "int32")]
    assert [value["type"] for value in record["outputs"]] == ["float32", "int32"]
    assert [check["values"] for check in record["verification"]["checks"]] == [64, 9]
    if record["machine"]["emulated"]:
        assert name == "qnn" and record["timing"] is None
    else:
        assert record["timing"]["all"]["runs"] == 12 and record["timing"]["all"]["min"] > 0
    for file in Path("ref").glob("*/output_*.pb"):
        got = read_pb(Path("got", *file.parts[1:]))
        np.testing.assert_allclose(got, read_pb(file), atol=1e-5, strict=True)


@pytest.mark.parametrize("name", ["openvino", "tvm", "iree", "onnx-mlir", "reference"])
@pytest.mark.parametrize("width", ["w6", "w10"])
def test_unpacks_words_as_onnx_runtime_does(tool, name, engine, width):
    tool.quantize(dense(), [], width)
    tool.json(
        "run", "out.onnx", *engine, "--shape-info", "0:3x64", *EXACT[2:], "--verify", "onnxruntime"
    )


@pytest.mark.parametrize("name", SPECS)
def test_refuses_a_bad_model_in_one_line(tool, name, engine):
    model = Path(FILES.get(name, "model.onnx"))
    if name in FILES:
        whole = model.read_bytes()
        model.write_bytes(whole[:8] + bytes(len(whole) // 2) + whole[8 + len(whole) // 2 :])
    else:
        tool.save(make("(float[2] x) => (float[2] y) { y = NoSuchOperator(x) }"))
    line = tool.error("run", model, *engine, status=3)
    assert f"{model}: " in line and "cannot load the model" in line
    assert name in FILES or "NoSuchOperator" in line


@pytest.mark.parametrize("name", ONNX_ENGINES)
def test_takes_external_weights_and_shows_every_node(tool, name, engine):
    write_case(save_as_external_data=True, location="weights.bin", size_threshold=0)
    tool.json("run", "model.onnx", *engine, "--load-ref", "ref", *EXACT)
    more = ("--shape-info", "0:3x16", "--verify", "onnxruntime", "--verify-all-ops")
    if name == "ort":
        assert "against itself" in tool.error("run", "model.onnx", *engine, *more)
        return
    checks = tool.json("run", "model.onnx", *engine, *more)["verification"]["checks"]
    assert [check["node"] for check in checks] == ["h", "s", "y", "z"]


@pytest.mark.parametrize("name", COMPILERS)
def test_runs_what_it_compiled_without_the_model(tool, name, engine):
    write_case(save_as_external_data=True, location="weights.bin", size_threshold=0)
    compiled = tool.json("run", "model.onnx", *engine, "-C", "--save-model", "kept")
    assert (compiled["compiled"], compiled["timing"]) == ("compiled", None)
    for source in ("model.onnx", "weights.bin"):
        Path(source).unlink()
    # A file never says which program to start, or which host to call.
    again = engine if engine[1].startswith("exec") or "rpc" in name else ()
    loaded = tool.json("run", "--load-model", "kept", *again, "--load-ref", "ref", *EXACT)
    assert loaded["compiled"] == "loaded" and loaded["verification"]["passed"]
    if again:
        assert "give that --engine again" in tool.error("run", "--load-model", "kept")


@pytest.mark.parametrize("name", ONNX_ENGINES)
def test_measures_an_int8_model(tool, name, engine):
    fixed = ("--shape", "1x64") if name == "qnn" else ()
    record = tool.quantize(dense(), samples(1, 64), "int8", *engine, *fixed)
    assert record["output"]["formats"] == {"int8": 2}
    assert 20 < record["output"]["fidelity"]["sqnr_db"]["estimate"] < 60
    assert record["output"]["latency"]["ratio"] > 0


def test_a_busy_worker_behind_ssh_ends_when_we_are_killed(tool, ssh):
    slow = """(float[1] x) => (float[1] y) {
        count = Constant<value = int64 {1000000000000}>()  go = Constant<value = bool {1}>()
        y = Loop(count, go, x) <body = step (int64 i, bool more, float[1] a)
            => (bool on, float[1] b) { on = Identity(more)  b = Neg(a) }> }"""
    tool.save(make(slow))
    mark = f"MARK={Path.cwd()}"
    spec = f"exec:{ssh} env {mark} {WORKER}"
    process = subprocess.Popen(tool.command("run", "model.onnx", "--engine", spec))
    (far,) = wait_for(lambda: processes_with(mark))
    wait_for(lambda: int(Path(f"/proc/{far}/stat").read_text().split()[13]) > 50)  # Clock ticks.
    process.kill()
    process.wait()
    wait_for(lambda: not processes_with(mark), 20)


@pytest.mark.parametrize("name", FILES)
def test_is_chosen_by_the_kind_of_file(tool, name, engine):
    write_case()
    record = tool.json("run", FILES[name], "--load-ref", "ref", *EXACT)
    assert record["machine"]["engine"].startswith({"litert": "LiteRT", "torch": "PyTorch"}[name])
    assert f"use --engine {name}" in tool.error("run", FILES[name], "--engine", "ort")
    assert "is an ONNX model" in tool.error("run", "model.onnx", *engine)
    assert "needs an ONNX file" in tool.error("run", FILES[name], "--verify", "onnxruntime")


def test_an_int8_tflite_takes_images_and_is_compared_by_its_scales(tool, foreign):
    graph = "(float[1, 1, 4, 4] x) => (float[1, 8] y) { f = Flatten(x)  y = Gemm(f, w, b) }"
    tool.save(make(graph, w=W, b=B))
    pixels = np.random.default_rng(0).integers(0, 256, (8, 4, 4), np.uint8)
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(f"data/{number}.png")
    quantized, images = foreign / "int8.tflite", ("--preprocess", "unit")
    first = tool.json("run", quantized, "--data", "data", *images, "--print-input")["samples"][0]
    assert first["inputs"][0]["values"] == [int(level) - 128 for level in pixels[0].flat]
    for pair in (["model.onnx", quantized], [quantized, "model.onnx"]):
        assert tool.diff(*pair, *images, "--min-sqnr", 25)["largest_error"] < 0.031
