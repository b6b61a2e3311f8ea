"""A caller's own measure of quality."""

import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from onnxtune import _native
from onnxtune._arrays import Array, Feed, Packed, unpack
from onnxtune._errors import InputError
from onnxtune._samples import Samples


def only(arrays: Feed) -> Array:
    if len(arrays) > 1:
        raise InputError(f"the model gives {', '.join(arrays)}, so take one from `outputs` by name")
    return next(iter(arrays.values()))


@dataclass(frozen=True)
class Sample:
    """What a model gave for one sample. The arrays keep their batch axis, and are read-only."""

    outputs: Feed
    references: Feed
    """The float model's outputs; in a diff, the first model's."""
    label: Any
    """What came with the sample, or None."""
    index: int
    """Its place in `data=`, or in `holdout_data=`, once batches are cut or joined."""
    from_holdout: bool
    name: str
    """For a file, its path."""

    @property
    def output(self) -> Array:
        """Of a model that has only one."""
        return only(self.outputs)

    @property
    def reference(self) -> Array:
        return only(self.references)


@dataclass(frozen=True)
class Metric:
    """A score, higher being better, and how much of it may be lost.

    Args:
        function: Scores a Sample; with `whole_set`, a list of them, in which one may come twice
        max_drop: From the float model's score; by default `max_drop=` of the call
        whole_set: The score is no mean over samples, as F1 and mAP are not
        keep: With `whole_set`, what to keep of each Sample. The function gets a list of those
        span: The most that one sample can lose, which the interval must allow for
        name: In the summary and the report; by default the function's
    """

    function: Callable[[Any], Any]
    _: KW_ONLY
    max_drop: float | None = None
    whole_set: bool = False
    keep: Callable[[Sample], Any] | None = None
    span: float = 1.0
    name: str | None = None


def copied(sample: Sample) -> Sample:
    """Without the engine's memory, which each of its arrays would keep alive."""
    outputs, references = (
        {name: array.copy() for name, array in arrays.items()}
        for arrays in (sample.outputs, sample.references)
    )
    return replace(sample, outputs=outputs, references=references)


def take_metric(arguments: dict[str, Any]) -> Metric | None:
    """Takes it out of a call's arguments, with a `max_drop=` that is meant for it."""
    given = arguments.pop("metric", None)
    is_number = not isinstance(arguments.get("max_drop"), Mapping | str | None)
    if given is None:
        if is_number:
            raise InputError(
                "max_drop= needs its metric, as in {'map': 0.01}; or give metric=", ["max-drop"]
            )
        return None
    if not isinstance(given, Metric) and not callable(given):
        raise InputError(
            "metric= takes a function; a built-in one goes in max_drop={'map': 0.01}", ["metric"]
        )
    metric = given if isinstance(given, Metric) else Metric(given)
    if is_number == (metric.max_drop is not None):
        raise InputError("metric= needs one max_drop=, such as 0.01", ["metric", "max-drop"])
    drop = float(arguments.pop("max_drop") if is_number else metric.max_drop or 0)
    if not 0 <= drop <= metric.span:
        raise InputError(
            f"max_drop= must be from 0 to the metric's span, {metric.span}", ["max-drop"]
        )
    if metric.keep and not metric.whole_set:
        raise InputError("a Metric's keep= goes with whole_set=True", ["metric"])
    return replace(metric, max_drop=drop)


def attach(job: _native.Job, metric: Metric, sources: Mapping[str, Samples]) -> None:
    kept: list[Any] = []
    lock = threading.Lock()  # A caller's function need not be safe for threads.

    def observe(
        name: str, index: int, held: bool, classes: list[int], outputs: Packed, references: Packed
    ) -> float:
        label: Any = classes[0] if len(classes) == 1 else classes or None
        source = sources.get("holdout-data" if held else "data", Samples())
        if source.rows:
            label, index = source.rows[index].label, source.rows[index].index
        elif source.path and (line := re.search(r"\.jsonl: line (\d+)", name)):
            index = int(line[1]) - 1  # Blank texts are not counted.
        if source.labels and source.labels[index] is not None:
            label = source.labels[index]
        sample = Sample(unpack(outputs), unpack(references), label, index, held, name)
        with lock:
            if not metric.whole_set:
                return number(metric.function(sample))
            kept.append(metric.keep(copied(sample)) if metric.keep else copied(sample))
            return len(kept) - 1

    def reduce(places: list[int]) -> float:
        with lock:
            return number(metric.function([kept[place] for place in places]))

    name = metric.name or getattr(metric.function, "__name__", "").replace("<lambda>", "")
    drop = metric.max_drop or 0
    job.set_score(name or "score", drop, metric.span, observe, reduce if metric.whole_set else None)


def number(score: Any) -> float:
    try:
        return float(score.item() if hasattr(score, "item") else score)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(
            f"metric= must give one number, and gave {score!r:.60}", ["metric"]
        ) from None
