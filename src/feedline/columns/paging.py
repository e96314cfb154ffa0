"""Advice to the operating system about the pages under mapped columns."""

import ctypes
import mmap
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from feedline.columns.column import Column, Ragged, text_bytes

# Linux reads ahead no more than the device's window for one call; this is the smallest in use.
READ_AHEAD_BYTES = 128 << 10
MADV_POPULATE_READ = 22


def read_ahead(column: Column, start: int, stop: int) -> None:
    """Read these rows from disk in long runs. On Linux, wait for them."""
    for first, end in _addresses(column, start, stop):
        for address in range(first, end, READ_AHEAD_BYTES):
            _madvise()(address, min(READ_AHEAD_BYTES, end - address), mmap.MADV_WILLNEED)
        if sys.platform == "linux":
            _madvise()(first, end - first, MADV_POPULATE_READ)


def drop_pages(column: Column, start: int, stop: int) -> None:
    """Take these rows out of the process's resident memory. They stay readable."""
    for first, end in _addresses(column, start, stop):
        _madvise()(first, end - first, mmap.MADV_DONTNEED)


def drop_freed_pages() -> None:
    """glibc keeps the gaps between large blocks resident, which can be most of its heap."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _addresses(column: Column, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The mapped memory of some rows, each range starting on a page."""
    if isinstance(column, Ragged):
        bounds = column.offsets[max(start, 0) : max(stop, 0) + 1]
        if len(bounds):
            yield from _addresses(column.values, int(bounds[0]), int(bounds[-1]))
            yield from _addresses(bounds, 0, len(bounds))
    elif isinstance(column, np.ndarray):
        rows = column[start:stop]
        if rows.nbytes >= mmap.PAGESIZE:  # a column without rows is no mapping at all
            address = rows.ctypes.data
            yield address - address % mmap.PAGESIZE, address + rows.nbytes
    else:
        yield from _addresses(text_bytes(column), start, stop)


@cache
def _madvise() -> Any:
    # Python's own mmap objects can do this, but each holds a file descriptor.
    function = ctypes.CDLL(None).madvise
    function.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    return function
