"""Each output is judged by what it means, with no labels."""

import numpy as np
import onnx
import pytest
import task_models as tasks
from judge import dense, make, normal, run, samples, sqnr, weight

TUNE = ["tune", "model.onnx", "--pick", "smallest", "-o", "out"]
DATA = ["--data", "data"]


def recurrent(growth=1.0):
    """Its output of one step does not depend on the layer that makes its state."""
    graph = """(float[1, 64] x, float[1, 64] state) => (float[1, 1] y, float[1, 64] next_state) {
        y = MatMul(state, head)  both = Add(x, state)  next_state = MatMul(both, w) }"""
    return make(graph, head=weight(64, 1), w=weight(64, 64) * np.float32(growth))


def recurrent_feeds():
    return [feed | {"state": normal(1, 64, seed=i)} for i, feed in enumerate(samples(1, 64))]


def named(output, tail="Identity"):
    graph = (
        f"(float[1, 64] x) => (float[1, 32] {output}) {{ z = MatMul(x, w) {output} = {tail}(z) }}"
    )
    return make(graph, w=weight(64, 32))


@pytest.mark.parametrize(
    ("model", "role", "limits"),
    [
        (named("y"), "values", {"min_sqnr": 30}),
        (named("y", "Softmax"), "classes", {"min_agreement": 0.98}),
        (named("logits"), "classes", {"min_agreement": 0.98}),
        (named("embedding"), "embedding", {"min_cosine": 0.99}),
        (named("y", "LpNormalization"), "embedding", {"min_cosine": 0.99}),
    ],
)
def test_a_role_is_shown_and_sets_the_default_budget(tool, model, role, limits):
    tool.save(model, samples(1, 64))
    assert tool.json("inspect", "model.onnx")["scoring"]["roles"] == [role]
    record = tool.json(*TUNE, *DATA)
    assert record["scoring"]["roles"] == [role]
    assert {key: record["budget"][key] for key in limits} == limits
    for words in (TUNE, ["diff", "model.onnx", "out/smallest.onnx"]):
        assert f"' as {role}." in tool.run(*words, *DATA).stdout


def test_a_given_role_overrides_the_inferred_one(tool):
    tool.save(dense(), samples(1, 64))
    record = tool.json(*TUNE, *DATA, "--role", "y=embedding")
    assert record["budget"]["min_cosine"] == 0.99
    assert "'z'" in tool.error(*TUNE, *DATA, "--role", "z=classes")
    assert "pixels needs" in tool.error("inspect", "model.onnx", "--role", "y=pixels")
    assert "ignores all" in tool.error(*TUNE, *DATA, "--role", "y=ignore")


def test_state_is_no_answer(tool):
    tool.save(recurrent(), recurrent_feeds())
    assert tool.json("inspect", "model.onnx")["scoring"]["roles"] == ["values", "state"]
    line = tool.error(*TUNE, *DATA, "--min-agreement", "98%")
    assert "'y'" in line and "'next_state' is state" in line


def test_state_is_judged_by_what_it_leads_to(tool):
    feeds = recurrent_feeds()
    tool.save(recurrent(), feeds)
    pick = tool.json(*TUNE, *DATA, "--min-sqnr", "35")["picks"]["smallest"]
    assert pick["size_ratio"] < 0.5

    def second_step(path):
        states = [outputs[1] for outputs in run(path, feeds)]
        fed_back = [feed | {"state": state} for feed, state in zip(feeds, states, strict=True)]
        return [outputs[:1] for outputs in run(path, fed_back)]

    assert 33 < sqnr(second_step("model.onnx"), second_step("out/smallest.onnx")) < 60


def selecting(tail, outputs, **constants):
    graph = f"""(float[1, 64] x) => ({outputs}) {{
        z = MatMul(x, w)  unit = Sigmoid(z)  rows = Reshape(unit, shape)
        scores = Gather<axis = 1>(rows, last)  {tail} }}"""
    shared = {"w": weight(64, 200 * 5), "shape": np.array([200, 5]), "last": np.array(4)}
    return make(graph, **shared, **constants)


SELECTIONS = {
    "sorted": selecting(
        "best, order = TopK(scores, k)  y = Gather(rows, order)", "float[40, 5] y", k=np.array([40])
    ),
    "varying": selecting(
        """corners = Slice(rows, zero, four, one)  boxes = Unsqueeze(corners, zero)
        each = Unsqueeze(scores, front)  kept = NonMaxSuppression(boxes, each, k, overlap, least)
        order = Gather<axis = 1>(kept, two)  y = Gather(rows, order)""",
        "float[K, 5] y",
        **{name: np.array([v]) for name, v in {"zero": 0, "one": 1, "four": 4, "k": 200}.items()},
        front=np.array([0, 1]),
        two=np.array(2),
        overlap=np.array([0.5], np.float32),
        least=np.array([0.55], np.float32),
    ),
}


@pytest.mark.parametrize("kind", SELECTIONS)
def test_selected_rows_are_matched_by_content(tool, kind):
    tool.save(SELECTIONS[kind], samples(1, 64))
    record = tool.json(*TUNE, *DATA)
    assert record["picks"]["smallest"]["size_ratio"] < 0.4
    unseen = samples(1, 64, count=80)[40:]
    found = []
    for (want,), (got,) in zip(
        *(run(p, unseen) for p in ("model.onnx", "out/smallest.onnx")), strict=True
    ):
        found += list(np.abs(want[:, None] - got).max(-1).min(1) < 0.05)
    assert np.mean(found) > 0.94


def test_a_gate_sees_rows_that_are_missing(tool):
    tool.save(SELECTIONS["varying"], samples(1, 64))
    stricter = onnx.load("model.onnx")
    stricter.graph.initializer[-1].raw_data = np.float32(0.6).tobytes()
    onnx.save(stricter, "stricter.onnx")
    line = tool.error("diff", "model.onnx", "stricter.onnx", *DATA, "--min-sqnr", "30", status=1)
    assert "rows" in line


def test_a_detector_without_labels_keeps_its_boxes(tool):
    scenes, _ = tasks.detector_files("yolox")
    images = ["--data", "images", *tasks.PRESETS["yolox"]]
    record = tool.json(*TUNE, *images)
    assert record["scoring"]["detector"] == "yolox"
    assert record["budget"]["min_agreement"] == 0.95
    assert record["picks"]["smallest"]["size_ratio"] < 0.5
    onnx.save(next(iter(scenes)).shaken(4).model("yolox"), "moved.onnx")
    gate = [*images, "--min-agreement", "95%"]
    assert tool.json("diff", "model.onnx", "out/smallest.onnx", *gate)["keeps_budget"]
    assert "agreement" in tool.error("diff", "model.onnx", "moved.onnx", *gate, status=1)


def test_pixels_unchanged_are_counted_as_numpy_does(tool):
    _, (first, second), _ = tasks.segmenter_files()
    words = ["diff", "model.onnx", "worse.onnx", "--data", "images", *tasks.PRESETS["ssd"]]
    pair = tool.json(*words)["comparisons"][0]
    assert pair["scoring"]["roles"] == ["pixels"]
    assert pair["agreement"]["estimate"] == pytest.approx(
        np.mean(first.argmax(1) == second.argmax(1))
    )


def gate_error(tool, *words):
    return tool.error("diff", "model.onnx", "other.onnx", *words, status=1)


def test_a_reversed_ranking_is_no_reordering_of_rows(tool):
    graph = """(float[1, 64] x) => (int64[1, 5] y) {
        z = MatMul(x, w)  best, order = TopK(z, k)  y = Gather(labels, order) }"""
    constants = {"k": np.array([5]), "labels": np.arange(5) * 7}
    tool.save(make(graph, w=weight(64, 5), **constants), samples(1, 64))
    onnx.save(make(graph, w=-weight(64, 5), **constants), "other.onnx")
    assert "agreement" in gate_error(tool, *DATA, "--min-agreement", "98%")


def test_an_additive_mask_without_padding_hides_no_token(tool):
    graph = """(int64[1, 8] input_ids, float[1, 8] attention_mask) => (float[1, 8, 5] logits) {
        logits = Gather(table, input_ids) }"""
    ids = np.random.default_rng(0).integers(0, 50, (40, 1, 8))
    feeds = [{"input_ids": row, "attention_mask": np.zeros((1, 8), np.float32)} for row in ids]
    tool.save(make(graph, table=normal(50, 5)), feeds)
    onnx.save(make(graph, table=-normal(50, 5)), "other.onnx")
    assert "agreement" in gate_error(tool, *DATA, "--min-agreement", "99%")


def test_small_objects_may_not_vanish(tool):
    logits = np.zeros((20, 2, 16, 16))
    logits[:, 0] = 1
    onnx.save(tasks.image_model({"logits": logits}), "other.onnx")
    logits[:, 1, 3, 3:5] = 2
    onnx.save(tasks.image_model({"logits": logits}), "model.onnx")
    tasks.write_images(20)
    images = ["--data", "images", *tasks.PRESETS["ssd"]]
    assert "foreground" in gate_error(tool, *images, "--min-agreement", "99%")
    same = tool.run("diff", "model.onnx", "model.onnx", *images, "--min-agreement", "99%")
    assert "default guard: foreground" in same.stdout


@pytest.mark.parametrize(
    ("beside", "tail"),
    [
        (
            "float[1, 20, 6] keypoints",
            "own = Mul(rows, sign)  keypoints = Gather<axis = 1>(own, order)",
        ),
        ("int64 num_dets", "count = Add(sign, sign)  num_dets = Cast<to = 7>(count)"),
    ],
)
def test_what_a_detector_gives_beside_its_boxes_is_judged(tool, beside, tail):
    tasks.write_images(20)
    for name, sign in [("model.onnx", 1), ("other.onnx", -1)]:
        model = tasks.Scene.random(20).model("boxes")
        graph = f"""(float[1, 84, 6] y) => (float[1, 20, 6] boxes, {beside}) {{
            rows = Identity(y)  column = Gather<axis = 2>(rows, four)  scores = Squeeze(column)
            best, order = TopK(scores, k)  boxes = Gather<axis = 1>(rows, order)  {tail} }}"""
        head = make(graph, four=np.array(4), k=np.array([20]), sign=np.array(sign, np.float32))
        model.graph.node.extend(head.graph.node)
        model.graph.initializer.extend(head.graph.initializer)
        model.graph.output.pop()
        model.graph.output.extend(head.graph.output)
        onnx.save(model, name)
    words = [
        "--data",
        "images",
        *tasks.PRESETS["boxes"],
        "--detector",
        "boxes",
        "--min-agreement",
        "95%",
    ]
    assert tool.json("diff", "model.onnx", "model.onnx", *words)["keeps_budget"]
    gate_error(tool, *words)
