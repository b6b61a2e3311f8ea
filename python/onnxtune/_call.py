"""One call of a command: from its arguments to its result."""

import atexit
import json
import numbers
import os
import shutil
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from onnxtune import _native
from onnxtune._arrays import Feed, unpack
from onnxtune._containers import column
from onnxtune._errors import SCRATCH_PREFIX, InputError, keyword_of
from onnxtune._metric import attach, take_metric
from onnxtune._models import FirstModel, is_model_folder, model_paths
from onnxtune._options import is_path, job_for
from onnxtune._progress import Progress
from onnxtune._result import Outputs, Result
from onnxtune._samples import Request, Samples, read_samples
from onnxtune._splitter import Splitter
from onnxtune._watch import warn, watch

R = TypeVar("R", bound=Result)
DATA_OPTIONS = ("data", "calibration-data", "holdout-data")

_native.start(sys.executable)


def lasting_folder() -> Path:
    """Until Python ends: `tune(...).picks["smallest"].path` outlives its result."""
    folder = tempfile.mkdtemp(prefix="onnxtune-")
    owner = os.getpid()
    atexit.register(lambda: os.getpid() == owner and shutil.rmtree(folder, ignore_errors=True))
    return Path(folder)


def tokenizer_path(tokenizer: Any, scratch: Path) -> Path:
    path = scratch / "tokenizer/tokenizer.json"
    path.parent.mkdir()
    if hasattr(tokenizer, "save_pretrained"):
        tokenizer.save_pretrained(path.parent)
    elif hasattr(tokenizer, "to_str"):
        tokenizer.save(str(path))
    if not path.exists():
        raise InputError(
            "tokenizer= takes a path, or a fast tokenizer of Hugging Face's", ["tokenizer"]
        )
    return path


def whole_number(value: Any) -> int | None:
    """The module names what is wrong with any other."""
    return int(value) if isinstance(value, numbers.Integral) and 0 <= int(value) < 2**63 else None


def take_sources(
    command: str,
    model: FirstModel,
    arguments: dict[str, Any],
    has_metric: bool,
    scratch: Path,
    progress: Progress,
) -> dict[str, Samples]:
    """Reads the samples that are no path. Those that go through a file leave its path."""
    splitter = cache(lambda: Splitter(model.inputs(), model.has_own_rows))
    labels = None if is_path(arguments.get("labels")) else column(arguments.pop("labels", None))
    seed = whole_number(arguments.get("seed"))
    sources = {}
    for option in DATA_OPTIONS:
        name = keyword_of(option)
        if arguments.get(name) is None or is_path(arguments[name]):
            continue
        request = Request(
            splitter(),
            count=(option == "data" and whole_number(arguments.get("samples"))) or None,
            seed=seed if seed is not None else 42 if command == "run" else 0,
            labels=labels if option == "data" else None,
            label_column=arguments.get("label_column"),
            has_metric=has_metric,
            file=scratch / f"{name}.jsonl",
            show=partial(progress.show, f"reading {name}", total=0),
        )
        try:
            sources[option] = read_samples(arguments[name], request)
        except InputError as error:
            raise InputError(f"{name}=: {error}", {option, *error.options}) from None
        finally:
            progress.clear()
        arguments[name] = sources[option].path
    if labels is not None and "data" not in sources:
        raise InputError("labels= must be a path if data= is one", ["labels", "data"])
    if any(source.rows for source in sources.values()):
        arguments.pop("label_column", None)
    return sources


def call(command: str, kind: type[R], first: str, given: dict[str, Any]) -> R:
    arguments = dict(given)
    progress = Progress(arguments.pop("quiet"))
    metric = take_metric(arguments)
    if command == "tune" and isinstance(arguments[first], list | tuple):
        raise InputError("tune() takes one model, and tune_all() several")
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX) as scratch:
        models = model_paths(arguments.pop(first), Path(scratch))
        if not models and command != "run":
            raise InputError(f"give {first}=")
        if arguments.get("tokenizer") is not None and not is_path(arguments["tokenizer"]):
            arguments["tokenizer"] = tokenizer_path(arguments["tokenizer"], Path(scratch))
        if command not in ("report", "convert") and arguments.get("output", "") is None:
            is_file = command == "quantize" and not is_model_folder(models[0])
            arguments["output"] = lasting_folder() / ("model.onnx" if is_file else "out")
        read = (value for name, value in arguments.items() if name != "output")
        inputs = [Path(one).absolute() for one in (*models, *read) if is_path(one)]
        first_model = FirstModel(models, arguments, progress)
        sources = take_sources(
            command, first_model, arguments, bool(metric), Path(scratch), progress
        )
        job = job_for(command, models, arguments)
        for option, source in sources.items():
            if source.rows:
                job.set_source(option, len(source.rows), source.read, source.classes())
        if metric:
            attach(job, metric, sources)
        arrays: list[Feed] = []
        job.watch_outputs(lambda one: arrays.append({k: v.copy() for k, v in unpack(one).items()}))
        (text, summary, failure, outcome), interrupted = watch(job, job.perform, progress)
    if interrupted and outcome == "stopped":
        raise KeyboardInterrupt(failure)
    result = kind(json.loads(text))
    folder = Path(arguments["output"]) if arguments.get("output") else None
    result._finish(summary, failure, outcome, folder, inputs)
    if isinstance(result, Outputs):
        result.arrays = arrays
    if failure:
        warn(failure)
    return result
