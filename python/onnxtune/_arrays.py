"""Arrays on their way to the module, and back."""

import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnxtune._errors import InputError

Array = NDArray[Any]
Feed = dict[str, Array]
# The name, the type, the shape and the bytes of each.
Packed = list[tuple[str, str, tuple[int, ...], NDArray[np.uint8]]]

# PyTorch's, which NumPy has no type for.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])
LENGTH = struct.Struct("<I")


def as_array(value: Any) -> Array:
    """Of an array, a tensor, a PIL image, or lists of numbers; without a copy where it can be."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if str(value.dtype) == "torch.bfloat16":
            import torch

            return value.view(torch.int16).numpy().view(BFLOAT16)
        if value.is_floating_point() and value.element_size() == 1:
            value = value.float()
    elif hasattr(value, "getbands"):
        value = value.convert("L" if value.mode in ("L", "1") else "RGB")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError("holds lists of unequal lengths where an array is expected") from error


def holds_text(array: Array) -> bool:
    return array.dtype.kind in "US" or (
        array.dtype.kind in "OT" and all(isinstance(one, str | bytes) for one in array.flat)
    )


def pack_one(array: Array) -> tuple[str, NDArray[np.uint8]]:
    if holds_text(array):
        texts = [one if isinstance(one, bytes) else one.encode() for one in array.flat]
        joined = b"".join(LENGTH.pack(len(text)) + text for text in texts)
        return "string", np.frombuffer(joined, np.uint8)
    name = "bfloat16" if array.dtype == BFLOAT16 else array.dtype.name
    # Those of ml_dtypes, which gives even four bits a byte. The module narrows them again.
    if array.itemsize == 1 and name not in ("bool", "int8", "uint8"):
        return pack_one(array.astype(np.float32))
    if array.dtype.hasobject:
        return name, np.empty(0, np.uint8)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return name, np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def pack(feed: Mapping[str, Array]) -> Packed:
    packed = ((name, array.shape, *pack_one(array)) for name, array in feed.items())
    return [(name, kind, shape, elements) for name, shape, kind, elements in packed]


def unpack_one(kind: str, shape: tuple[int, ...], elements: NDArray[np.uint8]) -> Array:
    if kind != "string":
        return elements.view(kind).reshape(shape)
    texts, rest = [], memoryview(elements.tobytes())
    for _ in range(math.prod(shape)):
        end = LENGTH.size + LENGTH.unpack_from(rest)[0]
        texts.append(str(rest[LENGTH.size : end], errors="replace"))
        rest = rest[end:]
    return np.array(texts, object).reshape(shape)


def unpack(packed: Packed) -> Feed:
    return {name: unpack_one(kind, shape, elements) for name, kind, shape, elements in packed}
