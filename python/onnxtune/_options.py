"""Keyword arguments as the words that the table of options takes."""

import json
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import Any, TypeGuard

from onnxtune import _native
from onnxtune._errors import InputError, keyword_of
from onnxtune._types import StrPath

Option = dict[str, Any]
# What stands between a key and its value.
SEPARATORS = {"max-drop": "=", "role": "=", "shape": ":", "shape-info": ":"}
SEPARATORS |= {"lower-bound": ":", "upper-bound": ":"}


@cache
def options_of(command: str | None) -> dict[str, Option]:
    """By keyword. With no command, those that one model may have for itself."""
    described = json.loads(_native.describe())
    rows = described["functions"][command]["options"] if command else described["model_options"]
    return {keyword_of(row["id"]): row for row in rows}


def is_path(value: Any) -> TypeGuard[StrPath]:
    return isinstance(value, str | os.PathLike)


def misfit(option: Option, problem: str) -> InputError:
    return InputError(f"{keyword_of(option['id'])}= {problem}", [option["id"]])


def word_of(option: Option, value: Any) -> str:
    if is_path(value):
        return os.fsdecode(value)
    if value is True and option["fallback"]:
        return str(option["fallback"])
    if option["id"] in ("shape", "shape-info") and isinstance(value, Iterable):
        return "x".join(str(size) for size in value)
    if hasattr(value, "item") and not getattr(value, "ndim", 0):
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or option["kind"] == "path":
        raise misfit(option, f"cannot take {value!r:.60}")
    if option["kind"] == "share" or option["id"] == "max-drop":
        if not 0 <= float(value) <= 1:
            raise misfit(option, f"is a fraction, as 0.98 is for 98%, and {value} is none")
        return f"{Decimal(str(value)) * 100:f}%"
    if option["id"] in ("max-size", "max-latency") and float(value) <= 1:
        return f"{value}x"
    return f"{value}B" if option["id"] == "max-size" else str(value)


def model_words(option: Option, settings: Mapping[Any, Mapping[str, Any]]) -> list[str]:
    words = []
    for model, own in settings.items():
        for name, value in own.items():
            if (known := options_of(None).get(name)) is None:
                raise misfit(option, f"takes {', '.join(sorted(options_of(None)))}; not {name!r}")
            words += [f"{model}:{known['id']}={word}" for word in words_of(known, value)]
    return words


def words_of(option: Option, value: Any) -> list[str]:
    """One for each time that its flag would be given."""
    if value is None or value is False:
        return []
    if option["kind"] == "switch":
        if value not in (True, False):
            raise misfit(option, f"is True or False, and not {value!r:.60}")
        return [""] if value else []
    if isinstance(value, Mapping) and option["id"] == "for":
        return model_words(option, value)
    if isinstance(value, Mapping) and option["id"] in SEPARATORS:
        between = SEPARATORS[option["id"]]
        return [f"{key}{between}{word_of(option, one)}" for key, one in value.items()]
    is_one = is_path(value) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0
    if is_one or option["id"] == "shape" or not (option["is_list"] or option["repeats"]):
        return [word_of(option, value)]
    words = [word_of(option, one) for one in value]
    return [",".join(words)] if option["is_list"] else words


def job_for(command: str, models: Sequence[str], arguments: dict[str, Any]) -> _native.Job:
    job = _native.Job(command)
    options = options_of(command)
    for model in models:
        job.set(next(iter(options.values()))["id"], os.fsencode(model))
    for name, value in arguments.items():
        for word in words_of(options[name], value):
            job.set(options[name]["id"], os.fsencode(word))
    return job
