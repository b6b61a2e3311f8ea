"""Models that generate: what onnxtune says of them is what stock ONNX Runtime gives."""

import filecmp
import json
from pathlib import Path

import jiwer
import language_models as tiny
import numpy as np
import onnx
import pytest
from judge import operators

WINDOW = 48
TEXT = ["--data", "text.txt"]


@pytest.fixture
def windows(tool):
    tiny.save_causal()
    return tiny.write_text("text.txt", 100, WINDOW)


def divergence(folder, rows):
    expected, got = (tiny.log_probabilities(one, rows) for one in ("lm", folder))
    return (np.exp(expected) * (expected - got)).sum(-1).mean()


def test_a_budget_in_kl_holds_on_other_text(tool, windows, page):
    run = tool.json("tune", "lm", *TEXT, "--max-kl", "0.01", "-o", "out")
    smallest = run["picks"]["smallest"]
    assert smallest["verdict"] == "certified" and smallest["size_ratio"] < 0.3
    assert all(name.startswith("int") for name in smallest["formats"])
    assert (
        0.002 < divergence("out/smallest", tiny.write_text("other.txt", 60, WINDOW, seed=1)) < 0.011
    )
    assert smallest["decoding"]["tokens"] > 0 and smallest["prompt"]["latency"]["ratio"] > 0
    assert 0 <= smallest["memory"]["loaded"] <= smallest["memory"]["peak"]
    assert Path("out/smallest/tokenizer.json").exists()

    tool.json("quantize", "lm", *TEXT, "--plan", "out/smallest.plan.json", "-o", "again")
    assert filecmp.cmp("again/model.onnx", "out/smallest/model.onnx", shallow=False)

    shown = smallest["changed_samples"][0]["view"]
    prompt = [tiny.WORDS.index(word) for word in shown["text"].split()]
    following = tiny.log_probabilities("lm", [prompt])[0, -1].argmax()
    assert shown["reference_output"].split()[0] == tiny.WORDS[following]
    page.goto(Path("out/report.html").absolute().as_uri())
    assert shown["output"] in page.inner_text("body")


def test_kl_agreement_and_perplexity_are_those_of_the_whole_distribution(tool, windows):
    rows = tiny.write_text("held.txt", 40, WINDOW, seed=1)
    done = tool.json(
        "quantize", "lm", "--to", "int4", *TEXT, "--holdout-data", "held.txt", "-o", "q"
    )
    measured = done["output"]["fidelity"]
    assert measured["kl"]["estimate"] == pytest.approx(divergence("q", rows), rel=0.02)
    expected, got = (tiny.log_probabilities(one, rows) for one in ("lm", "q"))
    same = np.mean(expected.argmax(-1) == got.argmax(-1))
    assert measured["agreement"]["estimate"] == pytest.approx(same, abs=1e-3) and same < 1

    targets = np.array(rows)[:, 1:, None]
    before, after = (
        np.exp(-np.take_along_axis(p[:, :-1], targets, 2).mean()) for p in (expected, got)
    )
    first, second = tool.json("eval", "lm", "q", "--data", "held.txt")["results"]
    assert first["metrics"]["perplexity"]["value"] == pytest.approx(before, rel=1e-4)
    assert second["metrics"]["perplexity"]["value"] == pytest.approx(after, rel=1e-4)
    assert second["drops"]["perplexity"]["value"] == pytest.approx(after / before - 1, abs=1e-4)


def test_a_model_that_misreads_its_cache_is_caught(tool, windows):
    tiny.save_causal("broken")
    model = onnx.load("broken/model.onnx")
    next(node for node in model.graph.node if node.output == ["self_values"]).input.reverse()
    onnx.save(model, "broken/model.onnx")
    assert divergence("broken", windows[:4]) == 0
    drop = tool.json("eval", "lm", "broken", *TEXT)["results"][1]["drops"]["perplexity"]
    assert abs(drop["value"]) > 1e-3


@pytest.mark.parametrize("stored_twice", [False, True])
def test_a_tied_table_is_stored_once_and_stays_packed(tool, stored_twice):
    tiny.save_causal(stored_twice=stored_twice)
    rows = tiny.write_text("text.txt", 40, WINDOW)
    tool.json("quantize", "lm", "--to", "int8-block", *TEXT, "-o", "q")
    found = operators("q/model.onnx")
    assert (found["MatMulNBits"], found["GatherBlockQuantized"], found["Gather"]) == (7, 0, 4)
    weights = sum(array.size for array in tiny.DECODER.values())
    assert Path("q/model.onnx").stat().st_size < 1.15 * weights
    assert divergence("q", rows) < 1e-3


def test_a_table_that_stays_in_float_has_standard_operators(tool, windows):
    tool.json("quantize", "lm", "--to", "int4", *TEXT, "--keep-float", "*logits*", "-o", "q")
    assert "FusedMatMul" not in operators("q/model.onnx")
    assert operators("q/model.onnx")["Gather"] == 1 and divergence("q", windows[:8]) < 0.1


@pytest.mark.parametrize("merged", [True, False])
def test_an_encoder_and_its_decoder_are_one_model(tool, merged):
    tiny.save_encoder_decoder(merged=merged)
    tiny.write_text("text.txt", 60, 9)
    rows = tiny.write_text("held.txt", 40, 9, seed=1)
    words = ["--holdout-data", "held.txt", "--max-kl", "0.02", "--pick", "smallest"]
    pick = tool.json("tune", "seq", *TEXT, *words, "-o", "out")["picks"]["smallest"]
    files = sorted(Path("out/smallest").glob("*.onnx"))
    assert [file.name for file in files] == sorted(file.name for file in Path("seq").glob("*.onnx"))
    assert pick["bytes"] == sum(file.stat().st_size for file in files) and pick["size_ratio"] < 0.35
    tables = {
        max((one.raw_data for one in onnx.load(file).graph.initializer), key=len) for file in files
    }
    assert len(tables) == 1

    errors = jiwer.wer(tiny.generate("seq", rows), tiny.generate("out/smallest", rows))
    assert (
        pick["fidelity"]["wer_drop"]["estimate"] == pytest.approx(errors, abs=1e-6) and errors > 0
    )
    gate = ["diff", "seq", "out/smallest", "--data", "held.txt", "--max-drop"]
    assert "WER" in tool.error(*gate, f"wer={errors * 90}%", status=1)
    assert tool.run(*gate, f"wer={errors * 110}%").returncode == 0


def test_the_graphs_of_a_folder_are_not_written_to_one_file(tool):
    tiny.save_encoder_decoder()
    assert "must name a folder" in tool.error("quantize", "seq", "--to", "w8", "-o", "q.onnx")
    tool.json("quantize", "seq", "--to", "int8-block", "-o", "q")
    rows = tiny.write_text("text.txt", 20, 9)
    assert jiwer.wer(tiny.generate("seq", rows), tiny.generate("q", rows)) < 0.3


def test_a_config_without_a_start_token_is_named(tool):
    tiny.save_encoder_decoder()
    tiny.write_text("text.txt", 20, 9)
    Path("seq/config.json").write_text(
        json.dumps({"model_type": "tiny", "is_encoder_decoder": True})
    )
    assert "decoder_start_token_id" in tool.error("tune", "seq", *TEXT, "-o", "out")


def test_more_bytes_buy_a_more_faithful_language_model(tool, windows):
    losses = []
    for size in (90, 120):
        run = tool.json("tune", "lm", *TEXT, "--max-size", f"{size}kB", "-o", size)
        assert list(run["picks"]) == ["best"] and run["picks"]["best"]["verdict"] == "measured"
        assert Path(f"{size}/best/model.onnx").stat().st_size <= size * 1000
        losses.append(divergence(f"{size}/best", windows[:20]))
    assert losses[1] < losses[0] / 1.5


def edit_config(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


@pytest.mark.parametrize("keys", [("prompt", "completion"), ("question", "context")])
def test_a_prompt_and_its_answer_are_one_text(tool, keys):
    tiny.save_causal()
    tiny.write_text("text.txt", 20, 20)
    lines = [line.split() for line in Path("text.txt").read_text().splitlines()]
    order = keys[::-1] if "context" in keys else keys
    records = [{order[0]: " ".join(words[:8]), order[1]: " ".join(words[8:])} for words in lines]
    Path("parts.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("whole.csv").write_text("text\n" + Path("text.txt").read_text())
    parts, whole = (
        tool.json("eval", "lm", "--data", name)["results"][0]["metrics"]["perplexity"]["value"]
        for name in ("parts.jsonl", "whole.csv")
    )
    assert parts == whole > 100


def test_no_perplexity_is_certified_without_running_text(tool):
    tiny.save_causal()
    Path("pairs.csv").write_text(
        "sentence1,sentence2,score\n" + "".join(f"w{i} w7,w5 w{i},{i / 9}\n" for i in range(3, 60))
    )
    words = ["--data", "pairs.csv", "--max-drop", "perplexity=1%", "-o", "out"]
    assert "running text" in tool.error("tune", "lm", *words)


def test_diff_judges_a_decoder_by_its_logits_and_not_its_cache(tool, windows):
    tool.json("quantize", "lm", "--to", "int4", *TEXT, "-o", "q")
    loss = divergence("q", windows)
    assert tool.run("diff", "lm", "q", *TEXT, "--max-kl", 1.1 * loss).returncode == 0
    assert "KL" in tool.error("diff", "lm", "q", *TEXT, "--max-kl", 0.9 * loss, status=1)


def test_a_tied_table_takes_int8_dynamic_with_its_product(tool, windows):
    done = tool.json("quantize", "lm", "--to", "int8-dynamic", *TEXT, "-o", "q")
    assert max(done["layers"], key=lambda one: "logits" in one["name"])["format"] == "int8-dynamic"
    assert divergence("q", windows[:8]) < 0.01


def test_other_rules_for_generating_are_not_answered_from_the_journal(tool):
    tiny.save_encoder_decoder()
    rows = tiny.write_text("text.txt", 60, 9)
    words = ["tune", "seq", *TEXT, "--max-kl", "0.02", "--pick", "smallest", "-o"]
    before = tool.json(*words, "out")["picks"]["smallest"]["fidelity"]
    said = {tiny.WORDS.index(word) for text in tiny.generate("seq", rows) for word in text.split()}
    Path("seq/generation_config.json").write_text(json.dumps({"suppress_tokens": sorted(said)}))
    again, fresh = (
        tool.json(*words, out)["picks"]["smallest"]["fidelity"] for out in ("out", "new")
    )
    assert again == fresh != before


def test_run_and_eval_generate_with_a_folder(tool):
    tiny.save_encoder_decoder()
    rows = tiny.write_text("text.txt", 20, 9)
    expected = tiny.generate("seq", rows)
    assert [one["text"] for one in tool.json("run", "seq", *TEXT)["samples"]] == expected
    assert expected[0] in tool.run("run", "seq", *TEXT).stdout
    assert "one graph" in tool.error("run", "seq", *TEXT, "--save-model", "saved")

    tool.json("quantize", "seq", "--to", "int4", "-o", "q")
    drops = tool.json("eval", "seq", "q", *TEXT)["results"][1]["drops"]
    assert drops["wer"]["value"] == pytest.approx(jiwer.wer(expected, tiny.generate("q", rows)))
    assert drops["kl"]["value"] > 0


@pytest.mark.parametrize(
    "rules",
    [
        {"language": "German"},
        {"language": "de"},
        {"language": "<|de|>"},
        {"forced_decoder_ids": [[1, 9], [2, None]]},
    ],
)
def test_whispers_language_is_read_in_any_spelling(tool, rules):
    tiny.save_encoder_decoder()
    tiny.write_text("text.txt", 6, 9)
    edit_config(
        "seq/config.json", lang_to_id={f"<|{i}|>": 10 + i for i in range(50)} | {"<|de|>": 9}
    )
    edit_config("seq/config.json", max_new_tokens=2, **rules)
    texts = [one["text"].split() for one in tool.json("run", "seq", *TEXT)["samples"]]
    assert {(words[0], len(words)) for words in texts} == {("w9", 3)}
    edit_config("seq/config.json", language="klingon")
    assert "klingon" in tool.error("run", "seq", *TEXT)


def test_an_older_decoder_may_not_hide_the_result(tool):
    tiny.save_encoder_decoder("split", merged=False)
    tiny.save_encoder_decoder("deployed")
    words = ["quantize", "split", "--to", "int4", "-o", "deployed", "--overwrite"]
    assert "decoder_model_merged.onnx: would be opened" in tool.error(*words)


def test_a_copy_promises_transformers_js_no_weights_file(tool):
    tiny.save_encoder_decoder()
    own = {"use_external_data_format": True, "dtype": "fp32"}
    edit_config("seq/config.json", **{"transformers.js_config": own})
    tool.json("quantize", "seq", "--to", "int4", "-o", "q")
    config = json.loads(Path("q/config.json").read_text())
    assert config["transformers.js_config"] == {"dtype": "fp32"} and config["model_type"] == "tiny"
