"""Models that generate: what onnxtune says of them is what stock ONNX Runtime gives."""

import filecmp
import json
from collections import Counter
from pathlib import Path

import jiwer
import language_models as tiny
import numpy as np
import onnx
import pytest

WINDOW = 48
TEXT = ["--data", "text.txt"]


@pytest.fixture
def windows(tool):
    tiny.save_causal()
    return tiny.write_text("text.txt", 100, WINDOW)


def divergence(folder, rows):
    expected, got = (tiny.log_probabilities(one, rows) for one in ("lm", folder))
    return (np.exp(expected) * (expected - got)).sum(-1).mean()


def operators(path):
    return Counter(node.op_type for node in onnx.load(path).graph.node)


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
    assert (found["MatMulNBits"], found["GatherBlockQuantized"], found["Gather"]) == (7, 2, 0)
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
