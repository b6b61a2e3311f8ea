"""LiteRT, for .tflite files."""

from importlib.metadata import version
from typing import Any, ClassVar

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from interface import Array, Engine, Package, Session, Value


def value_of(details: dict[str, Any]) -> Value:
    dtype = np.dtype(details["dtype"])
    value = {
        "name": details["name"],
        "type": "string" if dtype.kind in "SUO" else dtype.name,
        "shape": [int(size) if size >= 0 else None for size in details["shape_signature"]],
    }
    scale, zero_point = details["quantization"]
    if scale > 0:
        value |= {"scale": float(scale), "zero_point": int(zero_point)}
    return value


class Interpreted(Session):
    def __init__(self, package: Package) -> None:
        self.interpreter = Interpreter(model_path=str(package.path), num_threads=package.threads)
        self.interpreter.allocate_tensors()
        self.signature = (
            [value_of(details) for details in self.interpreter.get_input_details()],
            [value_of(details) for details in self.interpreter.get_output_details()],
        )

    def set_inputs(self, feed: list[Array]) -> None:
        pairs = list(zip(self.interpreter.get_input_details(), feed, strict=True))
        if any(tuple(details["shape"]) != array.shape for details, array in pairs):
            for details, array in pairs:
                self.interpreter.resize_tensor_input(details["index"], array.shape)
            self.interpreter.allocate_tensors()
        for details, array in pairs:
            self.interpreter.set_tensor(details["index"], array)

    def reset(self) -> None:
        self.interpreter.reset_all_variables()

    def invoke(self) -> None:
        self.interpreter.invoke()

    def outputs(self) -> list[Array]:
        found = self.interpreter.get_output_details()
        return [self.interpreter.get_tensor(details["index"]) for details in found]


class Adapter(Engine):
    takes: ClassVar = ["tflite"]
    title = "LiteRT"
    version = version("ai-edge-litert")

    def load(self, package: Package) -> Session:
        return Interpreted(package)
