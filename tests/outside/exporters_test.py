"""What real exporters write is fused without a change in its results, and real loaders open it."""

import filecmp
import json
import subprocess
from pathlib import Path

import language_models as tiny
import numpy as np
import onnx
import pytest
import soundfile
from judge import ROOT, formats, make, operators, run, samples, sqnr, weight

pytestmark = pytest.mark.xdist_group("exporters")

PYTHON = ROOT / "build/converters/torch/bin/python"
GRAPHS = ["bert-script-eager", "bert-script-sdpa", "distilbert-script-eager", "vit-script-sdpa"]
GRAPHS += ["dinov2-script-eager", "bert-dynamo-sdpa", "dinov2-dynamo-sdpa", "gpt2-dynamo-eager"]
GRAPHS += ["llama-dynamo-sdpa"]
FOLDERS = ["llama-optimum", "qwen3-optimum", "gpt2-optimum", "t5-optimum", "whisper-optimum"]
FOLDERS += ["llama-genai"]


def with_torch(*words):
    script = Path(__file__).with_name("exporters.py")
    done = subprocess.run([PYTHON, script, *words], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    root = tmp_path_factory.mktemp("exported")
    with_torch("export", root, *GRAPHS, *FOLDERS)
    return root


def feed_for(case, chance, batch, tokens):
    if case.startswith(("vit", "dinov2")):
        return {"pixel_values": chance.normal(size=(batch, 3, 32, 32)).astype(np.float32)}
    mask = np.ones((batch, tokens), np.int64)
    mask[1:2, :3] = mask[2:3, 4:] = 0
    return {"input_ids": chance.integers(3, tiny.VOCABULARY, mask.shape), "attention_mask": mask}


def assert_close(expected, got):
    assert expected.keys() == got.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(got[name], values, atol=2e-4 * np.abs(values).max())


def with_and_without_fusions(tool, model, data, suffix=""):
    """In a format that computes in float, so that the two differ by the fusions alone."""
    words = ["quantize", model, "--to", "int4-float", "--data", data, "-o"]
    assert "fusions" not in tool.json(*words, f"plain{suffix}", "--no-fusions")["output"]
    return tool.json(*words, f"fused{suffix}")["output"]["fusions"]


def write_samples(case):
    chance = np.random.default_rng(0)
    Path("data").mkdir()
    for i in range(24):
        np.savez(f"data/{i}.npz", **feed_for(case, chance, 1, 12))


@pytest.mark.parametrize("case", GRAPHS)
def test_fused_attention_gives_the_same_for_a_padded_batch(tool, exported, case):
    write_samples(case)
    fusions = with_and_without_fusions(tool, exported / f"{case}.onnx", "data", ".onnx")
    assert fusions == [
        "attention",
        *(["norm"] * ("gpt2" not in case)),
        *(["rotary"] * ("llama" in case)),
    ]
    found = operators("fused.onnx")
    assert (found["MultiHeadAttention"], found["Softmax"]) == (2, 0)
    assert operators("plain.onnx")["Softmax"] == 2
    feed = feed_for(case, np.random.default_rng(1), 3, 9)
    assert_close(tiny.Graph("plain.onnx")(**feed), tiny.Graph("fused.onnx")(**feed))


@pytest.mark.parametrize("case", GRAPHS)
def test_integer_layers_keep_their_results_through_every_fusion(tool, exported, case):
    write_samples(case)
    model = exported / f"{case}.onnx"
    words = ["quantize", model, "--data", "data", "-o"]
    layers = formats(tool.json(*words, "plain.onnx", "--to", "int8-dynamic", "--no-fusions"))
    plan = {"format": "onnxtune-plan", "format_version": 1, "target": "x86", "float_nodes": []}
    plan |= {"model_hash": tool.json("inspect", model)["model"]["hash"], "layers": layers}
    fusions = ["gelu", "norm", "rotary", "attention", "qkv"]
    Path("plan.json").write_text(json.dumps(plan | {"fusions": [fusions]}))
    tool.json(*words, "fused.onnx", "--plan", "plan.json")
    found = operators("fused.onnx")
    assert found["FastGelu"] == (0 if "llama" in case else 2)
    assert found["MatMulInteger"] <= operators("plain.onnx")["MatMulInteger"] - 4 * (
        "gpt2" not in case
    )
    feeds = [feed_for(case, np.random.default_rng(1), 3, 9)]
    exact = run(model, feeds)
    assert sqnr(exact, run("fused.onnx", feeds)) > sqnr(exact, run("plain.onnx", feeds)) - 2


def test_a_fusion_that_changes_the_results_is_left_out(tool, exported):
    """The kernel takes both halves of a head to turn by the same angles."""
    model = onnx.load(exported / "llama-dynamo-sdpa.onnx")
    place, cosine = next((i, n) for i, n in enumerate(model.graph.node) if n.op_type == "Cos")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(16, dtype="f"), "ramp"))
    model.graph.node.insert(place, onnx.helper.make_node("Add", [cosine.input[0], "ramp"], ["odd"]))
    model.graph.node[place + 1].input[0] = "odd"
    onnx.save(model, "odd.onnx")
    write_samples("llama")
    assert with_and_without_fusions(tool, "odd.onnx", "data", ".onnx") == ["attention", "norm"]


def test_a_plan_names_its_fusions_and_the_summary_its_runtime(tool, exported):
    tiny.write_text("text.txt", 60, 64)
    given = [exported / "llama-optimum", "--data", "text.txt"]
    done = tool.run("tune", *given, "--max-kl", "0.05", "--pick", "smallest", "-o", "out")
    assert "smallest has operators that only ONNX Runtime has" in done.stdout
    tool.json("quantize", *given, "--plan", "out/smallest.plan.json", "-o", "again")
    assert filecmp.cmp("again/model.onnx", "out/smallest/model.onnx", shallow=False)

    plan = json.loads(Path("out/smallest.plan.json").read_text())
    Path("odd.json").write_text(json.dumps(plan | {"fusions": [["swish"]]}))
    assert "'fusions' must" in tool.error("quantize", *given, "--plan", "odd.json", "-o", "odd")
    assert plan.pop("fusions") == [["norm", "rotary", "attention"]]
    Path("plain.json").write_text(json.dumps(plan))
    tool.json("quantize", *given, "--plan", "plain.json", "-o", "plain")
    assert operators("plain/model.onnx")["Softmax"] == 2


@pytest.mark.parametrize("name", ["llama", "qwen3", "gpt2"])
def test_a_fused_decoder_takes_a_padded_batch_through_its_cache(tool, exported, name):
    tiny.write_text("text.txt", 30, 64)
    assert "attention" in with_and_without_fusions(tool, exported / f"{name}-optimum", "text.txt")
    assert operators("fused/model.onnx").total() < 0.7 * operators("plain/model.onnx").total()
    graphs = [tiny.Graph(f"{folder}/model.onnx") for folder in ("plain", "fused")]
    whole = feed_for(name, np.random.default_rng(1), 3, 9)
    cache = {
        one.name: np.zeros((3, one.shape[1], 0, one.shape[3]), np.float32)
        for one in graphs[0].session.get_inputs()
        if "past" in one.name
    }
    for first, end in [(0, 5), (5, 8), (8, 9)]:
        feed = {
            "input_ids": whole["input_ids"][:, first:end],
            "attention_mask": whole["attention_mask"][:, :end],
            "position_ids": np.arange(first, end) + np.arange(3)[:, None],
        }
        expected, got = (graph(**feed, **cache) for graph in graphs)
        assert_close(expected, got)
        cache = {key.replace("present", "past_key_values"): value for key, value in got.items()}


def test_each_loader_opens_the_result_and_generates_as_before(tool, exported):
    tiny.write_text("text.txt", 30, 16)
    Path("clips").mkdir()
    for i, noise in enumerate(np.random.default_rng(0).normal(0, 0.1, (8, 8000))):
        soundfile.write(f"clips/{i}.wav", noise, 16000)
    for case in FOLDERS:
        data = "clips" if "whisper" in case else "text.txt"
        done = tool.json(
            "quantize", exported / case, "--to", "int8-block", "--data", data, "-o", case
        )
        assert done["output"]["size_ratio"] < 0.5
        assert ("genai" in case) != ("attention" in done["output"].get("fusions", []))
    assert operators("whisper-optimum/decoder_model_merged.onnx")["Softmax"] == 0

    with_torch("generate", *FOLDERS, *(exported / case for case in FOLDERS))
    tokens = json.loads(Path("generated.json").read_text())
    for case in FOLDERS:
        assert np.mean(np.equal(tokens[case], tokens[str(exported / case)])) > 0.75, case


def test_the_tables_of_genai_stay_packed_or_exact(tool, exported):
    tiny.write_text("text.txt", 60, 64)
    words = ["--data", "text.txt", "--max-kl", "0.5", "--pick", "smallest", "-o", "out"]
    tool.json("tune", exported / "llama-genai", *words)
    graph = onnx.load("out/smallest/model.onnx").graph
    assert "GatherBlockQuantized" in {node.op_type for node in graph.node}
    stored = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Cast"}
    kernel = next(node for node in graph.node if node.op_type == "GroupQueryAttention")
    names = [stored.get(name, name) for name in kernel.input[7:9]]
    angles = [one for one in graph.initializer if one.name in names]
    assert {one.data_type for one in angles} <= {onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16}
    assert len(angles) == 2


def test_gelu_does_not_loosen_the_check_of_other_fusions(tool):
    """Far from zero, the fused norm loses digits of its variance."""
    graph = """(float[N, 16, 64] x) => (float[N, 16, 64] y) {
        a = MatMul(x, w)  s = Softmax(a)  far = Add(x, offset)  sum = Add(s, far)
        n = LayerNormalization(sum, gain)  y = Gelu(n) }"""
    ones = np.ones(64, np.float32)
    model = make(graph, 20, w=weight(64, 64), gain=ones, offset=220 * ones)
    tool.save(model, samples(1, 16, 64))
    plan = {"format": "onnxtune-plan", "format_version": 1, "target": "x86", "float_nodes": []}
    plan |= {"model_hash": tool.json("inspect", "model.onnx")["model"]["hash"]}
    plan |= {"layers": {"a": "int8-dynamic"}, "fusions": [["gelu", "norm"]]}
    Path("plan.json").write_text(json.dumps(plan))
    record = tool.json(
        "quantize", "model.onnx", "--plan", "plan.json", "--data", "data", "-o", "out.onnx"
    )
    assert record["output"]["fusions"] == ["gelu"]
