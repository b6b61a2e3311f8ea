import re
import tempfile
from collections.abc import Iterable
from keyword import iskeyword

SCRATCH_PREFIX = "onnxtune-given-"


def keyword_of(option: str) -> str:
    name = option.replace("-", "_")
    return f"{name}_" if iskeyword(name) else name


def without_scratch(message: str) -> str:
    """What was given in memory passes through a folder that its caller knows nothing of."""
    return re.sub(rf"{re.escape(tempfile.gettempdir())}/{SCRATCH_PREFIX}\w+/", "", message)


class Error(Exception):
    """Its message is one line: the file, the cause and, where there is one, what to do."""

    def __init__(self, message: str) -> None:
        super().__init__(without_scratch(message))


class InputError(Error, ValueError):
    """A file or an argument cannot be used. `options` has the keywords that the message names."""

    def __init__(self, message: str, options: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.options = {keyword_of(option) for option in options}


class EngineError(Error, RuntimeError):
    """The engine could not load or run a model."""


class OnnxtuneWarning(UserWarning):
    """What the program prints as a warning; or why a result is a failure."""
