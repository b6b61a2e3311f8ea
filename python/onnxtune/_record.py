"""Objects that are filled from JSON, by the types that their classes declare."""

import inspect
import math
import types
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, get_args, get_origin

INTERVAL_KEYS = {"estimate", "low", "high"}


members_of: Callable[[type], dict[str, Any]] = cache(
    partial(inspect.get_annotations, eval_str=True)
)


def decode(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is list:
        return [decode(arguments[0], one) for one in value or ()]
    if origin is dict:
        return {key: decode(arguments[1], one) for key, one in (value or {}).items()}
    if value is None:
        return math.nan if kind is float else None
    if origin is types.UnionType:
        return decode(arguments[0], value) if arguments[1:] == (type(None),) else value
    return kind(value) if isinstance(kind, type) and issubclass(kind, Record | Path) else value


class Record:
    def __init__(self, fields: dict[str, Any]) -> None:
        for name, kind in members_of(type(self)).items():
            setattr(self, name, decode(kind, fields.get(name.removesuffix("_"))))

    def __repr__(self) -> str:
        def brief(value: Any) -> str:
            is_long = isinstance(value, list) and len(value) > 4
            return f"[{len(value)} entries]" if is_long else repr(value)

        shown = (f"{name}={brief(value)}" for name, value in vars(self).items() if name[0] != "_")
        return f"{type(self).__name__}({', '.join(shown)})"


class Figures(Record):
    """Its metrics or limits are attributes too, as in `fidelity.agreement.low`."""

    def __init__(self, fields: dict[str, Any]) -> None:
        declared = members_of(type(self))
        self._others = {key: value for key, value in fields.items() if key not in declared}
        numbers = {key: one for key, one in self._others.items() if isinstance(one, int | float)}
        intervals = {
            key: one
            for key, one in self._others.items()
            if isinstance(one, dict) and one.keys() == INTERVAL_KEYS
        }
        super().__init__(fields | {"intervals": intervals, "numbers": numbers, "limits": numbers})
        self._others |= vars(self).get("intervals", {})

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_others", ()):
            raise AttributeError(f"{type(self).__name__} has no {name!r}")
        return self._others[name]
