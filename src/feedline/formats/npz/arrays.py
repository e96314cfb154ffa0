"""The arrays of an npz archive, read without trusting their headers and without pickle."""

import io
import math
import zipfile
from collections.abc import Iterable
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from feedline.columns.column import Array
from feedline.sources.compression import unzipped

_STEP = 16 << 20
# How many bytes one stored byte can become. NumPy writes no other method.
_MOST_GROWTH = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}


def read_arrays(archive: zipfile.ZipFile, stored_bytes: int, name: str) -> dict[str, Array]:
    """Every array by its name, read-only."""
    members = archive.infolist()
    if sum(info.compress_size for info in members) > stored_bytes:
        raise zipfile.BadZipFile("its members state more bytes than it has")
    arrays = {}
    for info in members:
        if not info.filename.endswith(".npy") or info.compress_type not in _MOST_GROWTH:
            raise ValueError(f'this is no npz file: NumPy did not write "{info.filename}"')
        room = min(info.file_size, info.compress_size * _MOST_GROWTH[info.compress_type])
        key = info.filename.removesuffix(".npy")
        arrays[key] = read_array(key, unzipped(archive, info.filename, name), room)
    return arrays


def read_array(key: str, stream: io.BufferedIOBase, room: int) -> Array:
    """The array of one npy file, which can hold at most `room` bytes."""
    major, _ = npy.read_magic(stream)
    read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    try:
        shape, column_major, dtype = read_header(stream)
    except (SyntaxError, TokenError, TypeError) as error:
        raise zipfile.BadZipFile(f'the header of "{key}": {error}') from None
    if dtype.hasobject:
        raise ValueError(
            f'"{key}" holds pickled objects, which feedline never loads. If you trust the file, '
            "pass numpy.load(path, allow_pickle=True) to fl.Dataset.from_arrays."
        )
    size = math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or not dtype.itemsize or size > room:
        raise ValueError(f'"{key}" states the shape {list(shape)}, more than the file can hold')
    memory = np.empty(size, np.uint8)
    filled = sum(stream.readinto(memory[at : at + _STEP].data) for at in range(0, size, _STEP))
    if filled != size or stream.read(1):
        raise zipfile.BadZipFile(f'"{key}" does not have its stated shape {list(shape)}')
    memory.flags.writeable = False
    return memory.view(dtype).reshape(shape, order="F" if column_major else "C")


def write_array(
    archive: zipfile.ZipFile, key: str, dtype: Any, shape: tuple[int, ...], parts: Iterable[Array]
) -> None:
    """Store consecutive `parts` as one array, without joining them."""
    header = {"descr": npy.dtype_to_descr(np.dtype(dtype)), "fortran_order": False, "shape": shape}
    with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as out:
        npy.write_array_header_1_0(out, header)
        for part in parts:
            out.write(np.ascontiguousarray(part, dtype).reshape(-1).view(np.uint8).data)
