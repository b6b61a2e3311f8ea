"""Workers that fail, and the options of each engine."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from engines import flaky_link, processes_with, read_pb, tvm_rpc_address, wait_for, write_set
from judge import dense, make, normal, samples, weight

FAULTS = {
    "crash": r"signal 9|status 137",
    "hang": "gave no answer",
    "rubbish": "wrote 'Segmentation fault",
    "wrong-size": "for a tensor that is",
    "no-times": "broke the protocol",
    "cut-short": "ended with status 1",
}
VERIFY = ("--verify", "onnxruntime", "--rtol", 0, "--atol", 0)


def faulty(fault, when):
    script = Path(__file__).with_name("faulty_worker.py")
    command = shlex.join(map(str, [sys.executable, script, fault, when, PROGRAM, "worker"]))
    return "--engine", f"exec:{command}", "--engine-timeout", "2s" if fault == "hang" else "1m"


def requests():
    return [int(word) for word in Path("runs.log").read_text().split()]


@pytest.fixture
def mark(tool, monkeypatch):
    """Whatever a test starts has it, and must be gone afterwards, with its files."""
    scratch = Path("scratch").absolute()
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    yield f"TMPDIR={scratch}"
    wait_for(lambda: not processes_with(f"TMPDIR={scratch}"), 10)
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_costs_one_sample(tool, mark, fault):
    tool.save(dense(), samples(1, 64, count=10))
    record = tool.json("run", "model.onnx", "--data", "data", *faulty(fault, "6"), *VERIFY)
    assert len(record["samples"]) == 10 and requests() == [1] * 11
    assert len(record["warnings"]) == 1 and "restarting it" in record["warnings"][0]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_is_reported_with_stderr(tool, mark, fault):
    tool.save(dense(), samples(1, 64, count=3))
    line = tool.error("run", "model.onnx", "--data", "data", *faulty(fault, "always"), status=3)
    assert any(words in line for words in FAULTS[fault].split("|")), line
    assert "the device is on fire" in line and "\x1b" not in line
    assert len(requests()) == 3


def test_restarts_are_bounded_over_the_whole_run(tool, mark):
    tool.save(dense(), samples(1, 64))
    every_other = faulty("crash", ",".join(map(str, range(1, 100, 2))))
    line = tool.error("run", "model.onnx", "--data", "data", *every_other, status=3)
    assert "after 20 restarts" in line


def test_timing_goes_on_from_the_last_chunk(tool, mark):
    tool.save(dense(), samples(1, 64, count=1))
    record = tool.json("run", "model.onnx", "--data", "data", "-n", 25000, *faulty("crash", "3"))
    assert record["timing"]["all"]["runs"] == 25000
    assert sum(requests()) == 25000 + requests()[2]


def test_tune_gives_the_same_model_through_a_crashing_worker(tool, mark):
    tool.save(dense(), samples(1, 64, count=100))
    command = ("tune", "model.onnx", "--data", "data", "--pick", "smallest", "--jobs", 1)
    tool.json(*command, "-o", "here")
    record = tool.json(*command, "-o", "there", *faulty("crash", "3,30,50"))
    assert sum("restarting" in warning for warning in record["warnings"]) == 3
    assert Path("there/smallest.onnx").read_bytes() == Path("here/smallest.onnx").read_bytes()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("engine", ["exec:sleep 1000 & sleep 1000", "reference"])
def test_no_child_outlives_us(tool, mark, ending, engine):
    tool.save(dense(), samples(1, 64, count=1))
    words = ("run", "model.onnx", "--data", "data", "-n", 10**8, "--engine", engine)
    # Whatever a shell starts in the background inherits that SIGINT is ignored.
    process = subprocess.Popen(["env", "--default-signal=INT", *tool.command(*words)])
    try:
        wait_for(lambda: len(processes_with(mark)) >= 3)
        process.send_signal(ending)
        assert process.wait(30) == -ending
    finally:
        process.kill()


def test_an_adapter_that_is_killed_is_replaced(tool, mark):
    tool.save(dense(), samples(1, 64, count=1))
    words = (
        "run",
        "model.onnx",
        "--data",
        "data",
        "-n",
        20000,
        "--engine",
        "reference",
        *VERIFY[:2],
    )
    process = subprocess.Popen(tool.command(*words), stderr=subprocess.PIPE, text=True)
    wait_for(lambda: list(Path("scratch").rglob("model.onnx")))
    (adapter,) = (pid for pid, words in processes_with(mark).items() if "python" in words[0])
    os.kill(adapter, signal.SIGKILL)
    assert "the reference worker died of signal 9" in process.communicate()[1]
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("spec", "status", "words"),
    [
        ("tensorrt", 2, "is not one of ort, qnn, openvino"),
        ("env PASSWORD=1 worker", 2, "'env' is not one of"),
        ("exec:", 2, "needs a command"),
        ("ort:opt=9", 2, "is not one of none, basic"),
        ("ort:level=1", 2, "'level' is not an option of ort, which takes opt="),
        ("ort:provider=abacus", 2, "has no provider 'abacus', only CPU"),
        ("openvino:device=abacus", 2, "has no device 'abacus' here, only CPU"),
        ("openvino:precision=f7", 2, "is not one of f32"),
        ("tvm:target=abacus", 2, "is no TVM target"),
        ("tvm:disable=FuseOpps", 2, "no pass named FuseOpps"),
        ("tvm:require=FuseOps,disable=FuseOps", 2, "both required and disabled"),
        ("tvm:rpc=board", 2, "is not HOST:PORT"),
        ("reference:python=./nothing", 3, "there is no program ./nothing"),
        (f"openvino:python={sys.executable}", 3, f"run: {sys.executable} -m pip install openvino"),
        (f"tvm:python={sys.executable}", 3, "-m pip install 'apache-tvm[rpc]' onnx"),
        ("exec:./nothing", 3, "status 127"),
        ("exec:yes", 3, "wrote 'y' where a message should be"),
        ("exec:cat", 3, "broke the protocol"),
        ("""exec:read -r _; echo '{"ok":true,"protocol":2}'; cat""", 3, "speaks version 2"),
    ],
)
def test_an_engine_that_cannot_start(tool, mark, spec, status, words):
    tool.save(dense())
    assert words in tool.error("run", "model.onnx", "-C", "--engine", spec, status=status)


def convolution():
    graph = """(float[1, 3, 8, 8] x) => (float[1, 4, 6, 6] y) {
        c = Conv(x, w)  m = Mul(c, s)  a = Add(m, s)  y = Relu(a) }"""
    return make(graph, w=weight(4, 3, 3, 3), s=normal(4, 1, 1))


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ("opt=none", {"Mul", "Add", "Relu"}),
        ("opt=basic", {"Relu"}),
        ("opt=extended,provider=cpu", set()),
        ("opt=extended,disable=ConvAddFusion,ConvActivationFusion", {"Add", "Relu"}),
    ],
)
def test_ort_options_change_the_graph_that_runs(tool, options, left):
    tool.save(convolution())
    tool.json("run", "model.onnx", "--engine", f"ort:{options}", "--save-model", "kept")
    graph = Path("kept/model.compiled").read_bytes().partition(b"\n")[2]
    operators = {node.op_type for node in onnx.load_from_string(graph).graph.node}
    assert operators - {"Conv", "FusedConv"} == left


@pytest.mark.parametrize(
    ("args", "fuses"),
    [("-O3", True), ("-O0", False), ("-O0 require=FuseOps", True), ("disable=FuseOps", False)],
)
def test_tvm_options_change_the_passes_that_run(tool, args, fuses):
    tool.save(convolution())
    more = ("-c", args, "--log-to-file", "--verify", "onnxruntime")
    tool.json("run", "model.onnx", "--engine", "tvm:target=llvm -mcpu=x86-64", *more)
    passes = Path("compilation.log").read_text().splitlines()
    assert "pass LegalizeOps" in passes and ("pass FuseOps" in passes) == fuses


def test_tvm_runs_a_required_pass_that_its_pipeline_lacks(tool):
    tool.save(convolution())
    tool.json(
        "run", "model.onnx", "--engine", "tvm:require=EliminateCommonSubexpr", "--log-to-file"
    )
    assert "pass EliminateCommonSubexpr" in Path("compilation.log").read_text()


def test_a_lost_rpc_connection_is_made_again(tool):
    tool.save(dense(), samples(1, 64, count=200))
    Path("rpc").mkdir()
    with tvm_rpc_address(Path("rpc").absolute()) as address, flaky_link(address, 150_000) as link:
        more = ("--engine", f"tvm:rpc={link}", "--verify", "onnxruntime")
        record = tool.json("run", "model.onnx", "--data", "data", *more)
    assert len(record["samples"]) == 200
    assert ["restarting it" in warning for warning in record["warnings"]] == [True]


def test_openvino_refuses_a_precision_that_the_cpu_lacks(tool, monkeypatch):
    monkeypatch.setenv("OV_CPU_MAX_ISA", "AVX2")  # Hides the half types on a CPU that has them.
    tool.save(dense())
    error = tool.error("run", "model.onnx", "--engine", "openvino:precision=f16")
    assert "this CPU has no f16, and would compute in f32" in error


@pytest.mark.skipif("avx512_bf16" not in Path("/proc/cpuinfo").read_text(), reason="needs bf16")
def test_openvino_computes_in_the_precision_asked_for(tool):
    tool.save(dense(), samples(1, 64, count=1))
    more = ("--engine", "openvino:precision=bf16", "--verify", "onnxruntime", "--rtol", 0)
    done = tool.run("run", "model.onnx", "--data", "data", *more, "--atol", 1e-4)
    assert "differs from the reference" in done.stderr


def test_only_the_reference_engine_overflows_in_halves(tool):
    graph = "(float16[1] x) => (float16[1] y) { s = Mul(x, x)  y = Sqrt(s) }"
    tool.save(make(graph))
    write_set("ref", [np.array([300], np.float16)])
    tool.json("run", "model.onnx", "--load-ref", "ref", "--engine", "reference", "--save-ref", "a")
    assert read_pb("a/output_0.pb").tolist() == [np.inf]


@pytest.mark.parametrize("engine", ["reference", f"exec:{PROGRAM} worker"])
def test_every_kind_of_tensor_crosses_the_protocol(tool, engine):
    graph = """(string[2] s, int4[3] q, bfloat16[2] b, bool f, float[0, 2] e)
        => (string[2] t, float[3] d, bfloat16[2] c, bool g, float[0, 2] n, uint4[3] u) {
        t = Identity(s)  one = Constant<value_float = 1.0>()  d = DequantizeLinear(q, one)
        c = Identity(b)  g = Not(f)  n = Relu(e)  u = QuantizeLinear<output_dtype = 21>(d, one) }"""
    model = make(graph, opset=21)
    model.ir_version = 10
    tool.save(model)
    checks = tool.json("run", "model.onnx", "--engine", engine, *VERIFY)["verification"]["checks"]
    assert [check["values"] for check in checks] == [2, 3, 2, 1, 0, 3]


def test_tune_measures_on_the_engine_and_drops_what_it_cannot_load(tool):
    graph = "(float[1, 32, 4, 4] x) => (float[1, 32, 2, 2] y) { y = Conv(x, w) }"
    tool.save(make(graph, w=weight(32, 32, 3, 3)), samples(1, 32, 4, 4, count=100))
    command = ("tune", "model.onnx", "--data", "data", "--engine", "tvm", "--formats")
    record = tool.json(*command, "w8,int8-dynamic", "-o", "out")
    assert record["machine"]["engine"].startswith("TVM") and "--engine tvm" in record["command"]
    (warning,) = record["warnings"]
    assert warning.startswith("int8-dynamic is left out: TVM cannot") and "ConvInteger" in warning
    assert {point["plan"][0] for point in record["points"]} == {"fp32", "w8"}
    assert "none of the formats" in tool.error(*command, "int8-dynamic", "-o", "none", status=3)


def test_an_engine_that_computes_differently_is_charged_for_it(tool):
    """In halves, x + 256 - 256 rounds x to a quarter. ONNX Runtime does not round there."""
    tail = """a = Cast<to = 10>(z)  big = Constant<value = float16 {23552}>()
        b = Add(a, big)  c = Sub(b, big)  y = Cast<to = 1>(c)"""
    more = ("--engine", "reference")
    record = tool.quantize(dense(tail), samples(1, 64, scale=0.7), "fp32", *more)
    assert any("even the float model differs" in warning for warning in record["warnings"])
    assert record["output"]["fidelity"]["sqnr_db"]["estimate"] < 20
