"""Brings the containers that hold samples to two forms: one stack of arrays, or items in turn."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np

from onnxtune._arrays import as_array
from onnxtune._errors import InputError
from onnxtune._items import LABEL_KEYS, Input, is_array, is_record

# A row that has one of these is a sentence or a chat, and no batch.
LIST_COLUMNS = {"tokens", "words", "messages", "conversations"}


def is_indexed(data: Any) -> bool:
    """PyTorch's IterableDataset has a __getitem__ that only raises."""
    is_stream = any(kind.__name__ == "IterableDataset" for kind in type(data).__mro__)
    return isinstance(data, Sized) and hasattr(data, "__getitem__") and not is_stream


def column(values: Any) -> Any:
    """An array or a list. pandas would look rows up by their index, and not by their place."""
    if hasattr(values, "iloc"):
        values = values.to_numpy()
    if isinstance(values, np.ndarray) and values.ndim > 0 and values.dtype.kind in "OUT":
        return values.tolist()
    is_other = isinstance(values, Iterable) and not isinstance(values, Mapping | str | tuple)
    return list(values) if is_other and not is_array(values) else values


def from_frame(frame: Any, inputs: Sequence[Input], label: str | None) -> Any:
    columns = {str(name): column(frame[name]) for name in frame.columns}
    has_text = any(isinstance(values, list) for values in columns.values())
    if has_text or all(one.name in columns for one in inputs):
        return columns
    label = label or next((key for key in LABEL_KEYS if key in columns), None)
    features = np.column_stack([values for name, values in columns.items() if name != label])
    return (features, columns[label]) if label in columns else features


def rows_of_columns(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    own = {key: one for key, one in columns.items() if isinstance(one, list) or np.ndim(one) > 0}
    if len(sizes := {len(one) for one in own.values()}) > 1:
        raise InputError(f"has columns of unequal lengths: {', '.join(map(str, sorted(sizes)))}")
    return [{**columns, **{key: own[key][i] for key in own}} for i in range(max(sizes, default=0))]


def has_labels_last(data: Any, inputs: Sequence[Input]) -> bool:
    """A tuple holds columns, as (x, y) does; and so does a list that can be nothing else."""
    if isinstance(data, list) and len(data) == 2 and all(map(is_array, data)):
        return np.ndim(data[0]) > 1 and np.shape(data[1]) == np.shape(data[0])[:1]
    if not isinstance(data, tuple) or not data or isinstance(data[0], str):
        return False
    return len(data) == 2 or len(inputs) <= len(data) <= len(inputs) + 1


def normalised(data: Any, inputs: Sequence[Input], label: str | None) -> Any:
    """A tuple, a dict or an array that is left is a stack, whose first axis counts samples."""
    if type(data).__name__ in ("DatasetDict", "IterableDatasetDict"):
        raise InputError(f"has the splits {', '.join(data)}; give one of them")
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        data = from_frame(data, inputs, label)
    if isinstance(data, Mapping):
        columns = {key: column(values) for key, values in data.items()}
        has_lists = any(isinstance(one, list) for one in columns.values())
        return rows_of_columns(columns) if has_lists else columns
    if not has_labels_last(data, inputs):
        return column(data) if is_array(data) else list(data) if isinstance(data, tuple) else data
    first, *rest = data
    is_frame = hasattr(first, "iloc") and hasattr(first, "columns")
    parts = [
        normalised(first, inputs, label)
        if is_frame or isinstance(first, Mapping)
        else column(first)
    ]
    parts += map(column, rest)
    if not isinstance(parts[0], list):
        return tuple(parts)
    columns = {
        str(place): rows_of_columns(part) if isinstance(part, Mapping) else part
        for place, part in enumerate(parts)
    }
    return [tuple(row.values()) for row in rows_of_columns(columns)]


def without_tensors(value: Any) -> Any:
    """Between processes, each tensor would hold a file open."""
    if isinstance(value, Mapping):
        return {key: without_tensors(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(without_tensors, value))
    return as_array(value) if hasattr(value, "detach") else value


def is_batch_of_texts(item: Mapping[str, Any], inputs: Sequence[Input]) -> bool:
    if LIST_COLUMNS & item.keys() or any(one.name in item for one in inputs):
        return False
    lists = [one for one in item.values() if isinstance(one, list | tuple)]
    are_columns = len(lists) + sum(map(is_array, item.values())) == len(item)
    return are_columns and any(one and isinstance(one[0], str) for one in lists)


def is_list_of_samples(item: Sequence[Any]) -> bool:
    """As `collate_fn=list` gives: all dicts with the same keys, or all (input, label)."""
    if all(isinstance(one, Mapping) for one in item):
        return "content" not in item[0] and all(one.keys() == item[0].keys() for one in item)
    are_alike = all(isinstance(one, tuple) and len(one) == len(item[0]) > 1 for one in item)
    return isinstance(item, list) and are_alike and np.ndim(item[0][0]) != np.ndim(item[0][-1])


def is_list_of_columns(item: Sequence[Any], inputs: Sequence[Input]) -> bool:
    """As `zip(*batch)` gives: the images or the texts, and then their labels."""
    first = item[0]
    if not isinstance(first, list | tuple) or not first:
        return False
    are_images = is_record(first) and not len(first) == len(inputs) > 1
    are_alike = all(isinstance(one, Sized) and len(one) == len(first) for one in item)
    return are_alike and (are_images or isinstance(first[0], str))


def unbatched(item: Any, inputs: Sequence[Input], is_batch: bool) -> Sequence[Any]:
    """The samples of a batch that is no array: of texts, or of images that differ in size."""
    if isinstance(item, Mapping) and is_batch_of_texts(item, inputs):
        return rows_of_columns({key: list(one) for key, one in item.items()})
    takes_strings = any(one.type == "string" for one in inputs)
    if not isinstance(item, list | tuple) or not item or takes_strings:
        return [item]
    if all(isinstance(one, str) for one in item) and (is_batch or isinstance(item, list)):
        if len(item) == 2 and not is_batch:
            raise InputError("has a list of two texts; give a pair as a tuple, and others singly")
        return item
    if is_list_of_samples(item):
        return item
    return list(zip(*item, strict=True)) if is_list_of_columns(item, inputs) else [item]


def items_of(data: Any, inputs: Sequence[Input]) -> Iterator[Any]:
    if getattr(getattr(data, "collate_fn", None), "__name__", "") == "default_collate":
        # It would turn lists of tokens on their side, and texts and labels into columns.
        loader = copy.copy(data)
        loader.collate_fn, loader._iterator = without_tensors, None
        for batch in loader:
            yield from batch
        return
    items: Iterable[Any] = data
    if hasattr(data, "get_next"):
        items = itertools.takewhile(
            lambda one: one is not None, (data.get_next() for _ in itertools.count())
        )
    elif is_indexed(data):
        items = (data[index] for index in range(len(data)))
    elif not isinstance(data, Iterable):
        raise InputError(f"cannot take a {type(data).__name__}; give a path, arrays or an iterable")
    for item in items:
        yield from unbatched(item, inputs, getattr(data, "batch_sampler", None) is not None)
