"""Finding and replacing parts of TVM's syntax trees, by identity."""

from typing import Any

import tvm_ffi


def nodes_in(root: Any, types: Any) -> list[Any]:
    """Each once, and the inner before the outer."""
    found: dict[int, Any] = {}

    def note(node: Any) -> None:
        found.setdefault(node.__chandle__(), node)

    tvm_ffi.structural_walk(root, (types, note), order="post")
    return list(found.values())


def replaced(root: Any, old: Any, new: Any) -> Any:
    return tvm_ffi.structural_map(root, (type(old), lambda at: new if at.same_as(old) else at))
