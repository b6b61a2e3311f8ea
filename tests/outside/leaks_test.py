"""Nothing of the user's gets into a file that it was not meant for."""

import json
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from judge import dense, kept_db, make, normal, samples, weight

SECRET = "hunter2-s3cret"
W8 = ("--to", "w8", "-o", "out.onnx")


def save_external(folder):
    Path(folder).mkdir(parents=True)
    onnx.save(dense(), f"{folder}/model.onnx", save_as_external_data=True, location="weights.bin")


@pytest.mark.parametrize("command", [("quantize", *W8), ("inspect",), ("run",), ("compat",)])
def test_weights_that_are_a_link_out_of_the_folder_are_refused(tool, command):
    save_external("download")
    Path("download/weights.bin").rename("private.bin")
    Path("download/weights.bin").symlink_to("../private.bin")
    assert "leads outside" in tool.error(command[0], "download/model.onnx", *command[1:])


def test_a_linked_folder_leads_out_too(tool):
    save_external("private")
    model = onnx.load("private/model.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            entry.value = entry.value.replace("weights.bin", "sub/weights.bin")
    Path("download").mkdir()
    Path("download/sub").symlink_to("../private")
    Path("download/model.onnx").write_bytes(model.SerializeToString())
    assert "leads outside" in tool.error("quantize", "download/model.onnx", *W8)


def test_a_hugging_face_cache_is_read(tool):
    tool.save(dense())
    save_external("cache/blobs")
    Path("cache/snapshots/abc").mkdir(parents=True)
    for name, blob in (("model.onnx", "11"), ("weights.bin", "22")):
        Path("cache/blobs", name).rename(f"cache/blobs/{blob}")
        Path("cache/snapshots/abc", name).symlink_to(f"../../blobs/{blob}")
    assert tool.json("quantize", "cache/snapshots/abc/model.onnx", *W8)["warnings"] == []
    assert kept_db(samples(2, 64)) > 35


def test_a_sparse_weight_is_held_to_the_same_rule(tool):
    model = make(
        "(float[N, 64] x) => (float[N, 64] y) { h = MatMul(x, w)  y = Add(h, s) }", w=weight(64, 64)
    )
    values = onnx.TensorProto(name="s", data_type=1, dims=[64], data_location=1)
    values.external_data.add(key="location", value="s.bin")
    indices = onnx.numpy_helper.from_array(np.arange(64))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [64]))
    Path("download").mkdir()
    Path("download/model.onnx").write_bytes(model.SerializeToString())
    Path("s.bin").write_bytes(normal(64).tobytes())
    Path("download/s.bin").symlink_to("../s.bin")
    assert "leads outside" in tool.error("quantize", "download/model.onnx", *W8)


def files_holding(secret):
    return [p for p in Path().rglob("*") if p.is_file() and secret.encode() in p.read_bytes()]


@pytest.mark.parametrize(
    "command",
    [
        "tune model.onnx --pick smallest -o out",
        "diff model.onnx other.onnx --reduce -o out",
        "mutate model.onnx --count 2 -o out",
        "compat model.onnx --probe -o out",
        "run model.onnx --log-to-file --save-model out",
    ],
)
def test_no_file_holds_a_command_s_arguments(tool, command):
    tool.save(dense(), samples(1, 64))
    onnx.save(dense("y = Neg(z)"), "other.onnx")
    # The shell repeats the command on stderr.
    engine = f"exec:set -x; env BOARD_PASSWORD={SECRET} {PROGRAM} worker"
    done = tool.run(*command.split(), "--data", "data", "--engine", engine, "--json")
    assert done.returncode == 0, done.stderr
    assert SECRET not in done.stdout + done.stderr and files_holding(SECRET) == []


@pytest.mark.parametrize(
    "engine",
    [
        f"exec:PASSWORD={SECRET} ./nothing",
        f"exec:./nothing https://me:{SECRET}@board/",
        f"exec:echo 'refused: {SECRET}' >&2",
        f"exec:echo {SECRET}",
        f"ort:config.ep.board.api_key={SECRET}",
        f"ort:config.ep.board.url=https://me:{SECRET}@board/?signature={SECRET}",
    ],
)
def test_nor_what_an_engine_says_of_them(tool, engine):
    tool.save(dense(), samples(1, 64, count=2))
    words = ["--engine", "ort", "--engine", engine, "--data", "data", "-o", "out"]
    assert tool.run("diff", "model.onnx", *words).returncode in (0, 3)
    assert Path("out/diff.json").is_file() and files_holding(SECRET) == []


def test_commands_that_look_alike_stay_apart_and_can_be_repeated(tool, monkeypatch):
    tool.save(dense(), samples(1, 64))
    first, second = (f"exec:env KEY={SECRET}{i} {PROGRAM} worker" for i in (1, 2))
    record = tool.json("diff", "model.onnx", "--engine", first, "--engine", second)
    assert [engine["spec"] for engine in record["engines"]] == ["exec:env ...", "exec:env ... (2)"]

    words = ["--data", "data", "--pick", "smallest", "--engine", first, "-o", "out"]
    command = tool.json("tune", "model.onnx", *words)["command"].replace(
        "onnxtune", str(PROGRAM), 1
    )
    assert subprocess.run(command, shell=True, capture_output=True).returncode != 0
    monkeypatch.setenv("ENGINE", first)
    again = subprocess.run(f"{command} --json", shell=True, capture_output=True, check=True)
    assert json.loads(again.stdout)["options"]["engine"] == "exec:env ..."


def start_saving(tool):
    tool.save(dense(), samples(1, 64))
    words = ["run", "model.onnx", "--data", "data", "-n", 100_000, "--save-ref", "ref"]
    process = subprocess.Popen(
        tool.command(*words), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    while process.poll() is None and not list(Path().glob("ref/.*/*/input_0.pb")):
        time.sleep(0.005)
    return process


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGPIPE])
def test_a_signal_leaves_no_hidden_samples(tool, number):
    process = start_saving(tool)
    process.send_signal(number)
    assert process.wait() == -number
    assert list(Path("ref").iterdir()) == []


def test_the_next_command_removes_what_a_killed_one_left_but_not_what_a_live_one_has(tool):
    process = start_saving(tool)
    process.send_signal(signal.SIGSTOP)
    tool.json("run", "model.onnx", "--save-ref", "ref")
    assert list(Path().glob("ref/.*/*/input_0.pb"))
    process.kill()
    process.wait()
    tool.json("run", "model.onnx", "--save-ref", "ref")
    assert sorted(path.name for path in Path("ref").iterdir()) == ["input_0.pb", "output_0.pb"]
