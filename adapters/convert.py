"""Runs one converter: python convert.py NAME, with one request on stdin and the reply on stdout.

Both are messages of the worker protocol. This file needs only the standard library, so that it can
say what else is missing.
"""

import importlib
import os
import sys
import traceback
from dataclasses import asdict
from pathlib import Path

from converter import Job, NeedsShape
from interface import BadOption
from worker import Fields, read_message, reason, write_message


def first_cause(error: BaseException) -> BaseException:
    """Converters wrap it in pages of advice."""
    while error.__cause__:
        error = error.__cause__
    return error


def answer(name: str, request: Fields) -> Fields:
    job = Job(request["kind"], request["source"], Path(request["folder"]), request["shapes"])
    try:
        return {"ok": True, **asdict(importlib.import_module(f"{name}_converter").convert(job))}
    except BadOption as error:
        blame = "shape" if isinstance(error, NeedsShape) else "input"
        return {"ok": False, "blame": blame, "error": str(error)}
    except ModuleNotFoundError as error:
        return {"ok": False, "blame": "missing", "error": str(error)}
    except SystemExit:
        return {"ok": False, "blame": "converter", "error": ""}
    except Exception as error:
        traceback.print_exc()
        return {"ok": False, "blame": "converter", "error": reason(first_cause(error))}


def main() -> None:
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    request = read_message(sys.stdin.buffer)
    # A library that asks whether it may run a repository's code gets no answer.
    sys.stdin.close()
    os.chdir(os.environ["TMPDIR"])  # Some converters leave files where they run.
    if request:
        write_message(output, answer(sys.argv[1], request[0]), [])
    os._exit(0)  # Frameworks take seconds to wind down.


if __name__ == "__main__":
    main()
