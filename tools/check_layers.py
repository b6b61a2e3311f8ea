"""Fail when a folder of src/ includes a header from its own row or from a row above it."""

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
    ["cli"],
]
ROW_OF = {folder: number for number, row in enumerate(ROWS) for folder in row}

# Third-party headers, and the only folders that may include them. The first match counts.
CONFINED = {
    "onnx/onnx_pb.h": ["graph", "base"],
    "onnx/": ["graph"],
    "google/protobuf/": ["graph"],
    "onnxruntime": ["engine"],
    "mpi.h": ["mpi"],
}

# The command line does its work through the public headers. It may also use the table of
# options, and these, which only handle text and paths.
CLI_HELPERS = {"base/error.h", "base/files.h", "base/json.h", "base/temporary.h", "base/text.h"}

INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)', re.MULTILINE)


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


def violations(root: Path) -> Iterator[str]:
    for top in ("src", "include"):
        for path in sorted((root / top).rglob("*")):
            if path.suffix not in (".h", ".cpp"):
                continue
            folder = path.relative_to(root / top).parts[0]
            if folder not in ROW_OF and folder != "onnxtune":
                yield f"{path.relative_to(root)}: its folder has no row"
                continue
            for bracket, header in INCLUDE.findall(path.read_text(encoding="utf-8")):
                if not may_include(folder, header, bracket == '"'):
                    yield f"{path.relative_to(root)}: {folder}/ may not include {header}"


def main() -> None:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    found = list(violations(root))
    sys.exit("\n".join(found) if found else 0)


if __name__ == "__main__":
    main()
