"""What the engines that compile through MLIR share."""

import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from interface import BadOption, Engine

NAMED_TYPES = {
    "i1": "bool",
    "bf16": "bfloat16",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E5M2": "float8_e5m2",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "string": "string",
}


def type_name(element: str) -> str | None:
    """The protocol's name for an element type of MLIR. An integer without a sign is signed."""
    if plain := re.fullmatch(r"(f|i|si|ui)(8|16|32|64)", element):
        return {"f": "float", "ui": "uint"}.get(plain[1], "int") + plain[2]
    return NAMED_TYPES.get(element)


def split_arguments(words: str) -> list[str]:
    try:
        return shlex.split(words)
    except ValueError as error:
        raise BadOption(f"the compiler's arguments cannot be read: {error}") from None


def run_compiler(command: list[str], folder: Path) -> None:
    """Raises with the first error that it prints. `folder` holds its files, and is not shown."""
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    program = Path(command[0]).name
    said = done.stdout.replace(command[0], program).replace(f"{folder}/", "")
    if Engine.verbose:
        print(shlex.join(command), said, sep="\n", file=sys.stderr, flush=True)
    if done.returncode == 0:
        return
    lines = [line.strip() for line in said.splitlines() if line.strip()]
    if misuse := re.search(r"Unknown command line argument '.*?'|for the -\S+ option: .*", said):
        raise BadOption(f"{program}: {misuse[0]}")
    errors = [line for line in lines if re.search(r"error:|Assertion", line, re.IGNORECASE)]
    if done.returncode < 0:
        crash = f"{program} crashed ({signal.strsignal(-done.returncode)})"
        raise RuntimeError(": ".join([crash, *errors[:1]]))
    raise RuntimeError((errors or lines or [f"{program} exited with {done.returncode}"])[0])
