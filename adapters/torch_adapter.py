"""PyTorch, for programs that torch.export.save wrote."""

from typing import Any, ClassVar

import torch
from interface import Array, Engine, Package, Session, Value
from tensors import dtype_named
from torch.utils._pytree import tree_leaves, tree_unflatten


def type_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def value_of(name: str, example: Any) -> Value:
    if not isinstance(example, torch.Tensor):
        return {"name": name, "type": None, "shape": None}
    shape = [size if isinstance(size, int) else str(size) for size in example.shape]
    return {"name": name, "type": type_name(example), "shape": shape}


def to_tensor(array: Array) -> Any:
    """By way of the bytes, since torch does not know NumPy's narrow types."""
    codes = torch.from_numpy(array.reshape(-1).view("uint8"))
    return codes.view(getattr(torch, array.dtype.name)).reshape(array.shape)


def to_array(value: Any) -> Array:
    if not isinstance(value, torch.Tensor):
        return None
    codes = value.detach().contiguous().reshape(-1).view(torch.uint8).numpy()
    return codes.view(dtype_named(type_name(value))).reshape(value.shape)


class Program(Session):
    def __init__(self, package: Package) -> None:
        with package.path.open("rb") as file:
            program = torch.export.load(file)
        self.module, self.threads = program.module(), package.threads
        self.buffers = [(buffer, buffer.clone()) for buffer in self.module.buffers()]
        self.structure = program.call_spec.in_spec
        examples = {node.name: node.meta.get("val") for node in program.graph.nodes}
        # An argument that is no tensor was fixed when the program was exported.
        specs = program.graph_signature.input_specs
        self.arguments = [spec.arg for spec in specs if spec.kind.name == "USER_INPUT"]
        names = [argument.name for argument in self.arguments if not hasattr(argument, "value")]
        self.signature = (
            [value_of(name, examples[name]) for name in names],
            [value_of(str(n), examples.get(n)) for n in program.graph_signature.user_outputs],
        )

    def set_inputs(self, feed: list[Array]) -> None:
        torch.set_num_threads(self.threads)
        self.feed = feed

    def reset(self) -> None:
        for buffer, original in self.buffers:
            buffer.copy_(original)
        tensors = (to_tensor(array).clone() for array in self.feed)
        leaves = [a.value if hasattr(a, "value") else next(tensors) for a in self.arguments]
        self.args, self.kwargs = tree_unflatten(leaves, self.structure)

    def invoke(self) -> None:
        with torch.no_grad():
            self.results = self.module(*self.args, **self.kwargs)

    def outputs(self) -> list[Array]:
        return [to_array(leaf) for leaf in tree_leaves(self.results)]


class Adapter(Engine):
    takes: ClassVar = ["pt2"]
    title = "PyTorch"
    version = str(torch.__version__)

    def load(self, package: Package) -> Session:
        return Program(package)
