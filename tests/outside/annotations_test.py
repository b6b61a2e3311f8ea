"""Boxes and masks reach the commands, and what is wrong with them stops each in one line."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import make, weight
from PIL import Image

COUNT = 12
COMMANDS = {
    "quantize": ["quantize", "model.onnx", "--to", "w8", "-o", "out.onnx", "--preprocess", "yolo"],
    "diff": ["diff", "model.onnx", "model.onnx", "--preprocess", "yolo"],
}


@pytest.fixture(autouse=True)
def files(tool):
    graph = "(float[1, 3, 8, 8] x) => (float[1, 16, 6, 6] y) { y = Conv(x, w) }"
    onnx.save(make(graph, w=weight(16, 3, 3, 3)), "model.onnx")
    Path("images").mkdir()
    for number in range(COUNT):
        pixels = np.random.default_rng(number).integers(0, 256, (16, 20, 3), np.uint8)
        Image.fromarray(pixels).save(f"images/{number}.{['jpg', 'png', 'webp', 'bmp'][number % 4]}")


def write_coco(box, count=COUNT, encoding="utf-8"):
    paths = sorted(Path("images").iterdir())[:count]
    images = [{"id": p.stem, "file_name": p.name, "width": 20, "height": 16} for p in paths]
    boxes = [{"id": 9, "image_id": "0", "category_id": 1, "bbox": box}]
    coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "café"}]}
    Path("coco.json").write_text(json.dumps(coco, ensure_ascii=False), encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_the_images_of_a_coco_file_are_used(tool, encoding):
    write_coco([1, 1, 5, 5], COUNT - 2, encoding)
    record = tool.json(*COMMANDS["diff"], "--data", "images", "--labels", "coco.json")
    assert record["data"]["samples"] == COUNT - 2
    assert "skipped 2 samples without a label" in " ".join(record["warnings"])


@pytest.mark.parametrize("command", COMMANDS)
def test_a_box_outside_its_image_is_named(tool, command):
    write_coco([1, 1, 50, 5])
    error = tool.error(*COMMANDS[command], "--data", "images", "--labels", "coco.json")
    assert "coco.json: annotation 9" in error and "outside images/0.jpg, which is 20x16" in error


@pytest.mark.parametrize("command", COMMANDS)
def test_labels_beside_the_images_can_be_passed_over(tool, command):
    Path("labels").mkdir()
    Path("labels/3.txt").write_text("0 10 8 4 4\n")
    error = tool.error(*COMMANDS[command], "--data", "images")
    assert "labels/3.txt: line 1" in error and "--no-labels" in error
    tool.json(*COMMANDS[command], "--data", "images", "--no-labels")


def test_a_damaged_image_is_skipped_whatever_its_labels(tool):
    write_coco([1, 1, 5, 5])
    Path("images/0.jpg").write_bytes(b"\xff\xd8 damaged")
    record = tool.json(*COMMANDS["diff"], "--data", "images", "--labels", "coco.json")
    assert record["data"]["samples"] == COUNT - 1
    assert "0.jpg: is a" in " ".join(record["warnings"])
