"""Which ONNX nodes the loops of TVM's kernels come from.

TVM keeps no such record. But its passes keep the names of variables until they fuse, and the
annotations of blocks from then on. So variables are named after nodes; and just before fusion, a
copy of the module gets a kernel for each call, whose blocks are marked with that call's node.
"""

from typing import Any

import tvm
import tvm_ffi
from tvm import relax, s_tir, tirx
from tvm.relax.frontend.onnx.onnx_frontend import ONNXGraphImporter
from tvm_trees import nodes_in, replaced

MARK = "onnx_node"


def import_with_names(model: Any) -> Any:
    """As from_onnx(), but the result of node N is in a variable named onnx_nodeN_..."""
    opsets = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    importer = ONNXGraphImporter(None, "float32")
    module = importer.from_onnx(model.graph, opsets[0] if opsets else 1)
    givers: dict[int, int] = {}
    for number, node in enumerate(model.graph.node):
        for value in map(importer._nodes.get, node.output):
            if isinstance(value, tvm_ffi.Object):  # An Identity gives what an earlier node gave.
                givers.setdefault(value.__chandle__(), number)
    named: dict[int, Any] = {}
    for binding in nodes_in(module["main"], relax.Binding):
        old = binding.var
        giver = givers.get(binding.value.__chandle__(), givers.get(old.__chandle__()))
        if giver is not None:
            named[old.__chandle__()] = type(old)(f"{MARK}{giver}_{len(named)}", old.ty)
    module["main"] = tvm_ffi.structural_map(
        module["main"], (relax.Var, lambda var: named.get(var.__chandle__(), var))
    )
    return module


def nodes_of_bindings(function: Any) -> list[tuple[Any, int]]:
    """A step on the way to a node's result has no such name, and goes with its first reader."""
    readers: dict[int, int] = {}
    found = []
    for binding in reversed(nodes_in(function, relax.Binding)):
        name = binding.var.name
        node = readers.get(binding.var.__chandle__())
        if name.startswith(MARK):
            node = int(name.removeprefix(MARK).partition("_")[0])
        if node is not None:
            found.append((binding, node))
            readers.update((var.__chandle__(), node) for var in nodes_in(binding.value, relax.Var))
    return found


def kernel_called(module: Any, call: Any) -> Any:
    """Its global variable, or None."""
    for callee in [call.op, *call.args[:1]] if isinstance(call, relax.Call) else []:
        if isinstance(callee, tvm.ir.GlobalVar) and isinstance(module[callee], tirx.PrimFunc):
            return callee
    return None


def with_mark(kernel: Any, node: int) -> Any:
    def mark(block: Any) -> Any:
        parts = block.iter_vars, block.reads, block.writes, block.name_hint, block.body, block.init
        notes = {**block.annotations, MARK: node}
        return s_tir.SBlock(*parts, block.alloc_buffers, block.match_buffers, notes)

    return s_tir.renew_defs(tvm_ffi.structural_map(kernel, (s_tir.SBlock, mark)))


def marked_copy(unfused: Any) -> Any:
    builder = relax.BlockBuilder(unfused.clone())
    calls = {}
    for binding, node in nodes_of_bindings(unfused["main"]):
        if (old := kernel_called(unfused, binding.value)) is not None:
            new = builder.add_func(with_mark(unfused[old], node), f"{old.name_hint}_{MARK}")
            calls[binding.value.__chandle__()] = replaced(binding.value, old, new)
    module = builder.get()
    module["main"] = tvm_ffi.structural_map(
        unfused["main"], (relax.Call, lambda call: calls.get(call.__chandle__(), call))
    )
    return module


@tvm.instrument.pass_instrument
class BeforeFusion:
    """Keeps the module as it is once every operator has a kernel of its own."""

    def __init__(self, kept: list[Any]) -> None:
        self.kept = kept

    def run_before_pass(self, module: Any, info: Any) -> None:
        if not self.kept and info.name in ("FuseOps", "RewriteDataflowReshape", "ToNonDataflow"):
            self.kept.append(module.clone())


def calls_in(module: Any) -> list[Any]:
    values = (binding.value for binding in nodes_in(module["main"], relax.Binding))
    return [callee for value in values if (callee := kernel_called(module, value)) is not None]


def nodes_of_blocks(lowered: Any, marked: Any) -> dict[str, list[list[int]]]:
    """For each kernel of `lowered` that computes a node: for each block, its node in each call.

    `marked` is the marked copy after the same passes, so the two make the same calls in order.
    """
    kernels: dict[str, list[list[int]]] = {}
    for real, copy in zip(calls_in(lowered), calls_in(marked), strict=True):
        marks = [block.annotations.get(MARK) for block in nodes_in(marked[copy], s_tir.SBlock)]
        if all(mark is None for mark in marks):
            continue
        blocks = kernels.setdefault(real.name_hint, [[] for _ in marks])
        for nodes, mark in zip(blocks, marks, strict=True):
            if mark is not None and int(mark) not in nodes:
                nodes.append(int(mark))
    return kernels
