"""Tiny models of each task, with labelled samples. A model looks its outputs up in tables by the
number that a sample holds, so a test knows every prediction, and rounding a table harms them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from judge import make
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers, processors

SIDE, WIDTH, HEIGHT = 64, 96, 80
CELLS = [(x, y, s) for s in (8, 16, 32) for y in range(SIDE // s) for x in range(SIDE // s)]
CATEGORIES = [{"id": i, "name": name} for i, name in [(3, "ant"), (5, "bee"), (9, "<b>moth")]]
PRESETS = {
    "yolox": ["--preprocess", "yolox"],
    "yolov5": ["--preprocess", "yolo"],
    "yolov8": ["--preprocess", "yolo"],
} | dict.fromkeys(["ssd", "detr", "boxes"], ("--preprocess", "unit", "--resize", "stretch"))


def write_images(count):
    Path("images").mkdir()
    for number in range(count):
        pixels = np.random.default_rng(number).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
        pixels[30:56, 34:62] = number
        Image.fromarray(pixels).save(f"images/{number:03}.png")


def image_model(tables, scale=255):
    """`scale` takes a pixel of the input back to its grey level."""
    outputs = ", ".join(f"float{[1, *t.shape[1:]]} {name}" for name, t in tables.items())
    lookups = " ".join(
        f"{name}_row = Gather({name}_table, number) {name} = Reshape({name}_row, {name}_shape)"
        for name in tables
    )
    graph = f"""(float[1, 3, {SIDE}, {SIDE}] x) => ({outputs}) {{
        pixel = GatherND(x, place)  level = Mul(pixel, scale)  whole = Round(level)
        number = Cast<to = 7>(whole)  {lookups} }}"""
    constants = {"place": np.array([[0, 0, 31, 32]]), "scale": np.array(scale, np.float32)}
    for name, table in tables.items():
        rows = np.resize(table.reshape(len(table), -1), (256, table[0].size))
        constants[f"{name}_table"] = rows.astype(np.float32)
        constants[f"{name}_shape"] = np.array([1, *table.shape[1:]])
    return make(graph, **constants)


@dataclass
class Scene:
    """The objects of some images, and a proposal for each cell: some near them, most unsure."""

    annotations: list
    corners: np.ndarray
    classes: np.ndarray
    scores: np.ndarray

    @classmethod
    def random(cls, count):
        random = np.random.default_rng(0)
        starts = random.uniform(0, 45, (count, len(CELLS), 2))
        corners = np.concatenate([starts, starts + random.uniform(15, 34, starts.shape)], -1)
        classes = random.integers(0, 3, starts.shape[:2])
        scores = random.uniform(0.002, 0.2, classes.shape) ** 1.5 + 0.002
        annotations = []
        for image in range(count):
            for first in range(0, 3 * (image % 5), 3):
                box, crowd = corners[image, first].copy(), random.random() < 0.15
                near = slice(first, first + 3)
                corners[image, near] = box + random.normal(0, 1.5, (3, 4))
                classes[image, first + 1] = classes[image, first]
                scores[image, near] = random.uniform(0.05, 0.95, 3)
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image,
                        "category_id": CATEGORIES[classes[image, first]]["id"],
                        "bbox": [*box[:2], *(box[2:] - box[:2])],
                        "area": np.prod(box[2:] - box[:2]),
                        "iscrowd": int(crowd),
                    }
                )
        return cls(annotations, corners, classes, scores)

    def shaken(self, pixels):
        noise = np.random.default_rng(1).normal(0, pixels, self.corners.shape)
        return Scene(self.annotations, self.corners + noise, self.classes, self.scores)

    def write_labels(self):
        images = [
            {"id": i, "file_name": f"{i:03}.png", "width": WIDTH, "height": HEIGHT}
            for i in range(len(self.scores))
        ]
        coco = {"images": images, "annotations": self.annotations, "categories": CATEGORIES}
        Path("coco.json").write_text(json.dumps(coco | {"info": {}}))

    def model(self, detector):
        ratio = SIDE / WIDTH
        top = 0 if detector == "yolox" else round((SIDE - round(HEIGHT * ratio)) / 2 - 0.1)
        boxes = self.corners * ratio + [0, top, 0, top]
        if detector in ("ssd", "detr", "boxes"):
            boxes = self.corners / [WIDTH, HEIGHT, WIDTH, HEIGHT]
        centres, sizes = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
        score, own = self.scores[..., None], np.eye(3)[self.classes]
        cells = np.array(CELLS)
        raw = [centres / cells[:, 2:] - cells[:, :2], np.log(sizes / cells[:, 2:])]
        tables = {
            "yolox": {"y": [*raw, score**0.5, own * score**0.5]},
            "yolov5": {"y": [centres, sizes, score**0.5, own * score**0.5]},
            "yolov8": {"y": [centres, sizes, own * score]},
            "ssd": {"scores": [1 - score, own * score], "boxes": [boxes]},
            "detr": {
                "logits": [np.log(own * score + 1e-12), np.log(1 - score)],
                "pred_boxes": [centres, sizes],
            },
            "boxes": {"y": [boxes * SIDE, score, self.classes[..., None]]},
        }[detector]
        tables = {name: np.concatenate(parts, -1) for name, parts in tables.items()}
        if detector == "yolov8":
            tables["y"] = tables["y"].transpose(0, 2, 1)
        return image_model(tables, 1 if detector == "yolox" else 255)


def detector_files(detector, count=60):
    """Writes model.onnx and worse.onnx. Returns their scenes, and the flags for the samples."""
    scenes = {"model.onnx": Scene.random(count), "worse.onnx": Scene.random(count).shaken(2)}
    write_images(count)
    for name, scene in scenes.items():
        onnx.save(scene.model(detector), name)
        scene.write_labels()
    return scenes.values(), ["--data", "images", "--labels", "coco.json", *PRESETS[detector]]


def segmenter_files(count=40, classes=4, layout="NCHW"):
    """Returns the masks, the scores of both models, and the flags for the samples."""
    random = np.random.default_rng(0)
    coarse = random.integers(0, classes, (count, 16, 16))
    masks = coarse.repeat(HEIGHT // 16, 1).repeat(WIDTH // 16, 2).astype(np.uint8)
    masks[:, :3] = 255
    logits = 2 * np.eye(classes)[coarse].transpose(0, 3, 1, 2)
    logits = logits + random.normal(0, 1, logits.shape)
    both = [logits, logits + random.normal(0, 0.5, logits.shape)]
    write_images(count)
    Path("masks").mkdir()
    for number, mask in enumerate(masks):
        Image.fromarray(mask).save(f"masks/{number:03}.png")
    for name, scores in zip(["model.onnx", "worse.onnx"], both, strict=True):
        onnx.save(image_model({"logits": np.einsum(f"NCHW->{layout}", scores)}), name)
    return masks, both, ["--data", "images", "--labels", "masks", *PRESETS["ssd"]]


WORDS = [f"w{number}" for number in range(300)]
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "##s"]


def ids_of(words):
    """A word that ends in s is two tokens."""
    ids = [2]
    for word in words:
        ids += [len(SPECIAL) + WORDS.index(word.rstrip("s")), *[4] * word.endswith("s")]
    return [*ids, 3]


def sentences(count, seed=0):
    random = np.random.default_rng(seed)
    return [
        [
            word + "s" * (random.random() < 0.2)
            for word in random.choice(WORDS, random.integers(3, 9))
        ]
        for _ in range(count)
    ]


def text_files(columns, output, pooled=False, **config):
    """Writes both models beside a tokenizer. Returns their tables, with a row for each token."""
    vocabulary = {token: number for number, token in enumerate(SPECIAL + WORDS)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save("tokenizer.json")
    Path("config.json").write_text(json.dumps(config | {"model_type": "bert"}))
    random = np.random.default_rng(0)
    table = random.normal(0, 1, (len(vocabulary), columns))
    tables = [t.astype(np.float32) for t in (table, table + random.normal(0, 0.3, table.shape))]
    tail = "ReduceMean<axes = [1], keepdims = 0>" if pooled else "Identity"
    graph = f"""(int64[N, T] input_ids, int64[N, T] attention_mask)
        => (float[N, {"" if pooled else "T, "}{columns}] {output}) {{
        rows = Gather(table, input_ids)  {output} = {tail}(rows) }}"""
    for name, values in zip(["model.onnx", "worse.onnx"], tables, strict=True):
        onnx.save(make(graph, table=values), name)
    return tables


TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def tagger_files(count=150):
    """Returns the true tags, those of both models, and the flags for the samples."""
    tables = text_files(len(TAGS), "logits", id2label=dict(enumerate(TAGS)))
    texts, random = sentences(count), np.random.default_rng(1)
    given = [
        [[TAGS[table[ids_of([word])[1]].argmax()] for word in words] for words in texts]
        for table in tables
    ]
    truth = [
        [t if random.random() < 0.85 else str(random.choice(TAGS)) for t in s] for s in given[0]
    ]
    lines = ["\n".join(map("{} {}".format, *pair)) for pair in zip(texts, truth, strict=True)]
    Path("tags.conll").write_text("\n\n".join(lines) + "\n")
    return truth, given, ["--data", "tags.conll"]


def classifier_files(classes, multi_label=False, count=300):
    """Returns the true classes, those of both models, and the flags for the samples."""
    names = [f"topic {chr(ord('z') - number)}" for number in range(classes)]
    kind = {"problem_type": "multi_label_classification"} if multi_label else {}
    tables = text_files(classes, "logits", True, id2label=dict(enumerate(names)), **kind)
    texts = sentences(count)
    logits = [np.array([table[ids_of(words)].mean(0) for words in texts]) for table in tables]
    noisy = logits[0] + np.random.default_rng(1).normal(0, 0.15, logits[0].shape)
    truth, *given = (s > 0 if multi_label else s.argmax(1) for s in [noisy, *logits])
    with Path("texts.jsonl").open("w") as file:
        for words, label in zip(texts, truth, strict=True):
            named = np.array(names)[label].tolist()
            print(json.dumps({"text": " ".join(words), "label": named}), file=file)
    return truth, given, ["--data", "texts.jsonl"]


def embedder_files(pool, count=200):
    """Returns the pairs' scores, the cosines of both models, and the flags for the samples."""
    tables = text_files(48, "last_hidden_state")
    pairs = list(zip(sentences(count), sentences(count, seed=1), strict=True))

    def cosine(table, pair):
        first, second = (pool(table[ids_of(words)].astype(float)) for words in pair)
        return first @ second / np.linalg.norm(first) / np.linalg.norm(second)

    given = [np.array([cosine(table, pair) for pair in pairs]) for table in tables]
    noisy = given[0] / given[0].std() + np.random.default_rng(1).normal(0, 0.5, count)
    truth = np.round(noisy - noisy.min(), 1)
    rows = [f"{' '.join(a)},{' '.join(b)},{s}" for (a, b), s in zip(pairs, truth, strict=True)]
    Path("pairs.csv").write_text("\n".join(["sentence1,sentence2,score", *rows]) + "\n")
    return truth, given, ["--data", "pairs.csv"]
