"""YOLOX's mAP by OpenCV, stock onnxruntime and pycocotools. It shares no code with onnxtune."""

import contextlib
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SIDE = 416
LEAST_SCORE, SUPPRESSED_AT, MOST_BOXES = 0.001, 0.65, 300
CELLS = np.array(
    [(x, y, s) for s in (8, 16, 32) for y in range(SIDE // s) for x in range(SIDE // s)]
)
Json = dict[str, Any]


class Picture:
    """An image as YOLOX takes it, with its objects: a class from 0, a box, and 1 for a crowd."""

    def __init__(self, path: Path) -> None:
        image: Any = cv2.imread(str(path))
        self.height, self.width = image.shape[:2]
        self.ratio = SIDE / max(self.height, self.width)
        small = cv2.resize(image, (int(self.width * self.ratio), int(self.height * self.ratio)))
        canvas = np.full((SIDE, SIDE, 3), 114, np.float32)
        canvas[: small.shape[0], : small.shape[1]] = small
        self.feed = {"images": canvas.transpose(2, 0, 1)[None].copy()}
        self.objects: list[tuple[int, list[float], int]] = []

    def detections(self, output: Any) -> Any:
        """Rows of a box, a score and a class."""
        rows, strides = output[0].astype(float), CELLS[:, 2:]
        sizes = np.exp(rows[:, 2:4]) * strides
        boxes = np.hstack([(rows[:, :2] + CELLS[:, :2]) * strides - sizes / 2, sizes]) / self.ratio
        scores, classes = rows[:, 4] * rows[:, 5:].max(1), rows[:, 5:].argmax(1)
        kept = cv2.dnn.NMSBoxesBatched(boxes, scores, classes, LEAST_SCORE, SUPPRESSED_AT)
        return np.column_stack([boxes, scores, classes])[np.array(kept, int)[:MOST_BOXES]]


def read_coco(folder: Path) -> list[Picture]:
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(folder / "instances.json")
    ids, pictures = sorted(coco.cats), []
    for image in coco.imgs.values():
        pictures.append(picture := Picture(folder / "images" / image["file_name"]))
        for one in coco.imgToAnns[image["id"]]:
            picture.objects.append((ids.index(one["category_id"]), one["bbox"], one["iscrowd"]))
    return pictures


def mean_average_precision(session: Any, pictures: Iterable[Picture]) -> float:
    truth = COCO()
    objects: list[Json] = []
    found = []
    for image, picture in enumerate(pictures):
        for number, box, crowd in picture.objects:
            entry = {"image_id": image, "category_id": number, "bbox": box, "iscrowd": crowd}
            objects.append(entry | {"id": len(objects) + 1, "area": box[2] * box[3]})
        found.append(np.insert(picture.detections(session.run(None, picture.feed)[0]), 0, image, 1))
    if not objects or not len(rows := np.vstack(found)):
        return 0
    truth.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(found))],
        "categories": [{"id": number} for number in {one["category_id"] for one in objects}],
        "annotations": objects,
    }
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(rows), "bbox")
        evaluation.params.areaRng = evaluation.params.areaRng[:1]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"][..., -1]
    return float(precision[precision >= 0].mean())
