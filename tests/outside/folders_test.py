"""A folder that holds one model, with its configs and tokenizer."""

import shlex
import shutil
from pathlib import Path

import pytest
from judge import dense, run, samples, sqnr

LAYOUTS = ["model.onnx", "onnx/model.onnx"]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "film"]
SMALL_FILES = {
    "config.json": '{"model_type": "bert", "a": Infinity, "id2label": {"0": "no", "1": "yes"}}',
    "tokenizer_config.json": '{"model_max_length": 77}',
    "vocab.txt": "\n".join(WORDS),
    "1_Pooling/config.json": '{"pooling_mode_cls_token": true}',
}
STRAY_FILES = ["model.safetensors", "pytorch_model.bin", "dev.json", "._model.onnx", ".DS_Store"]
FEEDS = samples(1, 64)
TUNE = ["--data", "data", "--formats", "w8", "-o", "out"]


@pytest.fixture(autouse=True)
def data(tool):
    tool.save(dense(), FEEDS)


def write(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


def model_folder(layout="model.onnx", folder="net-0.5"):
    variants = [layout.replace(".", f"_{kind}.") for kind in ("fp16", "quantized", "qint8_arm64")]
    write(folder, SMALL_FILES | dict.fromkeys(STRAY_FILES + variants, "not to be read"))
    shutil.copy("model.onnx", Path(folder, layout))
    return folder


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def assert_is_copy(folder, layout, *more):
    held = contents(folder)
    assert set(held) == {*SMALL_FILES, layout, *more}
    assert all(held[name].decode() == text for name, text in SMALL_FILES.items())
    assert sqnr(run("model.onnx", FEEDS), run(Path(folder, layout), FEEDS)) > 30


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_pick_is_a_folder_of_the_same_layout(tool, layout):
    before = contents(model_folder(layout))
    record = tool.json("tune", "net-0.5/", *TUNE, "--external-data")
    assert (record["model"]["folder"], record["model"]["path"]) == ("net-0.5", f"net-0.5/{layout}")
    for name, pick in record["picks"].items():
        assert (pick["folder"], pick["file"]) == (name, f"{name}/{layout}")
        assert Path("out", pick["weights_file"]).is_file()
        assert Path("out", pick["plan_file"]).is_file()
        assert_is_copy(f"out/{name}", layout, layout + ".data")
    assert contents("net-0.5") == before

    first = contents("out/smallest")
    summary = tool.run(*shlex.split(record["command"])[1:]).stdout
    assert summary.startswith("net-0.5: ") and "Take smallest/" in summary
    assert "Wrote smallest/, fastest/, balanced/ and report.html to out" in summary
    assert contents("out/smallest") == first
    point = record["picks"]["smallest"]["point"]
    tool.json(*shlex.split(record["points"][point]["command"])[1:])
    assert contents(f"plan-{point}") == first


def test_transformers_opens_a_pick(tool):
    from transformers import AutoConfig, AutoTokenizer

    model_folder("onnx/model.onnx")
    tool.json("tune", "net-0.5", *TUNE, "--pick", "smallest")
    assert AutoConfig.from_pretrained("out/smallest").id2label == {0: "no", 1: "yes"}
    tokenizer = AutoTokenizer.from_pretrained("out/smallest")
    assert (tokenizer("Good film")["input_ids"], tokenizer.model_max_length) == ([2, 5, 6, 3], 77)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_command_takes_a_folder(tool, layout):
    folder = model_folder(layout) + "/"
    expected = tool.json("inspect", "model.onnx")["model"]["hash"]
    for command in (["inspect"], ["compat"], ["mutate", "--count", 1, "-o", "mutants"]):
        assert tool.json(*command, folder)["model"]["hash"] == expected
    assert tool.json("run", folder, "--data", "data")["model"]["path"] == folder + layout
    tool.json("quantize", folder, "--to", "w8")
    words = ["--data", "data", "--for", "net-0.5_w8:outputs=y"]
    compared = tool.json("diff", folder, "net-0.5_w8/", *words)
    assert [model["name"] for model in compared["models"]] == ["net-0.5", "net-0.5_w8"]
    assert 30 < compared["comparisons"][0]["sqnr_db"]["estimate"] < 60


def test_quantize_writes_a_folder_unless_a_file_is_named(tool):
    words = ["quantize", model_folder("onnx/model.onnx"), "--to", "w8", "-o"]
    assert tool.json(*words, "one.ONNX")["output"]["folder"] is None
    output = tool.json(*words, "v1.2/", "--external-data")["output"]
    assert (output["folder"], output["path"]) == ("v1.2", "v1.2/onnx/model.onnx")
    write("v1.2", {"notes.txt": "mine"})
    assert "Wrote v1.2/\n" in tool.run(*words, "v1.2").stdout
    assert_is_copy("v1.2", "onnx/model.onnx", "notes.txt")
    assert Path("v1.2/onnx/model.onnx").read_bytes() == Path("one.ONNX").read_bytes()


def test_a_folder_of_links_is_copied_as_files(tool):
    model_folder(folder="blobs")
    for name in [*SMALL_FILES, "model.onnx"]:
        Path("snapshot", name).parent.mkdir(parents=True, exist_ok=True)
        Path("snapshot", name).symlink_to(Path("blobs", name).resolve())
    tool.json("quantize", "snapshot", "--to", "w8", "-o", "out")
    shutil.rmtree("blobs")
    assert_is_copy("out", "model.onnx")


@pytest.mark.parametrize(
    "words", [["tune", *TUNE], ["quantize", "--to", "w8", "-o", "out/smallest"]]
)
def test_no_input_or_file_of_the_user_s_is_lost(tool, words):
    command = [*words, model_folder("onnx/model.onnx")]
    write("out/smallest", {"config.json": "mine", "README.md": "mine"})
    assert "config.json that is not from a run" in tool.error(*command)
    assert set(contents("out/smallest").values()) == {b"mine"}
    tool.json(*command, "--overwrite")
    assert_is_copy("out/smallest", "onnx/model.onnx", "README.md")

    shutil.copy("model.onnx", "out/smallest/model.onnx")
    before = contents("out/smallest")
    assert "would be opened in place" in tool.error(*command, "--overwrite")
    assert "is an input" in tool.error(*words, "out/smallest", "--overwrite")
    assert contents("out/smallest") == before


def test_a_run_replaces_picks_of_another_layout(tool):
    def names():
        return {path.name for path in Path("out").glob("[sfb]*") if path.suffix != ".json"}

    tool.json("tune", "model.onnx", *TUNE)
    record = tool.json("tune", model_folder("onnx/model.onnx"), *TUNE, "--pick", "smallest,fastest")
    assert names() == {"smallest", "fastest", "balanced.onnx"}
    assert "balanced.onnx is left" in " ".join(record["warnings"])
    again = [*TUNE, "--pick", "smallest", "--overwrite"]
    assert "is an input" in tool.error("tune", "out/fastest/onnx/model.onnx", *again)
    tool.json("tune", "model.onnx", *again)
    assert names() == {"smallest.onnx"}


def test_a_stopped_run_leaves_the_finished_folders(tool):
    words = ["tune", model_folder(), *TUNE]
    tool.json(*words)
    before = contents("out/smallest"), Path("out/run.json").read_bytes()
    assert tool.run(*words, "--time-limit", "0.0001s").returncode == 1
    assert (contents("out/smallest"), Path("out/run.json").read_bytes()) == before


@pytest.mark.parametrize(
    ("config", "models"),
    [
        (None, ["model"]),
        ('{"seed": 1}', ["model", "model_fp16"]),
        (SMALL_FILES["config.json"], ["model", "model_large"]),
        (SMALL_FILES["config.json"], ["decoder_model", "encoder_model"]),
    ],
)
def test_other_folders_have_each_model_tuned(tool, config, models):
    Path("many").mkdir()
    write("many", {"config.json": config} if config else {})
    for name in models:
        shutil.copy("model.onnx", f"many/{name}.onnx")
    runs = tool.json("tune", "many", *TUNE, "--pick", "smallest")["runs"]
    assert [one["folder"] for one in runs] == [f"out/{name}" for name in models]
    assert all(Path("out", name, "smallest.onnx").is_file() for name in models)


def test_several_model_folders_go_by_their_names(tool):
    folders = [model_folder(folder="net-0.5") + "/", model_folder(folder="net-0.7")]
    tool.json("tune", *folders, *TUNE, "--pick", "smallest")
    for folder in folders:
        assert_is_copy(Path("out", folder, "smallest"), "model.onnx")


def test_a_folder_that_is_not_one_model_is_refused_by_name(tool):
    assert "neither model.onnx nor onnx/model.onnx" in tool.error("inspect", "data")
    shutil.copy("model.onnx", f"{model_folder()}/other.onnx")
    assert "holds other.onnx" in tool.error("inspect", "net-0.5")
