"""Audio files and what is heard in them, against transformers and jiwer."""

import json
import shutil
import unicodedata
from pathlib import Path

import jiwer
import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
from judge import make, normal, sqnr, weight
from transformers import Wav2Vec2CTCTokenizer, Wav2Vec2FeatureExtractor, WhisperFeatureExtractor

RATE = 16000
TOKENS = ["|", "<unk>", *"ABCDEÉS'", "<pad>"]
WORDS = ["ABBA", "BAD", "DEED", "CÉDÉ", "DAD'S", "BASS", "A", "SEED"]
FRAME = 40
WAVEFORM = "(float[N, T] input_values) => (float[N, T] y) { y = Identity(input_values) }"


def write(path, sound, rate=RATE, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if str(path).endswith(".wav"):
        options.setdefault("subtype", "FLOAT")
    soundfile.write(path, sound, rate, **options)


def tones(seconds, rate=RATE, seed=0):
    """The same sound at any rate: tones that come and go."""
    time = np.arange(round(seconds * rate)) / rate
    parts = np.random.default_rng(seed).uniform([100, 1, 0], [3000, 6, 6], (12, 3))
    return sum(
        np.sin(2 * np.pi * pitch * time) * np.sin(beat * time + phase) ** 4 / 16
        for pitch, beat, phase in parts
    ).astype(np.float32)


def save(model, architecture="Model", **preprocessor):
    onnx.save(model, "model.onnx")
    Path("config.json").write_text(json.dumps({"architectures": [architecture]}))
    if preprocessor:
        Path("preprocessor_config.json").write_text(json.dumps(preprocessor))


def fed(tool, number=0):
    """One input of each clip, and the warnings."""
    shutil.rmtree("ref", ignore_errors=True)
    done = tool.run("run", "model.onnx", "--data", "clips", "--save-ref", "ref")
    assert done.returncode == 0, done.stderr
    files = sorted(Path("ref").rglob(f"input_{number}.pb"))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files], done.stderr


@pytest.mark.parametrize(("bands", "has_config"), [(80, False), (128, True)])
def test_log_mel_features_are_those_of_transformers(tool, bands, has_config):
    extractor = WhisperFeatureExtractor(feature_size=bands)
    shape = "N, B, T" if has_config else f"1, {bands}, 3000"
    model = make(f"(float[{shape}] x) => (float[{shape}] y) {{ y = Identity(x) }}")
    save(model, **(extractor.to_dict() if has_config else {}))
    clips = [tones(1.337) + normal(21392) / 1000, tones(1) / 1e5, tones(31 if has_config else 0.1)]
    for i, clip in enumerate(clips):
        write(f"clips/{i}.wav", clip)
    features, warnings = fed(tool)
    assert ("cut 1 clip to the 30 s that the model takes: 2.wav" in warnings) == has_config
    for got, clip in zip(features, clips, strict=True):
        want = extractor(clip, sampling_rate=RATE, return_tensors="np").input_features
        assert sqnr([[want]], [[got]]) > 80


@pytest.mark.parametrize("length", [None, 8000])
def test_a_waveform_and_its_mask_are_those_of_transformers(tool, length):
    extractor = Wav2Vec2FeatureExtractor(return_attention_mask=True)
    shape = f"N, {length or 'T'}"
    graph = f"(float[{shape}] x, int32[{shape}] attention_mask) => (float[{shape}] y)"
    save(make(graph + "{ y = Identity(x) }"), **extractor.to_dict())
    clips = [tones(0.3) + 0.1, tones(0.7)]
    padding = {"padding": "max_length", "max_length": length, "truncation": True} if length else {}
    for i, clip in enumerate(clips):
        write(f"clips/{i}.wav", clip)
    for clip, values, mask in zip(clips, fed(tool)[0], fed(tool, 1)[0], strict=True):
        want = extractor(clip, sampling_rate=RATE, return_tensors="np", **padding)
        assert sqnr([[want.input_values]], [[values]]) > 100
        assert np.array_equal(mask, want.attention_mask)


def test_any_format_rate_and_channels_give_the_same_sound(tool):
    save(make(WAVEFORM), sampling_rate=RATE)
    kinds = [("a.WAV", 8000, 45), ("b.flac", 44100, 45), ("c.ogg", 48000, 15), ("d.mp3", 22050, 15)]
    for name, rate, _ in kinds:
        sound, side = tones(1, rate), tones(1, rate, seed=1) / 4
        write(f"clips/deep/{name}", np.stack([sound + side, sound - side], 1), rate)
    for got, (name, _, decibels) in zip(fed(tool)[0], kinds, strict=True):
        assert got.shape == (1, RATE), name
        assert sqnr([[tones(1)[None]]], [[got]], slice(400, -400)) > decibels, name


def test_bad_files_are_named_and_skipped(tool):
    save(make(WAVEFORM), sampling_rate=RATE)
    for i in range(10):
        write(f"clips/{i}.wav", tones(0.2, seed=i))
    causes = {}
    for name in ["cut.wav", "cut.flac", "cut.ogg", "cut.mp3"]:
        write(name, tones(3) + normal(3 * RATE) / 20)
        whole = Path(name).read_bytes()
        Path("clips", name).write_bytes(whole[: len(whole) * 3 // 4])
        causes[name] = "is truncated"
    Path("clips/empty.wav").touch()
    Path("clips/page.mp3").write_text("<html>Not found</html>" * 100)
    write("clips/none.wav", np.zeros(0))
    write("clips/nan.wav", np.full(RATE, np.nan))
    causes |= {"empty.wav": "is empty", "page.mp3": "is damaged, or is not"}
    causes |= {"none.wav": "holds under 25 ms", "nan.wav": "holds NaN"}
    done = tool.run("diff", "model.onnx", "model.onnx", "--data", "clips")
    assert done.returncode == 0 and "on 10 samples" in done.stdout, done.stderr
    assert len(done.stderr.splitlines()) == len(causes), done.stderr
    for name, cause in causes.items():
        assert f"warning: skipped clips/{name}: {cause}" in done.stderr
    assert "is empty" in tool.error("run", "model.onnx", "--data", "clips/empty.wav")


def test_a_wav_file_that_was_written_to_a_pipe_is_whole(tool):
    save(make(WAVEFORM), sampling_rate=RATE)
    write("clips/a.wav", tones(0.5))
    head, _, rest = Path("clips/a.wav").read_bytes().partition(b"data")
    Path("clips/a.wav").write_bytes(head + b"data\xff\xff\xff\xff" + rest[4:])
    assert np.array_equal(fed(tool)[0][0][0], tones(0.5))


@pytest.mark.parametrize(
    ("inputs", "config", "cause"),
    [
        ("float[N, T] x", {}, "sampling rate is not known"),
        ("float[N, T] x", {"sampling_rate": "fast"}, '"sampling_rate" must be from 1'),
        ("float[4, T] x", {}, "clips run one at a time"),
        ("float[N, T] x, float[N, T] z", {}, "'x' may take the sound as well"),
        ("float[N, T] x, int64[N] speaker", {}, "'speaker', which is int64 [N]: it is not sound"),
        ("float[1, T, 80] x", {}, "no preprocessor_config.json names its features"),
        ("float[1, T, 80] x", {"feature_extractor_type": "AST"}, "of AST are not built in"),
        ("float[1, 128, T] x", {"feature_extractor_type": "Whisper"}, "of [1, 80, 3000]"),
        ("float[N, T] x, float[N, 8] state", {}, "the length of a step is not known"),
        ("float[N, 512] x, float[N, S] state, int64 sr", {}, "size of its first state"),
    ],
)
def test_what_cannot_be_inferred_is_refused(tool, inputs, config, cause):
    save(make(f"({inputs}) => (float y) {{ y = ReduceSum<keepdims=0>(x) }}"), **config)
    write("clips/a.wav", tones(0.1))
    assert cause in tool.error("run", "model.onnx", "--data", "clips")


def test_only_the_same_sound_is_a_near_copy_whatever_its_padding(tool):
    save(
        make(
            "(float[1, 80, 3000] x) => (float[1, 80] y) { y = ReduceMax<axes=[2], keepdims=0>(x) }"
        )
    )
    for i in range(12):
        write(f"clips/{i:02}.wav", np.pad(tones(1, seed=i), (0, RATE * (i // 6))))
    command = ["diff", "model.onnx", "model.onnx", "--data", "clips"]
    assert not any("copies" in warning for warning in tool.json(*command)["warnings"])
    write("clips/quiet.flac", np.pad(tones(1, seed=3) / 3, 5000))
    write("clips/coded.mp3", tones(1, 44100, seed=7), 44100)
    assert any("2 of the 14 samples are copies" in one for one in tool.json(*command)["warnings"])


def ctc_model(noise=0.0):
    """The first samples of each frame are its scores."""
    graph = f"""(float[1, T] input_values) => (float[1, F, {len(TOKENS)}] logits) {{
        f = Reshape(input_values, frames)  h = MatMul(f, wide)  logits = MatMul(h, narrow) }}"""
    wide = np.linalg.qr(normal(128, FRAME))[0].T
    narrow = 10 * wide.T[:, : len(TOKENS)] + noise * normal(128, len(TOKENS))
    return make(graph, frames=np.array([1, -1, FRAME]), wide=wide, narrow=narrow)


def speak(words, seed):
    tokens = [token for letter in "|".join(words) for token in (letter, letter, "<pad>")]
    frames = normal(len(tokens), FRAME, seed=seed) / 9
    frames[np.arange(len(tokens)), [TOKENS.index(token) for token in tokens]] += 0.55
    return frames.ravel()


def corpus(count=12):
    """Writes the models and clips/, and returns the transcripts as a person would write them."""
    save(ctc_model(), "Wav2Vec2ForCTC", sampling_rate=RATE)
    onnx.save(ctc_model(noise=0.8), "worse.onnx")
    Path("vocab.json").write_text(json.dumps({token: i for i, token in enumerate(TOKENS)}))
    transcripts = {}
    for i in range(count):
        words = np.random.default_rng(i).choice(WORDS, 4 + i % 5)
        name = f"clips/{i % 2}/{i:02}.wav"
        write(name, speak(words, i))
        written = f"{words[0].title()},  “{words[1]}”—{' '.join(words[2:]).lower()}."
        written = written.replace("'", "\N{RIGHT SINGLE QUOTATION MARK}").replace("ss", "ß")
        transcripts[name] = unicodedata.normalize("NFD", written)
    return transcripts


def normalized(text):
    folded = unicodedata.normalize("NFKC", text).casefold()
    spaced = "".join(" " if unicodedata.category(c) == "Pd" else c for c in folded)
    return " ".join(jiwer.RemovePunctuation()(spaced).split())


def heard(model, names):
    session = onnxruntime.InferenceSession(model)
    tokenizer = Wav2Vec2CTCTokenizer("vocab.json")
    clips = (soundfile.read(name, dtype="float32")[0][None] for name in names)
    scores = (session.run(None, {"input_values": clip})[0][0] for clip in clips)
    return [normalized(tokenizer.decode(one.argmax(-1))) for one in scores]


def error_rate(measure, model, transcripts):
    return measure([normalized(text) for text in transcripts.values()], heard(model, transcripts))


def write_librispeech(transcripts):
    for name, text in transcripts.items():
        with Path(name).with_name("1-2.trans.txt").open("a", encoding="utf-8") as file:
            print(Path(name).stem, text, file=file)


def test_error_rates_are_those_of_jiwer(tool):
    transcripts = corpus()
    write_librispeech(transcripts)
    first, second = tool.json("eval", "model.onnx", "worse.onnx", "--data", "clips")["results"]
    assert set(first["metrics"]) == {"wer", "cer"}
    for name, measure in [("wer", jiwer.wer), ("cer", jiwer.cer)]:
        before, after = (error_rate(measure, m, transcripts) for m in ["model.onnx", "worse.onnx"])
        assert 0 < before < after
        figures = [first["metrics"][name], second["metrics"][name], second["drops"][name]]
        for figure, right in zip(figures, [before, after, after - before], strict=True):
            assert figure["value"] == pytest.approx(right, abs=1e-6)
            assert figure["low"] < right < figure["high"]


MANIFESTS = {
    "headless.tsv": ("", "{name}\t{text}"),
    "headless.csv": ("", '{name},"{text}"'),
    "bars.txt": ("", "{name}|{text}"),
    "spaces.txt": ("", "{name} {text}"),
    "deepspeech.csv": ("wav_filename,wav_filesize,transcript\r\n", '{name},12,"{text}"\r'),
    "common_voice.tsv": ("client_id\tpath\tsentence\taccent\n", "9f\t{short}\t{text}\tNew York"),
    "nemo.json": ("", '{{"audio_filepath": "{name}", "duration": 1.5, "text": "{text}"}}'),
    "clips/metadata.csv": ("file_name,transcription\n", '{short},"{text}"'),
}


def write_manifest(path, transcripts):
    header, row = MANIFESTS[path]
    rows = (row.format(name=n, short=n[6:], text=text) + "\n" for n, text in transcripts.items())
    Path(path).write_text(header + "".join(rows), encoding="utf-8")


@pytest.mark.parametrize("path", MANIFESTS)
def test_manifests_are_read_as_people_have_them(tool, path):
    transcripts = corpus()
    transcripts[next(iter(transcripts))] = "Bad"  # It looks like a title.
    write_manifest(path, transcripts)
    record = tool.json("eval", "model.onnx", "--data", path.removesuffix("/metadata.csv"))
    assert (record["data"]["samples"], record["warnings"]) == (12, [])
    want = error_rate(jiwer.wer, "model.onnx", transcripts)
    assert record["results"][0]["metrics"]["wer"]["value"] == pytest.approx(want)


def test_a_manifest_that_is_not_clear_is_refused(tool):
    transcripts = corpus(4)
    Path("two.tsv").write_text("".join(f"{n}\tby me\t{t}\n" for n, t in transcripts.items()))
    command = ["eval", "model.onnx", "--data", "two.tsv"]
    assert "columns 2 and 3 may both hold the transcripts" in tool.error(*command)
    figure = tool.json(*command, "--text-column", "3")["results"][0]["metrics"]["cer"]
    assert figure["value"] == pytest.approx(error_rate(jiwer.cer, "model.onnx", transcripts))
    Path("part.jsonl").write_text('{"audio_filepath": "clips/0/00.wav", "offset": 2, "text": "a"}')
    assert "line 1: has an offset" in tool.error("eval", "model.onnx", "--data", "part.jsonl")


def test_a_clip_that_is_cut_loses_its_transcript(tool):
    transcripts = corpus()
    write_librispeech(transcripts)
    longest = sorted(soundfile.info(name).frames for name in transcripts)[8]
    whole = {n: text for n, text in transcripts.items() if soundfile.info(n).frames <= longest}
    model = ctc_model()
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = longest
    onnx.save(model, "fixed.onnx")
    record = tool.json("eval", "fixed.onnx", "--data", "clips")
    assert f"cut {12 - len(whole)} clips" in record["warnings"][0]
    want = error_rate(jiwer.wer, "model.onnx", whole)
    assert record["results"][0]["metrics"]["wer"]["value"] == pytest.approx(want)


def test_without_transcripts_the_float_models_text_is_right(tool):
    transcripts = corpus()
    write_librispeech(transcripts)
    changed = jiwer.wer(heard("model.onnx", transcripts), heard("worse.onnx", transcripts))
    command = ["diff", "model.onnx", "worse.onnx", "--data", "clips", "--no-labels", "--max-drop"]
    assert tool.run(*command, f"wer={100 * changed + 0.01}%").returncode == 0
    assert tool.run(*command, f"wer={100 * changed - 0.01}%").returncode == 1
    assert "needs samples with labels" in tool.error("eval", "model.onnx", *command[3:6])
    Path("vocab.json").unlink()
    assert "with its config.json and vocab.json" in tool.error(*command, "wer=1%")


def test_transcripts_of_something_else_are_refused(tool):
    write_librispeech(dict.fromkeys(corpus(20), "nothing of this is in my toy clip"))
    command = ["tune", "model.onnx", "--data", "clips", "--max-drop", "wer=1%", "-o", "out"]
    assert "of the transcripts' characters wrong" in tool.error(*command)


def test_tune_keeps_a_budget_in_words(tool):
    transcripts = corpus(32)
    write_librispeech(transcripts)
    command = ["tune", "model.onnx", "--data", "clips", "--max-drop", "wer=3%", "-o", "out"]
    assert tool.json(*command, "--independent-samples")["picks"]["smallest"]["size_ratio"] < 0.5
    before = error_rate(jiwer.wer, "model.onnx", transcripts)
    assert error_rate(jiwer.wer, "out/smallest.onnx", transcripts) < before + 0.03


def stream_model(output="next_state", batch="N"):
    """Its state forgets slowly, so that errors build up over a clip."""
    graph = f"""(float[{batch}, T] x, float[{batch}, 64] state, int64 sr)
        => (float[{batch}, 2] y, float[{batch}, 64] {output}) {{
        heard = MatMul(x, w)  kept = MatMul(state, r)  sum = Add(heard, kept)
        {output} = Tanh(sum)  y = MatMul({output}, v) }}"""
    turn = np.linalg.qr(normal(64, 64))[0] * 0.98
    return make(graph, w=weight(576, 64) / 20, r=turn, v=weight(64, 2))


def streamed(model, clip):
    session, state, outputs = onnxruntime.InferenceSession(model), np.zeros((1, 64), "f"), []
    padded = np.pad(clip, (64, -len(clip) % 512))
    for start in range(0, len(clip), 512):
        feed = {"x": padded[None, start : start + 576], "state": state, "sr": np.array(RATE)}
        y, state = session.run(None, feed)
        outputs.append(y)
    return [np.concatenate(outputs)]


def write_streams(folder, seeds):
    clips = [tones(2.01, seed=seed) for seed in seeds]
    for i, clip in enumerate(clips):
        write(f"{folder}/{i % 2}/{i}.wav", clip)
    return clips


@pytest.mark.parametrize("batch", ["N", "1"])
def test_a_stream_is_judged_over_whole_clips_with_its_own_state(tool, batch):
    onnx.save(stream_model(batch=batch), "model.onnx")
    write_streams("clips", range(10))
    clips = write_streams("held", range(10, 14))
    data = ["--data", "clips", "--holdout-data", "held"]
    record = tool.json("tune", "model.onnx", *data, "--min-sqnr", "25", "-o", "out")
    assert any("512 new samples at 16000 Hz, after 64" in one for one in record["warnings"])
    assert all(min(layer["sensitivity"].values()) > 0 for layer in record["layers"][:2])
    pick = record["picks"]["smallest"]
    both = [[streamed(m, clip) for clip in clips] for m in ["model.onnx", "out/smallest.onnx"]]
    assert pick["fidelity"]["sqnr_db"]["estimate"] == pytest.approx(sqnr(*both), abs=0.01)
    assert sqnr(*both) >= 25 and pick["size_ratio"] < 0.4


def test_state_that_no_output_is_named_for_needs_a_role(tool):
    onnx.save(stream_model(output="second"), "model.onnx")
    write_streams("clips", range(3))
    command = ["quantize", "model.onnx", "--to", "w8", "--data", "clips", "-o", "out.onnx"]
    assert "state for input 'state'; give --role" in tool.error(*command)
    assert tool.json(*command, "--role", "second=state")["scoring"]["roles"] == ["values", "state"]
