"""Judges folders of language and speech models, in stock ONNX Runtime with one thread."""

import ctypes
import json
import re
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from subprocess import check_output
from typing import Any

import numpy as np
from cases import open_session
from numpy.typing import NDArray
from onnxruntime import InferenceSession

Values = dict[str, NDArray[Any]]


def call(session: InferenceSession, given: Values) -> Values:
    """A cache that is not given is empty."""
    feed = {
        one.name: given[one.name]
        if one.name in given
        else np.zeros((1, one.shape[1], 0, one.shape[3]), np.float32)
        for one in session.get_inputs()
    }
    names = [one.name.replace("present", "past_key_values") for one in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def tokens_feed(tokens: Sequence[int], past: int = 0) -> Values:
    return {
        "input_ids": np.array([tokens]),
        "attention_mask": np.ones((1, past + len(tokens)), np.int64),
        "position_ids": past + np.arange(len(tokens))[None],
    }


class Decoder:
    def __init__(self, folder: Path) -> None:
        self.session = open_session(folder / "model.onnx")

    def log_probabilities(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        logits = call(self.session, tokens_feed(tokens))["logits"][0]
        logits -= logits.max(-1, keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(-1, keepdims=True)))

    def decoding(self, tokens: Sequence[int]) -> Callable[[], object]:
        """One step after a prompt of those tokens."""
        feed = call(self.session, tokens_feed(tokens)) | tokens_feed(tokens[:1], len(tokens))
        feed = {one.name: feed[one.name] for one in self.session.get_inputs()}
        return lambda: [self.session.run(None, feed) for _ in range(4)]


class Whisper:
    def __init__(self, folder: Path) -> None:
        self.encoder = open_session(folder / "encoder_model.onnx")
        self.decoder = open_session(folder / "decoder_model_merged.onnx")
        self.rules = json.loads((folder / "generation_config.json").read_text())

    def transcribe(self, features: NDArray[np.float32]) -> list[int]:
        rules = self.rules
        given = {"encoder_hidden_states": self.encoder.run(None, {"input_features": features})[0]}
        step = [rules["decoder_start_token_id"], rules["lang_to_id"]["<|en|>"]]
        step += [rules["task_to_id"]["transcribe"], rules["no_timestamps_token_id"]]
        made: list[int] = []
        while len(made) < 200 and rules["eos_token_id"] not in made:
            given |= {"input_ids": np.array([step]), "use_cache_branch": np.array([bool(made)])}
            results = call(self.decoder, given)
            given |= {k: v for k, v in results.items() if not made or ".decoder." in k}
            logits = results["logits"][0, -1]
            logits[
                rules["suppress_tokens"] + ([] if made else rules["begin_suppress_tokens"])
            ] = -np.inf
            made += (step := [int(logits.argmax())])
        return made


def plain_words(text: str) -> str:
    return " ".join(re.sub(r"[^\w\s]", "", text.lower().replace("-", " ")).split())


def relative_times(runs: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Of each over the first, as the median of rounds in which all take turns."""
    seconds = np.zeros((rounds, len(runs)))
    for row in seconds:
        for i, run in enumerate(runs):
            start = time.perf_counter()
            run()
            row[i] = time.perf_counter() - start
    return [float(ratio) for ratio in np.median(seconds / seconds[:, :1], 0)]


def load_memory(files: Sequence[Path]) -> list[float]:
    """The megabytes of a new Python process once it has loaded them, and its peak."""
    return [float(word) for word in check_output([sys.executable, __file__, *files]).split()]


if __name__ == "__main__":
    sessions = [open_session(Path(name)) for name in sys.argv[1:]]
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    status = Path("/proc/self/status").read_text()
    for field in ("VmRSS", "VmHWM"):
        print(int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6)
