"""Turns whatever `data=` is into samples that the module can read by their number."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from onnxtune import _native
from onnxtune._arrays import Feed, Packed, as_array, pack
from onnxtune._errors import InputError
from onnxtune._files import needs_file, write_listing
from onnxtune._items import Item, Splitter, is_array, is_record, parse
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

    def read(self, index: int) -> Packed:
        return pack(self.rows[index].feed())

    def classes(self) -> list[int]:
        """The labels, if there is a whole number for each row. Any others only go to a metric."""
        rows = max((len(array) for array in self.rows[0].feed().values() if array.ndim), default=1)
        try:
            labels = [as_array(row.label) for row in self.rows]
        except InputError:
            return []
        sizes = {label.size if label.dtype.kind in "iub" else 0 for label in labels}
        return (
            [int(one) for label in labels for one in label.flat] if sizes in ({1}, {rows}) else []
        )


@dataclass(frozen=True)
class Request:
    splitter: Splitter
    count: int | None  # Of samples, as `samples=` gives it.
    seed: int
    labels: Any
    file: Path  # For a listing, if it takes one.
    show: Callable[[int], None]  # How many rows were read.

    @property
    def rows(self) -> int | None:
        return self.count and self.count * self.splitter.batch

    def chosen(self, total: int) -> list[int]:
        """As the command line chooses them."""
        if self.labels is not None and len(self.labels) != total:
            raise InputError(f"has {total} samples, and labels= {len(self.labels)}", ["labels"])
        return _native.subset(total, self.rows or total, self.seed)


def is_stack(data: Any) -> bool:
    """Arrays whose first axis counts samples: one, a dict of them, or (inputs, labels)."""
    if isinstance(data, tuple) and len(data) == 2:
        return is_stack(data[0]) and (is_array(data[1]) or isinstance(data[1], list))
    return isinstance(data, Mapping) or hasattr(data, "__array__")


def is_list_with_labels(data: Any) -> bool:
    if not isinstance(data, tuple) or len(data) != 2 or not isinstance(data[0], list):
        return False
    has_numbers = bool(data[0]) and isinstance(data[0][0], int | float)
    return not has_numbers and not is_record(data[1]) and len(data[0]) == len(data[1])


def rows_of_stack(data: Any, request: Request) -> list[Row]:
    splitter = request.splitter
    stack = parse(data, splitter.inputs)
    total = splitter.count(stack)
    if isinstance(stack.label, Sized) and len(stack.label) != total:
        raise InputError(f"has {total} samples, and {len(stack.label)} labels")
    items = ((index, splitter.row(stack, index, total)) for index in request.chosen(total))
    return [Row(item.feed.copy, item.label, index) for index, item in items]


def detached(label: Any) -> Any:
    """A tensor's row would keep its whole batch alive, or change with it."""
    return as_array(label).copy()[()] if hasattr(label, "__array__") else label


def split(items: Iterable[Any], request: Request) -> Iterator[Item]:
    count = 0
    for value in items:
        rows = request.splitter.rows(parse(value, request.splitter.inputs))
        request.show(count := count + len(rows))
        yield from rows


def rows_of_dataset(data: Any, request: Request) -> list[Row] | None:
    """Reads only those that are chosen. Nothing if an item is more than one row."""
    store = Store()
    rows: list[Row] = []
    for index in request.chosen(len(data)):
        item, *more = split([data[index]], replace(request, show=lambda _: request.show(len(rows))))
        if more:
            return None
        rows.append(Row(store.keep(item.feed), detached(item.label), index))
    return rows


def rows_of_iterator(items: Iterator[Any], has_end: bool, request: Request) -> list[Row]:
    """The first of a loader's rows may all be of one class, so a subset is drawn from them all."""
    store, draw = Store(), random.Random(request.seed)
    rows: list[Row] = []
    limit = request.rows
    for index, item in enumerate(
        itertools.islice(split(items, request), None if has_end else limit)
    ):
        place = index if limit is None or index < limit else draw.randrange(index + 1)
        if limit is None or place < limit:
            rows[place : place + 1] = [Row(store.keep(item.feed), detached(item.label), index)]
    return sorted(rows, key=lambda row: row.index)


def joined(rows: list[Row]) -> Feed:
    feeds = [row.feed() for row in rows]
    if len({tuple(array.shape for array in feed.values()) for feed in feeds}) > 1:
        raise InputError("the model's batch size is fixed, and the samples differ in shape")
    return {
        name: np.concatenate([feed[name] for feed in feeds]) if array.ndim else array
        for name, array in feeds[0].items()
    }


def in_batches(rows: list[Row], size: int) -> list[Row]:
    if size == 1:
        return rows
    if len(rows) < size:
        raise InputError(f"holds {len(rows)} samples, and the model takes {size} at a time")
    if unused := len(rows) % size:
        warn(f"the model takes batches of {size}, which leaves {unused} of the samples unused")
    batches = (rows[first : first + size] for first in range(0, len(rows) - size + 1, size))
    return [
        Row(partial(joined, own), None if own[0].label is None else [row.label for row in own], i)
        for i, own in enumerate(batches)
    ]


def is_indexed(data: Any) -> bool:
    """PyTorch's IterableDataset has a __getitem__ that only raises."""
    is_stream = any(kind.__name__ == "IterableDataset" for kind in type(data).__mro__)
    return isinstance(data, Sized) and hasattr(data, "__getitem__") and not is_stream


def items_of(data: Any) -> Iterator[Any]:
    if hasattr(data, "get_next"):
        while (item := data.get_next()) is not None:
            yield item
    elif is_indexed(data):
        yield from (data[index] for index in range(len(data)))
    elif isinstance(data, Iterable):
        yield from data
    else:
        raise InputError(f"cannot take a {type(data).__name__}; give a path, arrays or an iterable")


def read_samples(data: Any, request: Request) -> Samples:
    inputs = request.splitter.inputs
    if type(data).__name__ in ("DatasetDict", "IterableDatasetDict"):
        raise InputError(f"has the splits {', '.join(data)}; give one of them")
    if is_list_with_labels(data):
        data, request = data[0], replace(request, labels=data[1])
    if is_stack(data):
        if isinstance(data, Mapping) and needs_file(data, inputs):
            data = [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
        elif not isinstance(data, Mapping | tuple) and needs_file(
            as_array(data).flat[:1].tolist(), inputs
        ):
            data = as_array(data).tolist()
        else:
            return labelled(rows_of_stack(data, request), request)
    items = items_of(data)
    peeked = list(itertools.islice(items, 1))
    if not peeked:
        raise InputError("has no samples; an iterator that was read before is empty")
    items = itertools.chain(peeked, items)
    if needs_file(peeked[0], inputs):
        if hasattr(data, "collate_fn"):  # Its batches of texts would pass for pairs.
            items = items_of(data.dataset)
        if not isinstance(data, Sized):
            items = itertools.islice(items, request.count)
        return Samples(path=write_listing(items, request.labels, inputs, request.file))
    if isinstance(data, list | tuple):
        rows = [Row(one.feed.copy, one.label, i) for i, one in enumerate(split(items, request))]
        return labelled([rows[index] for index in request.chosen(len(rows))], request)
    own = rows_of_dataset(data, request) if is_indexed(data) else None
    return labelled(own or rows_of_iterator(items, isinstance(data, Sized), request), request)


def labelled(rows: list[Row], request: Request) -> Samples:
    if not rows:
        raise InputError("has no samples")
    if request.labels is not None:
        labels = list(request.labels)
        if len(labels) <= rows[-1].index or (request.count is None and len(labels) != len(rows)):
            raise InputError(
                f"has another number of samples than the {len(labels)} of labels=", ["labels"]
            )
        rows = [replace(row, label=labels[row.index]) for row in rows]
    return Samples(in_batches(rows, request.splitter.batch))
