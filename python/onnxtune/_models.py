"""Models that are given in memory, and what must be known of one to cut samples for it."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onnxtune import _native
from onnxtune._arrays import Feed, pack, unpack
from onnxtune._errors import Error, InputError
from onnxtune._items import Input
from onnxtune._options import is_path, job_for
from onnxtune._progress import Progress
from onnxtune._watch import watch

NOT_ONNX = (".tflite", ".pt2", ".keras", ".h5", ".mlir", ".mlirbc", ".compiled")


def model_path(model: Any, place: Path) -> str:
    if is_path(model):
        return os.fsdecode(model)
    model = getattr(model, "model_proto", model)  # As torch.onnx.export returns it.
    if hasattr(model, "SerializeToString"):
        try:
            model = model.SerializeToString()
        except Exception as error:
            raise InputError(f"{error}; save a model of over 2 GiB, and give its path") from error
    if not isinstance(model, bytes | bytearray | memoryview):
        raise InputError(
            f"a model is a path, bytes or an onnx.ModelProto, and not a {type(model).__name__}"
        )
    place.write_bytes(model)
    return str(place)


def model_paths(given: Any, scratch: Path) -> list[str]:
    if not isinstance(given, list | tuple):
        return [] if given is None else [model_path(given, scratch / "model.onnx")]
    return [model_path(one, scratch / f"model{i}.onnx") for i, one in enumerate(given, 1)]


def is_model_folder(model: str) -> bool:
    is_repository = model.startswith("hf://") and model.rstrip("/").count("/") == 3
    return Path(model).is_dir() or is_repository or model.startswith("torchvision:")


class FirstModel:
    """What samples are cut for."""

    def __init__(
        self, models: Sequence[str], arguments: dict[str, Any], progress: Progress
    ) -> None:
        self._models = models
        self._arguments = arguments
        self._progress = progress

    def _job(self, command: str, models: Sequence[str], *names: str, **more: Any) -> _native.Job:
        given = {name: self._arguments.get(name) for name in names}
        return job_for(command, models, given | more)

    def inputs(self) -> list[Input]:
        if self._models and not self._models[0].endswith(NOT_ONNX):
            job = self._job("eval", self._models, "shape", "for_")
            found, interrupted = watch(job, job.inputs, self._progress)
            values = json.loads(found)
        else:
            job = self._job("run", self._models[:1], "load_model", compile_only=True)
            found, interrupted = watch(job, lambda: job.perform()[0], self._progress)
            values = json.loads(found).get("inputs", [])
        if interrupted:
            raise KeyboardInterrupt
        return [Input(one["name"], one["type"], one["shape"]) for one in values]

    def has_own_rows(self, feed: Feed) -> bool:
        """Whether its last row gives the same alone. The first would also in a causal model."""
        feeds = [feed, {name: array[-1:] if array.ndim else array for name, array in feed.items()}]
        outputs: list[Feed] = []
        job = self._job("run", self._models[:1], "shape")
        job.set_source("data", 2, lambda index: pack(feeds[index]), [])
        job.watch_outputs(lambda packed: outputs.append(unpack(packed)))
        try:
            job.perform()
        except Error:
            return False
        rows = max(len(array) for array in feed.values() if array.ndim)
        return len(outputs) == 2 and all(
            is_last_row(outputs[1][name], whole, rows) for name, whole in outputs[0].items()
        )


def is_last_row(alone: Any, whole: Any, rows: int) -> bool:
    if whole.shape[:1] != (rows,) or alone.size != whole[-1:].size:
        return False
    if alone.dtype.kind != "f":
        return bool(np.array_equal(alone.ravel(), whole[-1:].ravel()))
    return bool(
        np.allclose(alone.ravel(), whole[-1:].ravel(), 1e-3, 1e-3 * abs(alone).max(initial=0))
    )
