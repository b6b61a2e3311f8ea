"""What converters need to know of a program that torch.export.save wrote."""

from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves


def load_program(path: str) -> Any:
    with Path(path).open("rb") as file:
        return torch.export.load(file)


def tensor_inputs(program: Any) -> dict[str, Any]:
    """By name, with symbols for their free sizes."""
    traced = {node.name: node.meta.get("val") for node in program.graph.nodes}
    names = program.graph_signature.user_inputs
    return {name: traced[name] for name in names if torch.is_tensor(traced.get(name))}


def example_sizes(program: Any) -> dict[str, list[int]]:
    """For each free axis: its size in the program's example, and the ends of a narrow range."""
    ranges = {str(symbol): bounds for symbol, bounds in program.range_constraints.items()}
    sizes = {name: [max(int(bounds.lower), 2)] for name, bounds in ranges.items()}
    examples = filter(torch.is_tensor, tree_leaves(program.example_inputs))
    for traced, example in zip(tensor_inputs(program).values(), examples, strict=False):
        for symbol, size in zip(traced.shape, example.shape, strict=True):
            if bounds := ranges.get(str(symbol)):
                ends = [int(end) for end in (bounds.lower, bounds.upper) if 0 < end <= 2 * size]
                sizes[str(symbol)] = [size, *ends]
    return sizes
