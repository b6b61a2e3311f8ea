"""What a converter implements. NAME_converter.py holds a function convert(job) -> Conversion."""

from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from interface import BadOption, Value

Sizes = list[int | None]  # None for a free axis.


class NeedsShape(BadOption):
    """The user should fix the sizes of an input."""


@dataclass
class Job:
    kind: str  # transformers, timm, torchvision, pt2, keras, saved_model, tflite or onnx.
    source: str  # A path; for torchvision, NAME[@WEIGHTS].
    folder: Path  # Gets model.onnx, the graphs of a model that generates, or model.tflite.
    shapes: list[tuple[str, list[int]]]  # --shape, for a converter to LiteRT.

    def sizes_of(self, inputs: dict[str, Sizes]) -> dict[str, Sizes]:
        """The declared sizes, with those of --shape in their place."""
        sizes = dict(inputs)
        for name, given in self.shapes:
            key = name or (next(iter(inputs)) if len(inputs) == 1 else "")
            if key not in inputs:
                raise BadOption(f"has no input '{name}' to give a shape, only {', '.join(inputs)}")
            own = inputs[key]
            if len(own) != len(given) or any(
                size not in (None, new) for size, new in zip(own, given, strict=True)
            ):
                raise BadOption(f"input '{key}' is {own}, so it cannot be {given}")
            sizes[key] = list(given)
        return sizes


@dataclass
class Check:
    """One way to run one graph, for a source that has no signature of its own."""

    graph: str
    inputs: list[Value]  # Free where the source is, whatever the graph declares.
    outputs: list[Value]
    title: str = ""


@dataclass
class Conversion:
    converter: str  # With its version.
    # The result's inputs and outputs in the source's order, where their names do not show it.
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    # By a free axis's name: a size that the source takes, then others that are worth a try.
    sizes: dict[str, list[int]] = field(default_factory=dict)
    vocabulary: int = 0
    checks: list[Check] = field(default_factory=list)


def named(package: str) -> str:
    return f"{package} {version(package)}"


def in_signature_order(
    converter: str, model: Path, inputs: list[str], outputs: list[str]
) -> Conversion:
    """For a .tflite file, whose tensors lie in any order. The names are those of its signature."""
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(model_path=str(model)).get_signature_runner()
    taken, given = runner.get_input_details(), runner.get_output_details()
    return Conversion(
        converter,
        [taken[name]["name"] for name in inputs] if set(inputs) == set(taken) else [],
        [given[name]["name"] for name in outputs] if set(outputs) == set(given) else [],
    )
