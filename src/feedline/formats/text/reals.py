"""Reals without a given dtype: float32, unless that would lose digits of large values."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial

import numpy as np

from feedline.columns.column import Array, Column, ColumnType, Ragged
from feedline.formats.base import Piece, ScanOptions
from feedline.runtime.errors import FormatError
from feedline.runtime.threads import map_in_order

# Up to the first, float32 keeps three decimal places, and up to the second every whole number.
_SMALL, _LARGEST_EXACT = 2**14, 2**24


def with_fitting_reals(
    pieces: Iterable[Piece], options: ScanOptions, only: str | None = None
) -> Generator[Piece, None, None]:
    """Narrows the float64 columns of `pieces` to float32, as long as no value needs more.

    With `only`, the other columns are left as they are.
    """
    stored = {name: kind.dtype for name, kind in (options.stored_schema or {}).items()}
    real = {name for name, dtype in stored.items() if dtype.kind == "f"}
    wide = {name for name, dtype in stored.items() if dtype == np.float64}
    # Unless all pieces are kept anyway, those that wait for a thread would take much memory.
    threads = options.threads if options.kept_whole and not only else 1

    def noted(measured: Iterable[tuple[Piece, list[str]]]) -> Iterator[Piece]:
        for piece, large in measured:
            if narrow := [name for name in large if stored.get(name) == np.float32]:
                reason = f'"{narrow[0]}" has a value that the store\'s float32 would round'
                raise FormatError(
                    f'{reason}. Write another store, with dtype="float64".', piece.path
                )
            wide.update(large)
            real.update(name for name, c in piece.chunk.items() if _values(c).dtype.kind == "f")
            yield piece

    def dtypes(piece: Piece) -> tuple[Piece, dict[str, str]]:
        names = (name for name in real.intersection(piece.chunk) if only in (None, name))
        return piece, {name: "float64" if name in wide else "float32" for name in names}

    with closing(map_in_order(partial(_measured, only), pieces, threads)) as measured:
        settled = noted(measured)
        if options.kept_whole:  # then the last row has a say in the type of the first
            waiting = deque(settled)
            settled = (waiting.popleft() for _ in range(len(waiting)))
        yield from map_in_order(_cast, map(dtypes, settled), threads)


def wider_type(one: ColumnType, other: ColumnType) -> ColumnType:
    """Reals hold integers, and float64 holds float32."""
    return max(one, other, key=lambda kind: (kind.dtype.kind == "f", kind.dtype.itemsize))


def as_reals(name: str, column: Column, dtype: np.dtype, *, exact: bool) -> Column:
    """A column of earlier rows in the real `dtype` of later ones. With `exact`, none is lost."""
    values = _values(column)
    if exact and dtype == np.float32 and _needs_float64(values):
        raise ValueError(
            f'"{name}" has reals beside integers that float32 would change. Pass dtype="float64".'
        )
    if values.dtype == np.float32:  # by way of its shortest digits, so that 0.1 stays 0.1
        values = values.astype(str)
    return _with_values(column, values.astype(np.float64).astype(dtype, copy=False))


def _measured(only: str | None, piece: Piece) -> tuple[Piece, list[str]]:
    names = (name for name in piece.chunk if only in (None, name))
    return piece, [name for name in names if _needs_float64(_values(piece.chunk[name]))]


def _needs_float64(values: Array) -> bool:
    """True if float32 does not give back the digits of a large value, as in the CSV scanner."""
    if values.dtype == np.float32:
        return False
    flat, small = values.reshape(-1), _SMALL if values.dtype.kind == "f" else _LARGEST_EXACT
    for part in flat[:64], flat:  # the first few settle it for most columns of ids
        if part.size and not -small <= part.min() <= part.max() <= small:
            large = part[np.abs(part) > small].astype(np.float64)
            with np.errstate(over="ignore"):
                changed = large[large.astype(np.float32) != large]
            if (np.abs(changed) >= _LARGEST_EXACT).any():
                return True
            for places in range(1, 9):
                changed = changed[changed.astype(np.float32).astype(float).round(places) != changed]
            if changed.size:
                return True
    return False


def _cast(job: tuple[Piece, dict[str, str]]) -> Piece:
    piece, dtypes = job
    cast = {
        name: _with_values(piece.chunk[name], _values(piece.chunk[name]).astype(to, copy=False))
        for name, to in dtypes.items()
    }
    return piece._replace(chunk=piece.chunk | cast)


def _values(column: Column) -> Array:
    return column.values if isinstance(column, Ragged) else column


def _with_values(column: Column, values: Array) -> Column:
    return Ragged(values, column.offsets) if isinstance(column, Ragged) else values
