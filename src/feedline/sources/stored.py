"""What every place that holds a file's bytes offers."""

import io
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from feedline.runtime.errors import SourceChanged

# Fills a view with the bytes from a place on, which the file must have.
ReadAt = Callable[[memoryview, int], None]


class ByteSource(ABC):
    """The base class for where a file's stored, possibly compressed, bytes come from.

    It gives only bytes of the file as it was when it was found, or raises SourceChanged.
    """

    name: str
    size: int | None = None
    local_path: Path | None = None
    seekable = True
    reopens = True

    @abstractmethod
    def open(self) -> AbstractContextManager[Any]:
        """The stored bytes as a buffered binary stream."""

    def start(self, count: int) -> bytes:
        """The first stored bytes, without the read-ahead of a whole block."""
        with self.open() as stored:
            return stored.read(count)

    def between(self, start: int, stop: int) -> bytes:
        with self.open() as stored:
            stored.seek(start)
            return stored.read(stop - start)

    def shared_reader(self) -> ReadAt | None:
        """A reader for many threads at once, where small reads are cheap. Dropping it closes it."""
        return None

    def identity(self) -> dict[str, Any] | None:
        return None

    def check(self) -> None:
        """Raises SourceChanged unless the file is just what it was when it was found."""
        return

    def changed(self, how: str) -> SourceChanged:
        reason = f"the file {how} while it was read. Run again when nothing writes to it"
        return SourceChanged(f"{reason}, or read a copy.", self.name)


class SizedStream(io.RawIOBase):
    """A raw stream of `size` bytes. A subclass implements `fill`."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._place = 0

    def fill(self, view: memoryview, start: int) -> int:
        """Put at least one of the bytes from `start` on into `view`, and say how many."""
        raise NotImplementedError

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._place

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        place = offset + (0, self._place, self._size)[whence]
        if place < 0:
            raise OSError("a place before the start of the file was asked for")
        self._place = place
        return place

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")[: max(self._size - self._place, 0)]
        count = self.fill(view, self._place) if view else 0
        self._place += count
        return count

    def readall(self) -> bytes:
        """In one request, where the default makes one for every few kilobytes."""
        parts = []
        while self._place < self._size:
            parts.append(self.read(self._size - self._place))
        return b"".join(parts)
