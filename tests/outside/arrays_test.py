"""Arrays that hold pixels, and arrays that are larger than memory."""

import json
import resource
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import dense, make, normal
from onnx import numpy_helper

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 3, 8, 8), np.uint8)
CAP = 1 << 30


def save_model(shape):
    onnx.save(make(f"(float{shape} x) => (float{shape} y) {{ y = Relu(x) }}"), "model.onnx")


def saved_feeds():
    files = sorted(Path("ref").rglob("input_0.pb"), key=lambda path: (len(str(path)), path))
    return np.concatenate([numpy_helper.to_array(onnx.load_tensor(file)) for file in files])


def fed(tool, data, *more):
    tool.json("run", "model.onnx", "--data", data, "--save-ref", "ref", *more)
    feeds = saved_feeds()
    for file in Path("ref").rglob("*.pb"):
        file.unlink()
    return feeds


def save_as(form, array):
    if form == "x.npy":
        np.save(form, array)
    elif form == "x.npz":
        np.savez_compressed(form, images=array)
    else:
        Path("each").mkdir()
        for index, row in enumerate(array):
            np.savez(f"each/{index}.npz", x=row)
        Path("list.txt").write_text("".join(f"each/{i}.npz\n" for i in range(len(array))))


@pytest.mark.parametrize(
    ("form", "dtype"),
    [("x.npy", np.uint8), ("x.npz", np.int64), ("each", np.uint8), ("list.txt", np.int16)],
)
def test_pixels_need_preprocessing(tool, form, dtype):
    save_model("[1, 3, 8, 8]")
    save_as(form, PIXELS.astype(dtype))
    assert "pixels" in tool.error("run", "model.onnx", "--data", form)
    assert "pixels" in tool.error("quantize", "model.onnx", "--to", "fp32", "--data", form)
    assert np.array_equal(fed(tool, form, "--preprocess", "raw"), PIXELS)
    assert np.allclose(fed(tool, form, "--preprocess", "unit"), PIXELS / 255)
    config = {"image_processor_type": "ViTImageProcessor", "size": {"height": 8, "width": 8}}
    config |= {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    Path("preprocessor_config.json").write_text(json.dumps(config))
    assert np.allclose(fed(tool, form), PIXELS / 127.5 - 1, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "dtype"), [([28, 28], np.uint8), ([784], np.uint8), ([1, 8, 8], np.uint16)]
)
def test_pixels_that_cannot_be_preprocessed_can_still_be_fed(tool, shape, dtype):
    save_model([1, *shape])
    array = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (3, *shape), dtype)
    np.save("x.npy", array)
    assert "--preprocess raw" in tool.error("run", "model.onnx", "--data", "x.npy")
    assert np.array_equal(fed(tool, "x.npy", "--preprocess", "raw"), array)


@pytest.mark.parametrize(
    ("shape", "dtype", "low", "high"),
    [
        ([128], np.uint8, 0, 255),
        ([50, 6], np.uint8, 0, 255),
        ([3, 8, 8], np.uint8, 0, 2),
        ([1, 8, 8], np.int64, 0, 12),
        ([1, 8, 8], np.int16, -900, 900),
    ],
)
def test_other_integers_are_fed_as_they_are(tool, shape, dtype, low, high):
    save_model([1, *shape])
    array = np.random.default_rng(0).integers(low, high, (3, *shape), dtype)
    np.save("x.npy", array)
    assert np.array_equal(fed(tool, "x.npy"), array)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [([6, 32, 32], np.uint8), ([32, 100], np.uint8), ([3, 8, 16, 16], np.uint8), ([784], np.int64)],
)
def test_bands_frames_and_flat_pictures_are_pixels_too(tool, shape, dtype):
    save_model([1, *shape])
    array = np.random.default_rng(0).integers(0, 256, (3, *shape), dtype)
    np.save("x.npy", array)
    assert "--preprocess" in tool.error("run", "model.onnx", "--data", "x.npy")
    assert np.array_equal(fed(tool, "x.npy", "--preprocess", "raw"), array)


def test_a_seed_chooses_the_same_rows_however_they_are_stored(tool):
    save_model("[1, 2, 3]")
    x = np.arange(600, dtype=np.float32).reshape(100, 2, 3)
    np.save("c.npy", x)
    np.save("f.npy", np.asfortranarray(x))
    np.savez("c.npz", x=x)
    np.savez_compressed("f.npz", x=np.asfortranarray(x))
    for name in ["c.npy", "f.npy", "c.npz", "f.npz"]:
        assert np.array_equal(fed(tool, name, "--samples", 4, "--seed", 1), x[[14, 84, 90, 91]])


def test_damage_outside_the_chosen_rows_is_found(tool):
    save_model("[1, 64]")
    np.savez("x.npz", x=normal(2000, 64))
    contents = bytearray(Path("x.npz").read_bytes())
    contents[-1000] ^= 1
    Path("x.npz").write_bytes(contents)
    assert "damaged" in tool.error("run", "model.onnx", "--data", "x.npz", "--samples", 1)


def run_capped(tool, *words):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))

    command = tool.command(*words, "--samples", 10, "--jobs", 1)
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit, check=False)
    assert done.returncode == 0, done.stderr


def test_a_subset_of_ten_million_rows_takes_little_memory(tool):
    onnx.save(dense(), "model.onnx")
    np.lib.format.open_memmap("x.npy", "w+", np.float32, (10_000_000, 64))  # A sparse file.
    Path("labels.txt").write_text("1\n" * 10_000_000)
    run_capped(tool, "run", "model.onnx", "--data", "x.npy")
    run_capped(tool, "quantize", "model.onnx", "--to", "fp32", "--data", "x.npy")
    run_capped(
        tool, "diff", "model.onnx", "model.onnx", "--data", "x.npy", "--labels", "labels.txt"
    )


def test_a_subset_of_an_archive_larger_than_memory(tool):
    save_model("[1, 256]")
    header = {"descr": "<f4", "fortran_order": False, "shape": (CAP // 1024, 256)}
    with (
        zipfile.ZipFile("x.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("x.npy", "w") as member,
    ):
        np.lib.format.write_array_header_1_0(member, header)
        for _ in range(64):
            member.write(bytes(CAP // 64))
    run_capped(tool, "run", "model.onnx", "--data", "x.npz")


def test_a_large_selection_from_an_archive_waits_on_disk(tool):
    graph = "(float[1, 1000000] x) => (float[1, 1] y) { y = ReduceMax(x) }"
    onnx.save(make(graph), "model.onnx")
    x = np.arange(20, dtype=np.float32).repeat(1_000_000).reshape(20, -1)
    np.savez("x.npz", x=x)
    assert np.array_equal(fed(tool, "x.npz"), x)
