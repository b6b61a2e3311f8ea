"""The MLIR that IREE compiles: made from an ONNX model, or read for its entry point."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from interface import BadOption, Value
from iree.compiler import ir
from mlir_tools import type_name

LEAST_OPSET = 17  # IREE's importer lacks the older forms of many operators.
LARGEST_PROTO = 2**31 - 2**24


@dataclass
class Entry:
    """The function that is called. A compiled module does not always say this much."""

    name: str
    inputs: list[Value]
    outputs: list[Value]
    scalars: list[int] = field(default_factory=list)  # The inputs that are numbers, not tensors.
    has_state: bool = False


def with_newer_opset(model: Any) -> Any:
    from onnx import version_converter

    opsets = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    if opsets and opsets[0] < LEAST_OPSET:
        with suppress(RuntimeError, version_converter.ConvertError):  # IREE may take it as it is.
            return version_converter.convert_version(model, LEAST_OPSET)
    return model


def import_onnx(source: Path, result: Path) -> None:
    """Writes a module whose one public function is `main`."""
    import onnx
    from iree.compiler.extras import onnx_importer

    size = sum(file.stat().st_size for file in source.parent.rglob("*"))
    model = onnx.load(source, load_external_data=size < LARGEST_PROTO)
    model = onnx.shape_inference.infer_shapes(with_newer_opset(model), data_prop=True)
    onnx.load_external_data_for_model(model, str(source.parent))
    model.graph.name = "main"
    info = onnx_importer.ModelInfo(model)
    module = info.create_module(context=ir.Context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    with result.open("wb") as file:
        module.write_bytecode(file)


def value_of(name: str, kind: str) -> Value:
    """`kind` is a type as MLIR prints it."""
    sizes: list[str] = []
    element = kind
    if tensor := re.fullmatch(r"tensor<((?:(?:\d+|\?)x)*)(\w+)(?:,.*)?>", kind):
        sizes, element = tensor[1].split("x")[:-1], tensor[2]
    elif tensor := re.fullmatch(r"!torch\.vtensor<\[(.*)\],\s*(\w+)>", kind):
        sizes, element = re.findall(r"\d+|\?", tensor[1]), tensor[2]
    if not type_name(element):
        raise BadOption(f"'{name}' is {kind}; only numbers and tensors of a known rank can be run")
    shape = [None if size == "?" else int(size) for size in sizes]
    return {"name": name, "type": type_name(element), "shape": shape}


def attribute(operation: Any, name: str, default: Any = None) -> Any:
    return operation.attributes[name] if name in operation.attributes else default  # noqa: SIM401


def values_of(kinds: list[Any], notes: Any, role: str) -> list[Value]:
    values = []
    for number, kind in enumerate(kinds):
        own = {note.name: note.attr for note in notes[number]} if notes else {}
        names = [own[key].value for key in ("iree.abi.name", "onnx.name") if key in own]
        values.append(value_of(names[0] if names else f"{role}_{number}", str(kind)))
    return values


def public_functions(operations: list[Any]) -> dict[str, Any]:
    def is_public(operation: Any) -> bool:
        visibility = attribute(operation, "sym_visibility")
        return visibility is None or visibility.value == "public"

    return {
        attribute(operation, "sym_name").value: operation
        for operation in operations
        if operation.name in ("func.func", "util.func") and is_public(operation)
    }


def read_entry(source: Path, wanted: str) -> Entry:
    """The function `wanted`; without that, `main` or the only public one."""
    try:
        module = ir.Module.parseFile(str(source), context=ir.Context())
    except ir.MLIRError as error:
        words = str(error).replace(f"{source.parent}/", "")
        raise RuntimeError(" ".join(words.splitlines()[:2])) from None
    operations = [view.operation for view in module.body.operations]
    functions = public_functions(operations)
    name = wanted or (min(functions) if len(functions) == 1 else "main")
    if not functions:
        raise BadOption("has no public function")
    if name not in functions:
        raise BadOption(
            f"has no public function '{name}', only {', '.join(functions)}; "
            f"choose one, as in --engine iree:function={min(functions)}"
        )
    function = functions[name]
    kinds = attribute(function, "function_type").value
    return Entry(
        name,
        values_of(kinds.inputs, attribute(function, "arg_attrs"), "input"),
        values_of(kinds.results, attribute(function, "res_attrs"), "output"),
        scalars=[at for at, kind in enumerate(kinds.inputs) if "<" not in str(kind)],
        has_state=any("is_mutable" in operation.attributes for operation in operations),
    )
