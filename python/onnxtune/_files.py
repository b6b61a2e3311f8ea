"""Texts, clips and lists of files go to the product's own readers, through a file."""

import json
import os
import wave
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onnxtune._errors import InputError
from onnxtune._items import Input
from onnxtune._options import is_path


def is_clip(value: Any) -> bool:
    """As a Hugging Face dataset decodes it."""
    if isinstance(value, Mapping):
        return "array" in value and "sampling_rate" in value
    return hasattr(value, "get_all_samples")


def needs_file(item: Any, inputs: Sequence[Input]) -> bool:
    if any(one.type == "string" for one in inputs):
        return False
    if isinstance(item, Mapping):
        if any(one.name in item for one in inputs):
            return False
        values = list(item.values())
        takes_tokens = any("int" in one.type for one in inputs[:1])
        return any(map(is_clip, values)) or (takes_tokens and any(map(begins_with_text, values)))
    return begins_with_text(item)


def begins_with_text(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return len(value) > 0 and begins_with_text(value[0])
    return is_path(value) or (isinstance(value, Mapping) and "content" in value)


def write_clip(clip: Any, path: Path) -> None:
    levels = np.atleast_2d(np.asarray(clip["array"], np.float64)).clip(-1, 1 - 2**-31)
    with wave.open(os.fspath(path), "wb") as file:
        file.setparams((len(levels), 4, int(clip["sampling_rate"]), 0, "NONE", ""))
        file.writeframes((levels.T * 2**31).astype("<i4").tobytes())


def record_of(item: Any, takes_tokens: bool, is_pair: bool, clip: Path) -> dict[str, Any]:
    if isinstance(item, Mapping):
        sounds = [key for key, value in item.items() if is_clip(value)]
        if not sounds:
            return dict(item)
        write_clip(item[sounds[0]], clip)
        said = ("text", "transcript", "transcription", "sentence", "label")
        return {"file": clip.name} | {key: item[key] for key in said if key in item}
    parts = list(item) if isinstance(item, tuple | list) else [item]
    if not takes_tokens:
        return dict(
            zip(("file", "label"), [str(Path(parts[0]).absolute()), *parts[1:]], strict=False)
        )
    if isinstance(parts[0], Mapping):
        return {"messages": parts}
    keys = ("text", "text_pair", "label") if is_pair else ("text", "label")
    if len(parts) > len(keys):
        raise InputError("holds a batch of texts; give a text, or a pair, in each item")
    return dict(zip(keys, parts, strict=False))


def are_pairs(items: Sequence[Any], has_labels: bool) -> bool:
    """Whether a second string is a text, and not one of a few short names of classes."""
    seconds = [item[1] for item in items if isinstance(item, tuple | list) and len(item) > 1]
    if not seconds or not all(isinstance(second, str) for second in seconds):
        return False
    names = set(seconds)
    are_names = len(names) < len(seconds) and all(len(name.split()) <= 3 for name in names)
    return has_labels or len(items[0]) > 2 or not are_names or len(names) > max(20, len(items) / 2)


def plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else None


def write_listing(
    items: Iterable[Any], labels: Sequence[Any] | None, inputs: Sequence[Input], path: Path
) -> list[Any]:
    """As JSON Lines, with item n on line n + 1. Returns the label of each."""
    takes_tokens = "int" in inputs[0].type and len(inputs[0].shape or "..") <= 2
    is_pair = takes_tokens and are_pairs(items := list(items), labels is not None)
    given = []
    with path.open("w", encoding="utf-8") as file:
        for index, item in enumerate(items):
            clip = path.with_name(f"{path.stem}-{index}.wav")
            record = record_of(item, takes_tokens, is_pair, clip)
            if labels is not None and index < len(labels):
                record["label"] = labels[index]
            given.append(record.get("label"))
            if isinstance(given[-1], Mapping):  # It is only for a metric.
                del record["label"]
            print(json.dumps(record, default=plain), file=file)
    if labels is not None and len(labels) != len(given):
        raise InputError(f"has {len(given)} samples, and labels= {len(labels)}", ["labels"])
    return given
