"""What a language model is fed: windows of a running text, of documents, and chats."""

import csv
import json
import random
from pathlib import Path

import numpy as np
import onnx
import pytest
from judge import make
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

SENTENCE = "the ferry left at dawn and café 電車 was late , so we walked home"
WORDS = SENTENCE.split()
CHANCE = random.Random(0)
LINES = [" ".join(CHANCE.choices(WORDS, k=CHANCE.randrange(24))) for _ in range(500)]
STORY = "\n".join(LINES) + "\n"

TOKENIZER = Tokenizer(models.BPE())
TOKENIZER.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
TOKENIZER.decoder = decoders.ByteLevel()
TOKENIZER.train_from_iterator(
    [STORY],
    trainers.BpeTrainer(
        special_tokens=["<s>", "</s>"], initial_alphabet=pre_tokenizers.ByteLevel.alphabet()
    ),
)
TOKENIZER.post_processor = processors.TemplateProcessing(
    "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)]
)


def save(shape="B, T", tokenizer=TOKENIZER, **config):
    graph = f"""(int64[{shape}] input_ids, int64[{shape}] attention_mask)
        => (int64[{shape}] i, int64[{shape}] m)
        {{ i = Identity(input_ids)  m = Identity(attention_mask) }}"""
    onnx.save(make(graph), "model.onnx")
    tokenizer.save("tokenizer.json")
    Path("config.json").write_text(json.dumps({"architectures": ["LlamaForCausalLM"]} | config))


def write(name, contents):
    Path(name).write_bytes(contents.encode())
    return name


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def feed(tool, data, *more):
    """The names of the samples, their ids, their masks, and the warnings."""
    done = tool.run("run", "model.onnx", "--data", data, "--print-output", "--json", *more)
    assert done.returncode == 0, done.stderr
    samples = json.loads(done.stdout)["samples"]
    ids, masks = ([one["outputs"][i]["values"] for one in samples] for i in range(2))
    return [one["name"].removeprefix(f"{data}: ") for one in samples], ids, masks, done.stderr


def windows(text, length):
    ids = TOKENIZER.encode(text, add_special_tokens=False).ids
    rows = [ids[start : start + length - 1] for start in range(0, len(ids), length - 1)]
    return [[0, *row] for i, row in enumerate(rows) if i == 0 or len(row) >= min(16, length - 1)]


def start_lines(tokenizer, text, step):
    offsets = tokenizer.encode(text, add_special_tokens=False).offsets
    return ["line " + str(text.count("\n", 0, start) + 1) for start, _ in offsets[::step]]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_plain_file_is_one_text(tool, line_end):
    save()
    names, ids, _, warnings = feed(tool, write("story.txt", STORY.replace("\n", line_end)))
    assert ids == windows(STORY, 256)
    assert names == start_lines(TOKENIZER, STORY, 255)[: len(ids)]
    assert "story.txt" not in warnings


def test_lines_are_counted_for_a_tokenizer_that_drops_them(tool):
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "the"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    save(tokenizer=tokenizer)
    names, ids, _, _ = feed(tool, write("story.txt", STORY), "--max-tokens", 100)
    assert ids[1] == tokenizer.encode(STORY).ids[100:200]
    assert names == start_lines(tokenizer, STORY, 100)[: len(ids)]


def test_tabs_do_not_make_a_table(tool):
    save()
    indented = STORY.replace("\n", "\n\t")
    assert feed(tool, write("code.txt", indented))[1] == windows(indented, 256)


@pytest.mark.parametrize(("extra", "count"), [(15, 2), (16, 3)])
def test_a_last_window_needs_enough_tokens(tool, extra, count):
    save()
    names, ids, _, _ = feed(tool, write("a.txt", " the" * (80 + extra)), "--max-tokens", 41)
    assert [len(row) for row in ids] == [41, 41, 17][:count]
    assert names == ["line 1", "line 1, part 2", "line 1, part 3"][:count]


def test_a_short_text_gets_shorter_windows(tool):
    save()
    text = " the" * 1100
    _, ids, _, warnings = feed(tool, write("short.txt", text))
    assert ids == windows(text, 64)
    assert "its windows have 64 tokens, not 256" in warnings


def test_windows_fit_the_positions_of_the_model(tool):
    save(max_position_embeddings=100)
    assert feed(tool, write("story.txt", STORY))[1] == windows(STORY, 100)


@pytest.mark.parametrize("name", ["documents.csv", "documents.jsonl"])
def test_records_are_separate_documents(tool, name):
    save(id2label={"0": "LABEL_0"})
    texts = ["\n".join(LINES[:20]), "we walked", "", "\n".join(LINES[20:30])]
    records = [{"text": text, "label": "unknown"} for text in texts]
    if name.endswith(".csv"):
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows([["text", "label"], *(one.values() for one in records)])
    else:
        write(name, json_lines(records))
    _, ids, _, _ = feed(tool, name, "--max-tokens", 40)
    assert ids == [row for text in texts for row in windows(text, 40)]


def test_a_fixed_shape_is_padded_on_the_right(tool):
    save("2, 50")
    write("tokenizer_config.json", json.dumps({"padding_side": "left", "pad_token": "</s>"}))
    _, ids, masks, _ = feed(tool, write("a.txt", " the" * (49 * 3 + 20)), "--max-tokens", 50)
    full, last = windows(" the" * 69, 50)
    assert ids == [full + full, full + last + [1] * 29]
    assert np.sum(masks, axis=1).tolist() == [100, 71]


@pytest.mark.parametrize(
    ("contents", "more", "message"),
    [
        (" \n\n", [], "holds no text"),
        (STORY, ["--max-tokens", 1], "leaves none to predict"),
        ("the ferry", [], "and the model knows 200 tokens"),
    ],
    ids=["blank", "one token", "another tokenizer"],
)
def test_refusals(tool, contents, more, message):
    save(vocab_size=200)
    assert message in tool.error("run", "model.onnx", "--data", write("a.txt", contents), *more)


def chat(*turns):
    return [{"role": role, "content": content} for role, content in turns]


CHATS = [
    chat(("user", "Was the ferry late?"), ("assistant", " It was.\n")),
    chat(("system", " Be kind. "), ("user", "電車?"), ("assistant", "<think>\nhm\n</think>\nNo")),
    chat(("user", "a"), ("assistant", "<think>b</think>c"), ("user", "d\r\n{{ e }} café")),
]
TEMPLATES = Path(__file__).parent / "chat_templates"
SPECIAL = {"bos_token": "<s>", "eos_token": "</s>"}


def save_template(name):
    save()
    write("tokenizer_config.json", json.dumps(SPECIAL))
    template = (TEMPLATES / f"{name}.jinja").read_text()
    write("chat_template.jinja", template)
    return template


def chat_ids(template):
    judge = PreTrainedTokenizerFast(tokenizer_object=TOKENIZER, **SPECIAL)
    return [judge.apply_chat_template(one, chat_template=template) for one in CHATS]


@pytest.mark.parametrize("name", sorted(path.stem for path in TEMPLATES.iterdir()))
def test_chats_get_the_ids_of_transformers(tool, name):
    template = save_template(name)
    data = write("chats.jsonl", json_lines({"messages": one} for one in CHATS))
    names, ids, _, _ = feed(tool, data, "--max-tokens", 1000)
    want = chat_ids(template)
    assert TOKENIZER.decode_batch(ids) == TOKENIZER.decode_batch(want)
    assert ids == want
    assert names == ["line 1", "line 2", "line 3"]


def share_gpt(messages):
    names = {"user": "human", "assistant": "gpt", "system": "system"}
    turns = [{"from": names[one["role"]], "value": one["content"]} for one in messages]
    return {"id": 1, "conversations": turns}


def in_parts(messages):
    parts = [{"content": [{"type": "text", "text": one["content"]}]} for one in messages]
    return [one | part | {"tool_calls": None} for one, part in zip(messages, parts, strict=True)]


@pytest.mark.parametrize(
    "contents",
    [
        json_lines(CHATS),
        json_lines(map(share_gpt, CHATS)),
        json_lines(map(in_parts, CHATS)),
        json.dumps(list(map(share_gpt, CHATS)), indent=2),
        json.dumps(CHATS),
    ],
    ids=["bare lists", "ShareGPT", "parts", "one indented list", "one list"],
)
def test_forms_of_chats(tool, contents):
    template = save_template("headers")
    assert feed(tool, write("chats.json", contents))[1] == chat_ids(template)


@pytest.mark.parametrize("named", [False, True])
def test_the_template_may_be_in_the_config(tool, named):
    save()
    template = (TEMPLATES / "alternating.jinja").read_text()
    listed = [{"name": "tools", "template": "?"}, {"name": "default", "template": template}]
    config = {"bos_token": {"content": "<s>"}, "chat_template": listed if named else template}
    write("tokenizer_config.json", json.dumps(SPECIAL | config))
    assert feed(tool, write("chats.jsonl", json_lines(CHATS)))[1] == chat_ids(template)


def test_chats_are_cut_or_skipped_with_a_warning(tool):
    template = save_template("alternating")
    data = write("chats.jsonl", json_lines([chat(("assistant", "Hello")), *CHATS]))
    _, ids, _, warnings = feed(tool, data, "--max-tokens", 10)
    assert ids == [row[:10] for row in chat_ids(template)]
    assert "cut 3 chats to 10 tokens" in warnings
    assert "skipped 1 chat, such as line 1" in warnings and "Roles must alternate" in warnings


def test_an_odd_role_is_named(tool):
    save_template("turns")
    data = write("chats.jsonl", json_lines([*CHATS, chat(("User", "Hello"))]))
    assert "not 'User' (line 4)" in feed(tool, data)[3]


DOUBLING = "{% set n = namespace(v='ab') %}{% for i in range(200) %}{% set n.v = V %}{% endfor %}"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (None, "the model has no chat template"),
        ("\n{% macro m() %}{% endmacro %}", "line 2: the tag 'macro' is not supported"),
        ("{{ messages | tojson }}", "the filter 'tojson' is not supported"),
        ("{% if messages %}", "expected endif"),
        ("{{ 'open }}", "a string is not closed"),
        ("{{" + "(" * 5000 + "}}", "nested more than 100 deep"),
        ("{{ 1" + " + 1" * 5000 + " }}", "nested more than 100 deep"),
        (DOUBLING.replace("V", "n.v + n.v"), "grows past 4"),
        (DOUBLING.replace("V", "[n.v]"), "a value is nested more than 100 deep"),
        ("{% for i in range(999) %}{% set t = '" + "a" * 10**6 + "' %}{% endfor %}", "many steps"),
    ],
    ids=range(10),
)
def test_templates_that_are_refused(tool, template, message):
    save()
    if template:
        write("chat_template.jinja", template)
    data = write("chats.jsonl", json_lines(CHATS[:1]))
    assert message in tool.error("run", "model.onnx", "--data", data)
