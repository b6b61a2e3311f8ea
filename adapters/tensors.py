"""Between NumPy arrays and the tensors of the worker protocol."""

import math
import struct
from typing import Any

import numpy as np
from interface import Array, Value

PACKED_BITS = {"int4": 4, "uint4": 4, "float4_e2m1fn": 4, "int2": 2, "uint2": 2}


def dtype_named(name: str) -> Any:
    if hasattr(np, name) or name == "bool":
        return np.dtype(name)
    import ml_dtypes  # Comes with onnx.

    return np.dtype(getattr(ml_dtypes, name))


def decode_strings(blob: bytearray) -> list[str]:
    strings, at = [], 0
    while at < len(blob):
        (size,) = struct.unpack_from("<I", blob, at)
        strings.append(blob[at + 4 : at + 4 + size].decode(errors="surrogateescape"))
        at += 4 + size
    return strings


def encode_strings(array: Array) -> bytes:
    encoded = [
        item if isinstance(item, bytes) else str(item).encode(errors="surrogateescape")
        for item in array.flat
    ]
    return b"".join(struct.pack("<I", len(item)) + item for item in encoded)


def decode(entry: Value, blob: bytearray) -> Array:
    name, shape = entry["type"], entry["shape"]
    if name == "string":
        return np.array(decode_strings(blob), dtype=object).reshape(shape)
    codes = np.frombuffer(blob, np.uint8)
    if bits := PACKED_BITS.get(name):
        shifts = np.arange(0, 8, bits, dtype=np.uint8)
        codes = ((codes[:, None] >> shifts) & (2**bits - 1)).ravel()[: math.prod(shape)]
    return codes.view(dtype_named(name)).reshape(shape)


def pack_sequence(elements: list[Array]) -> Array:
    """As engine/containers.h describes it."""
    if not elements:
        return np.zeros((0, 1, 0), np.float32)
    dtype = elements[0].dtype
    if dtype.kind != "f" and dtype.name != "bfloat16":
        return np.concatenate([element.ravel() for element in elements])
    firsts = {max(element.shape[0], 1) if element.ndim else 1 for element in elements}
    rows = firsts.pop() if len(firsts) == 1 else 1
    longest = max(element.size for element in elements)
    packed = np.zeros((len(elements), rows, longest // rows), dtype)
    for place, element in zip(packed, elements, strict=True):
        place[:, : element.size // rows] = element.reshape(rows, element.size // rows)
    return packed


def pack(value: Any) -> Any:
    """A sequence or a map as one array. Anything else stays as it is."""
    if isinstance(value, dict):
        values = np.array([value[key] for key in sorted(value)])
        return values.astype(np.float32) if values.dtype.kind == "f" else values
    if not isinstance(value, list):
        return value
    packed = pack_sequence([np.asarray(pack(element)) for element in value])
    if value and isinstance(value[0], dict) and packed.ndim == 3:
        return packed.reshape(len(value), -1)
    return packed


def encode(array: Array) -> tuple[Value | None, bytes]:
    array = pack(array)
    if not isinstance(array, np.ndarray | np.generic) or array.dtype.kind == "c":
        return None, b""
    array = np.asarray(array)
    if array.dtype.kind in "OUST":
        return {"type": "string", "shape": array.shape}, encode_strings(array)
    entry = {"type": array.dtype.name, "shape": array.shape}
    if bits := PACKED_BITS.get(array.dtype.name):
        codes = np.frombuffer(array.tobytes(), np.uint8) & (2**bits - 1)
        rows = np.pad(codes, (0, -len(codes) % (8 // bits))).reshape(-1, 8 // bits)
        array = np.bitwise_or.reduce(rows << np.arange(0, 8, bits, dtype=np.uint8), axis=1)
    return entry, array.tobytes()
