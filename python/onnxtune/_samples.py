"""Turns whatever `data=` is into samples that the module can read by their number."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from onnxtune import _native
from onnxtune._arrays import Feed, Packed, as_array, pack
from onnxtune._containers import is_indexed, items_of, normalised, unbatched
from onnxtune._errors import InputError
from onnxtune._files import needs_file, write_listing
from onnxtune._items import Item, is_array, parse
from onnxtune._splitter import Splitter
from onnxtune._store import Store
from onnxtune._watch import warn


@dataclass(frozen=True)
class Row:
    feed: Callable[[], Feed]
    label: Any
    index: int  # Among all that were given.


@dataclass(frozen=True)
class Samples:
    """Either rows, or a file for the product's own readers."""

    rows: list[Row] = field(default_factory=list)
    path: Path | None = None
    labels: list[Any] = field(default_factory=list)  # Of the file's lines.

    def read(self, index: int) -> Packed:
        return pack(self.rows[index].feed())

    def classes(self) -> list[int]:
        """The labels, if there is a whole number for each row. Any others only go to a metric."""
        rows = max((len(array) for array in self.rows[0].feed().values() if array.ndim), default=1)
        try:
            labels = as_array([as_array(row.label).ravel() for row in self.rows])
        except InputError:
            return []
        if labels.dtype.kind not in "iubf" or labels.shape[1] not in (1, rows):
            return []
        are_whole = np.all(abs(labels.astype(float)) < 2**31) and np.all(
            labels == labels.astype(int)
        )
        return labels.astype(int).ravel().tolist() if are_whole else []


@dataclass(frozen=True)
class Request:
    splitter: Splitter
    count: int | None  # As `samples=` gives it.
    seed: int
    labels: Any
    label_column: str | None
    has_metric: bool
    file: Path  # For a listing, if it takes one.
    show: Callable[[int], None]  # How many samples were read.

    def chosen(self, total: int) -> list[int]:
        """As the command line chooses them."""
        return _native.subset(total, self.count or total, self.seed)

    def split(self, values: Iterable[Any]) -> Iterator[Item]:
        inputs = self.splitter.inputs
        return self.splitter.samples(parse(one, inputs, self.label_column) for one in values)


# The rows that were taken, and of how many; None if that is not known.
Taken = tuple[list[Row], int | None]


def take_from_stack(data: Any, request: Request) -> Taken:
    splitter = request.splitter
    stack = parse(data, splitter.inputs, request.label_column)
    first = next(iter(stack.feed.values()))
    if first.ndim and (is_array(stack.label) or isinstance(stack.label, list)):
        if len(stack.label) != len(first):
            raise InputError(f"has {len(first)} samples, and {len(stack.label)} labels")
        if np.shape(stack.label[:1]) == (1, *first.shape[1:]) != (1,) and not request.has_metric:
            warn("the last array of data= is taken for labels; give batches in a list, not a tuple")
    total = splitter.count(stack)
    items = ((index, splitter.sample(stack, index)) for index in request.chosen(total))
    return [Row(item.feed.copy, item.label, index) for index, item in items], total


def take_from_list(values: Iterable[Any], request: Request) -> Taken:
    items = list(request.split(values))
    chosen = request.chosen(len(items))
    return [Row(items[i].feed.copy, items[i].label, i) for i in chosen], len(items)


def detached(label: Any) -> Any:
    """A tensor's row would keep its whole batch alive, or change with it."""
    return as_array(label).copy()[()] if hasattr(label, "__array__") else label


def take_from_dataset(data: Any, request: Request) -> Taken | None:
    """Reads only those that are chosen. Nothing unless each item is one sample."""
    store, rows = Store(), []
    for index in request.chosen(len(data)):
        items = list(request.split(unbatched(data[index], request.splitter.inputs, False)))
        if len(items) != 1:
            return None
        rows.append(Row(store.keep(items[0].feed), detached(items[0].label), index))
        request.show(len(rows))
    return rows, len(data)


def take_from_iterator(values: Iterable[Any], has_end: bool, request: Request) -> Taken:
    """A loader's first samples may all be of one class, so a subset is drawn from them all."""
    store, draw, limit, total = Store(), random.Random(request.seed), request.count, 0
    rows: list[Row] = []
    for index, item in enumerate(
        itertools.islice(request.split(values), None if has_end else limit)
    ):
        place = index if limit is None or index < limit else draw.randrange(index + 1)
        if limit is None or place < limit:
            rows[place : place + 1] = [Row(store.keep(item.feed), detached(item.label), index)]
        request.show(total := index + 1)
    return sorted(rows, key=lambda row: row.index), total if has_end or total != limit else None


def labelled(taken: Taken, request: Request) -> Samples:
    rows, total = taken
    labels, batch = request.labels, request.splitter.batch
    if not rows:
        raise InputError("has no samples" if batch == 1 else f"fills no batch of {batch}")
    if labels is None:
        return Samples(rows)
    if len(labels) != total and batch > 1:
        labels = [
            labels[first : first + batch] for first in range(0, len(labels) - batch + 1, batch)
        ]
    if len(labels) <= rows[-1].index or total not in (None, len(labels)):
        given = total or len(rows)
        raise InputError(f"has {given} samples, and labels= {len(request.labels)}", ["labels"])
    return Samples([replace(row, label=labels[row.index]) for row in rows])


def read_samples(data: Any, request: Request) -> Samples:
    inputs = request.splitter.inputs
    if request.labels is not None and "Random" in type(getattr(data, "sampler", None)).__name__:
        raise InputError("is shuffled, so labels= cannot be matched with it", ["labels"])
    data = normalised(data, inputs, request.label_column)
    if isinstance(data, tuple | Mapping) or is_array(data):
        return labelled(take_from_stack(data, request), request)
    items = items_of(data, inputs)
    peeked = list(itertools.islice(items, 1))
    if not peeked:
        raise InputError("has no samples; an iterator that was read before is empty")
    items = itertools.chain(peeked, items)
    has_end = isinstance(data, Sized)
    if needs_file(peeked[0], inputs):
        is_cut = not has_end and request.count is not None
        listed = itertools.islice(items, request.count) if is_cut else items
        labels = request.labels
        if is_cut and labels is not None:
            labels = labels[: request.count]
        return Samples([], request.file, write_listing(listed, labels, inputs, request.file))
    if isinstance(data, list):
        return labelled(take_from_list(items, request), request)
    is_direct = is_indexed(data) and request.splitter.batch == 1
    taken = take_from_dataset(data, request) if is_direct else None
    return labelled(taken or take_from_iterator(items, has_end, request), request)
