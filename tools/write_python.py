"""Write the typed functions and results of the Python package, from the tables in its module.

Usage: write_python.py PACKAGE, which holds the built module.
"""

import importlib
import json
import keyword
import sys
from pathlib import Path
from typing import Any

Option = dict[str, Any]

NOT_FOR_PYTHON = {"json", "no-mpi"}
KIND_TYPES = {
    "text": "str",
    "number": "float",
    "count": "int",
    "share": "float | str",
    "seconds": "float | str",
    "path": "StrPath",
    "name": "StrPath",
}
# Those that take more than their words.
OPTION_TYPES = {
    "data": "Data",
    "calibration-data": "Data",
    "holdout-data": "Data",
    "labels": "StrPath | Sequence[Any] | ArrayLike",
    "tokenizer": "StrPath | Tokenizer",
    "max-drop": "Mapping[str, float] | float | str",
    "max-size": "float | str",
    "max-latency": "float | str",
    "role": "Mapping[str, str]",
    "shape": "Sequence[int] | Mapping[str, Sequence[int]] | str",
    "shape-info": "Mapping[str | int, Sequence[int]] | str",
    "lower-bound": "Mapping[str, float] | str",
    "upper-bound": "Mapping[str, float] | str",
    "log-to-file": "StrPath | bool",
    "for": "Mapping[str | int, Mapping[str, Any]]",
}
OPTION_HELP = {
    "data": "A path, arrays, texts, a dataset, a loader, or any iterable of samples or batches",
    "max-drop": "What may be lost of a task's metric, as {'map': 0.01}; or a number, for metric=",
    "metric": "Your own score of a Sample, higher being better; or a Metric",
    "for": "Options of one model, by its number or name, as {2: {'preprocess': 'unit'}}",
}
BASES = {"PickedModel": "SavedModel", "QuantizeResultOutput": "SavedModel", "RunResult": "Outputs"}
HEADER = '''"""{}

tools/write_python.py wrote this file.
"""

from __future__ import annotations

'''


def identifier(words: str) -> str:
    name = words.replace("-", "_")
    return f"{name}_" if keyword.iskeyword(name) else name


def declaration(option: Option) -> str:
    name = identifier(option["id"])
    if option["kind"] == "switch":
        return f"{name}: bool = False"
    kind = KIND_TYPES[option["kind"]]
    if option["kind"] == "text" and option["choices"] and option["id"] != "engine":
        kind = f"Literal{option['choices']}"
    if option["is_list"] or option["repeats"]:
        kind = f"{kind} | Sequence[{kind}]"
    return f"{name}: {OPTION_TYPES.get(option['id'], kind)} | None = None"


def first_parameter(command: str, option: Option) -> tuple[str, str]:
    if command == "report":
        return "paths", "StrPath | Sequence[StrPath]"
    if command == "convert":
        return "source", "Model"
    if option["repeats"] and command != "tune":
        return "models", "Model | Sequence[Model]"
    return "model", "Model | None = None" if command == "run" else "Model"


def function_source(command: str, function: dict[str, Any]) -> str:
    argument, *options = (one for one in function["options"] if one["id"] not in NOT_FOR_PYTHON)
    first, kind = first_parameter(command, argument)
    parameters = [f"{first}: {kind}", "*", *map(declaration, options)]
    helps = {one["id"]: OPTION_HELP.get(one["id"], one["help"]) for one in options}
    if "max-drop" in helps:
        parameters.append("metric: Callable[[Sample], Any] | Metric | None = None")
        helps["metric"] = OPTION_HELP["metric"]
    lines = [f"{function['description']}.", "", "Shares are fractions: 0.98 for 98%.", "", "Args:"]
    lines.append(f"    {first}: {argument['help']}")
    if command != "report":
        lines[-1] += "; or bytes, or an onnx.ModelProto"
    for name, words in helps.items():
        lines.append(f"    {identifier(name)}: {words.replace('may be repeated', 'or several')}")
    return "\n".join(
        [
            f"def {command}(",
            *(f"    {parameter}," for parameter in parameters),
            f") -> results.{function['result']}:",
            '    """' + "\n    ".join(lines) + '\n    """',
            f"    return call({command!r}, results.{function['result']}, {first!r}, locals())\n",
        ]
    )


def class_source(name: str, members: dict[str, str], results: set[str]) -> str:
    base = BASES.get(name, "Result" if name in results else "Record")
    if "intervals" in members or "limits" in members:
        base = "Figures"
    lines = [
        f"    {identifier(key)}: {kind}"
        for key, kind in members.items()
        if name not in results or key not in ("failure", "warnings")
    ]
    return "\n".join([f"class {name}({base}):", *lines, ""])


def main() -> None:
    package = Path(sys.argv[1])
    sys.path.insert(0, str(package))
    native = importlib.import_module("_native")
    native.start(sys.executable)
    described = json.loads(native.describe())
    functions = described["functions"]
    results = {function["result"] for function in functions.values()}
    (package / "_commands.py").write_text(
        HEADER.format("A function for each command.")
        + "from collections.abc import Callable, Mapping, Sequence\n"
        + "from typing import Any, Literal\n\n"
        + "from onnxtune import results\n"
        + "from onnxtune._call import call\n"
        + "from onnxtune._metric import Metric, Sample\n"
        + "from onnxtune._types import ArrayLike, Data, Model, StrPath, Tokenizer\n\n"
        + f"VERSION = {described['version']!r}\n\n\n"
        + "\n\n".join(function_source(*entry) for entry in functions.items())
    )
    (package / "results.py").write_text(
        HEADER.format("What the functions return. docs/files.md describes each member.")
        + "from pathlib import Path\nfrom typing import Literal\n\n"
        + "from onnxtune._record import Figures, Record\n"
        + "from onnxtune._result import Outputs, Result, SavedModel\n\n\n"
        + "\n\n".join(class_source(name, own, results) for name, own in described["types"].items())
    )


if __name__ == "__main__":
    main()
