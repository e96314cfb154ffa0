"""NumPy's npz: an array a column, the padded tours of pointer networks, or a SciPy matrix."""

import io
import re
import zipfile
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa
from numpy.lib.format import MAGIC_PREFIX

from feedline.columns.chunks import Chunk, map_rows
from feedline.columns.coercion import to_chunk
from feedline.columns.column import (
    Array,
    Column,
    Ragged,
    blank_column,
    slice_column,
    take_column,
    text_bytes,
)
from feedline.formats.base import Piece, ScanOptions
from feedline.formats.filewise import Filewise
from feedline.formats.npz import tours as npz_tours
from feedline.formats.npz.arrays import read_array, read_arrays, write_array
from feedline.runtime.errors import FormatError
from feedline.sources.compression import damage_reported, open_zip, packing_of
from feedline.sources.files import File
from feedline.tables.base import Table

# The archive's comment is "feedline <version> columns", or "... tours" for the padded layout.
_VERSION = 1
_OFFSETS, _VALUES, _TEXT = ".offsets", ".values", ".utf8"


@dataclass(frozen=True, kw_only=True)
class Npz(Filewise):
    """NumPy's npz format has one array for each column. An npy file gives the column `data`.

    Examples:
        >>> import feedline as fl
        >>> np.savez(out := io.BytesIO(), label=[0, 1], features=np.ones((2, 3), np.float32))
        >>> fl.read(io.BytesIO(out.getvalue()))
        Dataset(2 rows; label: int64, features: float32[3])
    """

    name = "npz"

    def _pieces(self, file: File, options: ScanOptions) -> Generator[Piece, None, None]:
        if file.head(len(MAGIC_PREFIX)) == MAGIC_PREFIX:
            with file.open_seekable(options.advance) as stream, damage_reported(file.name, "npy"):
                size = stream.seek(0, io.SEEK_END)
                stream.seek(0)
                array = read_array("data", cast("io.BufferedIOBase", stream), size)
            yield Piece(_columns({"data": array}), file.name)
            return
        if packing_of(file.head(4)) != "zip":
            raise ValueError("this is no npz file. Leave format= out.")
        with file.open_seekable(options.advance) as stream, damage_reported(file.name, "npz"):
            archive = open_zip(stream, file.name)
            layout = _stated_layout(archive.comment)
            arrays = read_arrays(archive, stream.seek(0, io.SEEK_END), file.name)
        if layout is None and {"format", "shape", "data"} <= arrays.keys():
            if arrays["format"].ndim == 0:
                yield Piece(_from_scipy(arrays), file.name)
                return
        elif layout != "columns" and npz_tours.has_padded_shapes(arrays):
            valid = npz_tours.valid_rows(arrays["x"], arrays["y"])
            if layout or 2 * np.count_nonzero(valid) >= len(valid):
                yield _tours(arrays, valid, file.name, options.skip_errors)
                return
        yield Piece(_columns(arrays), file.name)

    def _write(self, table: Table, out: BinaryIO) -> None:
        in_parts = [name for name, kind in table.schema.items() if kind.ragged or kind.text]
        parts = tuple(name + suffix for name in in_parts for suffix in (_VALUES, _TEXT))
        for name in table.schema:
            if name.endswith(_OFFSETS) or name.startswith(parts) or "\0" in name:
                raise ValueError(f'npz cannot hold this column as "{name}". Rename it.')
        longest = npz_tours.longest_tour(table)
        with zipfile.ZipFile(out, "w") as archive:
            layout = "columns" if longest is None else "tours"
            archive.comment = f"feedline {_VERSION} {layout}".encode()
            for name in table.schema:
                if longest is None or name not in ("points", "tour"):
                    rows = [chunk[name] for chunk in table.chunks([name])]
                    _write_column(archive, name, rows or [blank_column(table.schema[name])])
                elif name == "points":
                    npz_tours.write_padded(archive, table, longest)


def _stated_layout(comment: bytes) -> str | None:
    if not (stated := re.fullmatch(rb"feedline (\d{1,9}) (\w+)", comment)):
        return None
    if int(stated[1]) > _VERSION:
        raise ValueError(
            f"this npz file is of version {int(stated[1])}, and this feedline reads up to "
            f"{_VERSION}. Upgrade feedline."
        )
    return stated[2].decode()


def _columns(arrays: dict[str, Array]) -> Chunk:
    """Turns `arrays` into columns and empties it. Ragged and text columns span several arrays."""
    columns = {}
    while arrays:
        name = next(iter(arrays))
        for suffix in (_OFFSETS, _VALUES, _TEXT):
            stem = name.removesuffix(suffix)
            name = stem if _has_parts(arrays, stem) else name
        columns[name] = _take_column(arrays, name)
    try:
        return to_chunk(columns)
    except ValueError as error:
        raise ValueError(f"{error}. Pass the arrays you need to fl.Dataset.from_arrays.") from None


def _has_parts(arrays: dict[str, Array], name: str) -> bool:
    values = (name + _VALUES, name + _VALUES + _OFFSETS, name + _TEXT)
    return name + _OFFSETS in arrays and any(key in arrays for key in values)


def _take_column(arrays: dict[str, Array], name: str) -> Column:
    if not _has_parts(arrays, name):
        if name not in arrays:
            raise ValueError(f'the values of "{name}" are missing')
        array = arrays.pop(name)
        if array.ndim == 0:
            raise ValueError(f'"{name}" is one value, not one a row. Use fl.Dataset.from_arrays.')
        if array.dtype.kind in "US" and array.ndim == 1:
            return pa.array(array.astype(array.dtype.newbyteorder("="))).cast(pa.large_string())
        return array
    offsets = arrays.pop(name + _OFFSETS)
    if name + _TEXT not in arrays:
        return Ragged(_take_column(arrays, name + _VALUES), offsets)
    letters, offsets = to_chunk({name: Ragged(arrays.pop(name + _TEXT), offsets)})[name]
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(letters)]
    text = pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)
    text.validate(full=True)
    return text


def _write_column(archive: zipfile.ZipFile, name: str, parts: list[Column]) -> None:
    if isinstance(parts[0], np.ndarray):
        shape = (sum(map(len, parts)), *parts[0].shape[1:])
        return write_array(archive, name, parts[0].dtype, shape, parts)
    suffix = _VALUES if isinstance(parts[0], Ragged) else _TEXT
    rows = parts if suffix == _VALUES else [_as_letters(text) for text in parts]
    count = sum(len(part.offsets) - 1 for part in rows)
    write_array(archive, name + _OFFSETS, np.int64, (count + 1,), _running_offsets(rows))
    _write_column(archive, name + suffix, [part.values for part in rows])


def _running_offsets(parts: list[Ragged]) -> Iterator[Array]:
    yield np.zeros(1, np.int64)
    entries = 0
    for part in parts:
        yield part.offsets[1:] + entries
        entries += int(part.offsets[-1])


def _as_letters(text: Any) -> Ragged:
    return slice_column(text_bytes(text), 0, len(text))


def _tours(arrays: dict[str, Array], valid: Array, path: str, skip_errors: bool) -> Piece:
    bad = np.flatnonzero(~valid)
    skipped = [
        FormatError(f"row {row} of x and y is no tour of cities 1 to n with zeros after it", path)
        for row in (bad if skip_errors else bad[:1])
    ]
    if skipped and not skip_errors:
        raise skipped[0]
    chunk: Chunk = {}
    for name, column in (stored := _columns(arrays)).items():
        if name != "y":
            chunk |= npz_tours.unpadded(column, stored["y"]) if name == "x" else {name: column}
    if skipped:
        chunk = map_rows(lambda column: take_column(column, np.flatnonzero(valid)), chunk)
    return Piece(chunk, path, skipped)


def _from_scipy(arrays: dict[str, Array]) -> Chunk:
    """The rows of what `scipy.sparse.save_npz` wrote."""
    from scipy import sparse

    kind, data = arrays["format"].astype(str).item(), np.array(arrays["data"])
    try:
        rows, width = arrays["shape"].tolist()
        if rows > max(1 << 26, 1000 * data.size):
            raise ValueError(f"it states {rows} rows for {data.size} entries")
        if kind == "coo":
            places = arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])
            matrix = sparse.coo_array((data, tuple(map(np.array, places))), (rows, width))
        elif kind == "dia":
            matrix = sparse.dia_array((data, arrays["offsets"]), (rows, width))
        else:
            make = {"csr": sparse.csr_array, "csc": sparse.csc_array, "bsr": sparse.bsr_array}[kind]
            matrix = make((data, arrays["indices"], arrays["indptr"]), (rows, width))
            matrix.check_format(full_check=True)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"this is no sound SciPy matrix of two axes ({error})") from None
    matrix = matrix.tocsr()
    ids, values = matrix.indices.astype(np.int64), matrix.data
    ids.flags.writeable = values.flags.writeable = False  # spares them a copy
    return to_chunk({"ids": Ragged(ids, matrix.indptr), "values": Ragged(values, matrix.indptr)})
