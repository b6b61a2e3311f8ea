"""Fail when a C++ file uses a name that none of its includes declares.

The build compiles each folder as one file, which hides a missing include. Compiling every file
alone would take a quarter of an hour, so this goes by the text, and takes seconds.
"""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

# What follows std::, and the file of libstdc++ that declares it.
STANDARD = {
    r"ranges::(?!to\b|iota|begin|end|size|distance|(sub)?range|find(_if)?\b)\w+": "ranges_algo.h",
    r"views::|ranges::to\b": "ranges",
    r"(multi)?set\b": "set",
    r"(multi)?map\b": "map",
    r"function\b": "std_function.h",
    r"mutex\b": "std_mutex.h",
    r"scoped_lock\b": "mutex",
    r"jthread\b": "thread",
    r"(unique_ptr|make_unique)\b": "unique_ptr.h",
    r"(shared_ptr|make_shared)\b": "shared_ptr.h",
    r"(accumulate|iota)\b": "stl_numeric.h",
    r"ranges::iota\b": "numeric",
    r"(sqrt|pow|exp|log|log10|floor|ceil|lround|isnan|isfinite)\b": "cmath",
    r"mem(cpy|cmp)\b": "cstring",
    r"(exchange|to_underlying|cmp_\w+)\b": "utility",
    r"(bind_front|not_fn|mem_fn)\b": "functional",
    **{
        rf"{name}\b": name
        for name in ("array", "atomic", "deque", "optional", "span", "variant", "vector")
    },
    **{rf"unordered_{name}\b": f"unordered_{name}" for name in ("map", "set")},
}
STANDARD_LIKE = re.compile(r"[a-z_]+|nlohmann/json.hpp|g(test|mock)/.*|CLI/.*")

INCLUDE = re.compile(r'^#\s*include\s*(["<])([^">]+)', re.MULTILINE)
NOT_CODE = re.compile(
    r"""//.*|/\*(?s:.*?)\*/|R"(\w*)\((?s:.*?)\)\1"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\])+'"""
)
# clang-format puts what a namespace declares at the start of a line.
AT_NAMESPACE_SCOPE = re.compile(
    r"^(?:(?:struct|class|enum class|using) (\w+)|\w[^(=\n]*[ *&](\w+)(?:\(| =|\{))", re.MULTILINE
)
USE = re.compile(r"(?<![\w.])(?<!->)(?<!::)(?:(\w+)::)*(\w+)(?=(\(?))")
NOT_USES = re.compile(r"enum class[^{;]*\{[^}]*\}|\b(?:TEST\w*|RC_GTEST\w*)\(\s*\w+,\s*\w+")


@cache
def code_of(path: Path) -> str:
    return NOT_CODE.sub(" ", path.read_text(encoding="utf-8"))


@cache
def words_of(path: Path) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", code_of(path)))


@cache
def system_files(header: str) -> frozenset[str]:
    """The names of the files that the compiler reads for a header."""
    if not STANDARD_LIKE.fullmatch(header):
        return frozenset()
    command = ["g++", "-std=c++23", "-xc++", "-M", "-", f"-isystem{sys.prefix}/include"]
    listed = subprocess.check_output(command, input=f"#include <{header}>", text=True)
    return frozenset(Path(word).name for word in listed.split())


def closure(path: Path, root: Path) -> tuple[set[Path], set[str]]:
    """The project's headers that a file reaches, and the system's files."""
    headers: set[Path] = set()
    system: set[str] = set()
    open_files = [path]
    while open_files:
        for bracket, name in INCLUDE.findall(open_files.pop().read_text(encoding="utf-8")):
            found = [root / top / name for top in ("src", "include", "tests")]
            header = next((candidate for candidate in found if candidate.is_file()), None)
            if header is None and bracket == "<":
                system |= system_files(name)
            elif header is not None and header not in headers | {path}:
                headers.add(header)
                open_files.append(header)
    return headers, system


def namespace_of(path: Path) -> str:
    """Empty for names that every folder uses as they are."""
    found = re.search(r"^namespace onnxtune::(\w+) \{", code_of(path), re.MULTILINE)
    return found[1] if found else ""


def declares(path: Path, name: str) -> bool:
    typed = rf"(?:\b(?!return\b|throw\b|else\b|const\b)\w+|[\w>&*][>&*]|\w>) {name}\b"
    return re.search(typed, code_of(path)) is not None


def problems(root: Path) -> Iterator[str]:
    tops = [root / top for top in ("include", "src", "tests")]
    files = sorted(path for top in tops for path in top.rglob("*") if path.suffix in (".h", ".cpp"))
    homes: dict[tuple[str, str], Path] = {}
    # A header, and then the earliest folder, is the likelier home of a name.
    for path in sorted(reversed(files), key=lambda path: path.suffix == ".h"):
        for names in AT_NAMESPACE_SCOPE.findall(code_of(path)):
            homes[namespace_of(path), "".join(names)] = path
    for path in files:
        headers, system = closure(path, root)
        known = frozenset().union(*map(words_of, headers))
        missing = defaultdict(set)
        for qualifier, name, call in set(USE.findall(NOT_USES.sub(" ", code_of(path)))):
            spaces = [qualifier] if qualifier else [namespace_of(path), ""]
            home = next((homes[space, name] for space in spaces if (space, name) in homes), None)
            is_name = call or re.match(r"[A-Z]|k[A-Z]", name)
            if home and home != path and is_name and name not in known and not declares(path, name):
                missing[str(home.relative_to(root))].add(name)
        for pattern, header in STANDARD.items():
            if header not in system and (use := re.search(f"std::(?:{pattern})", code_of(path))):
                missing[f"<{header}>"].add(use[0])
        for source, used in sorted(missing.items()):
            yield f"{path.relative_to(root)}: uses {', '.join(sorted(used))} without {source}"


def main() -> None:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    sys.exit("\n".join(problems(root)) or 0)


if __name__ == "__main__":
    main()
