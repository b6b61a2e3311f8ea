"""Finds the smallest and the fastest ONNX model that keeps an accuracy budget.

    result = onnxtune.tune("model.onnx", data=loader, min_agreement=0.98, output="out")
    result.picks["smallest"].path

The manual is in share/onnxtune/docs beside this file; begin with python.md.
"""

from onnxtune._commands import VERSION as __version__
from onnxtune._commands import (
    compat,
    convert,
    diff,
    eval,
    inspect,
    mutate,
    quantize,
    report,
    run,
    tune,
    tune_all,
)
from onnxtune._errors import EngineError, Error, InputError, OnnxtuneWarning
from onnxtune._metric import Metric, Sample
from onnxtune._result import Result

__all__ = [
    "EngineError",
    "Error",
    "InputError",
    "Metric",
    "OnnxtuneWarning",
    "Result",
    "Sample",
    "__version__",
    "compat",
    "convert",
    "diff",
    "eval",
    "inspect",
    "mutate",
    "quantize",
    "report",
    "run",
    "tune",
    "tune_all",
]
