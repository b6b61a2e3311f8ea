"""Images reach the model as transformers, timm and torchvision would prepare them."""

import json
import math
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import make, weight
from PIL import Image
from scipy import ndimage
from transformers import AutoImageProcessor

pytestmark = pytest.mark.filterwarnings("ignore:The following named arguments are not valid")

# Landscape, portrait, square, odd, smaller than any model, and a strip.
SIZES = [(160, 120), (75, 100), (64, 64), (131, 77), (48, 67), (21, 17), (260, 50)]
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
FREE = "1, 3, H, W"


def write_images(sizes=SIZES):
    """Noise, on which a shift of one pixel or another filter shows most."""
    Path("images").mkdir()
    images = []
    for number, (width, height) in enumerate(sizes):
        pixels = np.random.default_rng(number).integers(0, 256, (height, width, 3), np.uint8)
        images.append(Image.fromarray(pixels))
        images[-1].save(f"images/{number}.png")
    return images


def write_model(shape=FREE, more_inputs="", path="model.onnx"):
    graph = f"(float[{shape}] x {more_inputs}) => (float y) {{ y = ReduceMax<keepdims=0>(x) }}"
    onnx.save(make(graph), path)


def write_config(config, name="preprocessor_config.json"):
    Path(name).write_text(json.dumps(config))


def processor(name, **keys):
    return {"image_processor_type": f"{name}ImageProcessor", **keys}


def sides(height, width):
    return {"height": height, "width": width}


def edges(shortest, longest):
    return {"shortest_edge": shortest, "longest_edge": longest}


def fed(tool, *options, model="model.onnx", number=0):
    """One input of each sample."""
    shutil.rmtree("ref", ignore_errors=True)
    done = tool.run("run", model, "--data", "images", "--save-ref", "ref", *options)
    assert done.returncode == 0 and "skipped" not in done.stderr, done.stderr
    files = sorted(Path("ref").rglob(f"input_{number}.pb"))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def refusal(tool, *options):
    return tool.error("run", "model.onnx", "--data", "images", *options)


def assert_match(actual, expected, decibels=50):
    for got, want in zip(actual, expected, strict=True):
        assert got.shape == want.shape
        noise = np.sum((got.astype(float) - want) ** 2)
        assert 10 * np.log10(np.sum(want.astype(float) ** 2) / (noise + 1e-30)) >= decibels


def by_transformers(images, key="pixel_values"):
    prepare = AutoImageProcessor.from_pretrained(".", use_fast=False)
    return [prepare(image, return_tensors="np")[key] for image in images]


# DeformableDetr, which is Detr under another name, does not import without torch.
CLASSES = """Beit Bit Blip CLIP ConditionalDetr ConvNext DeiT Detr Donut DPT EfficientNet GLPN Levit
    MobileNetV1 MobileNetV2 MobileViT Owlv2 OwlViT PoolFormer RTDetr Sam Segformer Siglip Swin2SR
    ViT Yolos""".split()  # noqa: SIM905


@pytest.mark.parametrize("name", CLASSES)
def test_each_class_has_its_own_defaults(tool, name):
    write_model()
    images = write_images([(131, 77)])
    write_config(processor(name))
    actual = fed(tool)
    assert_match(actual, by_transformers(images))
    AutoImageProcessor.from_pretrained(".", use_fast=False).save_pretrained(".")
    assert np.array_equal(fed(tool), actual)  # With every key written out.


CONFIGS = [
    processor("Beit", size=sides(40, 52), crop_size=sides(33, 36), reduce_labels=False),
    processor("Bit", size={"shortest_edge": 37}, crop_size=32, image_mean=MEAN, image_std=STD),
    processor("ChineseCLIP", size=sides(32, 32), do_center_crop=False),
    processor("CLIP", size=32, crop_size=32, use_square_size=True),
    processor("CLIP", size=32, do_center_crop=None, do_normalize=None),
    processor("CLIP", do_resize=False, crop_size=sides(55, 70)),
    processor("ConvNext", size=32, crop_pct=0.9, resample=3),
    processor("DeiT", size=40, crop_size=33),
    processor("Detr", size=edges(48, 80)),
    processor("Detr", size=50, max_size=259),
    processor("Detr", size={"max_height": 40, "max_width": 56}, pad_size=sides(41, 56)),
    processor("Donut", size=[48, 64]),
    processor("Donut", size=sides(64, 48), do_align_long_axis=True),
    processor("Donut", size=sides(32, 32), do_thumbnail=False, do_pad=False),
    processor("DPT", size=70, keep_aspect_ratio=True, ensure_multiple_of=14),
    processor("DPT", size=sides(45, 50), ensure_multiple_of=4),
    processor("DPT", do_resize=False, do_pad=True, size_divisor=32),
    processor("EfficientNet", size=sides(36, 44), image_std=STD),
    processor(
        "EfficientNet",
        size=40,
        do_center_crop=True,
        crop_size=31,
        rescale_offset=True,
        rescale_factor=1 / 127.5,
        include_top=False,
    ),
    processor("GLPN", size_divisor=16),
    processor("Levit", size=35, crop_size=35),
    processor("MobileNetV2", size=36, crop_size=32, do_rescale=False, image_mean=[9, 8, 7]),
    processor("MobileViT", size=36, crop_size=32, do_flip_channels=True),
    processor("MobileViT", size=28, crop_size=33, do_flip_channel_order=False),
    processor("Owlv2", size=sides(48, 48)),
    processor("Owlv2", size=sides(90, 70), do_pad=False),
    processor("OwlViT", size=[32, 40], rescale=True),
    processor("PoolFormer", size=32, crop_size=32),
    processor("PoolFormer", size=sides(32, 40), crop_size=sides(32, 40), crop_pct=0.95),
    processor("PoolFormer", size=34, crop_size=32, crop_pct=None),
    processor("RTDetr", size=sides(32, 48), image_mean=MEAN),
    processor("Sam", size={"longest_edge": 50}, pad_size=sides(50, 50)),
    processor("Swin2SR", size_divisor=64),
    processor("Swin2SR", pad_size=8),
    processor("ViT", size=32, do_center_crop=True, crop_size=20),
    processor("Yolos", size=edges(48, 100)),
    processor("Yolos", size=64, max_size=1333),
    *(processor("ViT", size=sides(40, 50), resample=number) for number in range(6)),
    {"feature_extractor_type": "SegformerFeatureExtractor", "size": 32, "reduce_labels": True},
    {
        "image_processor_type": "SiglipImageProcessorFast",
        "size": sides(32, 32),
        "data_format": "channels_first",
        "default_to_square": True,
        "device": None,
        "do_center_crop": None,
    },
]


@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: next(iter(config.values())))
def test_a_config_is_followed_as_in_transformers(tool, config):
    write_model("N, C, H, W")
    write_config(config)
    expected = by_transformers(write_images())
    assert_match(fed(tool), expected)


@pytest.mark.parametrize("model_type", ["vit", "deit", "clip", "resnet"])
def test_the_models_type_gives_the_class_that_a_config_leaves_out(tool, model_type):
    Path("onnx").mkdir()
    write_model(path="onnx/model.onnx")
    write_config({"size": 40, "crop_size": 32, "image_mean": MEAN, "image_std": STD})
    write_config({"model_type": model_type}, "config.json")
    expected = by_transformers(write_images())
    assert_match(fed(tool, model="onnx/model.onnx"), expected)


@pytest.mark.parametrize("padding", [{}, {"pad_size": sides(80, 80)}])
def test_a_pixel_mask_is_fed_too(tool, padding):
    write_model(more_inputs=", int64[1, H, W] pixel_mask")
    write_config(processor("Detr", size=edges(48, 80), **padding))
    images = write_images()
    assert_match(fed(tool), by_transformers(images))
    assert_match(fed(tool, number=1), by_transformers(images, "pixel_mask"), 100)


def test_a_mask_of_a_fixed_size_is_scaled_in_every_command(tool):
    graph = """(int64[N, 4, 4] pixel_mask, float[N, 3, H, W] x) => (float[N, 16, A, B] y) {
        y = Conv(x, w) }"""
    onnx.save(make(graph, w=weight(16, 3, 3, 3)), "model.onnx")
    write_config(processor("Detr", size=edges(16, 16), pad_size=sides(16, 16)))
    write_images([(40, 20)] * 6)
    assert fed(tool)[0].tolist() == [[[1] * 4, [1] * 4, [0] * 4, [0] * 4]]
    tool.json("quantize", "model.onnx", "--to", "w8", "--data", "images", "-o", "out.onnx")
    tool.json("diff", "model.onnx", "out.onnx", "--data", "images")


def test_images_of_many_sizes_are_tuned(tool):
    graph = "(float[N, 3, H, W] x) => (float[N, 16, A, B] y) { y = Conv(x, w) }"
    onnx.save(make(graph, w=weight(16, 3, 3, 3)), "model.onnx")
    write_config(processor("DPT", do_resize=False, do_pad=True, size_divisor=4))
    write_images([(10 + i % 7, 10 + i % 5) for i in range(40)])
    record = tool.json("tune", "model.onnx", "--data", "images", "--formats", "int8", "-o", "out")
    assert sum(record["data"]["samples"].values()) == 40


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (processor("Nougat"), "NougatImageProcessor"),
        (processor("ViT", do_sharpen=True), '"do_sharpen"'),
        (processor("ViT", auto_map={"AutoImageProcessor": "own.Own"}), '"auto_map"'),
        (processor("ViT", size={"longest_edge": 8}), '"size"'),
        (processor("ViT", size="large"), '"size": "large"'),
        (processor("ViT", resample=9), '"resample": 9'),
        (processor("ViT", image_std=[0, 1, 1]), '"image_std"'),
        (processor("Detr", size={"shortest_edge": 8}), '"size"'),
        ({"image_processor_type": "ViTImageProcessorFast", "do_pad": True}, '"do_pad"'),
        ({"size": 40, "crop_size": 32}, '"image_processor_type"'),
        ({"pretrained_cfg": {"crop_mode": "corner"}}, '"crop_mode"'),
        ([], "not the config of an image processor"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(tool, config, cause):
    write_model("1, 3, 8, 8")
    write_images([(8, 8)])
    write_config(config)
    error = refusal(tool)
    assert cause in error and "preprocessor_config.json" in error and "--preprocess" in error
    assert fed(tool, "--preprocess", "unit")


@pytest.mark.parametrize(
    ("config", "size"),
    [(processor("ViT", size=32), "32x32"), (processor("Detr", size=edges(30, 60)), "40x30")],
)
def test_a_size_that_the_model_does_not_take_is_refused(tool, config, size):
    write_model("1, 3, 24, 24")
    images = write_images([(160, 120)])
    write_config(config)
    error = refusal(tool)
    assert size in error and "--resize" in error
    actual = fed(tool, "--resize", "stretch")
    write_config(config | {"size": sides(24, 24)})
    assert_match(actual, by_transformers(images))


@pytest.mark.parametrize(
    "contents",
    ['{"feature_extractor_type": "ASTFeatureExtractor", "sampling_rate": 16000}', "{broken"],
)
def test_arrays_need_no_image_config(tool, contents):
    write_model("1, 1, 8, 8")
    Path("preprocessor_config.json").write_text(contents)
    np.save("x.npy", np.ones((1, 1, 8, 8), np.float32))
    assert tool.run("run", "model.onnx", "--data", "x.npy").returncode == 0


def evaluated(image, size, share, mode="center", resample="bilinear", mean=MEAN, std=STD):
    """The evaluation transform of timm, which for "center" is torchvision's Resize and CenterCrop.
    `size` is (width, height)."""
    target = [math.floor(side / share) for side in size]
    ratios = [own / side for own, side in zip(image.size, target, strict=True)]
    if mode == "squash":
        scaled = target
    elif mode == "center" and target[0] == target[1]:
        scaled = [int(target[0] * own / min(image.size)) for own in image.size]
    else:
        scaled = [round(own / (max if mode == "border" else min)(ratios)) for own in image.size]
    corner = [
        (side - own) // 2 if side > own else -round((own - side) / 2)
        for own, side in zip(scaled, size, strict=True)
    ]
    fill = tuple(round(255 * value) for value in mean) if mode == "border" else 0
    canvas = Image.new("RGB", size, fill)
    canvas.paste(image.resize(scaled, Image.Resampling[resample.upper()]), corner)
    return ((np.asarray(canvas) / 255 - mean) / std).transpose(2, 0, 1)[None]


@pytest.mark.parametrize("shape", ["1, 3, 224, 224", FREE])
def test_imagenet_resizes_to_256_and_crops(tool, shape):
    write_model(shape)
    expected = [evaluated(image, (224, 224), 224 / 256) for image in write_images()]
    assert_match(fed(tool, "--preprocess", "imagenet"), expected, 100)


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ("", (0.875,)),
        ("--crop-share 1", (1,)),
        ("--crop-share 95% --interpolation bicubic", (0.95, "center", "bicubic")),
        ("--resize stretch", (1, "squash")),
        ("--resize stretch --crop-share 0.8 --interpolation lanczos", (0.8, "squash", "lanczos")),
    ],
)
def test_flags_choose_the_crop_and_the_filter(tool, options, rule):
    write_model("1, 3, 30, 41")
    expected = [evaluated(image, (41, 30), *rule) for image in write_images()]
    assert_match(fed(tool, "--preprocess", "imagenet", *options.split()), expected, 100)


def letterboxed(image, size, preset):
    """As YOLOX and Ultralytics do it, with OpenCV's filter in floating point."""
    ratio = min(side / own for side, own in zip(size, image.size, strict=True))
    width, height = ((int if preset == "yolox" else round)(own * ratio) for own in image.size)
    levels = np.asarray(image, float)
    zoom = (height / image.height, width / image.width, 1)
    scaled = ndimage.zoom(levels, zoom, order=1, mode="nearest", grid_mode=True)
    left, top = (0, 0) if preset == "yolox" else ((size[0] - width) // 2, (size[1] - height) // 2)
    canvas = np.full((size[1], size[0], 3), 114.0)
    canvas[top : top + height, left : left + width] = scaled
    return canvas.transpose(2, 0, 1)[None]


@pytest.mark.parametrize(("shape", "size"), [("1, 3, 52, 64", (64, 52)), (FREE, (640, 640))])
def test_the_yolo_presets_letterbox_as_their_makers_do(tool, shape, size):
    write_model(shape)
    images = write_images([*SIZES, (49, 30)])  # 49 * (64 / 49) is just under 64.
    for image, got in zip(images, fed(tool, "--preprocess", "yolox"), strict=True):
        assert np.abs(got[:, ::-1] - letterboxed(image, size, "yolox")).max() < 1
    for image, got in zip(images, fed(tool, "--preprocess", "yolo"), strict=True):
        assert np.abs(got * 255 - letterboxed(image, size, "yolo")).max() < 1


def write_timm_config(**keys):
    common = {"tag": "in1k", "mean": [0.4, 0.5, 0.6], "std": STD, "interpolation": "bicubic"}
    write_config({"architecture": "resnet18", "pretrained_cfg": common | keys}, "config.json")


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
@pytest.mark.parametrize(("size", "share"), [((32, 32), 0.95), ((40, 28), 0.875), ((33, 33), 1.15)])
def test_the_config_of_timm_is_followed(tool, mode, size, share):
    write_model()
    write_timm_config(input_size=[3, size[1], size[0]], crop_pct=share, crop_mode=mode)
    rule = (size, share, mode, "bicubic", [0.4, 0.5, 0.6])
    expected = [evaluated(image, *rule) for image in write_images()]
    assert_match(fed(tool), expected, 100)


def test_a_model_of_timm_may_have_its_test_size(tool):
    write_timm_config(
        input_size=[3, 32, 32], crop_pct=0.9, test_input_size=[3, 40, 40], test_crop_pct=1.0
    )
    images = write_images()
    rule = ("center", "bicubic", [0.4, 0.5, 0.6])
    write_model("1, 3, 40, 40")
    assert_match(fed(tool), [evaluated(image, (40, 40), 1, *rule) for image in images], 100)
    write_model("1, 3, 48, 48")
    assert "32x32" in refusal(tool)
    expected = [evaluated(image, (48, 48), 0.9, *rule) for image in images]
    assert_match(fed(tool, "--resize", "crop"), expected, 100)


def test_the_config_of_a_transformers_model_is_not_timms(tool):
    write_model("1, 3, 8, 8")
    write_images([(8, 8)])
    write_config({"architectures": ["ViTModel"], "model_type": "vit"}, "config.json")
    assert "never guessed" in refusal(tool)


def test_a_symbolic_side_keeps_the_proportions(tool):
    write_model("1, 3, 32, W")
    (image,) = write_images([(200, 50)])
    expected = evaluated(image, (128, 32), 1, "squash", mean=[0] * 3, std=[1] * 3)
    assert_match(fed(tool, "--preprocess", "unit"), [expected], 100)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--preprocess raw --std 0.229", "--preprocess unit"),
        ("--preprocess raw --mean 0.5", "--preprocess unit"),
        ("--preprocess unit --crop-share 87.5", "from 0.1 to 1"),
        ("--preprocess unit --crop-share nan", "from 0.1 to 1"),
        ("--preprocess unit --crop-share 0.9", "--shape"),
        ("--preprocess unit --interpolation cubic", "bicubic"),
        ("--interpolation bicubic", "--interpolation refines --preprocess"),
    ],
)
def test_flags_that_make_no_sense_are_refused(tool, options, cause):
    write_model()
    write_images([(8, 8)])
    assert cause in refusal(tool, *options.split())


def test_the_flags_are_recorded_replayed_and_given_to_one_model(tool):
    graph = "(float[1, 3, 8, 8] x) => (float[1, 16, 6, 6] y) { y = Conv(x, w) }"
    onnx.save(make(graph, w=weight(16, 3, 3, 3)), "model.onnx")
    write_images([(20, 15)] * 40)
    data = ["--data", "images", "--preprocess", "imagenet"]
    write_config({"crop-share": 0.8, "interpolation": "box"}, "options.json")
    words = ["--config", "options.json", "--formats", "w8", "--pick", "smallest", "-o", "out"]
    record = tool.json("tune", "model.onnx", *data, *words)
    used = record["data"]["preprocess"]
    assert (used["crop_share"], used["interpolation"]) == (0.8, "box")
    assert "--crop-share 0.8 --interpolation box" in json.dumps(record)
    plain = tool.json("quantize", "model.onnx", "--to", "w8", *data)["data"]
    assert plain["preprocess"]["crop_share"] == 0.875 and plain["hash"] != record["data"]["hash"]

    pair = ["diff", "model.onnx", "model.onnx", *data, "--min-sqnr", 60]
    shared = ["--crop-share", 0.5, "--interpolation", "box"]
    assert tool.run(*pair, *shared, "--for", "2:preprocess=imagenet").returncode == 0
    for own in ("2:crop-share=1", "2:interpolation=lanczos"):
        assert tool.run(*pair, *shared, "--for", own).returncode == 1


def test_grey_is_pillows(tool):
    write_model("1, 1, H, W")
    (image,) = write_images([(160, 120)])
    assert (fed(tool, "--preprocess", "raw")[0] == np.asarray(image.convert("L"))).all()


def test_an_interlaced_png_of_sixteen_bits_keeps_its_pixels(tool):
    """Pillow cannot write one."""
    levels = np.random.default_rng(0).integers(0, 2**16, (11, 13, 3)).astype(">u2")
    passes = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2)]
    rows = [row for x, y, dx, dy in [*passes, (0, 1, 1, 2)] for row in levels[y::dy, x::dx]]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 13, 11, 16, 2, 0, 0, 1),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    body = b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    Path("images").mkdir()
    Path("images/a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + body)
    write_model("1, H, W, 3")
    assert (fed(tool, "--preprocess", "raw")[0] == np.asarray(Image.open("images/a.png"))).all()
