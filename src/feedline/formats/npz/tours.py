"""Tours as pointer-network code caches them: `x` and `y`, with zeros after each row's end."""

import zipfile
from collections.abc import Iterator, Mapping

import numpy as np

from feedline.columns.chunks import Chunk
from feedline.columns.column import Array, Ragged, offsets_from, slice_column
from feedline.formats.npz.arrays import write_array
from feedline.tables.base import Table

_CELLS_AT_ONCE = 1 << 20


def has_padded_shapes(arrays: Mapping[str, Array]) -> bool:
    x, y = arrays.get("x"), arrays.get("y")
    if x is None or y is None or "points" in arrays or "tour" in arrays:
        return False
    return y.ndim == 2 and x.shape == (*y.shape, 2) and x.dtype.kind == "f" and y.dtype.kind in "iu"


def valid_rows(x: Array, y: Array) -> Array:
    """Whether each row of `y` is a permutation of 1 to n, with only zeros after it, in `x` too."""
    lengths = np.count_nonzero(y, axis=1)[:, None]
    places = np.arange(y.shape[1])
    stray = ((y != 0) | (x[..., 0] != 0) | (x[..., 1] != 0)) & (places >= lengths)
    in_order = np.maximum(places + 1 - (y.shape[1] - lengths), 0)
    return ~(stray | (np.sort(y, axis=1) != in_order)).any(axis=1)


def unpadded(x: Array, y: Array) -> Chunk:
    used = y != 0
    offsets = offsets_from(used.sum(axis=1))
    points = x.reshape(-1, 2) if used.all() else x[used]
    return {"points": Ragged(points, offsets), "tour": Ragged(y[used].astype(np.int64), offsets)}


def longest_tour(table: Table) -> int | None:
    """The width of `x` and `y`, or None unless they would give `points` and `tour` back."""
    points, tour = table.schema.get("points"), table.schema.get("tour")
    if not points or not tour or {"x", "y"} & table.schema.keys():
        return None
    if (points.shape, points.dtype.kind, tour.shape) != ((None, 2), "f", (None,)):
        return None
    if tour.dtype.kind not in "iu":
        return None
    longest = 0
    for chunk in table.chunks(["points", "tour"]):
        (cities, offsets), lengths = chunk["tour"], chunk["tour"].lengths
        if not np.array_equal(offsets, chunk["points"].offsets):
            return None
        if ((cities < 1) | (cities > np.repeat(lengths, lengths))).any():
            return None
        visited = np.zeros(len(cities), bool)
        visited[np.repeat(offsets[:-1] - 1, lengths) + cities.astype(np.int64)] = True
        if not visited.all():
            return None
        longest = max(longest, int(lengths.max()))
    return longest


def write_padded(archive: zipfile.ZipFile, table: Table, longest: int) -> None:
    reals = table.schema["points"].dtype
    write_array(archive, "x", reals, (table.rows, longest, 2), _padded(table, "points", longest))
    write_array(archive, "y", np.int32, (table.rows, longest), _padded(table, "tour", longest))


def _padded(table: Table, name: str, longest: int) -> Iterator[Array]:
    step = max(_CELLS_AT_ONCE // max(longest, 1), 1)
    for chunk in table.chunks([name]):
        for start in range(0, len(chunk[name].offsets) - 1, step):
            rows = slice_column(chunk[name], start, start + step)
            used = np.arange(longest) < rows.lengths[:, None]
            padded = np.zeros((*used.shape, *rows.values.shape[1:]), rows.values.dtype)
            padded[used] = rows.values
            yield padded
