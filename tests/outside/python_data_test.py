"""Each form of `data=` gives the model the same samples."""

import json
from pathlib import Path

import audio_test
import ml_dtypes
import numpy as np
import onnx
import pandas as pd
import pytest
import soundfile
import task_models
from judge import EXAMPLE, dense, make, normal, weight
from onnxruntime.quantization import CalibrationDataReader
from PIL import Image

import onnxtune

pytestmark = [pytest.mark.usefixtures("tool"), pytest.mark.filterwarnings("ignore::UserWarning")]
X = normal(40, 64)
LABELS = np.arange(40) % 3
INDEX = np.random.default_rng(0).permutation(50)[:40]
EVEN = range(0, 40, 2)


def echo(kind="float", shape="N, 64"):
    return make(f"({kind}[{shape}] x) => ({kind}[{shape}] y) {{ y = Identity(x) }}", opset=21)


def fed(model, data, **more):
    return [outputs["y"] for outputs in onnxtune.run(model, data=data, **more).arrays]


class Indexed:
    def __init__(self, item):
        self.item, self.reads = item, 0

    def __len__(self):
        return len(X)

    def __getitem__(self, index):
        self.reads += 1
        return self.item(index)


class Reader(CalibrationDataReader):
    def __init__(self):
        self.rows = iter(X)

    def get_next(self):
        return next(({"x": row[None]} for row in self.rows), None)


class Loader:
    def __len__(self):
        return 6

    def __iter__(self):
        return ([X[i : i + 7], LABELS[i : i + 7]] for i in range(0, 40, 7))


def one_buffer():
    buffer = np.empty((8, 64), np.float32)
    for batch in np.split(X, 5):
        buffer[:] = batch
        yield buffer


FORMS = {
    "array": lambda: X,
    "fortran": lambda: np.asfortranarray(X),
    "big-endian doubles": lambda: X.astype(">f8"),
    "dict": lambda: {"x": X, "labels": LABELS, "unused": LABELS},
    "dict by another name": lambda: {"features": X},
    "pair": lambda: (X, LABELS),
    "pair in a list": lambda: [X, LABELS],
    "pair with a dict": lambda: (X, {"class": LABELS}),
    "list with labels": lambda: (list(X), LABELS.astype(float)),
    "shuffled frame": lambda: (pd.DataFrame(X, INDEX), pd.Series(LABELS, INDEX)),
    "frame with labels": lambda: pd.DataFrame(X, INDEX).assign(label=LABELS),
    "rows of a table": lambda: [{"id": "a", "features": x.tolist(), "label": 1} for x in X],
    "zipped batches": lambda: ((tuple(X[i : i + 2]), tuple(LABELS[i : i + 2])) for i in EVEN),
    "listed batches": lambda: ([(X[j], LABELS[j]) for j in (i, i + 1)] for i in EVEN),
    "rows": lambda: list(X),
    "rows with a batch axis": lambda: tuple(X[:, None]),
    "lists of numbers": X.tolist,
    "batches": lambda: np.split(X, [3, 4, 30]),
    "dicts": lambda: ({"x": row} for row in X),
    "dataset": lambda: Indexed(lambda i: (X[i], int(LABELS[i]))),
    "dataset of dicts": lambda: Indexed(lambda i: ({"x": X[i].tolist()}, "a name")),
    "loader": Loader,
    "reader": Reader,
    "one buffer": one_buffer,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("first", "rows"), [("N", 1), ("unk__7", 1), ("1", 1), ("4", 4)])
def test_each_form_gives_the_same_samples(form, first, rows):
    got = fed(echo(shape=f"{first}, 64"), FORMS[form]())
    np.testing.assert_array_equal(got, X.reshape(-1, rows, 64))


LABELLED = ["dict", "pair", "dataset", "loader", "list with labels", "shuffled frame"]
LABELLED += ["frame with labels", "zipped batches", "listed batches"]


@pytest.mark.parametrize("form", LABELLED)
@pytest.mark.parametrize("shape", [None, (4, 64)])
def test_labels_stay_with_their_rows(form, shape):
    seen = {}

    def note(sample):
        seen[sample.output.tobytes()] = np.ravel(sample.label).tolist()
        return 1

    models = [echo(), echo()]
    data = FORMS[form]()
    onnxtune.diff(models, data=data, shape=shape, metric=note, max_drop=0.5, no_labels=True)
    size = shape[0] if shape else 1
    assert seen == {
        X[i : i + size].tobytes(): LABELS[i : i + size].tolist() for i in range(0, 40, size)
    }


@pytest.mark.parametrize("shape", [None, (4, 64)])
def test_classes_give_an_accuracy(shape):
    model = make(
        "(float[N, 64] x) => (float[N, 5] logits) { logits = MatMul(x, w) }", w=weight(64, 5)
    )
    labels = (X @ weight(64, 5)).argmax(1)
    labels[:4] = (labels[:4] + 1) % 5
    for more in (
        {"data": (X, labels.astype(float))},
        {"data": list(X), "labels": pd.Series(labels, INDEX)},
        {"data": {"x": X, "label": LABELS, "fine": labels}, "label_column": "fine"},
    ):
        (found,) = onnxtune.eval(model, shape=shape, **more).results
        assert found.metrics["accuracy"].value == pytest.approx(0.9)


@pytest.mark.parametrize("tail", ["y = CumSum(x, zero)", "y = Softmax<axis = 0>(x)"])
def test_a_sequence_is_not_taken_for_a_batch(tail):
    model = make(f"(float[N, 64] x) => (float[N, 64] y) {{ {tail} }}", zero=np.array(0))
    assert [len(one) for one in fed(model, np.split(X, [10, 25]))] == [10, 15, 15]


@pytest.mark.parametrize("shape", [(64,), (5, 64), (5, 1, 64)])
def test_samples_that_have_the_models_shape_stay_whole(shape):
    samples = X.reshape(-1, *shape)
    for data in (samples, list(samples), iter(samples)):
        got = fed(echo(shape=", ".join(map(str, shape))), data, samples=3)
        assert len(got) == 3 and all(one.tolist() in samples.tolist() for one in got)


def test_labels_must_be_as_many_as_the_samples():
    for data in (X, list(X), Loader(), FORMS["dataset"]()):
        with pytest.raises(onnxtune.InputError, match="has 40 samples, and labels= 41"):
            onnxtune.eval(dense(), data=data, labels=range(41), samples=9)


def test_a_subset_is_that_of_the_command_line(tool):
    onnx.save(echo(), "model.onnx")
    np.save("x.npy", X)
    expected = fed("model.onnx", "x.npy", samples=9, seed=3)
    dataset = FORMS["dataset"]()
    for data in (X, list(X), dataset):
        np.testing.assert_array_equal(fed("model.onnx", data, samples=9, seed=3), expected)
    assert dataset.reads <= 10


def test_a_loaders_subset_is_drawn_from_all_of_it_and_a_streams_from_its_start():
    places = [np.flatnonzero((row == X).all(1))[0] for row in fed(echo(), Loader(), samples=10)]
    assert len(set(places)) == 10 and max(places) >= 20
    endless = (X[i % 40] for i in iter(range(10**12)))
    np.testing.assert_array_equal(fed(echo(), endless, samples=5), X[:5, None])


def test_samples_past_the_limit_wait_in_a_file(monkeypatch):
    monkeypatch.setattr(onnxtune._store, "IN_MEMORY", 1000)
    np.testing.assert_array_equal(fed(echo(), one_buffer()), X[:, None])


TYPES = {name: name for name in ("bool", "float16", "int8", "int16", "int32", "int64")}
TYPES |= {name: name for name in ("uint8", "uint16", "uint32", "uint64")}
TYPES |= {"float": "float32", "double": "float64", "bfloat16": ml_dtypes.bfloat16}
TYPES |= {"float8e4m3fn": ml_dtypes.float8_e4m3fn, "float8e5m2": ml_dtypes.float8_e5m2}


@pytest.mark.parametrize("kind", TYPES)
def test_every_type_crosses_and_comes_back(kind):
    model = echo(kind, "N, 3")
    model.ir_version = 10
    rows = np.array([[0, 1, 1], [1, 0, 1]] if kind == "bool" else [[0, 1, 6], [3, 2, 4]])
    rows = rows.astype(TYPES[kind])
    if kind.endswith("int64"):
        rows[0, 0] = np.iinfo(rows.dtype).max
    got = np.concatenate(fed(model, rows))
    assert got.tolist() == rows.tolist()
    assert got.dtype == (rows.dtype if isinstance(TYPES[kind], str) else np.float32)


def test_strings_go_to_a_string_input_as_they_are():
    texts = ["café", "", "two\nlines"]
    for data in (texts, np.array(texts), np.array(texts, object)):
        assert [one.tolist() for one in fed(echo("string", "N"), data)] == [[one] for one in texts]


def test_several_inputs_go_by_name_or_by_place():
    model = make(
        """(float[N, 64] a, float[N, 64] b, float c) => (float[N, 64] y) {
        d = Sub(a, b)  y = Mul(d, c) }"""
    )
    two = np.float32(2)
    for data in (
        {"b": X[::-1], "a": X, "c": two},
        [(X[:30], X[::-1][:30], two), (X[30:], X[::-1][30:], two)],
    ):
        np.testing.assert_array_equal(np.concatenate(fed(model, data)), 2 * (X - X[::-1]))


def test_pixels_are_prepared_as_files_are(tool):
    pixels = np.load(EXAMPLE / "samples.npz")["image"][:11]
    images = [Image.fromarray(one) for one in pixels]
    for number, image in enumerate(images):
        image.save(f"{number}, a.png")
    files = [Path(f"{number}, a.png") for number in range(11)]
    model = echo(shape="N, 1, 28, 28")
    for data in (pixels, images, files, list(map(str, files)), np.split(pixels, [4, 7])):
        np.testing.assert_allclose(
            fed(model, data, preprocess="unit"), pixels[:, None, None] / 255, 1e-6
        )
    with pytest.raises(onnxtune.InputError, match="preprocess="):
        fed(model, pixels)


def test_texts_are_read_as_a_file_of_them_is(tool):
    _, _, flags = task_models.classifier_files(4, count=60)
    rows = [json.loads(line) for line in Path("texts.jsonl").read_text().splitlines()]
    expected = tool.json("eval", "model.onnx", *flags)["results"][0]["metrics"]
    texts, labels = [row["text"] for row in rows], [row["label"] for row in rows]
    for more in (
        {"data": rows},
        {"data": list(zip(texts, labels, strict=True))},
        {"data": texts, "labels": labels},
        {"data": {"text": texts, "label": labels}},
        {"data": (texts, labels)},
        {"data": pd.DataFrame({"label": labels, "id": range(60), "text": texts})},
        {"data": (pd.Series(texts, range(60, 0, -1)), pd.Series(labels, range(60, 0, -1)))},
        {"data": ({"text": texts[i : i + 6], "label": labels[i : i + 6]} for i in range(0, 60, 6))},
        {"data": np.array(texts), "labels": labels},
    ):
        assert onnxtune.eval("model.onnx", **more).json["results"][0]["metrics"] == expected


def test_a_second_text_is_one_of_a_pair_though_it_repeats(tool):
    task_models.text_files(4, "y")
    first, second = ([" ".join(one) for one in task_models.sentences(12, seed)] for seed in (0, 1))
    pairs = [(text, second[i % 2] + " w1 w2") for i, text in enumerate(first)]
    Path("pairs.jsonl").write_text(
        "\n".join(json.dumps({"text": a, "text_pair": b}) for a, b in pairs)
    )
    for got, expected in zip(
        fed("model.onnx", pairs), fed("model.onnx", "pairs.jsonl"), strict=True
    ):
        np.testing.assert_array_equal(got, expected)


def test_a_metric_gets_the_place_of_each_text_though_one_is_blank(tool):
    _, given, _ = task_models.classifier_files(4, count=60)
    texts = ["", *(" ".join(words) for words in task_models.sentences(60))]
    tokenizer = task_models.Tokenizer.from_file("tokenizer.json")
    seen = {}

    def note(sample):
        seen[sample.index] = sample.output.argmax()
        return 1

    model = Path("model.onnx").read_bytes()
    onnxtune.diff([model, model], data=texts, tokenizer=tokenizer, metric=note, max_drop=0.5)
    assert seen == dict(enumerate(given[0], 1))


def test_decoded_clips_keep_their_transcripts(tool):
    transcripts = audio_test.corpus()
    rows = [
        {
            "audio": {"array": soundfile.read(name)[0], "sampling_rate": audio_test.RATE},
            "text": text,
        }
        for name, text in transcripts.items()
    ]
    first, second = onnxtune.eval(["model.onnx", "worse.onnx"], data=rows).results
    expected = audio_test.error_rate(audio_test.jiwer.wer, "worse.onnx", transcripts)
    assert second.metrics["wer"].value == pytest.approx(expected)
    assert first.metrics["wer"].value < expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([], "has no samples"),
        (np.zeros((0, 64), np.float32), "has no samples"),
        (3, "cannot take a int"),
        ({"a": X, "b": X}, "has no array for input 'x', only 'a', 'b'"),
        ((X, LABELS[:5]), "has 40 samples, and 5 labels"),
        ([(X[0], X[1], X[2])], "has 3 part"),
        ([[[1.0], [2.0, 3.0]]], "unequal lengths"),
        (X[:, :5], r"has shape \[1, 5\], but input 'x' is"),
        (X.astype(np.complex64), "complex64"),
        ([["one text", "another"]], "give a pair as a tuple"),
    ],
)
def test_bad_samples_are_named(data, cause):
    with pytest.raises(onnxtune.InputError, match=cause):
        onnxtune.quantize(dense(), to="int8", data=data)
