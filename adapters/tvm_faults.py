"""The faults that a statement of TIR can be given."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import tvm
from tvm import tirx
from tvm_layers import MARK
from tvm_trees import nodes_in, replaced

ARITHMETIC = {
    tirx.Add: [tirx.Sub, tirx.Mul],
    tirx.Sub: [tirx.Add, tirx.Mul],
    tirx.Mul: [tirx.Add, tirx.Sub],
    tirx.Div: [tirx.Mul, tirx.Sub],
    tirx.Mod: [tirx.Div],
    tirx.FloorDiv: [tirx.FloorMod, tirx.Mul],
    tirx.FloorMod: [tirx.FloorDiv],
    tirx.Max: [tirx.Min],
    tirx.Min: [tirx.Max],
}
COMPARISONS = {
    tirx.LT: [tirx.LE, tirx.GT],
    tirx.LE: [tirx.LT, tirx.GE],
    tirx.GT: [tirx.GE, tirx.LT],
    tirx.GE: [tirx.GT, tirx.LE],
    tirx.EQ: [tirx.NE, tirx.LE],
    tirx.NE: [tirx.EQ, tirx.LT],
}
NARROWER = {
    "float64": ["float32", "float16"],
    "float32": ["float16"],
    "int64": ["int16", "int8"],
    "int32": ["int16", "int8"],
    "int16": ["int8"],
}
CONSTANTS = tirx.IntImm, tirx.FloatImm
STATEMENTS = tirx.For, tirx.While, tirx.IfThenElse, tirx.BufferStore, tirx.Bind
LONGEST_TEXT = 48


@dataclass
class Change:
    description: str
    make: Callable[[], Any]  # The statement with the fault.


Faults = Iterator[tuple[str, list[Change]]]  # For each place, a kind and its variants there.


def plain(text: str) -> str:
    """Without what only says where a name or a constant comes from."""
    text = re.sub(r"T\.u?(?:int|float)\d+\(([-+.\de]+)\)", r"\1", text)
    text = re.sub(rf"\b{MARK}\d+_\d+|\blv\d*(_\d+)?\b", "input", text)
    return re.sub(r"\bT\.|\bv_(?=[a-z])|_intermediate(_\d+)?", "", text)


def shown(expression: Any) -> str:
    """As TVM prints it, but short. Of an element, only the buffer is named."""
    text = plain(expression.script().splitlines()[-1])
    while (shorter := re.sub(r"\[[^][]*\]", "", text)) != text:
        text = shorter
    return text if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 3] + "..."


def replacement_text(old: Any, new: Any) -> str:
    if shown(old).endswith("..."):  # The operator may be in what was cut off.
        return f"the outer {type(old).__name__} of {shown(old)} becomes {type(new).__name__}"
    return f"{shown(old)} becomes {shown(new)}"


def type_of(expression: Any) -> str:
    return str(expression.ty.dtype) if tvm.ir.is_prim_expr(expression) else ""


def narrowed(value: Any, narrow: str) -> Any:
    return tirx.Cast(type_of(value), tirx.Cast(narrow, value))


def shifted_thresholds(node: Any) -> Iterator[tuple[str, Any]]:
    """A maximum or a minimum with a constant is a condition too, as in a Relu."""
    side = 0 if isinstance(node.a, CONSTANTS) else 1
    operands = [node.a, node.b]
    threshold, dtype = operands[side], type_of(operands[side])
    is_bound = isinstance(node, tirx.Max | tirx.Min) and isinstance(threshold, CONSTANTS)
    if dtype == "bool" or not (is_bound or type(node) in COMPARISONS):
        return
    step = 0.5 if "float" in dtype else 1
    for operator, word in ((tirx.Add, "higher"), (tirx.Sub, "lower")):
        operands[side] = operator(threshold, tirx.const(step, dtype))
        yield f"the threshold in {shown(node)} is {step} {word}", type(node)(*operands)


def expression_faults(statement: Any, expression: Any) -> Faults:
    def change(description: str, old: Any, new: Any) -> Change:
        # Only within `expression`: a nested statement may share the node.
        return Change(
            description, lambda: replaced(statement, expression, replaced(expression, old, new))
        )

    for node in nodes_in(expression, (*ARITHMETIC, *COMPARISONS)):
        kind = "arithmetic" if type(node) in ARITHMETIC else "comparison"
        others = [other(node.a, node.b) for other in (ARITHMETIC | COMPARISONS)[type(node)]]
        yield kind, [change(replacement_text(node, new), node, new) for new in others]
        yield "threshold", [change(words, node, new) for words, new in shifted_thresholds(node)]


def loop_faults(loop: Any) -> Faults:
    def rebuilt(extent: Any, body: Any) -> Any:
        return tirx.For(
            loop.loop_var, loop.min, extent, loop.kind, body, None, loop.annotations, loop.step
        )

    def with_narrow_index(narrow: str) -> Any:
        index = loop.loop_var
        return rebuilt(loop.extent, replaced(loop.body, index, narrowed(index, narrow)))

    count = loop.extent.value if isinstance(loop.extent, tirx.IntImm) else None
    if count is not None and count < 2:  # The compiler makes no loop of it.
        return
    name = f"the loop over {loop.loop_var.name} ({shown(loop.extent)} steps)"
    bounds = {"one too many": loop.extent + 1, "one too few": loop.extent - 1}
    yield (
        "loop-bound",
        [
            Change(f"{name} takes {how}", partial(rebuilt, to, loop.body))
            for how, to in bounds.items()
        ],
    )
    yield (
        "narrow",
        [
            Change(f"the index of {name} is an {narrow}", partial(with_narrow_index, narrow))
            for narrow, holds in (("int8", 2**7), ("int16", 2**15))
            if count is None or count > holds
        ],
    )


def value_faults(statement: Any) -> Faults:
    def with_narrow_value(narrow: str) -> Any:
        if isinstance(statement, tirx.Bind):
            return tirx.Bind(statement.var, narrowed(value, narrow))
        return tirx.BufferStore(statement.buffer, narrowed(value, narrow), statement.indices)

    value = statement.value
    yield from expression_faults(statement, value)
    if isinstance(value, CONSTANTS):
        return
    variable = statement.var if isinstance(statement, tirx.Bind) else statement.buffer
    name = plain(variable.name)
    yield (
        "narrow",
        [
            Change(f"{name} is kept in {narrow}", partial(with_narrow_value, narrow))
            for narrow in NARROWER.get(type_of(value), [])
        ],
    )


def faults_of(statement: Any) -> Faults:
    """Of one of STATEMENTS itself, and not of those inside it."""
    if isinstance(statement, tirx.For):
        found = loop_faults(statement)
    elif isinstance(statement, tirx.While | tirx.IfThenElse):
        found = expression_faults(statement, statement.condition)
    else:
        found = value_faults(statement)
    return ((kind, changes) for kind, changes in found if changes)
