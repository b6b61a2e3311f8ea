"""One item of a dataset or a loader: which arrays are whose, and where its samples part."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxtune._arrays import Array, Feed, as_array
from onnxtune._errors import InputError

LABEL_KEYS = ("labels", "label", "y", "target")
BATCH_NAME = re.compile(r".*batch.*|n|b|bs", re.IGNORECASE)
CHANNELS = (1, 3, 4)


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


def from_mapping(columns: Mapping[str, Any], inputs: Sequence[Input]) -> Item:
    names = [one.name for one in inputs]
    label = next((key for key in LABEL_KEYS if key in columns and key not in names), None)
    keys = [name for name in names if name in columns]
    others = [key for key in columns if key != label]
    if len(names) == 1 and not keys:
        arrays = [key for key in others if is_array(columns[key]) and np.ndim(columns[key]) > 0]
        keys = others if len(others) == 1 else arrays
    if len(keys) != len(names):
        missing = next(name for name in names if name not in keys)
        raise InputError(
            f"has no array for input {missing!r}, only {', '.join(map(repr, columns))}; "
            "key the arrays by input name"
        )
    feed = {name: as_array(columns[key]) for name, key in zip(names, keys, strict=True)}
    return Item(feed, columns[label] if label else None)


def parse(value: Any, inputs: Sequence[Input]) -> Item:
    if isinstance(value, Mapping):
        return from_mapping(value, inputs)
    parts = list(value) if is_record(value) else [value]
    if isinstance(parts[0], Mapping) or is_record(parts[0]):
        item = parse(parts[0], inputs)
        return Item(item.feed, parts[1] if len(parts) > 1 else item.label)
    if not len(inputs) <= len(parts) <= len(inputs) + 1:
        names = ", ".join(repr(one.name) for one in inputs)
        raise InputError(
            f"has {len(parts)} part(s), and the model takes {names} and then perhaps a label; "
            "key the arrays by input name"
        )
    feed = {one.name: as_array(part) for one, part in zip(inputs, parts, strict=False)}
    return Item(feed, parts[-1] if len(parts) > len(inputs) else None)


def common_batch(inputs: Sequence[Input]) -> int:
    """How many rows make a sample, if all inputs fix that alike; or else 1."""
    sizes = {one.batch for one in inputs if one.shape is None or len(one.shape) > 0}
    return (sizes.pop() or 1) if len(sizes) == 1 else 1


def label_at(label: Any, row: int, rows: int) -> Any:
    if isinstance(label, Mapping):
        return {key: label_at(part, row, rows) for key, part in label.items()}
    is_column = isinstance(label, list | tuple) or len(getattr(label, "shape", ())) > 0
    return label[row] if is_column and len(label) == rows else label


def is_one_image(array: Array, into: Input) -> bool:
    if array.ndim != 3:
        return array.ndim == 2
    takes_grey = into.shape is not None and 1 in (into.shape[1], into.shape[3])
    return array.shape[2] in CHANNELS or (array.shape[0] in CHANNELS and not takes_grey)


class Splitter:
    """Cuts batches into rows, each of which keeps its batch axis."""

    def __init__(self, inputs: Sequence[Input], has_own_rows: Callable[[Feed], bool]) -> None:
        """`has_own_rows` asks the model whether the rows of a feed keep out of each other."""
        self.inputs = inputs
        self.batch = common_batch(inputs)
        self._has_own_rows = has_own_rows
        self._answer: bool | None = None

    def _step(self, array: Array, into: Input) -> int:
        """How many entries of a stack's first axis make a row; 0 if all rows share the array."""
        if array.ndim == 0:
            return 0
        is_batched = into.shape is not None and len(into.shape) == array.ndim
        return (into.batch or 1) if is_batched and self.batch == 1 else 1

    def count(self, stack: Item) -> int:
        """The rows of arrays whose first axis counts samples."""
        counts = {
            one.name: len(stack.feed[one.name]) // step
            for one in self.inputs
            if (step := self._step(stack.feed[one.name], one))
        }
        if len(set(counts.values())) > 1:
            sizes = ", ".join(f"{count} for {name!r}" for name, count in counts.items())
            raise InputError(f"has unequal numbers of samples: {sizes}")
        return max(counts.values(), default=1)

    def row(self, stack: Item, index: int, rows: int) -> Item:
        feed = {}
        for one in self.inputs:
            array = stack.feed[one.name]
            step = self._step(array, one)
            own = array[index * step : (index + 1) * step] if step else array
            if one.takes_as_pixels(own):
                own = own[..., None] if own.ndim == 3 else own
            elif step and one.shape is not None and own.ndim == len(one.shape) + 1:
                own = own[0, ...]
            feed[one.name] = own
        return Item(feed, label_at(stack.label, index, rows))

    def _is_stack(self, item: Item) -> bool:
        arrays = [(one, item.feed[one.name]) for one in self.inputs if item.feed[one.name].ndim]
        if not arrays:
            return False
        first, array = arrays[0]
        if first.takes_as_pixels(array):
            return not is_one_image(array, first)
        rank = array.ndim if first.shape is None else len(first.shape)
        if array.ndim != rank or len({len(other) for _, other in arrays}) > 1:
            return array.ndim > rank
        if first.batch is not None:
            return len(array) % (first.batch // self.batch) == 0
        axis = str(first.shape[0]) if first.shape else ""
        if len(array) == 1 or BATCH_NAME.fullmatch(axis) or rank >= 4:
            return True
        # It may be the length of a sequence, or the nodes of a graph.
        if self._answer is None:
            self._answer = self._has_own_rows(item.feed)
        return self._answer

    def rows(self, item: Item) -> list[Item]:
        if self._is_stack(item):
            count = self.count(item)
            return [self.row(item, index, count) for index in range(count)]
        feed = {}
        for one in self.inputs:
            array = item.feed[one.name]
            if one.takes_as_pixels(array):
                array = np.atleast_3d(array)[None]
            elif one.shape is not None and array.ndim == len(one.shape) - 1:
                array = array[None]
            feed[one.name] = array
        return [Item(feed, item.label)]
