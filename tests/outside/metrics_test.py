"""Each metric of a task equals the field's own code on the same predictions, and is a figure in
eval, a gate in diff and mutate, and a budget in tune."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
import task_models as tasks
from judge import dense, run, samples
from PIL import Image
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.stats import spearmanr
from seqeval.metrics import f1_score as entity_f1
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score

BOTH = ["model.onnx", "worse.onnx"]
SUPPRESSED_AT = {"yolox": 0.65, "yolov5": 0.65, "yolov8": 0.65, "ssd": 0.45, "detr": 1, "boxes": 1}


def expect_figures(tool, flags, **expected):
    """`expected` has the figures of both models, by metric."""
    first, second = tool.json("eval", *BOTH, *flags)["results"]
    for name, (reference, value) in expected.items():
        assert reference - value > 0.005
        figures = [first["metrics"][name], second["metrics"][name], second["drops"][name]]
        for figure, right in zip(figures, [reference, value, reference - value], strict=True):
            assert figure["value"] == pytest.approx(right, abs=1e-4), name
            assert figure["low"] < right < figure["high"]


def coco_figures(scene, suppressed_at):
    found = []
    for image, corners in enumerate(scene.corners):
        boxes = np.concatenate([corners[:, :2], corners[:, 2:] - corners[:, :2]], 1)
        classes, kept = scene.classes[image], []
        clash = (mask.iou(boxes, boxes, [0] * len(boxes)) > suppressed_at) & (
            classes == classes[:, None]
        )
        for i in np.argsort(-scene.scores[image]):
            if not clash[i, kept].any():
                kept.append(i)
                found.append([image, *boxes[i], scene.scores[image, i], classes[i]])
    results = np.array(found)
    results[:, 6] = [tasks.CATEGORIES[int(number)]["id"] for number in results[:, 6]]
    truth = COCO("coco.json")
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[:2]


@pytest.mark.parametrize("detector", SUPPRESSED_AT)
def test_map_is_that_of_pycocotools(tool, detector):
    scenes, flags = tasks.detector_files(detector)
    figures = np.array([coco_figures(scene, SUPPRESSED_AT[detector]) for scene in scenes])
    expect_figures(tool, [*flags, "--detector", detector], map=figures[:, 0], map50=figures[:, 1])
    assert tool.json("eval", "model.onnx", *flags)["results"][0]["scoring"]["detector"] == detector


@pytest.mark.parametrize(
    ("classes", "layout"), [(4, "NCHW"), (16, "NCHW"), (20, "NCHW"), (20, "NHWC")]
)
def test_miou_is_that_of_a_confusion_matrix(tool, classes, layout):
    masks, both, flags = tasks.segmenter_files(12, classes, layout)

    def miou(scores):
        size = (tasks.WIDTH, tasks.HEIGHT)
        planes = scores.reshape(-1, 16, 16).astype(np.float32)
        large = [Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR) for plane in planes]
        given = np.array(large).reshape(len(masks), -1, *masks.shape[1:]).argmax(1)
        counts = confusion_matrix(masks[masks != 255], given[masks != 255])
        return np.mean(counts.diagonal() / (counts.sum(0) + counts.sum(1) - counts.diagonal()))

    expect_figures(tool, flags, miou=map(miou, both))


def test_a_map_of_classes_is_measured_on_black_and_white_masks(tool):
    masks, _, flags = tasks.segmenter_files(12, 2)
    masks[:, :3] = masks[:, 3:4]
    for number, own in enumerate(masks):
        Image.fromarray(own * 255).save(f"masks/{number:03}.png")
    right = masks[:, ::5, ::6].astype(float)
    stray = right.copy()
    stray[0, 0, 0] = 2**30
    for name, table in {"model": right, "blank": 0 * right, "stray": stray}.items():
        model = tasks.image_model({"z": table})
        model.graph.node.append(onnx.helper.make_node("Cast", ["z"], ["y"], to=7))
        model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 7, [1, 16, 16]))
        onnx.save(model, f"{name}.onnx")
    first, blank = tool.json("eval", "model.onnx", "blank.onnx", *flags)["results"]
    assert first["metrics"]["miou"]["value"] == 1
    assert blank["metrics"]["miou"]["value"] == pytest.approx(np.mean(masks == 0) / 2)
    gate = tool.json("diff", "model.onnx", "stray.onnx", *flags, "--max-drop", "miou=40%")
    assert gate["keeps_budget"]


@pytest.mark.parametrize(("classes", "average"), [(2, "binary"), (7, "macro"), (5, "micro")])
def test_accuracy_and_f1_are_those_of_scikit_learn(tool, classes, average):
    truth, given, flags = tasks.classifier_files(classes, multi_label=average == "micro")
    expect_figures(
        tool,
        flags,
        accuracy=map(partial(accuracy_score, truth), given),
        f1=map(partial(f1_score, truth, average=average), given),
    )


def test_rows_of_zeros_and_ones_are_the_labels_of_a_multi_label_model(tool):
    feeds = samples(1, 64, count=100)
    tool.save(dense("y = Sigmoid(z)"))
    given = np.concatenate([outputs[0] for outputs in run("model.onnx", feeds)]) > 0.5
    truth = given ^ (np.random.default_rng(0).random(given.shape) < 0.02)
    np.savez("all.npz", x=np.concatenate([feed["x"] for feed in feeds]), labels=truth.astype(int))
    metrics = tool.json("eval", "model.onnx", "--data", "all.npz")["results"][0]["metrics"]
    assert metrics["f1"]["value"] == pytest.approx(f1_score(truth, given, average="micro"))
    assert metrics["accuracy"]["value"] == pytest.approx(accuracy_score(truth, given))


def test_entity_f1_is_that_of_seqeval(tool):
    truth, given, flags = tasks.tagger_files()
    expect_figures(tool, flags, f1=map(partial(entity_f1, truth), given))


@pytest.mark.parametrize("pooling", ["mean", "max"])
def test_spearman_is_that_of_scipy_with_the_models_pooling(tool, pooling):
    truth, given, flags = tasks.embedder_files(partial(getattr(np, pooling), axis=0))
    Path("1_Pooling").mkdir()
    Path("1_Pooling/config.json").write_text(json.dumps({f"pooling_mode_{pooling}_tokens": True}))
    expect_figures(tool, flags, spearman=[spearmanr(truth, own).statistic for own in given])


FILES = {
    "map": partial(tasks.detector_files, "yolox", 100),
    "map50": partial(tasks.detector_files, "ssd", 100),
    "miou": partial(tasks.segmenter_files, 80),
    "accuracy": partial(tasks.classifier_files, 48),
    "f1": tasks.tagger_files,
    "spearman": partial(tasks.embedder_files, partial(np.mean, axis=0)),
}


@pytest.mark.parametrize("metric", FILES)
def test_a_metric_is_a_gate_and_a_budget(tool, metric):
    flags = FILES[metric]()[-1]
    drop = tool.json("eval", *BOTH, *flags)["results"][1]["drops"][metric]["value"]

    def budget(share):
        return [*flags, "--max-drop", f"{metric}={100 * share * drop}%"]

    assert tool.json("diff", *BOTH, *budget(1.01))["keeps_budget"]
    assert "drop" in tool.error("diff", *BOTH, *budget(0.99), status=1)
    assert "certified" in tool.error("diff", *BOTH, *budget(1.01), "--confidence", "95%", status=1)

    mutants = tool.json("mutate", "model.onnx", *budget(0.5), "--count", "4", "-o", "mutants")
    assert "caught" in json.dumps([mutant["runs"] for mutant in mutants["mutants"]])

    record = tool.json("tune", "model.onnx", *budget(0.5), "--pick", "smallest", "-o", "out")
    pick = record["picks"]["smallest"]
    assert pick["size_ratio"] < 0.6
    assert pick["fidelity"][f"{metric}_drop"]["estimate"] <= drop / 2
    after = tool.json("eval", "model.onnx", "out/smallest.onnx", *flags)["results"][1]
    assert after["drops"][metric]["value"] <= drop


def test_too_few_samples_are_named_before_the_search(tool):
    flags = tasks.detector_files("yolox")[-1]
    words = ["tune", "model.onnx", *flags, "--max-drop", "map=2%", "--confidence", "95%"]
    # On so few images, any coarser format may fail by chance.
    done = tool.run(*words, "--formats", "w16", "--pick", "smallest", "-o", "out")
    before_the_search = done.stderr.split("trying plan")[0]
    assert "19 held-out samples cannot certify" in before_the_search
    assert "samples in all" in before_the_search
    assert done.returncode == 1 and "insufficient" in done.stdout


def test_a_wrong_decoder_is_named(tool):
    flags = tasks.detector_files("yolox")[-1]
    for command in (["eval"], ["tune", "-o", "out", "--max-drop", "map=1%"]):
        for wrong in ("yolov5", "detr"):
            line = tool.error(*command, "model.onnx", *flags, "--detector", wrong)
            assert f"--detector {wrong}" in line


def test_a_class_beyond_the_model_is_named(tool):
    flags = tasks.detector_files("yolox")[-1]
    coco = json.loads(Path("coco.json").read_text())
    coco["categories"].append({"id": 12, "name": "wasp"})
    coco["annotations"][0]["category_id"] = 12
    Path("coco.json").write_text(json.dumps(coco))
    assert "'wasp' (12), which is beyond the model's 3 classes" in tool.error("eval", *BOTH, *flags)


def test_a_metric_of_another_task_is_refused(tool):
    flags = tasks.tagger_files()[-1]
    line = tool.error("tune", "model.onnx", *flags, "--max-drop", "map=1%", "-o", "out")
    assert "is for a detector" in line and line.endswith("have f1")


def test_a_ruined_model_is_read_as_the_first(tool):
    flags = tasks.detector_files("yolox")[-1]
    onnx.save(tasks.image_model({"y": np.zeros((1, len(tasks.CELLS), 8))}, 1), "ruined.onnx")
    first, ruined = tool.json("eval", "model.onnx", "ruined.onnx", *flags)["results"]
    assert ruined["metrics"]["map"]["value"] == 0
    assert ruined["drops"]["map"]["value"] == first["metrics"]["map"]["value"]


def test_detectors_of_two_families_are_each_read_by_their_own(tool):
    scenes, flags = tasks.detector_files("yolox")
    onnx.save(next(iter(scenes)).model("yolov5"), "other.onnx")
    record = tool.json("eval", "model.onnx", "other.onnx", *flags, "--for", "2:preprocess=yolo")
    first, second = record["results"]
    assert second["scoring"]["detector"] == "yolov5"
    assert second["metrics"]["map"]["value"] == pytest.approx(first["metrics"]["map"]["value"])
    assert not second["drops"] and "no paired drop" in record["warnings"][-1]


def test_classes_in_another_order_are_refused(tool):
    flags = tasks.classifier_files(3)[-1]
    config = json.loads(Path("config.json").read_text())
    config["id2label"] = dict(enumerate(reversed(config["id2label"].values())))
    Path("other").mkdir()
    Path("other/config.json").write_text(json.dumps(config))
    Path("worse.onnx").rename("other/worse.onnx")
    assert "another order" in tool.error("eval", "model.onnx", "other/worse.onnx", *flags)


def test_eval_needs_labels(tool):
    tool.save(dense(), samples(1, 64))
    assert "--labels" in tool.error("eval", "model.onnx", "--data", "data")
    assert "--data" in tool.error("eval", "model.onnx")


def test_each_model_gets_the_ids_of_its_own_tokenizer(tool):
    flags = tasks.classifier_files(3)[-1]
    tokenizer = json.loads(Path("tokenizer.json").read_text())
    order = [*range(5), *range(304, 4, -1)]
    vocabulary = tokenizer["model"]["vocab"]
    tokenizer["model"]["vocab"] = {token: order[number] for token, number in vocabulary.items()}
    model = onnx.load("model.onnx")
    table = onnx.numpy_helper.to_array(model.graph.initializer[0])[order]
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(table, "table"))
    Path("other").mkdir()
    onnx.save(model, "other/model.onnx")
    Path("other/tokenizer.json").write_text(json.dumps(tokenizer))
    first, second = tool.json("eval", "model.onnx", "other/model.onnx", *flags)["results"]
    assert first["metrics"] == second["metrics"]


@pytest.mark.parametrize(
    ("metric", "drawn"), [("map", ".frame .box"), ("miou", ".sides img"), ("f1", ".words mark")]
)
def test_pages_show_what_changed_in_the_tasks_own_terms(tool, page, metric, drawn):
    flags = FILES[metric]()[-1]
    tool.json("diff", *BOTH, *flags, "-o", "compared")
    budget = ["--max-drop", f"{metric}=30%", "--pick", "smallest"]
    tool.json("tune", "model.onnx", *flags, *budget, "-o", "tuned")
    for folder in ("compared", "tuned"):
        page.goto(Path(folder, "report.html").resolve().as_uri())
        assert page.locator(drawn).count() >= 2
        assert page.get_by_text("The classes that lost most").count() == 1
        assert page.locator("table b, .box b").filter(has_text="moth").count() == 0
