"""Holds the samples that an iterator gave, which cannot be asked for again."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Callable
from typing import IO

from onnxtune._arrays import Feed

IN_MEMORY = 256 << 20


class Store:
    def __init__(self) -> None:
        self._bytes = 0
        self._file: IO[bytes] | None = None

    def keep(self, feed: Feed) -> Callable[[], Feed]:
        """Copies it, since an iterator may fill one buffer again and again."""
        self._bytes += sum(array.nbytes for array in feed.values())
        if self._bytes <= IN_MEMORY:
            copy = {name: array.copy() for name, array in feed.items()}
            return lambda: copy
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        start = self._file.tell()
        pickle.dump(feed, self._file, pickle.HIGHEST_PROTOCOL)
        self._file.flush()
        size = self._file.tell() - start
        return lambda: self._read(start, size)

    def _read(self, start: int, size: int) -> Feed:
        assert self._file is not None
        return pickle.loads(os.pread(self._file.fileno(), size, start))
