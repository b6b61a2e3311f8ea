"""TensorFlow, for Keras models and SavedModels."""

from itertools import chain
from typing import Any, ClassVar

import numpy as np
import tensorflow_model
from interface import Array, Engine, Package, Session, Value
from tensorflow_model import tf


def value_of(name: str, spec: Any) -> Value:
    shape = None if spec.shape.rank is None else spec.shape.as_list()
    return {"name": name, "type": spec.dtype.name, "shape": shape}


def to_tensor(array: Array) -> Any:
    if array.dtype != object:
        return tf.constant(array)
    strings = [item.encode(errors="surrogateescape") for item in array.flat]
    return tf.constant(strings, tf.string, array.shape)


def changes_variables(function: Any) -> bool:
    graph = function.graph.as_graph_def()
    nodes = chain(graph.node, *(body.node_def for body in graph.library.function))
    return any(node.op.startswith(("Assign", "ResourceScatter", "ResourceStr")) for node in nodes)


class Function(Session):
    def __init__(self, model: tensorflow_model.Model) -> None:
        self.model, self.function = model, model.function.get_concrete_function()
        outputs = zip(model.output_names, self.function.structured_outputs, strict=True)
        self.signature = (
            [value_of(spec.name, spec) for spec in model.inputs],
            [value_of(name, output) for name, output in outputs],
        )
        variables = self.function.variables if changes_variables(self.function) else []
        self.state = [(variable, variable.numpy()) for variable in variables]

    def set_inputs(self, feed: list[Array]) -> None:
        self.feed = [to_tensor(array) for array in feed]

    def reset(self) -> None:
        for variable, original in self.state:
            variable.assign(original)

    def invoke(self) -> None:
        self.results = self.function(*self.feed)

    def outputs(self) -> list[Array]:
        return [np.asarray(result.numpy(), result.dtype.as_numpy_dtype) for result in self.results]


class Adapter(Engine):
    takes: ClassVar = ["keras", "saved_model"]
    title = "TensorFlow"
    version = str(tf.__version__)

    def __init__(self, signature: str = "") -> None:
        self.signature, self.threads = signature, 0
        self.settings = f"signature={signature}" if signature else ""
        tf.config.set_visible_devices([], "GPU")

    def load(self, package: Package) -> Session:
        if not self.threads:  # TensorFlow makes its thread pools once.
            self.threads = package.threads
            tf.config.threading.set_intra_op_parallelism_threads(package.threads)
            tf.config.threading.set_inter_op_parallelism_threads(1)
        elif package.threads != self.threads:
            self.notes.append(f"TensorFlow stays on the {self.threads} threads that it began with")
        return Function(tensorflow_model.load(package.path, self.signature))
