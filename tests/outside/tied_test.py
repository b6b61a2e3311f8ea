"""Weights that a model stores twice, as equal or as transposed copies."""

import json
from pathlib import Path

import numpy as np
import pytest
from judge import (
    formats,
    integer_kernels,
    kept_db,
    make,
    normal,
    run,
    running_operators,
    samples,
    sqnr,
)

TABLE = normal(500, 64)
TOKENS = [{"x": np.random.default_rng(i).integers(500, size=(1, 16))} for i in range(40)]


def size_of(path):
    return Path(path).stat().st_size / Path("model.onnx").stat().st_size


def language_model(head=TABLE.T):
    graph = """(int64[1, T] x) => (float[1, T, 500] y) {
        e = Gather(table, x)  h = Tanh(e)  y = MatMul(h, head) }"""
    return make(graph, table=TABLE, head=np.ascontiguousarray(head))


def two_products(second):
    graph = "(float[N, 500] x) => (float[N, 500] y) { h = MatMul(x, a)  y = " + second + " }"
    return make(graph, a=TABLE, b=TABLE if "transB" in second else TABLE.T.copy())


@pytest.mark.parametrize(("to", "ratio", "decibels"), [("w8", 0.14, 35), ("w4", 0.09, 14)])
def test_a_transposed_copy_is_stored_once(tool, to, ratio, decibels):
    assert formats(tool.quantize(language_model(), [], to)) == {"y": to}
    assert size_of("out.onnx") < ratio and kept_db(TOKENS) > decibels
    assert [layer["name"] for layer in tool.json("inspect", "model.onnx")["layers"]] == ["y"]


@pytest.mark.parametrize("target", ["x86", "x86-vnni"])
@pytest.mark.parametrize("to", ["int8", "int8-dynamic"])
def test_a_tied_head_keeps_its_integer_kernel(tool, to, target):
    record = tool.quantize(language_model(), TOKENS, to, "--target", target)
    assert formats(record) == {"y": to} and size_of("out.onnx") < 0.16
    assert record["output"]["fidelity"]["sqnr_db"]["estimate"] > 28
    assert integer_kernels("out.onnx") == 1
    assert not {"Transpose", "DequantizeLinear"} & set(running_operators("out.onnx"))


def test_a_copy_that_differs_in_one_value_stays(tool):
    head = TABLE.T.copy()
    head[-1, -1] += 1e-3
    assert set(formats(tool.quantize(language_model(head), [], "w8"))) == {"e", "y"}


def test_a_copy_that_is_kept_in_float_stays(tool):
    record = tool.quantize(language_model(), [], "w8", "--keep-float", "e")
    assert formats(record) == {"e": "fp32", "y": "w8"}


@pytest.mark.parametrize("second", ["MatMul(h, b)", "Gemm<transB=1>(h, b)"])
def test_two_products_share_a_weight_unless_that_costs_integer_kernels(tool, second):
    feeds = samples(4, 500)
    assert formats(tool.quantize(two_products(second), feeds, "w8")) == {"h": "w8"}
    assert size_of("out.onnx") < 0.14 and kept_db(feeds) > 35
    assert formats(tool.quantize(two_products(second), feeds, "int8")) == {"h": "int8", "y": "int8"}


def test_the_plan_of_a_tied_model_rebuilds_its_file(tool):
    tool.save(language_model(), TOKENS)
    tool.json("tune", "model.onnx", "--data", "data", "-o", "out")
    assert size_of("out/smallest.onnx") < 0.14
    assert sqnr(run("model.onnx", TOKENS), run("out/smallest.onnx", TOKENS)) > 29.5
    plan = ["--plan", "out/smallest.plan.json"]
    tool.json("quantize", "model.onnx", *plan, "--data", "data", "-o", "again.onnx")
    assert Path("again.onnx").read_bytes() == Path("out/smallest.onnx").read_bytes()


def test_a_plan_that_names_both_copies_keeps_them_apart(tool):
    tool.save(language_model())
    plan = {
        "format": "onnxtune-plan",
        "format_version": 1,
        "model_hash": tool.json("inspect", "model.onnx")["model"]["hash"],
        "layers": {"e": "w16", "y": "w8"},
    }
    Path("plan.json").write_text(json.dumps(plan))
    record = tool.json("quantize", "model.onnx", "--plan", "plan.json", "-o", "out.onnx")
    assert formats(record) == plan["layers"] and kept_db(TOKENS) > 35


@pytest.mark.parametrize("order", [1, -1])
def test_the_formats_of_a_weight_do_not_depend_on_the_order_of_its_readers(tool, order):
    readers = " ".join(["e = Gather(table, x)", "t = Transpose(table)"][::order])
    graph = f"(int64[1, T] x) => (float[1, T, 500] y) {{ {readers}  y = MatMul(e, t) }}"
    assert list(formats(tool.quantize(make(graph, table=TABLE), [], "w8")).values()) == ["w8"]
