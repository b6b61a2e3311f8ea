"""The models of ../shared/hard-cases, each by four routes. cases.tsv there says what is right."""

import json
from pathlib import Path

import judge
import numpy as np
import onnx
import pytest

CORPUS = judge.SHARED / "hard-cases"
pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="../shared is not beside the checkout")

CASES = sorted(path.name for path in CORPUS.glob("cases/*")) or ["none"]
REFUSED = {
    "partly_quantized": "already quantized",
    "float64_model": "float64",
}
WARNINGS = {
    "initializers_as_inputs": ["fixed"],
    "contrib_op": ["com.microsoft.BiasGelu"],
    "random_like": ["not deterministic"],
    "non_finite_samples": ["sample_005", "sample_009"],
}
# The layers that have no integer kernel, or that integers would ruin.
NOT_INTEGER = {
    "int8": {"conv_transpose": 1, "gru": 2, "lstm": 2, "if_outer_scope": 3},
    "int8-dynamic": {"conv_transpose": 1, "gru": 2},
}
for counts in NOT_INTEGER.values():
    counts |= {"depthwise_uneven": 1, "outlier_channel": 1, "matmul_vector_weight": 1}
# onnx.reference lacks an operator of these.
NO_REFERENCE = {"contrib_op", "ml_domain_classifier"}
INVALID = {
    "truncated": "damaged, cut short",
    "empty_file": "is empty",
    "git_lfs_pointer": "git lfs pull",
    "external_data_missing": "weights.bin is missing",
    "external_data_escapes": "outside the model's folder",
    "cyclic_graph": "cycle",
    "dims_disagree_with_bytes": "bytes",
    "dims_claim_terabytes": "bytes",
}


def feeds_of(case):
    feeds = [dict(np.load(path)) for path in sorted(case.glob("data/*.npz"))]
    return [feed for feed in feeds if all(np.isfinite(value).all() for value in feed.values())]


@pytest.mark.parametrize("route", ["tune", "int8", "int8-dynamic", "fp16"])
@pytest.mark.parametrize("name", CASES)
def test_valid(tool, name, route):
    case = CORPUS / "cases" / name
    model, result = case / "model.onnx", Path("out/smallest.onnx")
    words = ["quantize", model, "--to", route, "-o", result]
    if route == "tune":
        words = ["tune", model, "--min-sqnr", 25, "--pick", "smallest", "-o", "out"]
    words += ["--data", case / "data", "--jobs", 1]
    if name in REFUSED:
        assert REFUSED[name] in tool.error(*words)
        return
    if (name, route) == ("already_fp16", "fp16"):
        assert "already in fp16, so there is nothing to do" in tool.error(*words)
        return

    record = tool.json(*words)
    float_bytes = sum(path.stat().st_size for path in case.iterdir() if path.is_file())
    assert result.stat().st_size <= (0.6 if route == "tune" else 0.9) * float_bytes
    onnx.checker.check_model(result, full_check=True)
    assert judge.interface(result) == judge.interface(model)
    for expected in WARNINGS.get(name, []):
        assert expected in json.dumps(record["warnings"])

    feeds = feeds_of(case)
    expected = judge.run(model, feeds)
    results = [judge.run(result, feeds)]
    if route == "fp16" and name not in NO_REFERENCE:
        results.append(judge.run_in_halves(result, feeds))
    for actual in results:
        assert judge.sqnr(expected, actual) >= 20
        if name == "detection_head":
            assert judge.sqnr(expected, actual, slice(4, None)) >= 20

    if route in NOT_INTEGER:
        layers = [layer for layer in record["layers"] if layer["op"] != "Gather"]
        others = [layer for layer in layers if layer["format"] != route]
        assert len(others) <= NOT_INTEGER[route].get(name, 0), others
        assert all(layer["name"] in json.dumps(record["warnings"]) for layer in others)
        shared = 1 if name == "lstm" and not others else 0  # One kernel has two weights.
        assert judge.integer_kernels(result) >= len(layers) - len(others) - shared


@pytest.mark.parametrize("name", INVALID)
def test_invalid(tool, name):
    model = CORPUS / "invalid" / name / "model.onnx"
    assert INVALID[name] in tool.error("quantize", model, "--to", "w8", "-o", "out.onnx")


def test_an_unknown_operator_is_named_with_its_domain(tool):
    model = CORPUS / "invalid/unregistered_custom_op/model.onnx"
    node = next(node for node in onnx.load(model).graph.node if node.domain)
    line = tool.error("quantize", model, "--to", "w8", "-o", "out.onnx", status=3)
    assert node.op_type in line and node.domain in line


def test_nodes_of_one_name_are_renamed(tool):
    model = CORPUS / "invalid/duplicate_node_names/model.onnx"
    record = tool.json("quantize", model, "--to", "w8", "-o", "out.onnx")
    assert onnx.load(model).graph.node[0].name in json.dumps(record["warnings"])
    judge.run("out.onnx", [])
