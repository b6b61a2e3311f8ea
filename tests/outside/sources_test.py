"""Models whose weights are not plain float32 operands of standard operators."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import (
    formats,
    interface,
    kept_db,
    make,
    normal,
    operators,
    run,
    run_in_halves,
    running_operators,
    samples,
    sqnr,
    weight,
)

TUNE = ["tune", "model.onnx", "--data", "data", "--pick", "smallest", "-o", "out"]


def size_of(path):
    return Path(path).stat().st_size / Path("model.onnx").stat().st_size


def half_model(outer):
    casts = ("a = Cast<to=10>(x)", "y = Cast<to=1>(z)")
    if outer == "float16":
        casts = ("a = Identity(x)", "y = Identity(z)")
    graph = f"""({outer}[N, 64] x) => ({outer}[N, 64] y) {{
        {casts[0]}  h = Gemm(a, w1, b)  r = Relu(h)  z = MatMul(r, w2)  {casts[1]} }}"""
    weights = {"w1": weight(64, 256), "b": normal(256), "w2": weight(256, 64) / 2}
    return make(graph, **{name: value.astype(np.float16) for name, value in weights.items()})


@pytest.mark.parametrize("outer", ["float", "float16"])
def test_a_half_model_is_tuned_and_keeps_its_interface(tool, outer):
    kind = np.float32 if outer == "float" else np.float16
    feeds = [{"x": feed["x"].astype(kind)} for feed in samples(4, 64)]
    tool.save(half_model(outer), feeds)
    assert len(tool.json("inspect", "model.onnx")["layers"]) == 2
    tool.json(*TUNE)
    assert size_of("out/smallest.onnx") < 0.6
    assert interface("out/smallest.onnx") == interface("model.onnx")
    onnx.checker.check_model("out/smallest.onnx", full_check=True)
    assert sqnr(run("model.onnx", feeds), run("out/smallest.onnx", feeds)) > 30


def test_a_half_weight_that_is_left_alone_does_not_double(tool):
    feeds = samples(4, 64)
    record = tool.quantize(half_model("float"), feeds, "w8", "--keep-float", "h")
    assert formats(record) == {"h": "fp32", "z": "w8"}
    assert size_of("out.onnx") < 0.8 and kept_db(feeds) > 35


def test_what_a_half_model_cannot_take_is_named(tool):
    model = half_model("float16")
    tool.save(model, samples(4, 64))
    words = ["quantize", "model.onnx", "--to", "int8", "--data", "data"]
    assert "no float32 input or output" in tool.error(*words, "--io-type", "int8")
    model.graph.node.append(onnx.helper.make_node("SequenceConstruct", ["r", "z"], ["both"]))
    model.graph.output.append(onnx.helper.make_tensor_sequence_value_info("both", 10, None))
    tool.save(model)
    assert "is in fp16, and has a sequence" in tool.error(*words)


BFLOAT16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)


def bfloat16_model(outer):
    casts = ("a = Cast<to=16>(x)", "y = Cast<to=1>(z)")
    if outer == "bfloat16":
        casts = ("a = Identity(x)", "y = Identity(z)")
    graph = f"""({outer}[N, 64] x) => ({outer}[N, 64] y) {{
        {casts[0]}  h = Gemm(a, w1, b)  r = Relu(h)  t = Transpose(w2)  z = MatMul(r, t)
        {casts[1]} }}"""
    # Past the range of float16.
    weights = {"w1": weight(64, 256) * 1e6, "b": normal(256), "w2": weight(64, 256) / 2}
    return make(graph, **{name: value.astype(BFLOAT16) for name, value in weights.items()})


@pytest.mark.parametrize("outer", ["float", "bfloat16"])
def test_a_bfloat16_model_is_tuned_and_keeps_its_interface(tool, outer):
    feeds = samples(4, 64)
    tool.save(bfloat16_model(outer), feeds)
    assert len(tool.json("inspect", "model.onnx")["layers"]) == 2
    record = tool.json(*TUNE)
    assert "simplifying" not in json.dumps(record["warnings"])
    assert size_of("out/smallest.onnx") < 0.6
    assert interface("out/smallest.onnx") == interface("model.onnx")
    onnx.checker.check_model("out/smallest.onnx", full_check=True)
    if outer == "bfloat16":
        feeds = [{"x": feed["x"].astype(BFLOAT16)} for feed in feeds]
    expected, actual = (
        [[outputs[0].astype(np.float32)] for outputs in run_in_halves(path, feeds)]
        for path in ("model.onnx", "out/smallest.onnx")
    )
    assert sqnr(expected, actual) > 29


@pytest.mark.parametrize("outer", ["float", "bfloat16"])
def test_a_bfloat16_weight_that_is_left_alone_does_not_double(tool, outer):
    record = tool.quantize(bfloat16_model(outer), [], "w8", "--keep-float", "h")
    assert formats(record) == {"h": "fp32", "z": "w8"} and size_of("out.onnx") < 0.8


def sparse_model(share, flat=True):
    graph = "(float[N, 128] x) => (float[N, 32] y) { h = MatMul(x, s)  y = MatMul(h, w) }"
    model = make(graph, w=weight(128, 32))
    kept = np.random.default_rng(0).random((128, 128)) < share
    values = onnx.numpy_helper.from_array(weight(128, 128)[kept], "s")
    places = onnx.numpy_helper.from_array(np.flatnonzero(kept) if flat else np.argwhere(kept))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, places, [128] * 2))
    return model


@pytest.mark.parametrize("flat", [True, False])
def test_a_sparse_weight_is_rounded(tool, flat):
    feeds = samples(4, 128)
    assert set(formats(tool.quantize(sparse_model(0.25, flat), feeds, "w8")).values()) == {"w8"}
    assert size_of("out.onnx") < 0.4 and kept_db(feeds) > 35


@pytest.mark.parametrize(("share", "more"), [(0.01, []), (0.06, []), (0.25, ["--keep-float", "h"])])
def test_a_weight_stays_sparse_where_that_is_smaller_or_asked_for(tool, share, more):
    model = sparse_model(share)
    tool.quantize(model, samples(4, 128), "w8", *more)
    assert onnx.load("out.onnx").graph.sparse_initializer == model.graph.sparse_initializer


def fused_encoder(attributes="num_heads=4", more="", **constants):
    graph = f"""(int32[1, S] ids, int32[1, S] mask) => (float[1, S, 64] y) {{
        e, lengths = com.microsoft.EmbedLayerNormalization(ids, "", words, places, "", g, b, mask)
        a = com.microsoft.Attention<{attributes}>(e, qkv, bias, lengths{more})
        y = com.microsoft.FusedMatMul<transB=1, alpha=0.5>(a, w) }}"""
    return make(
        graph,
        words=normal(200, 64),
        places=normal(32, 64),
        g=np.ones(64, np.float32),
        b=normal(64, scale=0.1),
        qkv=weight(64, 192) * np.linspace(0.2, 2, 192, dtype=np.float32),
        bias=normal(192, scale=0.1),
        w=weight(64, 64),
        **constants,
    )


SENTENCES = [
    {
        "ids": np.random.default_rng(i).integers(200, size=(1, 12), dtype=np.int32),
        "mask": (np.arange(12) < 6 + i % 7).astype(np.int32)[None],
    }
    for i in range(40)
]


def test_the_weights_of_fused_operators_need_no_data(tool):
    record = tool.quantize(fused_encoder(), [], "w8")
    assert formats(record) == dict.fromkeys(["e.2", "e.3", "a.1", "y.1"], "w8")
    assert size_of("out.onnx") < 0.3 and kept_db(SENTENCES) > 33


@pytest.mark.parametrize("target", ["x86", "x86-vnni"])
@pytest.mark.parametrize("more", ["", ", unidirectional=1, qkv_hidden_sizes=[64, 64, 64]"])
def test_fused_attention_computes_in_integers(tool, target, more):
    model = fused_encoder("num_heads=4" + more)
    record = tool.quantize(model, SENTENCES, "int8-dynamic", "--target", target)
    assert running_operators("out.onnx")["QAttention"] == 1
    assert "Attention" not in json.dumps(record["warnings"])
    assert record["output"]["fidelity"]["sqnr_db"]["estimate"] > 25
    assert target != "x86" or kept_db(SENTENCES) > 25


def test_attention_with_a_bias_of_its_scores_stays_in_float(tool):
    model = fused_encoder(more=', "", extra', extra=normal(1, 4, 12, 12))
    record = tool.quantize(model, SENTENCES, "int8-dynamic")
    assert formats(record)["a.1"] == "w8" and kept_db(SENTENCES) > 33


def test_attention_with_q_k_and_v_in_one_tensor_is_tuned(tool):
    graph = """(float[1, S, 64] x, float[1, 2, P, 16] past_key, float[1, 2, P, 16] past_value)
        => (float[1, S, 64] y, float[1, 2, T, 16] key, float[1, 2, T, 16] value) {
        n = SimplifiedLayerNormalization<axis=-1>(x, g)  qkv = MatMul(n, w1)
        a, key, value = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>(
            qkv, "", "", past_key, past_value, last, total)
        y = MatMul(a, w2) }"""
    lengths = {"last": np.array([3], np.int32), "total": np.array(4, np.int32)}
    model = make(graph, 14, g=normal(64), w1=weight(64, 128), w2=weight(64, 64), **lengths)
    past = dict.fromkeys(["past_key", "past_value"], np.zeros((1, 2, 0, 16), np.float32))
    feeds = [feed | past for feed in samples(1, 4, 64)]
    tool.save(model, feeds)
    tool.json("tune", "model.onnx", "--data", "data", "-o", "out")
    assert size_of("out/smallest.onnx") < 0.4
    assert sqnr(run("model.onnx", feeds), run("out/smallest.onnx", feeds)) > 30


def test_numbers_in_attributes_are_named_as_the_cause(tool):
    model = make("(float[N, 2] x) => (float[N, 1] y) { y = Identity(x) }")
    model.graph.node[0].CopyFrom(
        onnx.helper.make_node(
            "LinearRegressor", ["x"], ["y"], domain="ai.onnx.ml", coefficients=[1.0, 2.0]
        )
    )
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    tool.save(model)
    assert "attributes of LinearRegressor" in tool.error("quantize", "model.onnx", "--to", "w8")


def test_a_dropped_operator_is_named(tool):
    graph = """(float[1, 3, 8, 8] x) => (float[1, 64, 6, 6] y) {
        s = ImageScaler<scale=0.5, bias=[1.0, 1.0, 1.0]>(x)  y = Conv(s, w) }"""
    record = tool.quantize(make(graph, 7, w=weight(64, 3, 3, 3)), [], "w8")
    assert record["warnings"] == ["the model stays at opset 7, since opset 13 has no ImageScaler"]
    assert operators("out.onnx")["ImageScaler"] == 1
