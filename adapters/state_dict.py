"""Reads the tensors of a file from torch.save, without unpickling it.

pickletools lists the file's opcodes. They are followed here into plain data, in which a name stays
a name: nothing that the file mentions is imported or called.
"""

import io
import pickletools
import zipfile
from pathlib import Path
from typing import IO, Any

import torch
from interface import BadOption

TYPES = {
    "torch FloatStorage": torch.float32,
    "torch DoubleStorage": torch.float64,
    "torch HalfStorage": torch.float16,
    "torch BFloat16Storage": torch.bfloat16,
    "torch LongStorage": torch.int64,
    "torch IntStorage": torch.int32,
    "torch ByteStorage": torch.uint8,
    "torch BoolStorage": torch.bool,
}
LITERALS = ("BININT", "LONG1", "BINUNICODE", "BINFLOAT", "BINSTRING", "SHORT_BINSTRING", "GLOBAL")
CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}


def stand_in(name: str, arguments: tuple[Any, ...]) -> Any:
    """For the result of a call. That of a tensor is its storage, offset, sizes and strides."""
    if name == "collections OrderedDict":
        return dict(*arguments)
    if name in ("torch._utils _rebuild_tensor", "torch._utils _rebuild_tensor_v2"):
        return arguments[:4]
    if name == "torch._utils _rebuild_parameter":
        return arguments[0]
    raise BadOption(f"its weights' file would call {name.replace(' ', '.')}, so it is not read")


def plain_data(stream: IO[bytes]) -> Any:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}

    def take(start: int) -> list[Any]:
        items, stack[start:] = stack[start:], []
        return items

    for opcode, argument, _ in pickletools.genops(stream):
        name = opcode.name
        if name.startswith(LITERALS) or name in CONSTANTS:
            stack.append(CONSTANTS.get(name, argument))
        elif name in ("EMPTY_DICT", "EMPTY_LIST"):
            stack.append({} if name == "EMPTY_DICT" else [])
        elif name == "MARK":
            marks.append(len(stack))
        elif name.endswith("BINPUT"):
            memo[argument] = stack[-1]
        elif name.endswith("BINGET"):
            stack.append(memo[argument])
        elif name.startswith("TUPLE"):
            stack.append(tuple(take(marks.pop() if name == "TUPLE" else -int(name[-1]))))
        elif name.startswith("APPEND"):
            items = take(marks.pop() if name == "APPENDS" else -1)
            stack[-1].extend(items)
        elif name.startswith("SETITEM"):
            items = take(marks.pop() if name == "SETITEMS" else -2)
            stack[-1].update(zip(items[::2], items[1::2], strict=True))
        elif name == "REDUCE":
            stack.append(stand_in(*take(-2)))
        elif name == "BUILD":
            stack.pop()  # The versions of the layers.
        elif name not in ("PROTO", "BINPERSID", "STOP"):
            raise BadOption(f"its weights' file holds more than tensors ({name})")
    return stack.pop()


def read_state_dict(path: Path) -> dict[str, torch.Tensor]:
    stream = io.BytesIO(path.read_bytes())
    if stream.getvalue().startswith(b"PK"):
        archive = zipfile.ZipFile(stream)
        top = archive.namelist()[0].partition("/")[0]
        entries = plain_data(archive.open(f"{top}/data.pkl"))
        stored = {s[2]: archive.read(f"{top}/data/{s[2]}") for s, *_ in entries.values()}
    else:  # Before PyTorch 1.6: three headers, the entries, the order of the storages, and those.
        *_, entries, order = (plain_data(stream) for _ in range(5))
        widths = {s[2]: TYPES[s[1]].itemsize for s, *_ in entries.values()}
        stored = {
            key: stream.read(int.from_bytes(stream.read(8), "little") * widths[key])
            for key in order
        }
    return {
        name: torch.frombuffer(bytearray(stored[storage[2]]), dtype=TYPES[storage[1]]).as_strided(
            sizes, strides, offset
        )
        for name, (storage, offset, sizes, strides) in entries.items()
    }
