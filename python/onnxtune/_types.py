"""What arguments may be, without importing the packages that make them."""

import os
from collections.abc import Iterable
from typing import Any, Protocol

StrPath = str | os.PathLike[str]


class ArrayLike(Protocol):
    def __array__(self) -> Any: ...


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


class Indexed(Protocol):
    def __getitem__(self, index: Any, /) -> Any: ...


class CalibrationDataReader(Protocol):
    def get_next(self) -> Any: ...


class Tokenizer(Protocol):
    def encode(self, *texts: Any, **options: Any) -> Any: ...


Model = StrPath | bytes | ModelProto
Data = StrPath | ArrayLike | Iterable[Any] | Indexed | CalibrationDataReader
