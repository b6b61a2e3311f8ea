"""Samples as Pillow and NumPy save them."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import dense, make, normal
from PIL import Image, ImageOps

SIDE = 24


def picture(width=SIDE, height=SIDE):
    coarse = np.random.default_rng(1).integers(0, 256, (height // 3, width // 3, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def assert_fed(tool, expected, tolerance, *options):
    """The program shows no samples, so the model compares: its output's range is the error."""
    graph = f"""(float[1, {SIDE}, {SIDE}, 3] x) => (float[1, {SIDE}, {SIDE}, 3] y)
        <float one = {{1}}> {{ d = Sub(x, expected)  e = Abs(d)  y = Add(e, one) }}"""
    tool.save(make(graph, expected=np.asarray(expected, np.float32)[None]))
    words = ["--to", "fp32", "--data", "images", "--io-type", "uint8", "-o", "out.onnx"]
    record = tool.json("quantize", "model.onnx", *words, *options)
    assert not [warning for warning in record["warnings"] if "skip" in warning]
    stored = {entry.key: float(entry.value) for entry in onnx.load("out.onnx").metadata_props}
    assert stored["y.scale"] * 255 - 1 <= tolerance + 0.5


def save(image, name, **options):
    Path("images").mkdir()
    for stray in (".DS_Store", "Thumbs.db", "._" + name):
        Path("images", stray).write_bytes(b"\0\1\2")
    image.save(f"images/{name}", **options)
    return Image.open(f"images/{name}")


@pytest.mark.parametrize(
    ("mode", "name", "options"),
    [
        ("L", "a.jpg", {}),
        ("CMYK", "a.JPEG", {}),
        ("RGB", "a.jpg", {"progressive": True}),
        ("RGB", "a.jpg", {"format": "PNG"}),
        ("P", "a.png", {}),
        ("P", "a.png", {"transparency": 3}),
        ("1", "a.png", {}),
        ("LA", "a.png", {}),
        ("RGBA", "a.PNG", {}),
        ("RGB", "a.webp", {}),
        ("RGBA", "a.webp", {"lossless": True}),
        ("1", "a.bmp", {}),
        ("P", "a.bmp", {}),
        ("RGB", "a.bmp", {}),
        ("RGBA", "a.bmp", {}),
    ],
)
def test_images_decode_as_in_pillow(tool, mode, name, options):
    image = picture().convert(mode)
    if mode.endswith("A"):
        image.putalpha(100)
    assert_fed(tool, save(image, name, **options).convert("RGB"), 1, "--preprocess", "raw")


def test_the_comparison_notices_a_wrong_picture(tool):
    shifted = np.asarray(save(picture(), "a.png")) + 2.0
    with pytest.raises(AssertionError, match="255"):
        assert_fed(tool, shifted, 1, "--preprocess", "raw")


def test_sixteen_bits_are_scaled(tool):
    grey = picture().convert("L")
    save(Image.fromarray(np.asarray(grey, np.uint16) * 257), "a.png")
    assert_fed(tool, grey.convert("RGB"), 0, "--preprocess", "raw")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_exif_turns_the_picture(tool, name):
    exif = Image.Exif()
    exif[0x112] = 6
    shown = ImageOps.exif_transpose(save(picture(), name, exif=exif))
    assert_fed(tool, shown, 1, "--preprocess", "raw")


@pytest.mark.parametrize("size", [(500, 375), (25, 97), (9, 13)])
def test_resizing_is_within_a_level_of_pillow(tool, size):
    expected = save(picture(*size), "a.png").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    assert_fed(tool, expected, 1, "--preprocess", "raw", "--resize", "stretch")


def test_a_preprocessor_config_beside_the_model_is_followed(tool):
    config = {"size": {"shortest_edge": 32}, "crop_size": {"height": SIDE, "width": SIDE}}
    config |= {"do_rescale": False, "image_mean": [10, 20, 30], "image_std": [1, 1, 0.5]}
    Path("preprocessor_config.json").write_text(json.dumps(config))
    resized = save(picture(96, 64), "a.png").resize((48, 32), Image.Resampling.BILINEAR)
    assert_fed(tool, (np.asarray(resized)[4:28, 12:36] - [10, 20, 30]) * [1, 1, 2], 1)


def test_arrays_read_the_same_however_they_were_saved(tool):
    tool.save(dense())
    x = normal(30, 64)
    np.save("plain.npy", x)
    np.save("odd.npy", np.asfortranarray(x.astype(">f8")))
    np.savez_compressed("packed.npz", x=x, names=np.array(["a"] * 30))
    np.save("pickled.npy", np.array([{}], object))
    words = ["quantize", "model.onnx", "--to", "w8", "--data"]
    names = ["plain.npy", "odd.npy", "packed.npz"]
    assert len({tool.json(*words, name)["data"]["hash"] for name in names}) == 1
    assert "pickled" in tool.error(*words, "pickled.npy")


def test_a_text_file_past_the_limit_is_refused(tool):
    tool.save(dense())
    with Path("plan.json").open("wb") as file:
        file.truncate(2**30 + 1)
    assert "1 GiB" in tool.error("quantize", "model.onnx", "--plan", "plan.json")
