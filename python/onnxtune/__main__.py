"""The `onnxtune` program, whose engines then run in this Python."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin/onnxtune"
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which would be inherited.
    os.execve(
        program, ["onnxtune", *sys.argv[1:]], {"ONNXTUNE_PYTHON": sys.executable} | os.environ
    )


if __name__ == "__main__":
    main()
