"""A tokenizer.json must give the ids that Hugging Face's `tokenizers` gives."""

import json
import random
from pathlib import Path

import huggingface_hub
import onnx
import pytest
from judge import make
from tokenizers import AddedToken, Regex, Tokenizer, models, processors
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

PUBLISHED = [
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
]
PROSE = [
    "The ferry didn't leave until 7:45, so we'd missed the last train; I'LL walk.",
    'She paid $1,299.00 (about 1.2e3 EUR) for "state-of-the-art" boots...',
    "Write to a.b@example.org, or see https://example.org/?q=1&r=000000#top",
    "def mean(xs):\n\treturn sum(xs) / len(xs)  # 100% naive\n",
    "Größere Übungen für Straßenbäume, déjà vu à l'école, İstanbul ılık.",  # noqa: RUF001
    "Поезд опоздал. ΟΔΥΣΣΕΥΣ. القطار متأخر. ट्रेन देर से आई. รถไฟมาช้า",
    "電車が遅れました。火车晚点了。기차가 늦었다.",
]
AWKWARD = [
    *[" ", "  ", "   ", "\t", "\n", "\r\n", "\x0b", "\x85", "\xa0", "\u2003", "\u2028", "\u3000"],
    *["\0", "\x01", "\x1f", "\x7f", "\xad", "\u180e", "\u200b", "\u200d", "\u202e", "\ufeff"],
    *["\ufffd", "\ue000", "\u0378", "\uffff", "\U0010ffff", "\u2581", "\u0120", "##"],
    *["e\u0301", "\u0301", "a\u0323\u0307\u0328", "\u1112\u1161\u11ab", "\u0915\u094d\u0937"],
    *["\ufb01", "\uff21", "\uff76\uff9e", "\u2460", "\xbd", "\u338f", "\ufdfa", "\u212b", "\xb2"],
    *["\u0130", "\u1e9e", "\u01c5", "\u03a3", "\U0001d400", "\U00020000", "\U0002b820", "\u0663"],
    *["\U0001f600", "\U0001f469\u200d\U0001f4bb", "\U0001f1eb\U0001f1f7", "\u2764\ufe0f"],
    *["\U0001f44d\U0001f3fd", "1\ufe0f\u20e3", "\u2019s", "'s", "'T", "\u2014", "\u2026", "^", "_"],
    *["[MASK]", "[SEP]", "<mask>", "<s>", "</s>", "<unk>", "<|endoftext|>", "<extra_id_7>"],
    *["\u061d", "\u2e43", "\u166d", "\u0890", "\u180f", "\u1734", "\U0001f978", "\U00013430"],
    *["000000", "3.14", "a" * 101, "unbelievable", "The", "ferry"],
]


def awkward_texts(count, seed=0):
    """Each has a visible character, because a blank text is no sample."""
    chance = random.Random(seed)
    texts = []
    for _ in range(count):
        parts = chance.choices(AWKWARD, k=chance.randrange(12))
        parts.append(chance.choice(chance.choice(PROSE).split()))
        chance.shuffle(parts)
        texts.append("".join(parts))
    return PROSE + texts


@pytest.fixture(autouse=True)
def echo(tool):
    graph = """(int64[B, T] input_ids, int64[B, T] token_type_ids) => (int64[B, T] i, int64[B, T] t)
        { i = Identity(input_ids)  t = Identity(token_type_ids) }"""
    onnx.save(make(graph), "model.onnx")


def assert_same(tool, path, samples, *more, judge=None):
    """A sample is a text or a pair."""
    records = [
        {"text": one} if isinstance(one, str) else {"text": one[0], "text_pair": one[1], "label": 0}
        for one in samples
    ]
    Path("texts.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    words = ["--data", "texts.jsonl", "--tokenizer", path, "--print-output", *more]
    results = tool.json("run", "model.onnx", *words)["samples"]
    judge = judge or Tokenizer.from_file(str(path))
    for sample, result, want in zip(samples, results, judge.encode_batch(samples), strict=True):
        got = [output["values"] for output in result["outputs"]]
        assert got == [want.ids, want.type_ids], ascii(sample)


def pairs_of(texts):
    return list(zip(texts[::2], texts[1::2], strict=False))


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tokenizers(tool, name):
    # A copy, so that no config that happens to be in the cache sets a limit.
    path = Path("tokenizer.json")
    path.write_bytes(Path(huggingface_hub.hf_hub_download(name, path.name)).read_bytes())
    judge = Tokenizer.from_file(str(path))
    assert_same(tool, path, awkward_texts(600), judge=judge)
    judge.enable_truncation(24)
    assert_same(tool, path, pairs_of(awkward_texts(400, 1)), "--max-tokens", 24, judge=judge)


def spelling(normalizer=None, pre_tokenizer=None):
    """Has a token for each byte, and marks the end of each word, so the ids hide nothing."""
    tokens = [f"<0x{byte:02X}>" for byte in range(256)]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], byte_fallback=True, end_of_word_suffix="|"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    tokenizer.post_processor = processors.BertProcessing(("end", 1), ("start", 0))
    return tokenizer


def assert_same_as(tool, tokenizer, samples=None):
    tokenizer.save("tokenizer.json")
    assert_same(tool, "tokenizer.json", samples or awkward_texts(150))


NORMALIZERS = {
    "NFC": norm.NFC(),
    "NFD": norm.NFD(),
    "NFKC": norm.NFKC(),
    "NFKD": norm.NFKD(),
    "Nmt": norm.Nmt(),
    "ByteLevel": norm.ByteLevel(),
    "cased BERT": norm.BertNormalizer(lowercase=False),
    "ALBERT": norm.Sequence([norm.NFKD(), norm.StripAccents(), norm.Lowercase()]),
    "Llama 2": norm.Sequence([norm.Prepend("\u2581"), norm.Replace(" ", "\u2581")]),
    "DeBERTa": norm.Sequence([norm.Strip(), norm.Replace(Regex(" {2,}"), " ")]),
}
LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
PRE_TOKENIZERS = {
    "Whitespace": pre.Whitespace(),
    "Punctuation": pre.Sequence([pre.WhitespaceSplit(), pre.Punctuation("contiguous")]),
    "Digits": pre.Digits(),
    "CharDelimiterSplit": pre.CharDelimiterSplit("e"),
    "ByteLevel": pre.ByteLevel(add_prefix_space=True),
    "Metaspace first": pre.Metaspace(prepend_scheme="first", split=False),
    "Metaspace never": pre.Metaspace(prepend_scheme="never"),
    "Llama 3": pre.Split(Regex(LLAMA_3), "isolated"),
    "BLOOM": pre.Split(Regex(" ?[^(\\s|[.,!?\u2026\u3002])]+"), "isolated"),
    "empty matches": pre.Split(Regex(r"\d*"), "isolated"),
    **{how: pre.Split(Regex(r"\W"), how) for how in BEHAVIORS},
    **{f"inverted {how}": pre.Split(" ", how, invert=True) for how in BEHAVIORS},
}


@pytest.mark.parametrize("name", NORMALIZERS)
def test_normalizers(tool, name):
    assert_same_as(tool, spelling(normalizer=NORMALIZERS[name]))


@pytest.mark.parametrize("name", PRE_TOKENIZERS)
def test_pre_tokenizers(tool, name):
    tokenizer = spelling(pre_tokenizer=PRE_TOKENIZERS[name])
    tokenizer.add_special_tokens(["<s>"])
    assert_same_as(tool, tokenizer)


@pytest.mark.parametrize("stages", ["BERT", "ALBERT"])
def test_every_character_is_classed_alike(tool, stages):
    """In the planes that have punctuation, marks or format characters."""
    points = [*range(0xD800), *range(0xE000, 0x20000), *range(0xE0000, 0xE0200)]
    texts = ["a".join(map(chr, points[i : i + 512])) for i in range(0, len(points), 512)]
    # One token a character keeps this quick. It shows which are dropped, split or set apart.
    model = models.BPE({"a": 0, "a|": 1, "?": 2}, [], unk_token="?", end_of_word_suffix="|")
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = NORMALIZERS.get(stages, norm.BertNormalizer())
    tokenizer.pre_tokenizer = pre.BertPreTokenizer()
    assert_same_as(tool, tokenizer, texts)


def test_added_tokens(tool):
    tokenizer = spelling(norm.Lowercase(), pre.Metaspace())
    tokenizer.add_special_tokens(
        [AddedToken("<mask>", lstrip=True), AddedToken("</s>", rstrip=True)]
    )
    tokenizer.add_tokens([AddedToken("THE", single_word=True), "000", "0000", "  "])
    assert_same_as(tool, tokenizer, awkward_texts(400))


LETTERS = ["<unk>", *"abefhlnrtuyT", "er", "rr", "fer", "ry", "ferry", "aa", "aaaa"]
NUMBERED = {token: number for number, token in enumerate(LETTERS)}
MERGES = [("r", "r"), ("e", "r"), ("f", "er"), ("r", "y"), ("a", "a"), ("aa", "aa")]
SCORED = [(token, -1 - number / 7) for number, token in enumerate(LETTERS)]
MODELS = {
    "WordLevel": models.WordLevel(NUMBERED, "<unk>"),
    "WordPiece": models.WordPiece(NUMBERED, unk_token="<unk>", continuing_subword_prefix=""),
    "BPE without unknown": models.BPE(NUMBERED, MERGES),
    "BPE fused": models.BPE(NUMBERED, MERGES, unk_token="<unk>", fuse_unk=True),
    "BPE whole words": models.BPE(NUMBERED, MERGES, unk_token="<unk>", ignore_merges=True),
    "Unigram": models.Unigram(SCORED, 0),
    "Unigram bytes": models.Unigram(SCORED + [(f"<0x{b:02X}>", 0) for b in range(200)], 0, True),
}


@pytest.mark.parametrize("name", MODELS)
def test_models(tool, name):
    tokenizer = Tokenizer(MODELS[name])
    tokenizer.pre_tokenizer = pre.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "$A end", "$B:1 end:2 $A", [("end", 0)]
    )
    assert_same_as(tool, tokenizer, pairs_of(awkward_texts(150)))


def refusal(tool, contents):
    Path("tokenizer.json").write_text(contents)
    Path("texts.txt").write_text("The ferry left.\n")
    return tool.error("run", "model.onnx", "--data", "texts.txt")


def split_at(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}


@pytest.mark.parametrize(
    ("key", "part", "cause"),
    [
        ("normalizer", {"type": "Rot13"}, "normalizer 'Rot13' is not supported"),
        ("normalizer", {"type": "Sequence", "normalizers": [{"type": "Rot13"}]}, "'Rot13'"),
        ("pre_tokenizer", {"type": "UnicodeScripts"}, "pre-tokenizer 'UnicodeScripts' is not"),
        ("post_processor", {"type": "Brackets"}, "post-processor 'Brackets' is not supported"),
        ("model", {"type": "Morfessor", "vocab": {}}, "model 'Morfessor' is not supported"),
        ("model", {"type": "BPE", "vocab": {}, "merges": [], "dropout": 0.1}, "dropout"),
        ("model", {"type": "BPE", "vocab": {"a": 0}, "merges": ["a b"]}, "lacks 'b'"),
        ("model", {"type": "WordLevel", "vocab": {"a": -1}}, "no whole number"),
        ("model", None, "not a valid tokenizer.json"),
        ("pre_tokenizer", split_at("(a"), "'(a' is not valid"),
        ("pre_tokenizer", split_at("[a-z&&b]"), "uses '&&'"),
        ("normalizer", {"type": "Precompiled", "precompiled_charsmap": "AAAA"}, "damaged"),
    ],
)
def test_a_part_that_cannot_be_applied_is_named(tool, key, part, cause):
    message = refusal(tool, json.dumps(json.loads(spelling().to_str()) | {key: part}))
    assert "tokenizer.json: " in message and cause in message


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ('{"model": {"vocab": {"a"', "not a valid tokenizer.json"),
        ("[PAD]\n[UNK]\n", "not a valid tokenizer.json"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
    ],
)
def test_another_file_in_its_place(tool, contents, cause):
    assert cause in refusal(tool, contents)
