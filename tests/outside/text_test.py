"""Files of text as people keep them: what the model is fed, and which labels it is judged by."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import make, normal
from scipy.stats import spearmanr
from seqeval.metrics import f1_score as entity_f1
from sklearn.metrics import f1_score
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

NOUNS = ["film", "book", "meal", "trip", "song", "game", "café", "play", "hotel", "train"]
VERDICTS = ["bad", "fair", "good"]
NAMES = ["Négatif", "Neutral", "Positive"]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
WORDS = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", *VERDICTS, *NOUNS, *'a,;"#', "\n"]
WORDS += ["Ada", "King", "Oslo", "in", "##s"]
ID = {word: number for number, word in enumerate(WORDS)}
CLASSES = [i % 3 for i in range(30)]
TEXTS = [f"a {VERDICTS[c]} {NOUNS[i // 3]}" for i, c in enumerate(CLASSES)]
AWKWARD = ['"good", a film', "a book;\n\nbad", "# a café", 'a "fair" meal', "a trip"]
INPUTS = ["input_ids", "attention_mask", "token_type_ids", "position_ids"]

TOKENIZER = Tokenizer(models.WordPiece(ID, unk_token="[UNK]"))
TOKENIZER.normalizer = normalizers.Replace("\t", " ")
TOKENIZER.pre_tokenizer = pre_tokenizers.Sequence(
    [
        pre_tokenizers.Split(" ", "removed"),
        pre_tokenizers.Split("\n", "isolated"),
        pre_tokenizers.Punctuation(),
    ]
)
TOKENIZER.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))


def write(name, contents, encoding="utf-8"):
    Path(name).write_bytes(contents.encode(encoding))
    return name


def table(rows, delimiter=",", **style):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, **{"lineterminator": "\n"} | style).writerows(rows)
    return out.getvalue()


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def save(model, names=(), **config):
    Path("model").mkdir(exist_ok=True)
    onnx.save(model, "model/model.onnx")
    TOKENIZER.save("model/tokenizer.json")
    config = {"model_type": "bert", "id2label": dict(enumerate(names))} | config
    write("model/config.json", json.dumps(config))


def save_echo(shape="B, T", **config):
    inputs = ", ".join(f"int64[{shape}] {name}" for name in INPUTS)
    outputs = ", ".join(f"int64[{shape}] o{i}" for i in range(4))
    nodes = " ".join(f"o{i} = Identity({name})" for i, name in enumerate(INPUTS))
    save(make(f"({inputs}) => ({outputs}) {{ {nodes} }}"), **config)


def votes(classes, count):
    """A row of scores for each token."""
    scores = np.zeros((len(WORDS), count), np.float32)
    for word, index in classes.items():
        scores[ID[word], index] = 4
    return scores


def save_classifier(names=NAMES, **config):
    """A class scores above zero if its verdict is in the text."""
    graph = """(int64[B, T] input_ids) => (float[B, 3] logits) {
        g = Gather(w, input_ids)  m = ReduceMax<axes=[1], keepdims=0>(g)  logits = Sub(m, b) }"""
    scores = votes({word: i for i, word in enumerate(VERDICTS)}, 3)
    save(make(graph, w=scores, b=np.float32(2)), names, **config)


def save_per_token(output, rows, names=()):
    graph = f"""(int64[B, T] input_ids) => (float[B, T, {rows.shape[1]}] {output}) {{
        {output} = Gather(w, input_ids) }}"""
    save(make(graph, w=rows), names)


def fed(tool, data, *more):
    """For each sample, the rows of each input."""
    record = tool.json("run", "model", "--data", data, "--print-output", *more)
    return [
        [np.reshape(output["values"], output["shape"]).tolist() for output in sample["outputs"]]
        for sample in record["samples"]
    ]


def assert_reads(tool, data, texts, *more):
    ids = [sample[0] for sample in fed(tool, data, *more)]
    assert ids == [[tokens.ids] for tokens in TOKENIZER.encode_batch(texts)]


def measured(tool, data, metric, *more):
    """The metric, the number of samples, and the warnings."""
    record = tool.json("eval", "model", "--data", data, *more)
    value = record["results"][0]["metrics"][metric]["value"]
    return value, record["data"]["samples"], " ".join(record["warnings"])


ROWS = [(text, i % 2) for i, text in enumerate(AWKWARD)]
TITLED = [("text", "label"), *ROWS]
RECORDS = [{"id": [i], "text": text, "label": label} for i, (text, label) in enumerate(ROWS)]
FILES = {
    "plain.csv": table(TITLED),
    "no-header.csv": table(ROWS),
    "windows.csv": table(TITLED).replace("\n", "\r\n"),
    "excel.csv": "\ufeffsep=;\n" + table(TITLED, ";") + ";\n;\n",
    "titled.csv": "Reviews,\n,\n" + table(TITLED, quoting=csv.QUOTE_ALL),
    "pandas.csv": table([("", "Review", "stars"), *((i, *row) for i, row in enumerate(ROWS))]),
    "unnamed.csv": table([("", 0, 1), *((i, *row) for i, row in enumerate(ROWS))]),
    "german.csv": table([("Satz", "Klasse"), *ROWS], ";"),
    "joined.csv": table(TITLED[:3]) + table([TITLED[0], *ROWS[2:]]),
    "comments.csv": table((text, ["praise", "comment"][label]) for text, label in ROWS),
    "one-column.csv": table([["text"], *([text] for text in AWKWARD)]),
    "quoted.tsv": table(TITLED, "\t"),
    "table.txt": table(TITLED),
    "records.jsonl": json_lines(RECORDS),
    "records.txt": json_lines(RECORDS).replace("\n", "\r\n\r\n"),
    "indented.jsonl": "".join(json.dumps(record, indent=2) + "\n" for record in RECORDS),
    "records.json": json.dumps(RECORDS, indent=2),
    "strings.json": json.dumps(AWKWARD),
}


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_gives_the_same_texts(tool, name):
    save_echo()
    assert_reads(tool, write(name, FILES[name]), AWKWARD)


@pytest.mark.parametrize(
    ("end", "encoding"), [("\n", "utf-8"), ("\r", "utf-8-sig"), ("\r\n\r\n", "utf-16")]
)
def test_plain_lines_keep_their_commas_and_quotes(tool, end, encoding):
    save_echo()
    lines = ["[a film], good", '"good", a café', "# a book, bad"]
    assert_reads(tool, write("lines.txt", end.join(lines), encoding), lines)


def test_quotation_marks_are_text_in_a_tsv_as_glue_writes_it(tool):
    save_echo()
    texts = ['" a film', "a book", 'good "', "a meal"]
    contents = "sentence\tlabel\n" + "".join(f"{text}\t1\n" for text in texts)
    assert_reads(tool, write("dev.tsv", contents), texts)


@pytest.mark.parametrize(
    ("first", "kept", "warning"),
    [
        ("a good film in Oslo,n/a", ["a good film in Oslo"], ""),
        ("Satz,Klasse", [], "line 1 is taken for a header"),
        ("Reviews,", [], "what is above line 2 is taken for a title"),
    ],
)
def test_no_first_row_is_dropped_in_silence(tool, first, kept, warning):
    save_echo()
    write("x.csv", f"{first}\n{table(ROWS)}")
    assert_reads(tool, "x.csv", kept + AWKWARD)
    warnings = tool.json("run", "model", "--data", "x.csv")["warnings"]
    assert warnings == ([f"x.csv: {warning}"] if warning else [])


def test_numbered_words_are_in_the_second_column(tool):
    save_per_token("logits", votes({"Ada": 1, "King": 1}, 2), ["NOUN", "PROPN"])
    rest = "\t_" * 6
    sentence = f"# text = x\n1-2\tx\t_\t_{rest}\n1\tAda\t_\tPROPN{rest}\n2\t%s\t_\tNOUN{rest}\n\n"
    write("x.conllu", "".join(sentence % word for word in [*NOUNS[:9], "King"]))
    assert measured(tool, "x.conllu", "f1")[:2] == (pytest.approx(19 / 20), 10)
    save_echo()
    write("x.txt", "1 Ada B-PER\n2 King I-PER\n\n1 Oslo B-LOC\n")
    assert_reads(tool, "x.txt", ["Ada King", "Oslo"])


def test_columns_are_chosen_by_title_or_number(tool):
    save_echo()
    write("x.csv", table([("head", "body"), *zip(TEXTS, reversed(TEXTS), strict=True)]))
    assert "give --text-column" in tool.error("run", "model", "--data", "x.csv")
    assert_reads(tool, "x.csv", TEXTS[::-1], "--text-column", "Body")
    write("y.csv", table(zip(TEXTS, reversed(TEXTS), strict=True)))
    assert_reads(tool, "y.csv", TEXTS, "--text-column", 1)


def test_a_classified_pair_is_one_row_with_token_types(tool):
    save_echo()
    write("x.csv", "premise,hypothesis,label\na film,good,1\n")
    ids = TOKENIZER.encode("a film", "good").ids
    assert fed(tool, "x.csv") == [[[ids], [[1] * 6], [[0, 0, 0, 0, 1, 1]], [[0, 1, 2, 3, 4, 5]]]]


def test_a_fixed_shape_is_padded_and_cut(tool):
    save_echo("2, 4")
    [[ids, mask, types, positions]] = fed(tool, write("x.txt", "good\na bad film\n"))
    assert ids == [[1, ID["good"], 2, ID["[PAD]"]], [1, ID["a"], ID["bad"], 2]]
    assert (mask, types) == ([[1, 1, 1, 0], [1, 1, 1, 1]], [[0] * 4] * 2)
    assert positions == [[0, 1, 2, 0], [0, 1, 2, 3]]


def test_the_configs_set_the_sides_and_the_first_position(tool):
    save_echo("2, 4", model_type="roberta", pad_token_id=3)
    write("model/tokenizer_config.json", '{"padding_side": "left", "truncation_side": "left"}')
    [[ids, mask, _, positions]] = fed(tool, write("x.txt", "good\na bad film\n"))
    assert ids == [[3, 1, ID["good"], 2], [1, ID["bad"], ID["film"], 2]]
    assert (mask[0], positions) == ([0, 1, 1, 1], [[3, 4, 5, 6], [4, 5, 6, 7]])


def test_long_texts_are_cut_to_the_nearest_limit(tool):
    save_echo(max_position_embeddings=9)
    write("x.txt", "good " * 20 + "\nbad\n")

    def lengths(*more):
        return [len(sample[0][0]) for sample in fed(tool, "x.txt", *more)]

    assert lengths() == [9, 3]
    write("model/tokenizer_config.json", '{"model_max_length": 7}')
    assert lengths() == [7, 3]
    write("model/sentence_bert_config.json", '{"max_seq_length": 5}')
    assert (lengths(), lengths("--max-tokens", 8)) == ([5, 3], [8, 3])
    words = ["run", "model", "--data", "x.txt"]
    assert "cut 1 text to 5 tokens" in tool.run(*words).stderr
    assert "takes at most 9" in tool.error(*words, "--max-tokens", 10)
    assert "leaves no room" in tool.error(*words, "--max-tokens", 2)


@pytest.mark.parametrize(
    "spelled", [[0, 1, 2], ["0.0", "1.0", "2.0"], NAMES, ["ne\u0301gatif", " NEUTRAL ", "positive"]]
)
def test_classes_by_number_or_by_name(tool, spelled):
    order = [2, 0, 1]  # Not that of the alphabet.
    save_classifier([NAMES[i] for i in order])
    labels = [*CLASSES[:-3], 1, 2, 0]
    if not str(spelled[0])[0].isdigit():
        labels = [order[label] for label in labels]
    rows = [(text, spelled[label]) for text, label in zip(TEXTS, labels, strict=True)]
    write("x.csv", table([("text", "label"), *rows]))
    assert measured(tool, "x.csv", "accuracy") == (pytest.approx(0.9), 30, "")


def test_rows_without_a_text_or_a_label_are_named_and_skipped(tool):
    save_classifier()
    rows = [("text", "stars"), (" ", 1), ("bad", -1), *zip(TEXTS, CLASSES, strict=True)]
    write("x.csv", table(rows))
    accuracy, count, warnings = measured(tool, "x.csv", "accuracy", "--label-column", "stars")
    assert (accuracy, count) == (1, 30)
    assert "line 2" in warnings and "line 3" in warnings


@pytest.mark.parametrize("form", ["names", "numbers", "flags", "joined", "columns"])
def test_several_labels_a_text(tool, form):
    save_classifier(problem_type="multi_label_classification")
    said = np.random.default_rng(0).integers(0, 2, (30, 3))
    truth = said ^ (np.random.default_rng(1).random(said.shape) < 0.1)
    records = []
    for i, (row, flags) in enumerate(zip(said, truth, strict=True)):
        text = " ".join([NOUNS[i % 10], *["a"] * (i // 10), *np.compress(row, VERDICTS)])
        names = np.compress(flags, NAMES).tolist()
        labels = {
            "names": {"labels": names},
            "numbers": {"labels": np.flatnonzero(flags).tolist()},
            "flags": {"labels": flags.tolist()},
            "joined": {"labels": ";".join(names)},
            "columns": dict(zip(NAMES, flags.tolist(), strict=True)),
        }
        records.append({"text": text} | labels[form])
    if form in ("joined", "columns"):
        data = write("x.csv", table([records[0], *(record.values() for record in records)]))
    else:
        data = write("x.jsonl", json_lines(records))
    want = f1_score(truth, said, average="micro")
    assert measured(tool, data, "f1")[:2] == (pytest.approx(want), 30)


@pytest.mark.parametrize("form", ["IOB2", "IOB1", "BIOES", "JSON"])
def test_entities_are_read_at_the_first_token_of_each_word(tool, form):
    save_per_token("logits", votes({"Ada": 1, "King": 2, "Oslo": 3, "##s": 4}, 5), TAGS)
    sentences = [["#", "Adas", "King", "in", "Oslo", noun] for noun in NOUNS]
    said = [["O", "B-PER", "I-PER", "O", "B-LOC", "O"]] * 10
    truth = [*said[:7], *[["O", "B-PER", "I-PER", "O", "O", "O"]] * 3]
    spelled = {
        "IOB1": {"B-PER": "I-PER", "B-LOC": "I-LOC"},
        "BIOES": {"I-PER": "E-PER", "B-LOC": "S-LOC"},
        "JSON": {tag: number for number, tag in enumerate(TAGS)},
    }.get(form, {})
    rows = [
        (words, [spelled.get(tag, tag) for tag in tags])
        for words, tags in zip(sentences, truth, strict=True)
    ]
    contents = "-DOCSTART- -X- O\n\n" + "\n".join(
        "".join(f"{word} NN {tag}\n" for word, tag in zip(*row, strict=True)) for row in rows
    )
    if form == "JSON":
        contents = json_lines({"tokens": words, "ner_tags": tags} for words, tags in rows)
    want = entity_f1(truth, said)
    assert measured(tool, write("x.txt", contents), "f1") == (pytest.approx(want), 10, "")


def test_scored_pairs_are_embedded_apart(tool):
    vectors = normal(len(WORDS), 16)
    save_per_token("last_hidden_state", vectors)
    pairs = [(text, f"{NOUNS[i % 7]} in Oslo" + " a" * (i % 4)) for i, text in enumerate(TEXTS)]
    means = np.array([[vectors[TOKENIZER.encode(t).ids].mean(0) for t in pair] for pair in pairs])
    means /= np.linalg.norm(means, axis=2, keepdims=True)
    cosines = np.sum(means[:, 0] * means[:, 1], axis=1)
    scores = np.round(cosines * 5 + normal(30, scale=0.3), 1)
    rows = [(*pair, f"{s:.1f}".replace(".", ",")) for pair, s in zip(pairs, scores, strict=True)]
    want = spearmanr(cosines, scores).statistic
    data = write("x.csv", table(rows, ";"))
    assert measured(tool, data, "spearman")[:2] == (pytest.approx(want), 30)


BAD_FILES = [
    ("x.txt", " \n\n", "holds no text"),
    ("x.csv", "text,label\n", "holds no text"),
    ("x.txt", "good\ncaf\xe9\n", "line 2 is not UTF-8"),
    ("x.csv", 'text,label\ngood,1\n"bad,0\nfair,1\n', "line 3: a quotation mark opens"),
    ("x.csv", "text,label\ngood,1\nbad, a film,0\n", "line 3: has 3 fields, not 2"),
    ("x.csv", "text,label\ngood,Positive\nbad,awful\n", "line 3: the label 'awful' is none"),
    ("x.csv", "a film,1,0\na book,0,0\na meal,0,1\n", "give --label-column"),
    ("x.jsonl", '{"text": "good"}\n{"text": "bad\n', "line 2: is not valid JSON"),
    ("x.jsonl", '{"text": "good"}\n7\n', "line 2: is neither a text nor a record"),
    ("x.jsonl", '{"text": "good", "labels": [0, 3]}\n', "line 1: the model has no class 3"),
    ("x.jsonl", '{"tokens": ["a", "film"], "tags": ["O"]}\n', "line 1: has 1 tag for 2 words"),
    ("x.json", '{"text": ["a film", "a book"], "label": [1, 0]}', "holds whole columns"),
    ("x.json", '{"text": {"0": "a film"}, "label": {"0": 1}}', "holds whole columns"),
    ("x.jsonl", '{"turns": [{"content": "good"}]}\n' * 2, "line 1: has no text"),
    ("x.conll", "Ada B-PER\nKing\n", "line 2: has 1 column"),
]


@pytest.mark.parametrize(("name", "contents", "cause"), BAD_FILES)
def test_a_bad_file_is_refused_with_its_line(tool, name, contents, cause):
    save_classifier()
    message = tool.error("eval", "model", "--data", write(name, contents, "latin-1"))
    assert f"{name}: " in message and cause in message


def test_a_model_that_does_not_fit_the_text_is_refused(tool):
    words = ["run", "model", "--data", write("x.csv", "text,label\nOslo,1\n")]
    save_echo(vocab_size=5)
    assert "the model knows 5 tokens" in tool.error(*words)
    assert "no column 'body', only 'text'" in tool.error(*words, "--text-column", "body")
    save(make("(int64[B, T] ids, float[B, 4] box) => (float[B, 4] y) { y = Identity(box) }"))
    assert "text cannot fill the input 'box'" in tool.error(*words)
    Path("model/tokenizer.json").unlink()
    assert "give --tokenizer" in tool.error(*words)
