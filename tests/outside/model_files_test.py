"""External data, models over 2 GB, and text models."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import dense, kept_db, make, normal, run, samples, sqnr, weight


def test_external_data_comes_in_and_goes_out(tool):
    onnx.save(dense(), "model.onnx", save_as_external_data=True, location="weights.bin")
    record = tool.json("quantize", "model.onnx", "--to", "w8", "--external-data", "-o", "out.onnx")
    sizes = [Path(name).stat().st_size for name in ("out.onnx", "out.onnx.data")]
    assert sizes[0] < sizes[1] and sum(sizes) == record["output"]["bytes"]
    assert kept_db(samples(2, 64)) > 35
    assert "is an input" in tool.error("quantize", "model.onnx", "--to", "w8", "-o", "weights.bin")


def test_tune_gives_each_pick_its_own_weights_file(tool):
    feeds = samples(2, 64)
    tool.save(dense(), feeds)
    tool.json("tune", "model.onnx", "--data", "data", "--external-data", "-o", "run")
    for pick in ("smallest", "fastest", "balanced"):
        Path(pick).mkdir()
        for name in (f"{pick}.onnx", f"{pick}.onnx.data"):
            shutil.move(f"run/{name}", pick)
        assert sqnr(run("model.onnx", feeds), run(f"{pick}/{pick}.onnx", feeds)) > 29


def test_a_model_over_two_gigabytes_comes_in_and_goes_out(tool):
    if shutil.disk_usage(".").free < 6e9:
        pytest.skip("it takes 6 GB of disk")
    rows, width = 2_150_000, 256
    graph = "(int64[N] x) => (float[N, 64] y) { e = Gather(table, x)  y = MatMul(e, w) }"
    model = make(graph, w=weight(width, 64))
    table = model.graph.initializer.add(name="table", data_type=1, dims=[rows, width])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    Path("model.onnx").write_bytes(model.SerializeToString())
    with Path("table.bin").open("wb") as file:  # A hole, then rows past the 2 GiB mark.
        file.seek((rows - 8) * width * 4)
        file.write(normal(8, width).tobytes())

    try:
        words = ["quantize", "model.onnx", "--to", "w8", "--keep-float", "e", "-o", "out.onnx"]
        assert tool.json(*words)["output"]["bytes"] > 2**31
        assert 35 < kept_db([{"x": np.arange(rows - 8, rows)}]) < 60
    finally:
        Path("out.onnx.data").unlink(missing_ok=True)


def test_one_file_over_two_gigabytes_is_refused_with_advice(tool):
    with Path("model.onnx").open("wb") as file:
        file.truncate(2**31)
    assert "export it with external data" in tool.error("inspect", "model.onnx")


@pytest.mark.parametrize("name", ["model.onnxtxt", "MODEL.ONNXTEXT"])
def test_text_models(tool, name):
    tool.save(dense())
    Path(name).write_text(onnx.printer.to_text(dense()), "utf-8-sig", newline="\r\n")
    tool.json("quantize", name, "--to", "w16", "-o", "out.onnx")
    assert kept_db(samples(2, 64)) > 60


def test_deep_nesting_is_refused_before_it_is_parsed(tool):
    Path("deep.onnxtxt").write_text("<ir_version: 8> g (" + "seq(" * 200_000)
    assert "nested" in tool.error("inspect", "deep.onnxtxt")
