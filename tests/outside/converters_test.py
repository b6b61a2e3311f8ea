"""Every route of `convert`, on the real converter. `make test-converters` runs these."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from converting import (
    assert_as_recorded,
    converted,
    frozen_at,
    rejected,
    run_script,
    sizes_tried,
    spoil,
)
from hub_test import hub  # noqa: F401
from judge import make, run, weight
from PIL import Image

pytestmark = pytest.mark.converters


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    makers = "pooler", "generators", "bert", "timm_model", "torchvision_weights"
    run_script("torch", "framework_models.py", folder, *makers)
    run_script("tensorflow", "keras_models.py", folder)
    return folder


@pytest.fixture(autouse=True)
def own_caches(tool, sources, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(sources / "torch"))
    monkeypatch.setenv("ONNXTUNE_CACHE", str(Path("cache").resolve()))


def statuses(result):
    return {one["via"]: one["status"] for one in result["conversions"]}


def save_images():
    Path("images").mkdir()
    for seed in range(4):
        pixels = np.random.default_rng(seed).integers(0, 256, (12, 15, 3), np.uint8)
        Image.fromarray(pixels).resize((300, 240)).save(f"images/{seed}.png")


def save_convnet():
    text = """(float[N, 3, 16, 16] image) => (float[N, 5] scores) {
        a = Conv(image, k)  bend = Relu(a)  c = Conv(bend, l)  d = GlobalAveragePool(c)
        e = Flatten(d)  f = MatMul(e, w)  scores = Softmax(f)
    }"""
    onnx.save(make(text, k=weight(8, 3, 3, 3), l=weight(6, 8, 3, 3), w=weight(6, 5)), "net.onnx")


@pytest.mark.parametrize("name", ["whisper", "t5"])
def test_each_graph_and_step_of_a_generator_is_proved(tool, sources, name):
    conversion = converted(tool, sources / name, "-o", "out")
    steps = {f"decoder_model_merged.onnx, {step}" for step in ("first step", "later steps")}
    assert {trial["graph"] for trial in conversion["trials"]} == {"encoder_model.onnx", *steps}
    assert len(sizes_tried(conversion, "past_sequence_length")) > 2
    tool.json("quantize", "out", "--to", "w8", "-o", "small")
    assert "must name a folder" in tool.error("convert", sources / name, "-o", "one.onnx")


def test_a_language_model_is_proved_on_text(tool, sources):
    Path("text.txt").write_text(" ".join(f"w{3 + i * 7 % 900}" for i in range(600)))
    conversion = converted(tool, sources / "llama", "-o", "one.onnx", "--data", "text.txt")
    assert conversion["trials"][0]["on_data"]
    assert {0, 1, 6} <= sizes_tried(conversion, "past_sequence_length")


def test_a_name_on_the_hub_is_converted_once_for_all_commands(tool, sources, hub):  # noqa: F811
    for path in (sources / "llama").iterdir():
        hub.files[f"/owner/llama/resolve/main/{path.name}"] = path.read_bytes()
    tool.json("quantize", "hf://owner/llama", "--to", "w16")
    (cached,) = Path("cache/converted").glob("*/llama/model.onnx")
    written = cached.stat().st_mtime_ns

    feed = dict(np.load(sources / "llama.npz"))
    feed |= {"attention_mask": np.ones((1, 4), np.int64), "position_ids": np.arange(4)[None]}
    for value in onnx.load(cached).graph.input[3:]:
        feed[value.name] = np.zeros((1, 2, 0, 16), np.float32)
    logits = run("llama_w16/model.onnx", [feed])[0][0]
    np.testing.assert_allclose(logits, np.load(sources / "llama.npy"), atol=0.02)
    assert Path("llama_w16/tokenizer.json").exists()

    Path("text.txt").write_text(" ".join(f"w{3 + i * 7 % 900}" for i in range(600)))
    (result,) = tool.json("eval", "hf://owner/llama", "--data", "text.txt")["results"]
    assert result["metrics"]["perplexity"]["value"] > 1
    assert cached.stat().st_mtime_ns == written

    cached.unlink()
    tool.json("quantize", "hf://owner/llama", "--to", "w16")
    assert cached.exists()
    hub.files["/owner/llama/resolve/main/config.json"] += b"\n"
    tool.json("quantize", "hf://owner/llama", "--to", "w16")
    assert len(list(Path("cache/converted").glob("*/llama/model.onnx"))) == 2


def test_a_fault_that_only_a_cache_shows_is_caught(tool, sources, monkeypatch):
    spoil(monkeypatch, "optimum", "forget_positions")
    assert "past_sequence_length at 6" in rejected(tool, sources / "llama", "out")["reason"]


def test_all_converters_are_compared_and_a_sound_one_names_the_layer(tool, sources, monkeypatch):
    spoil(monkeypatch, "optimum", "drop_softmax")
    result = tool.json("convert", sources / "bert", "-o", "out", "--via", "all")
    assert statuses(result) == {"optimum": "differs", "torch.onnx": "agrees"}
    faulty, sound = result["conversions"]
    assert faulty["first_divergence"]["op"] == "Softmax"
    assert (faulty["path"], sound["path"]) == ("out.rejected/optimum", "out")
    assert "Softmax" in {node.op_type for node in onnx.load("out/model.onnx").graph.node}


def test_tune_does_not_start_from_a_result_that_differs(tool, sources, monkeypatch):
    spoil(monkeypatch, "torch_onnx", "swap_activation")
    message = tool.error("quantize", sources / "pooler.pt2", "--to", "w8", "-o", "q.onnx", status=3)
    assert "differs in" in message


def test_an_axis_frozen_at_the_size_of_the_example_is_caught(tool, sources, monkeypatch):
    assert "axis 1 of 'words' at 1" in frozen_at(8, tool, sources, monkeypatch)


def test_a_frozen_input_is_caught(tool, sources, monkeypatch):
    spoil(monkeypatch, "torch_onnx", "freeze_input")
    assert "does not take" in rejected(tool, sources / "pooler.pt2", "p.onnx")["reason"]


def test_a_fixed_shape_is_all_that_the_result_must_take(tool, sources):
    shapes = "--shape", "words:1x5x6", "--shape", "context:1x5x6"
    converted(tool, sources / "pooler.pt2", "-o", "p.onnx", *shapes)
    dims = onnx.load("p.onnx").graph.input[0].type.tensor_type.shape.dim
    assert [dim.dim_value for dim in dims] == [1, 5, 6]
    result = tool.json("convert", sources / "pooler.pt2", "-o", "p.tflite", *shapes, "--via", "all")
    assert statuses(result) == {"litert-torch": "agrees", "onnx2tf": "agrees"}
    assert "--shape" in tool.error("convert", sources / "pooler.pt2", "-o", "free.tflite")


def test_a_timm_model_keeps_its_way_of_preparing_images(tool, sources):
    save_images()
    result = tool.json("convert", sources / "timm", "-o", "out", "--data", "images")
    assert "prepared as config.json says" in result["warnings"][0]
    assert_as_recorded("out/model.onnx", sources / "timm")
    converted(tool, sources / "timm", "-o", "out.tflite", "--data", "images")


@pytest.mark.parametrize("name", ["squeezenet1_1", "shufflenet_v2_x0_5"])
def test_torchvision_weights_are_read_in_both_formats(tool, sources, name):
    save_images()
    tool.json("quantize", f"torchvision:{name}", "--to", "w16", "--data", "images")
    assert Path(f"{name}_w16/config.json").exists()
    (cached,) = Path("cache/converted").glob("*/*/model.onnx")
    assert_as_recorded(cached, sources / name)


def test_torchvision_goes_to_litert(tool):
    conversion = converted(tool, "torchvision:squeezenet1_1", "-o", "out.tflite")
    assert conversion["via"] == "litert-torch" and "LiteRT" in conversion["engine"]


def test_no_code_of_a_source_runs(tool, sources):
    assert "would call posix.mkdir" in tool.error("convert", "torchvision:squeezenet1_0", "-o", "o")
    shutil.copytree(sources / "bert", "own")
    Path("own/code.py").write_text(f"open({str(Path('ran').resolve())!r}, 'w')")
    config = json.loads(Path("own/config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "code.C", "AutoModel": "code.M"}}
    Path("own/config.json").write_text(json.dumps(config))
    assert "own code" in tool.error("convert", "own", "-o", "out")
    assert not Path("ran").exists()


def test_code_beside_a_checkpoint_is_left_alone(tool, sources):
    """transformers would run this file, whatever trust_remote_code says."""
    shutil.copytree(sources / "llama", "own")
    Path("own/custom_generate").mkdir()
    Path("own/custom_generate/generate.py").write_text(f"open({str(Path('ran').resolve())!r}, 'w')")
    converted(tool, "own", "-o", "out")
    assert not Path("ran").exists() and Path("own/model.safetensors").exists()


def test_configs_are_read_as_windows_saves_them(tool, sources):
    shutil.copytree(sources / "bert", "saved")
    for path in Path("saved").glob("*.json"):
        encoding = "utf-16" if "index" in path.name else "utf-8-sig"
        path.write_text(path.read_text(), encoding, newline="\r\n")
    converted(tool, "saved", "-o", "out")
    assert json.loads(Path("out/config.json").read_text())["model_type"] == "bert"


def test_a_model_that_would_hide_the_result_is_an_error(tool, sources):
    Path("out").mkdir()
    Path("out/model.onnx").write_text("mine")
    message = tool.error("convert", sources / "t5", "-o", "out", "--overwrite")
    assert "out/model.onnx: would be opened in place" in message


@pytest.mark.parametrize("source", ["pair.keras", "pair"])
@pytest.mark.parametrize("output", ["out.onnx", "out.tflite"])
def test_tensorflow_models_keep_their_inputs_and_outputs_apart(tool, sources, source, output):
    result = tool.json("convert", sources / source, "-o", output, "--via", "all")
    assert set(statuses(result).values()) == {"agrees"}
    assert len(result["conversions"]) == (2 if output == "out.onnx" else 1)
    assert len(sizes_tried(result["conversions"][0], "batch")) == 3


def test_keras_gives_the_same_as_onnx(tool, sources):
    converted(tool, sources / "small.h5", "-o", "out.onnx")
    assert_as_recorded("out.onnx", sources / "small")


def test_litert_goes_to_onnx_and_is_tuned(tool, sources):
    assert converted(tool, sources / "int8.tflite", "-o", "int8.onnx")["min_sqnr"] < 60
    shutil.copy(sources / "small.tflite", ".")
    images = np.load(sources / "small.npz")["image"]
    np.save("images.npy", np.random.default_rng(0).uniform(-1, 1, (200, *images.shape[1:])))
    budget = "--min-sqnr", "30", "--pick", "smallest"
    tool.json("tune", "small.tflite", "--data", "images.npy", *budget, "-o", "out")
    name = onnx.load("out/smallest.onnx").graph.input[0].name
    ((scores,),) = run("out/smallest.onnx", [{name: images}])
    np.testing.assert_allclose(scores, np.load(sources / "small.npy"), atol=0.03)


def test_onnx_goes_to_litert_and_stays_as_it_is(tool):
    save_convnet()
    before = Path("net.onnx").read_bytes()
    conversion = converted(tool, "net.onnx", "-o", "net.tflite")
    assert any("NHWC" in bridge for bridge in conversion["bridges"])
    assert Path("net.onnx").read_bytes() == before


def test_the_layer_is_named_through_litert(tool, monkeypatch):
    save_convnet()
    spoil(monkeypatch, "onnx2tf", "swap_activation")
    assert rejected(tool, "net.onnx", "net.tflite")["first_divergence"]["node"] == "bend"


def test_a_source_that_tells_nothing_proves_nothing(tool):
    text = "(float[1, 8] x) => (float[1, 8] y) { a = Sub(x, one) y = Relu(a) }"
    onnx.save(make(text, one=np.ones(8, np.float32)), "quiet.onnx")
    assert rejected(tool, "quiet.onnx", "quiet.tflite")["status"] == "unproved"
    np.save("loud.npy", np.arange(32, dtype=np.float32).reshape(4, 8))
    converted(tool, "quiet.onnx", "-o", "quiet.tflite", "--data", "loud.npy")
    np.save("soft.npy", np.linspace(0, 1, 32, dtype=np.float32).reshape(4, 8))
    assert rejected(tool, "quiet.onnx", "soft.tflite", "--data", "soft.npy")["status"] == "unproved"


def test_data_outweighs_made_up_samples_only_if_it_tells_something(tool, monkeypatch):
    onnx.save(make("(float[N, 8] x) => (float[N, 8] y) { y = Relu(x) }"), "bend.onnx")
    spoil(monkeypatch, "onnx2tf", "swap_activation")
    np.save("zeros.npy", np.zeros((4, 8), np.float32))
    assert rejected(tool, "bend.onnx", "bend.tflite", "--data", "zeros.npy")["status"] == "differs"
    np.save("rising.npy", np.arange(32, dtype=np.float32).reshape(4, 8))
    result = tool.json("convert", "bend.onnx", "-o", "bend.tflite", "--data", "rising.npy")
    assert "only the shapes" in result["warnings"][0]
