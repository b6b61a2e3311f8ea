"""What IREE does beyond the conformance suite: MLIR modules, targets, flags and threads."""

import json
import platform
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from conformance_test import EXACT
from engines import PYTHON, processes_with, wait_for, write_set
from judge import make, normal

MODULE = """
util.global private mutable @runs = 0 : i32
func.func @main(%x: tensor<?x2xf32> {iree.abi.name = "x"}, %k: i32, %u: tensor<2xui8>)
    -> (tensor<?x2xf32> {iree.abi.name = "y"}, i32, tensor<2xui8>) {
  %y = arith.mulf %x, %x : tensor<?x2xf32>
  %before = util.global.load @runs : i32
  %sum = arith.addi %before, %k : i32
  util.global.store %sum, @runs : i32
  return %y, %sum, %u : tensor<?x2xf32>, i32, tensor<2xui8>
}"""
TWO = """
func.func @negate(%x: !torch.vtensor<[2],f64>) -> !torch.vtensor<[2],f64> {
  %y = torch.aten.neg %x : !torch.vtensor<[2],f64> -> !torch.vtensor<[2],f64>
  return %y : !torch.vtensor<[2],f64>
}
func.func @unranked(%x: tensor<*xf32>) -> tensor<*xf32> { return %x : tensor<*xf32> }"""
READS_ANYWHERE = """
func.func @main(%x: tensor<2xf32>, %k: tensor<2xi64>) -> tensor<2xf32> {
  %empty = tensor.empty() : tensor<2xf32>
  %y = linalg.map ins(%k : tensor<2xi64>) outs(%empty : tensor<2xf32>) (%at: i64, %old: f32) {
    %index = arith.index_cast %at : i64 to index
    %value = tensor.extract %x[%index] : tensor<2xf32>
    linalg.yield %value : f32
  }
  return %y : tensor<2xf32>
}"""
CHECKED = ("--load-ref", "ref", *EXACT, "-n", 2)


@pytest.fixture
def module(tool):
    Path("model.mlir").write_text(MODULE)
    x, k, u = normal(3, 2), np.array(7, np.int32), np.array([1, 200], np.uint8)
    write_set("ref", [x, k, u], [x * x, k, u])


def test_runs_and_caches_a_module(tool, module):
    command = ("run", "model.mlir", "--cache-model", "cache", *CHECKED)
    first, second = tool.json(*command), tool.json(*command)
    assert (first["compiled"], second["compiled"]) == ("compiled", "cached")
    assert [(v["name"], v["type"]) for v in second["inputs"] + second["outputs"]] == [
        ("x", "float32"),
        ("input_1", "int32"),
        ("input_2", "uint8"),
        ("y", "float32"),
        ("output_1", "int32"),
        ("output_2", "uint8"),
    ]
    (kept,) = Path("cache").iterdir()
    Path("model.mlir").write_text(MODULE.replace("mulf", "addf"))
    assert "from another model" in tool.error("run", "model.mlir", "--load-model", kept)
    assert tool.run(*command).returncode == 1


def test_compiles_bytecode_for_another_machine(tool, module):
    opt = [PYTHON.with_name("iree-opt"), "--emit-bytecode", "model.mlir", "-o", "bytecode"]
    subprocess.run(opt, check=True)
    triple, name = (
        ("aarch64", b"arm_64") if platform.machine() == "x86_64" else ("x86_64", b"x86_64")
    )
    args = ("-c", f"-O1 --iree-llvmcpu-target-triple={triple}-linux-gnu")
    record = tool.json("run", "bytecode", *args, "-C", "--save-model", "kept", "--log-to-file")
    assert record["inputs"][0]["name"] == "x"
    assert "--iree-opt-level=O1" in Path("compilation.log").read_text()
    assert name in Path("kept/model.compiled").read_bytes()
    assert "cannot load the model" in tool.error("run", "--load-model", "kept", *CHECKED, status=3)


def test_diff_takes_a_chosen_function_in_doubles(tool):
    Path("two.mlir").write_text(TWO)
    assert "only negate, unranked; choose one" in tool.error("run", "two.mlir")
    assert "known rank" in tool.error("run", "two.mlir", "-c", "function=unranked")
    Path("one.mlir").write_text(TWO.rpartition("\n")[0])
    tool.json("run", "one.mlir", "-C", "--save-model", "kept")
    tool.save(
        make("(double[2] x) => (double[2] y) { y = Neg(x) }"), [{"x": np.array([0.1, 1e300])}]
    )
    assert tool.diff("model.onnx", "kept/model.compiled")["largest_error"] == 0


def test_imports_what_iree_s_own_importer_does_not(tool):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 13, "own" : 1]>
        g (float[1, 1, 3] x, float[1, 1, 2] w) => (float[1, 1, 2] y) { y = own.Filter(x, w) }
        <domain: "own", opset_import: ["" : 13]>
        Filter (a, b) => (d) { c = Conv(a, b, "")  d, "" = Dropout(c) }""")
    tool.save(model)
    tool.json("run", "model.onnx", "--engine", "iree:target=vmvx", "--verify", "onnxruntime")


def test_a_compiled_model_that_crashes_is_only_a_failed_cell(tool):
    Path("wild.mlir").write_text(READS_ANYWHERE)
    tool.json("run", "wild.mlir", "-C", "--save-model", "kept")
    model = make("(float[2] x, int64[2] k) => (float[2] y) { y = Neg(x) }")
    tool.save(model, [{"x": normal(2), "k": np.array([2**50, 2**55])}])
    done = tool.run(
        "diff", "model.onnx", "kept/model.compiled", "model.onnx", "--data", "data", "--json"
    )
    record = json.loads(done.stdout)
    assert len(record["comparisons"]) == 1
    (error,) = [cell["reason"] for cell in record["cells"] if cell["status"] == "failed"]
    assert "Segmentation fault" in error


def test_starts_as_many_threads_as_it_is_told(tool, module, monkeypatch):
    mark = f"MARK={Path.cwd()}"
    monkeypatch.setenv(*mark.split("="))
    Path("model.mlir").write_text(MODULE.replace("mutable", "").replace("util.global.store", "//"))
    words = ("--engine", "iree:target=vmvx", "--threads", 3, "-n", 10**8)
    process = subprocess.Popen(tool.command("run", "model.mlir", *words))

    def workers():
        own = [pid for pid, line in processes_with(mark).items() if line[2:3] == ["iree"]]
        names = [path for pid in own[:1] for path in Path(f"/proc/{pid}/task").glob("*/comm")]
        return sum(name.read_text().startswith("iree-worker") for name in names)

    try:
        wait_for(lambda: workers() == 3)
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--engine iree:target=tpu", 2, "is not one of llvm-cpu, vmvx"),
        ("-c=--no-such-flag", 2, "Unknown command line argument '--no-such-flag'"),
        ("--engine ort", 2, "is an MLIR module, which ONNX Runtime"),
        ("--engine onnx-mlir", 3, "set ONNX_MLIR_HOME to"),
    ],
)
def test_refuses_in_one_line(tool, module, words, status, cause, monkeypatch):
    monkeypatch.delenv("ONNX_MLIR_HOME", raising=False)
    assert cause in tool.error("run", "model.mlir", *words.split(), status=status)


def test_gives_the_line_of_a_mistake(tool):
    Path("model.mlir").write_text(MODULE.replace("%x, %x", "%x, %nothing"))
    assert 'model.mlir":5:' in tool.error("run", "model.mlir", status=3)
