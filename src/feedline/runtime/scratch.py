"""Large arrays in files of the cache folder, which cost a process no memory of its own."""

from __future__ import annotations

import json
import math
import mmap
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from feedline.runtime.atomic import write_whole, writing_to
from feedline.runtime.cache_folder import cache_folder
from feedline.runtime.locks import LOCK, folder_lock

Array: TypeAlias = npt.NDArray[Any]

# The list of a folder's arrays. It is written last.
ARRAY_NAMES = "feedline-arrays.json"
LEAST_MAPPED_BYTES = 1 << 16
# What a missing or cut file raises.
_NOT_WHOLE = FileNotFoundError, EOFError, ValueError

_on_disk = ContextVar("whether large arrays go to files", default=False)


@contextmanager
def arrays_on_disk(wanted: bool) -> Iterator[None]:
    """While this lasts, and if `wanted`, `allocate` maps temporary files in this thread."""
    token = _on_disk.set(wanted or _on_disk.get())
    try:
        yield
    finally:
        _on_disk.reset(token)


def allocate(shape: int | tuple[int, ...], dtype: npt.DTypeLike) -> Array:
    """An array with an entry for each row, and nothing in it yet."""
    size = math.prod(shape if isinstance(shape, tuple) else [shape]) * np.dtype(dtype).itemsize
    if size < LEAST_MAPPED_BYTES or not _on_disk.get():
        return np.empty(shape, dtype)
    (folder := cache_folder()).mkdir(parents=True, exist_ok=True)
    with writing_to(folder), tempfile.TemporaryFile(dir=folder) as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):  # Else a full disk kills the process at some write.
            os.posix_fallocate(file.fileno(), 0, size)
        return np.frombuffer(mmap.mmap(file.fileno(), size), dtype).reshape(shape)


class SavedArrays(dict[str, Array]):
    """Named arrays that are mapped from `folder`. They pickle as its path while it is there."""

    def __init__(self, folder: Path) -> None:
        names = json.loads((folder / ARRAY_NAMES).read_text())
        files = (folder / f"{number}.npy" for number in range(len(names)))
        super().__init__(zip(names, (np.asarray(np.load(f, "r")) for f in files), strict=True))
        self._folder = folder

    def __reduce__(self) -> tuple[object, ...]:
        if (self._folder / ARRAY_NAMES).exists():
            return SavedArrays, (self._folder,)
        return dict, (dict(self),)


def saved_arrays(folder: Path, make: Callable[[], Mapping[str, Array]]) -> SavedArrays:
    """The arrays in `folder`. If it lacks any, one process calls `make`, and the others wait."""
    with suppress(*_NOT_WHOLE):  # This needs no lock, so a read-only cache serves what it has.
        return SavedArrays(folder)
    with folder_lock(folder, wait=True):
        with suppress(*_NOT_WHOLE):
            return SavedArrays(folder)
        folder.chmod(0o700)  # The rows may be private.
        for left in set(folder.iterdir()) - {folder / LOCK}:
            left.unlink()
        try:
            with arrays_on_disk(True):
                _save(make(), folder)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return SavedArrays(folder)


def _save(arrays: Mapping[str, Array], folder: Path) -> None:
    for number, array in enumerate(arrays.values()):
        with write_whole(folder / f"{number}.npy") as out:
            np.save(out, array)
    with write_whole(folder / ARRAY_NAMES) as out:
        out.write(json.dumps(list(arrays)).encode())
