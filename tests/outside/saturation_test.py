"""The default target's int8 on the kernels of an x86 CPU without VNNI, as Valgrind shows one."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from engines import read_pb
from judge import make, normal, run, sqnr

pytestmark = pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")


def wide(*shape):
    """Nearly all at one end of their range, where sums overflow."""
    return np.random.default_rng(shape).uniform(0.3, 1, shape).astype(np.float32) / shape[1]


def layers():
    # Read the other way round, this weight has a channel that is loud in every input.
    tied = normal(64, 64) / 8
    tied[:, 5] = 1
    graph = """(float[1, 8, 4, 2] x) => (float[1, 16, 2, 1] a, float[1, 20] b, float[1, 64] c) {
        p = Conv<group = 2, pads = [1, 1, 1, 1]>(x, grouped)  a = Conv<strides = [2, 2]>(p, plain)
        f = Flatten(x)  b = MatMul(f, matrix)
        g = Gemm<transB = 1>(f, tied)  s = Sigmoid(g)  c = Gemm(s, tied) }"""
    weights = {"grouped": wide(8, 4, 3, 3), "plain": wide(16, 8, 1, 1), "matrix": wide(64, 20)}
    return make(graph, tied=tied, **weights)


@pytest.mark.parametrize(
    ("to", "target"), [("int8", "x86"), ("int8-dynamic", "x86"), ("int8", "x86-vnni")]
)
def test_only_the_target_for_vnni_saturates(tool, to, target):
    chance = np.random.default_rng(0)
    feeds = [{"x": chance.uniform(0.5, 1, (1, 8, 4, 2)).astype(np.float32)} for _ in range(40)]
    tool.quantize(layers(), feeds, to, "--target", target, "--min-sqnr", 1)
    np.save("x.npy", feeds[0]["x"])
    words = tool.command("run", "out.onnx", "--data", "x.npy", "--save-ref", "got")
    subprocess.run(["valgrind", "-q", "--tool=none", *words], check=True, capture_output=True)
    got = [read_pb(path) for path in sorted(Path("got").rglob("output_*.pb"))]
    assert (sqnr(run("model.onnx", feeds[:1]), [got]) > 28) == (target == "x86")
