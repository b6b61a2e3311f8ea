"""Fail when a folder of src/ includes a header from its own row or from a row above it, when
code outside formats/ names a format, and when a message spells a flag or names no real option."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the bottom up, as in docs/architecture.md.
ROWS = [
    ["base"],
    ["exec", "stats", "options"],
    ["graph", "data", "mpi"],
    ["engine", "tasks", "target"],
    ["quant", "pipeline"],
    ["formats"],
    ["eval"],
    ["tune", "diff"],
    ["report"],
    ["api"],
    ["cli", "python"],
]
ROW_OF = {folder: number for number, row in enumerate(ROWS) for folder in row}

# Third-party headers, and the only folders that may include them. The first match counts.
CONFINED = {
    "onnx/onnx_pb.h": ["graph", "base"],
    "onnx/": ["graph"],
    "google/protobuf/": ["graph"],
    "onnxruntime": ["engine"],
    "mpi.h": ["mpi"],
    "nanobind/": ["python"],
}

# Algorithms know nothing of ranks or the journal: Executor::map hides both. Calibration sums one
# result over the ranks, and the encoder keeps its Hessians in the journal.
RANK_AWARE = ("api/", "exec/", "quant/calibrate.cpp", "formats/cached_encode.cpp")
RANK_HEADERS = {"exec/context.h", "exec/journal.h", "exec/team.h"}

# The one list of default formats outside formats/.
NAMES_FORMATS = ("formats/", "target/target.h")
FORMAT_NAME = re.compile(r"\bFormat::k(?!Fp32)\w+")

# The command line does its work through the public headers. It may also use the table of
# options, and these, which only handle text and paths.
CLI_HELPERS = {"base/error.h", "base/files.h", "base/json.h", "base/temporary.h", "base/text.h"}

# What a port to another system must replace; docs/limits.md lists these files.
LINUX_FILES = ("base/linux.cpp", "base/cpu.", "base/process.cpp", "mpi/")
LINUX_ONLY = re.compile(r"/proc/|\b(malloc_trim|sched_\w+|pipe2|sigtimedwait|prctl|memfd_\w+)\(")

INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)', re.MULTILINE)

# Comments and characters are matched too, so that a quote in one does not start a string.
TOKEN = re.compile(
    r"""//.*|/\*(?s:.*?)\*/|(?<!\w)'(?:\\.|[^'\\])+'"""
    r"""|(?P<strings>(?:\s*(?:R"(\w*)\((?s:.*?)\)\2"|"(?:\\.|[^"\\\n])*"))+)"""
)
FLAG = re.compile(r'(?<![\w-])(?:--([a-z][a-z-]*)|--(?=\{\}|"$)|-[omwnCc](?![\w-]))')
MENTION = re.compile(r'(?<=[ ("])@@?([a-z][a-z-]*)')
PATTERN_TAKER = re.compile(r"\b(text|input_error|engine_error)\(\s*$")


def may_include(folder: str, header: str, quoted: bool) -> bool:
    source = header.split("/")[0]
    if source == "onnxtune" or source == folder:
        return ".." not in header
    if folder == "onnxtune":
        return not quoted and re.fullmatch(r"\w+", header) is not None
    if folder == "cli" and source in ROW_OF:
        return header in CLI_HELPERS or (source == "options" and ".." not in header)
    if source in ROW_OF:
        return ROW_OF[source] < ROW_OF[folder] and ".." not in header
    owners = [owner for prefix, owner in CONFINED.items() if header.startswith(prefix)]
    return not quoted and (not owners or folder in owners[0])


def sources(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.rglob("*")) if path.suffix in (".h", ".cpp")]


def option_ids(root: Path) -> set[str]:
    """Those of the table's rows, and of the metrics' limits, from which rows are made."""
    patterns = {"options": r'\.add\w*\(\s*"([a-z-]+)"', "tasks": r'"((?:min|max)-[a-z-]+)"'}
    return {
        found
        for folder, pattern in patterns.items()
        for path in sources(root / "src" / folder)
        for found in re.findall(pattern, path.read_text(encoding="utf-8"))
    }


def option_problems(code: str, ids: set[str], may_spell: bool) -> Iterator[str]:
    """See src/base/option_id.h."""
    for token in TOKEN.finditer(code):
        strings = token["strings"] or ""
        before = code[max(token.start() - 40, 0) : token.start()]
        is_foreign = before.endswith('"/bin/sh",') or strings.startswith('"python3 ')
        for flag in FLAG.finditer("" if may_spell or is_foreign else strings):
            if flag[1] is None or flag[1] in ids:
                yield f"spells {flag[0]}; name the option by its id"
        named = MENTION.findall(strings)
        if not PATTERN_TAKER.search(before):
            for name in sorted(ids.intersection(named)):
                yield f"@{name} is spelled only in the pattern of text() or input_error()"
            named = []
        if strings and re.search(r"\bOptionId( \w+)?[({]$", before):
            named.append(strings.strip().strip('"'))
        yield from (f"'{name}' is not in the table of options" for name in named if name not in ids)


def violations(root: Path) -> Iterator[str]:
    ids = option_ids(root)
    for top in ("src", "include"):
        for path in sources(root / top):
            name = path.relative_to(root / top).as_posix()
            folder = name.split("/")[0]
            if folder not in ROW_OF and folder != "onnxtune":
                yield f"{path.relative_to(root)}: its folder has no row"
                continue
            code = path.read_text(encoding="utf-8")
            for bracket, header in INCLUDE.findall(code):
                if not may_include(folder, header, bracket == '"'):
                    yield f"{path.relative_to(root)}: {folder}/ may not include {header}"
                elif header in RANK_HEADERS and not name.startswith(RANK_AWARE):
                    yield f"{path.relative_to(root)}: use the Executor, not {header}"
            for named in [] if name.startswith(NAMES_FORMATS) else FORMAT_NAME.findall(code):
                yield f"{path.relative_to(root)}: names {named}; ask for its FormatInfo"
            if (call := LINUX_ONLY.search(code)) and not name.startswith(LINUX_FILES):
                yield f"{path.relative_to(root)}: only Linux has {call[0]}; use base/linux.h"
            may_spell = folder in ("cli", "options") or path.stem == "option_id"
            for problem in option_problems(code, ids, may_spell):
                yield f"{path.relative_to(root)}: {problem}"


def main() -> None:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    found = list(violations(root))
    sys.exit("\n".join(found) if found else 0)


if __name__ == "__main__":
    main()
