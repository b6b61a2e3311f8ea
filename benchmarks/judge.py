"""Measure a saved model with stock Python onnxruntime. It shares no code with onnxtune."""

import argparse
import math
import statistics
import time
from pathlib import Path
from typing import Any

from cases import Case, Feed, model_path, open_session, read_feed, sample_paths

TIMED_ROUNDS = 61


def sample_score(case: Case, expected: Any, actual: Any) -> float:
    """Agreement or cosine, of one sample's first output."""
    want, got = expected.ravel(), actual.ravel()
    if case.metric == "agreement":
        return float(want.argmax() == got.argmax())
    return float(want @ got) / math.sqrt(float(want @ want) * float(got @ got))


def fidelity(case: Case, expected: list[Any], actual: list[Any]) -> float:
    """The figure that the case's budgets limit, from each sample's outputs."""
    pairs = list(zip(expected, actual, strict=True))
    if case.metric != "sqnr":
        return statistics.fmean(sample_score(case, want[0], got[0]) for want, got in pairs)
    worst = 1e-30
    for i in range(len(expected[0])):
        signal = sum(float((want[i] ** 2).sum()) for want, _ in pairs)
        noise = sum(float(((want[i] - got[i]) ** 2).sum()) for want, got in pairs)
        worst = max(worst, noise / signal)
    return -10 * math.log10(worst)


def seconds_per_run(session: Any, feed: Feed) -> float:
    """Over at least 3 ms, so that the caches belong to this model."""
    runs, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < 0.003:
        session.run(None, feed)
        runs += 1
    return elapsed / runs


def latency_ratio(session: Any, original: Any, feeds: list[Feed]) -> float:
    return statistics.median(
        seconds_per_run(session, feed) / seconds_per_run(original, feed)
        for feed in feeds[:TIMED_ROUNDS]
    )


class Judge:
    def __init__(self, case: Case, places: argparse.Namespace) -> None:
        self.case = case
        self.path = model_path(case, places)
        self.original = open_session(self.path)
        inputs = self.original.get_inputs()
        self.feeds = [read_feed(case, p, inputs) for p in sample_paths(case, "unseen", places)]
        self.expected = [self.original.run(None, feed) for feed in self.feeds]

    def measure(self, path: Path) -> dict[str, Any]:
        """Size and latency are ratios to the float model's."""
        session = open_session(path)
        actual = [session.run(None, feed) for feed in self.feeds]
        latency = latency_ratio(session, self.original, self.feeds)
        return {
            "fidelity": fidelity(self.case, self.expected, actual),
            "size": path.stat().st_size / self.path.stat().st_size,
            "latency": latency,
        }
