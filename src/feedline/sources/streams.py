"""Binary streams that are made from a function."""

import io
import os
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np

# Is told how many more bytes have been read.
Advance: TypeAlias = Callable[[int], None]
# Fills all of a view with the bytes from a place on, which the file must have.
ReadAt: TypeAlias = Callable[[memoryview, int], None]

STEP_BYTES = 1 << 20


class Readable(Protocol):
    """All that a user's file object needs to have. `read` may give fewer bytes than it is asked."""

    def read(self, count: int, /) -> bytes: ...


def stream_of(
    fill: Callable[[memoryview], int], advance: Advance | None = None
) -> io.BufferedReader:
    """A stream that reads by calling `fill`, which puts bytes into a view and counts them."""
    return io.BufferedReader(_FunctionStream(fill, advance))


def read_into(source: Readable, view: memoryview) -> int:
    """Put the next bytes of `source` into `view`, and count them. At the end there are none."""
    if isinstance(source, io.BufferedReader):  # spares a copy
        return source.readinto1(view)  # one system call, so that Ctrl-C is seen before the next
    data = np.frombuffer(source.read(min(len(view), STEP_BYTES)), np.uint8)
    np.frombuffer(view, np.uint8, len(data))[:] = data  # NumPy copies without the GIL
    return len(data)


def read_through(source: Readable) -> None:
    """Read to the end, where a codec compares its checksum."""
    while source.read(STEP_BYTES):
        pass


class _FunctionStream(io.RawIOBase):
    """A raw stream that reads by calling `fill`."""

    def __init__(self, fill: Callable[[memoryview], int], advance: Advance | None) -> None:
        self._fill, self._advance = fill, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._fill(memoryview(buffer).cast("B"))
        if self._advance:
            self._advance(count)
        return count

    def readall(self) -> bytes:
        """Reads in large steps, since each may be a request to a server."""
        return b"".join(iter(partial(self.read, STEP_BYTES), b""))


class RangeStream(io.RawIOBase):
    """A raw, seekable stream of `size` bytes, which reads just what it is asked for."""

    def __init__(self, read_at: ReadAt, size: int, advance: Advance | None = None) -> None:
        self._read_at, self._size, self._advance = read_at, size, advance
        self._place = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        place = offset + (0, self._place, self._size)[whence]
        if place < 0:
            raise OSError("a place before the start of the file was asked for")
        self._place = place
        return place

    def readinto(self, buffer: Any) -> int:
        if view := memoryview(buffer).cast("B")[: max(self._size - self._place, 0)]:
            self._read_at(view, self._place)
        if self._advance:
            self._advance(len(view))
        self._place += len(view)
        return len(view)

    def readall(self) -> bytes:
        return self.read(max(self._size - self._place, 0)) or b""

    def close(self) -> None:
        vars(self).pop("_read_at", None)  # a reader closes its file when it is dropped
        super().close()
