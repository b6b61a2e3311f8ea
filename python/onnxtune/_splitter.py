"""Cuts batches into the samples that a model takes, and joins rows if it takes several."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from onnxtune._arrays import Array, Feed
from onnxtune._errors import InputError
from onnxtune._items import Input, Item
from onnxtune._watch import warn

CHANNELS = (1, 3, 4)


def label_at(label: Any, rows: int | slice, total: int) -> Any:
    """Those rows' part of the labels of `total` rows; None if they cannot be told apart."""
    if isinstance(label, Mapping):
        return {key: label_at(part, rows, total) for key, part in label.items()}
    is_list = isinstance(label, list | tuple)
    if not is_list and not getattr(label, "shape", ()):
        return label
    if len(label) == total and (total > 1 or not is_list):
        return label[rows]
    if total == 1:
        return label
    return tuple(label_at(part, rows, total) for part in label) if is_list else None


def is_one_image(array: Array, into: Input) -> bool:
    if array.ndim != 3:
        return array.ndim == 2
    takes_grey = into.shape is not None and 1 in (into.shape[1], into.shape[3])
    return array.shape[2] in CHANNELS or (array.shape[0] in CHANNELS and not takes_grey)


def with_batch_axis(array: Array, into: Input) -> Array:
    if into.takes_as_pixels(array):
        return np.atleast_3d(array)[None] if is_one_image(array, into) else array
    return array[None] if into.shape and array.ndim == len(into.shape) - 1 else array


def joined(rows: Sequence[Item]) -> Item:
    if len({tuple(array.shape for array in row.feed.values()) for row in rows}) > 1:
        raise InputError("the model's batch size is fixed, and the samples differ in shape")
    feed = {
        name: np.concatenate([row.feed[name] for row in rows]) if array.ndim else array
        for name, array in rows[0].feed.items()
    }
    return Item(feed, None if rows[0].label is None else [row.label for row in rows])


class Splitter:
    def __init__(self, inputs: Sequence[Input], has_own_rows: Callable[[Feed], bool]) -> None:
        """`has_own_rows` asks the model whether the rows of a feed keep out of each other."""
        self.inputs = inputs
        firsts = {one.batch for one in inputs if one.shape is None or len(one.shape) > 0}
        self._has_one_axis = len(firsts) == 1
        self.batch = (firsts.pop() or 1) if self._has_one_axis else 1
        """The size of the first axis, if all inputs fix that alike."""
        self._has_own_rows = has_own_rows
        self._answer: bool | None = None

    def _is_stacked(self, array: Array, into: Input) -> bool:
        """Whether it has an axis before the input's own."""
        if into.takes_as_pixels(array):
            return array.ndim > 4
        return into.shape is not None and array.ndim > len(into.shape)

    def _step(self, array: Array, into: Input) -> int:
        """How many entries of a stack's first axis make a sample; 0 if all share the array."""
        return 0 if array.ndim == 0 else 1 if self._is_stacked(array, into) else into.batch or 1

    def count(self, stack: Item) -> int:
        """The samples in arrays whose first axis counts them, as in an .npz file."""
        sizes = {
            one.name: divmod(len(stack.feed[one.name]), step)
            for one in self.inputs
            if (step := self._step(stack.feed[one.name], one))
        }
        if len({count for count, _ in sizes.values()}) > 1:
            counts = ", ".join(f"{count} for {name!r}" for name, (count, _) in sizes.items())
            raise InputError(f"has unequal numbers of samples: {counts}")
        count, unused = max(sizes.values(), default=(1, 0))
        self._leave(unused)
        return count

    def sample(self, stack: Item, index: int, step: int | None = None) -> Item:
        """Of a stack; or with a `step` of 1, a row."""
        feed, label = {}, stack.label
        for one in reversed(self.inputs):
            array = feed[one.name] = stack.feed[one.name]
            if array.ndim == 0:
                continue
            size = step or self._step(array, one)
            rows = slice(index * size, (index + 1) * size)
            feed[one.name] = array[index, ...] if self._is_stacked(array, one) else array[rows]
            if one.takes_as_pixels(array) and array.ndim == 3:
                feed[one.name] = array[rows, ..., None]
            label = label_at(stack.label, index if size == 1 else rows, len(array))
        return Item(feed, label)

    def samples(self, items: Iterable[Item]) -> Iterator[Item]:
        waiting: list[Item] = []
        for item in items:
            pairs = [(item.feed[one.name], one) for one in self.inputs if item.feed[one.name].ndim]
            if pairs and all(self._is_stacked(*pair) for pair in pairs):
                yield from (self.sample(item, index) for index in range(self.count(item)))
                continue
            feed = {one.name: with_batch_axis(item.feed[one.name], one) for one in self.inputs}
            was_batch = any(feed[one.name] is array for array, one in pairs)
            rows = self._rows(Item(feed, item.label)) if was_batch else [Item(feed, item.label)]
            if rows is None:
                yield Item(feed, item.label)
            elif self.batch == 1:
                yield from rows
            else:  # An iterator may fill its buffer again before the batch is full.
                waiting += [
                    Item({k: v.copy() for k, v in row.feed.items()}, row.label) for row in rows
                ]
                while len(waiting) >= self.batch:
                    yield joined([waiting.pop(0) for _ in range(self.batch)])
        self._leave(len(waiting))

    def _rows(self, item: Item) -> list[Item] | None:
        """None if it is one sample as it is."""
        lengths = {len(array) for array in item.feed.values() if array.ndim}
        if len(lengths) != 1 or not self._has_one_axis:
            return None
        length, first = lengths.pop(), next(one for one in self.inputs if item.feed[one.name].ndim)
        if length == self.batch > 1:
            return None
        axis = str(first.shape[0]).lower() if first.shape else ""
        is_known = first.batch or length == 1 or "batch" in axis
        # It may be the length of a sequence, or the nodes of a graph.
        if not is_known and not first.takes_as_pixels(item.feed[first.name]):
            if self._answer is None:
                self._answer = self._has_own_rows(item.feed)
            if not self._answer:
                return None
        return [self.sample(item, index, 1) for index in range(length)]

    def _leave(self, rows: int) -> None:
        if rows:
            warn(f"the model's batch size is fixed, which leaves {rows} of the samples unused")
