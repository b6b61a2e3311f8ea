"""One item of a dataset or a loader: which array is for which input, and its label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxtune._arrays import Array, Feed, as_array
from onnxtune._errors import InputError

LABEL_KEYS = ("labels", "label", "y", "target")


@dataclass(frozen=True)
class Input:
    name: str
    type: str
    shape: Sequence[int | str | None] | None

    @property
    def batch(self) -> int | None:
        """The size of its first axis, if that is fixed."""
        return self.shape[0] if self.shape and isinstance(self.shape[0], int) else None

    def takes_as_pixels(self, array: Array) -> bool:
        is_image = self.shape is not None and len(self.shape) == 4 and "float" in self.type
        return is_image and array.dtype.kind in "ui" and array.ndim >= 2


@dataclass(frozen=True)
class Item:
    feed: Feed
    label: Any = None


def is_array(value: Any) -> bool:
    return hasattr(value, "__array__") or hasattr(value, "getbands")


def is_record(value: Any) -> bool:
    """As (image, label) is, where a list of numbers or of equal lists is one array."""
    if not isinstance(value, tuple | list) or len(value) == 0:
        return False
    first = value[0]
    if isinstance(first, Mapping) or (is_array(first) and not isinstance(first, np.generic)):
        return True
    return isinstance(first, tuple | list) and (isinstance(value, tuple) or is_record(first))


def is_numbers(value: Any) -> bool:
    if isinstance(value, list):
        return len(value) > 0 and (isinstance(value[0], int | float) or is_numbers(value[0]))
    return is_array(value) and np.ndim(value) > 0


def from_mapping(columns: Mapping[str, Any], inputs: Sequence[Input], label: str | None) -> Item:
    names = [one.name for one in inputs]
    if label and label not in columns:
        raise InputError(f"has no column {label!r}, only {', '.join(map(repr, columns))}")
    label = label or next((key for key in LABEL_KEYS if key in columns and key not in names), None)
    keys = [name for name in names if name in columns]
    others = [key for key in columns if key != label]
    if len(names) == 1 and not keys:
        keys = others if len(others) == 1 else [key for key in others if is_numbers(columns[key])]
    if len(keys) != len(names):
        missing = next(name for name in names if name not in keys)
        raise InputError(
            f"has no array for input {missing!r}, only {', '.join(map(repr, columns))}; "
            "key the arrays by input name"
        )
    feed = {name: as_array(columns[key]) for name, key in zip(names, keys, strict=True)}
    return Item(feed, columns[label] if label else None)


def parse(value: Any, inputs: Sequence[Input], label_column: str | None) -> Item:
    if isinstance(value, Mapping):
        return from_mapping(value, inputs, label_column)
    parts = list(value) if is_record(value) else [value]
    is_nested = isinstance(parts[0], Mapping) or is_record(parts[0])
    count = 1 if is_nested else len(inputs)
    if not count <= len(parts) <= count + 1:
        names = ", ".join(repr(one.name) for one in inputs)
        raise InputError(
            f"has {len(parts)} part(s), and the model takes {names} and then perhaps a label; "
            "key the arrays by input name"
        )
    if not is_nested:
        feed = {one.name: as_array(part) for one, part in zip(inputs, parts, strict=False)}
        return Item(feed, parts[-1] if len(parts) > count else None)
    item = parse(parts[0], inputs, label_column)
    if len(parts) > 1 and item.label is not None:
        raise InputError("has a label beside its inputs, and another after them")
    return Item(item.feed, parts[1] if len(parts) > 1 else item.label)
