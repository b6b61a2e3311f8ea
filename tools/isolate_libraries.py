"""Keep the libraries of a wheel apart from other copies in the same process.

Usage: isolate_libraries.py PACKAGE PATCHELF. auditwheel would only rename them; `pip install .`
does not run it; and it leaves libstdc++ to the system, whose own may be too old.
"""

import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SYMBOLS, DEFINED_VERSIONS, NEEDED_VERSIONS = 11, 0x6FFFFFFD, 0x6FFFFFFE
WEAK, UNIQUE = 2, 10
# libgcc's older versions stay, so that the only unwinder is the system's, which glibc uses.
RUNTIME_VERSION = re.compile(rb"GLIBCXX_|CXXABI_|GCC_\d\d")
OWN_PREFIX = b"OT"


class Section(NamedTuple):
    kind: int
    start: int
    size: int
    link: int
    entry: int


def sections_of(elf: bytearray) -> list[Section]:
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    size, count = struct.unpack_from("<HH", elf, 0x3A)
    return [
        Section(*struct.unpack_from("<4xI16xQQI12xQ", elf, table + size * i)) for i in range(count)
    ]


def word(elf: bytearray, place: int) -> int:
    return int.from_bytes(elf[place : place + 4], "little")


def chain(elf: bytearray, place: int, link: int) -> Iterator[int]:
    """The places of entries that each hold, at `link`, the distance to the next."""
    yield place
    while step := word(elf, place + link):
        yield (place := place + step)


def versions_in(elf: bytearray, section: Section) -> Iterator[tuple[int, int]]:
    """For each, the place of its hash, and its name's in the table of strings."""
    if section.kind == DEFINED_VERSIONS:
        for entry in chain(elf, section.start, 16):
            yield entry + 8, word(elf, entry + word(elf, entry + 12))
    if section.kind == NEEDED_VERSIONS:
        for library in chain(elf, section.start, 12):
            for entry in chain(elf, library + word(elf, library + 8), 12):
                yield entry, word(elf, entry + 8)


def elf_hash(name: bytearray) -> int:
    value = 0
    for letter in name:
        value = (value << 4) + letter
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value


def isolate_symbols(path: Path) -> None:
    """The C++ runtime's versions get other names, so that no other copy can stand in for it.

    Unique symbols become weak, since the loader shares those whatever their versions. Two copies
    of libstdc++ would number their locales' facets through each other, and crash on a `<<`.
    """
    elf = bytearray(path.read_bytes())
    sections = sections_of(elf)
    for section in sections:
        if section.kind == SYMBOLS:
            for info in range(section.start + 4, section.start + section.size, section.entry):
                if elf[info] >> 4 == UNIQUE:
                    elf[info] = WEAK << 4 | elf[info] & 0xF
        for hashed, name in versions_in(elf, section):
            start = sections[section.link].start + name
            if RUNTIME_VERSION.match(elf, start):
                elf[start : start + len(OWN_PREFIX)] = OWN_PREFIX
            struct.pack_into("<I", elf, hashed, elf_hash(elf[start : elf.index(0, start)]))
    path.write_bytes(elf)


def main() -> None:
    package, patchelf = Path(sys.argv[1]), sys.argv[2]

    def patch(path: Path, *words: str) -> str:
        return subprocess.check_output([patchelf, *words, path], text=True)

    bundled = sorted((package / "lib/onnxtune").iterdir())
    names = {path.name: path.name.replace(".so", "-onnxtune.so", 1) for path in bundled}
    modules = sorted(package.glob("_native.*.so"))
    roots = [*modules, package / "bin/onnxtune"]
    for module in modules:
        patch(module, "--force-rpath", "--set-rpath", "$ORIGIN/lib:$ORIGIN/lib/onnxtune")
    for path in [*bundled, *package.glob("lib/*.so"), *roots]:
        isolate_symbols(path)
        needed = names.keys() & patch(path, "--print-needed").split()
        if changes := [
            one for name in sorted(needed) for one in ("--replace-needed", name, names[name])
        ]:
            patch(path, *changes)
        if path in roots:
            patch(path, "--add-needed", "libgcc_s.so.1")  # It comes first.
        if path in bundled:
            patch(path, "--set-soname", names[path.name])
            path.rename(path.with_name(names[path.name]))


if __name__ == "__main__":
    main()
