"""Labels as people keep them. The model gets every sample right, so accuracy shows a mismatch."""

import json
import unicodedata
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import make
from PIL import Image

CLASSES = np.random.default_rng(0).permutation(44) % 4
NAMES = ["ant", "bee", "café", "dog"]


def pixels(index):
    """The brightest row is the class."""
    levels = np.random.default_rng(index).integers(0, 120, (4, 4), np.uint8)
    levels[CLASSES[index]] += 130
    return levels


def feeds():
    return np.stack([pixels(i)[None] for i in range(len(CLASSES))]).astype(np.float32)


def save_models(batch="N"):
    graph = f"""(float[{batch}, 1, 4, 4] x) => (float[{batch}, 4] y) {{
        f = Flatten(x)  z = MatMul(f, w)  y = Softmax(z) }}"""
    for name, scale in [("a.onnx", 100), ("b.onnx", 101)]:
        onnx.save(make(graph, w=np.repeat(np.eye(4, dtype=np.float32), 4, axis=0) / scale), name)


def save_images(pattern="images/{i:02}.png", form="NFC"):
    names = [pattern.format(i=i, name=NAMES[c]) for i, c in enumerate(CLASSES)]
    for index, name in enumerate(names):
        path = Path(unicodedata.normalize(form, name))
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels(index)).save(path)
    return names


def table(names, classes=CLASSES):
    return "".join(f"{name},{label}\n" for name, label in zip(names, classes, strict=True))


def words(data, *more):
    preprocess = [] if "np" in data else ["--preprocess", "raw"]
    return ["diff", "a.onnx", "b.onnx", "--data", data, *preprocess, *more]


def scored(tool, data, *more):
    """The number of samples, all of which must be right, and the warnings."""
    record = tool.json(*words(data, *more))
    assert record["comparisons"][-1]["reference_accuracy"] == 1, record["warnings"]
    return record["data"]["samples"], " ".join(record["warnings"])


@pytest.fixture(autouse=True)
def models(tool):
    save_models()


def test_a_fixed_batch_gets_the_label_of_each_row(tool):
    save_models(batch=8)
    names = save_images()
    np.save("x.npy", feeds())
    np.save("classes.npy", np.eye(4)[CLASSES])
    np.savetxt("classes.txt", CLASSES)
    Path("list.txt").write_text("\n".join(names))
    Path("by_name.csv").write_text(table(names[::-1], CLASSES[::-1]))
    Path("by_index.csv").write_text("id,label\n" + table(np.arange(44.0)))
    for data, labels in [
        ("images", "by_name.csv"),
        ("list.txt", "classes.txt"),
        ("x.npy", "by_index.csv"),
        ("x.npy", "classes.npy"),
    ]:
        assert scored(tool, data, "--labels", labels)[0] == 5


@pytest.mark.parametrize("label", [int, NAMES.__getitem__, np.eye(4).__getitem__])
def test_each_archive_may_hold_its_label(tool, label):
    Path("npz").mkdir()
    for index, x in enumerate(feeds()):
        np.savez(f"npz/{index}.npz", x=x, **({"label": label(CLASSES[index])} if index else {}))
    count, warnings = scored(tool, "npz")
    assert count == 43 and "1 sample without a label: npz/0.npz" in warnings


def test_an_archive_may_hold_a_batch_or_other_targets(tool):
    Path("npz").mkdir()
    for i in range(0, 44, 4):
        np.savez(f"npz/{i}.npz", x=feeds()[i : i + 4], y=np.eye(4)[CLASSES[i : i + 4]])
    assert scored(tool, "npz") == (11, "")
    for target in [np.ones((80, 80), np.uint8), np.float32(0.5)]:
        for index, x in enumerate(feeds()):
            np.savez(f"npz/{index}.npz", x=x, y=target)
        assert tool.json(*words("npz"))["warnings"] == []


def test_a_sample_without_a_label_costs_only_itself(tool):
    names = save_images()
    classes = [*CLASSES[:5], "", *CLASSES[6:]]
    Path("list.csv").write_text(table(names, classes))
    Path("short.csv").write_text(table(names[2:], ["NA", *CLASSES[3:]]))
    Path("classes.txt").write_text("\n".join(map(str, classes)))
    np.save("x.npy", feeds())
    assert scored(tool, "list.csv") == (43, "skipped 1 sample without a label: images/05.png")
    assert scored(tool, "images", "--labels", "list.csv")[0] == 43
    assert scored(tool, "images", "--labels", "short.csv")[0] == 41
    assert scored(tool, "x.npy", "--labels", "classes.txt")[0] == 43
    assert scored(tool, "list.csv", "--samples", "20", "--for", "2:mean=1")[0] == 20


def test_a_table_for_other_samples_is_refused(tool):
    Path("few.csv").write_text(table(save_images()[:9], CLASSES[:9]))
    assert "35 of the 44" in tool.error(*words("images", "--labels", "few.csv"))
    np.save("x.npy", feeds())
    Path("from_one.csv").write_text("id,label\n" + table(range(1, 45)))
    assert "count from 0" in tool.error(*words("x.npy", "--labels", "from_one.csv"))


def test_classes_may_lie_below_splits(tool):
    save_images("set/train/{name}/{i}.png")
    for name in NAMES:
        moved = next(Path("set/train", name).iterdir())
        folder = Path("set/val", unicodedata.normalize("NFD", name))
        folder.mkdir(parents=True)
        moved.rename(folder / moved.name)
    assert scored(tool, "set") == (44, "")
    Image.new("L", (4, 4)).save("set/overview.png")
    assert scored(tool, "set") == (44, "skipped 1 sample without a label: set/overview.png")


@pytest.mark.parametrize(("disk", "written"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_match_however_they_are_composed(tool, disk, written):
    names = save_images("été/crème {i}.png", disk)
    Path("list.csv").write_text(unicodedata.normalize(written, table(names)))
    assert scored(tool, "list.csv") == (44, "")
    assert scored(tool, unicodedata.normalize(disk, "été"), "--labels", "list.csv") == (44, "")


def test_another_encoding_is_named(tool):
    Path("list.csv").write_text(table(save_images("images/{name}{i}.png")), encoding="cp1252")
    assert "not UTF-8" in tool.error(*words("images", "--labels", "list.csv"))
    assert "not UTF-8" in tool.error(*words("list.csv"))


def test_labels_may_be_json(tool):
    pairs = list(zip(save_images(), CLASSES.tolist(), strict=True))
    for contents in [dict(pairs), [{"file": name, "label": NAMES[c]} for name, c in pairs]]:
        Path("labels.json").write_text(json.dumps(contents, indent=2))
        assert scored(tool, "images", "--labels", "labels.json") == (44, "")


def test_a_subset_numbers_class_names_as_the_whole_does(tool):
    save_images("set/{name}/{i}.png")
    assert scored(tool, "set", "--samples", "2")[0] == 2


def test_a_config_may_spell_numbers_and_names_otherwise(tool):
    save_images("set/{name}/{i}.png")
    Path("c.json").write_text('{"samples": 30.0, "seed": "1e1", "preprocess": "UNIT"}')
    command = ["diff", "a.onnx", "b.onnx", "--data", "set"]
    clean = tool.json(*command, "--samples", 30, "--seed", 10, "--preprocess", "unit")
    assert tool.json(*command, "--config", "c.json")["data"] == clean["data"]
    for word in ["30.5", "1.000"]:
        assert "whole number" in tool.error(*command, "--samples", word)
