"""Rows of ids and values as a matrix: coordinates, compressed rows, dense, or one-hot."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from feedline._native import layouts as native
from feedline.columns.chunks import Schema
from feedline.columns.column import Array
from feedline.layouts.base import Columns, Layout
from feedline.layouts.entries import MAX_WIDTH, Entries, SparseLayout
from feedline.layouts.limit import MAX_OUTPUT_BYTES, too_large
from feedline.runtime.arguments import whole_number


class Coo(NamedTuple):
    """A Coo is a sparse matrix as coordinates, sorted by row and id.

    For PyTorch, it is `torch.sparse_coo_tensor(indices.T, values, shape)`.

    Args:
        indices: Each entry's row and id, int64 [entries, 2].
        values: Each entry's value, float32 or float64 [entries].
        shape: The rows and the width.

    Examples:
        >>> indices, values, shape = coo(8)({"ids": [[7], [1]]})
        >>> indices.tolist(), values.tolist(), shape
        ([[0, 7], [1, 1]], [1.0, 1.0], (2, 8))
    """

    indices: Any
    values: Any
    shape: tuple[int, int]


def coo(width: int, *, ids: str = "ids", values: str | None = "values") -> Layout:
    """Lay rows of ids and values out as a sparse matrix of coordinates.

    Entries are sorted by row and id, and the values of a repeated id are added up. Values are
    float32, or float64 where the column's dtype needs it.

    Args:
        width: The columns of the matrix. Ids count from 0, and one outside the width is an error.
        ids: The name of the column of ids, which is ragged or rectangular.
        values: The name of the column of their values. With None, or if the data has no column
            "values", every entry is 1.

    Returns:
        A layout that gives a `Coo` of shape [rows, width].

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"ids": [[7, 3], [1]]})
        >>> data.batch({"x": fl.coo(8)})["x"].indices.tolist()
        [[0, 3], [0, 7], [1, 1]]
    """
    return CooLayout(width, ids=ids, values=values)


def csr(width: int, *, ids: str = "ids", values: str | None = "values") -> Layout:
    """Lay rows of ids and values out as the framework's own CSR matrix, with the entries of `coo`.

    Args:
        width: The columns of the matrix. Ids count from 0, and one outside the width is an error.
        ids: The name of the column of ids, which is ragged or rectangular.
        values: The name of the column of their values. With None, or if the data has no column
            "values", every entry is 1.

    Returns:
        A layout that gives a `scipy.sparse.csr_array`, a `torch.sparse_csr_tensor` or JAX's `BCSR`
        of shape [rows, width]. Indices are int32 wherever they fit.

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"ids": [[2, 0, 2]], "values": [[1.0, 2.0, 4.0]]})
        >>> data.batch({"x": fl.csr(3)})["x"].toarray().tolist()
        [[2.0, 0.0, 5.0]]
    """
    return CsrLayout(width, ids=ids, values=values)


def dense(width: int, *, ids: str = "ids", values: str | None = "values") -> Layout:
    """Lay rows of ids and values out as an array, with the entries of `coo` and 0 elsewhere.

    Args:
        width: The columns of the matrix. Ids count from 0, and one outside the width is an error.
        ids: The name of the column of ids, which is ragged or rectangular.
        values: The name of the column of their values. With None, or if the data has no column
            "values", every entry is 1.

    Returns:
        A layout that gives [rows, width] in float32, or in float64 where the values need it.

    Examples:
        >>> import feedline as fl
        >>> fl.Dataset.from_arrays({"ids": [[2, 2], []]}).batch({"x": fl.dense(3)})["x"].tolist()
        [[0.0, 0.0, 2.0], [0.0, 0.0, 0.0]]
    """
    return DenseLayout(width, ids=ids, values=values)


def one_hot(column: str, classes: int) -> Layout:
    """Lay a column of classes out as one-hot vectors, or multi-hot ones where a row has several.

    Args:
        column: The name of the column, which has a class or a list of classes in each row.
        classes: The number of classes. They count from 0, and one outside them is an error.

    Returns:
        A layout that gives float32 [rows, classes], with 1 for each class of a row.

    Examples:
        >>> import feedline as fl
        >>> data = fl.Dataset.from_arrays({"tags": [[0, 2], [1]]})
        >>> data.batch({"y": fl.one_hot("tags", 3)})["y"].tolist()
        [[1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    """
    return OneHotLayout(classes, ids=column, values=None)


@dataclass(frozen=True)
class _MatrixLayout(SparseLayout):
    """A layout that gives a matrix [rows, width], and refuses ids outside it."""

    width: int

    option: ClassVar[str] = "width"
    noun: ClassVar[str] = "id"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "width", whole_number(self.option, self.width, most=MAX_WIDTH))

    def reads(self, schema: Schema) -> list[str]:
        names = super().reads(schema)
        ids = schema[self.ids].meaning.ids
        if ids and len(ids.fields) > 1 and not ids.shared:
            raise ValueError(
                f'the ids of "{self.ids}" count from 0 in each of its {len(ids.fields)} fields, so '
                "the fields would share columns of the matrix. Make them with shared=True (or "
                "--shared; for a Stack, in a Vocabulary after it), or use "
                f'fl.by_field(pipeline.fields["{self.ids}"], fl.csr, '
                f'ids="{self.ids}") for a matrix a field.'
            )
        return names

    def entries(self, columns: Columns) -> Entries:
        entries = super().entries(columns)
        if (entry := native.first_outside(entries.ids, self.width - 1)) is not None:
            found = int(entries.ids[entry])
            raise ValueError(
                f"{self.describe(columns, entry, self.noun)}, but {self.option}={self.width} "
                f"allows the whole numbers from 0 to {self.width - 1}. "
                + (
                    f"Raise {self.option} to at least {found + 1}."
                    if found >= 0
                    else "Map the column to such numbers first, as feedline.features does."
                )
            )
        return entries


class CooLayout(_MatrixLayout):
    """The layout that `coo` returns."""

    def lay_out(self, columns: Columns) -> Coo:
        ids, values, offsets = self.entries(columns).canonical()
        indices = np.empty(2 * len(ids), np.int64)
        native.coordinates(ids, offsets, indices)
        return Coo(indices.reshape(-1, 2), values, (len(offsets) - 1, self.width))


class CsrLayout(_MatrixLayout):
    """The layout that `csr` returns."""

    def lay_out(self, columns: Columns) -> Any:
        from scipy.sparse import csr_array

        ids, values, offsets = self.entries(columns).canonical()
        shape = (len(offsets) - 1, self.width)
        index = np.int32 if max(*shape, len(ids)) < 2**31 else np.int64
        matrix = csr_array((values, ids.astype(index), offsets.astype(index)), shape)
        matrix.has_canonical_format = True
        return matrix


class DenseLayout(_MatrixLayout):
    """The layout that `dense` returns."""

    adds_repeats: ClassVar[bool] = True

    def lay_out(self, columns: Columns) -> Array:
        entries = self.entries(columns)
        rows, row_bytes = len(columns.rows), self.width * entries.values.itemsize
        if rows * row_bytes > MAX_OUTPUT_BYTES:
            row = columns.rows[MAX_OUTPUT_BYTES // row_bytes]
            raise too_large(
                f'with {self.option}={self.width}, there is no room for row {row} of "{self.ids}"',
                (rows, self.width),
                rows * row_bytes,
                "Use fl.csr or fl.coo",
            )
        matrix = np.zeros(rows * self.width, entries.values.dtype)
        native.scatter(*entries, matrix, self.adds_repeats)
        return matrix.reshape(rows, self.width)


class OneHotLayout(DenseLayout):
    """The layout that `one_hot` returns."""

    option = "classes"
    noun = "class"
    adds_repeats = False


def widest_csr(columns: Columns) -> Any:
    """A CSR matrix just wide enough for the largest id."""
    largest = CsrLayout(MAX_WIDTH, ids="ids", values="values").entries(columns).ids.max(initial=-1)
    return csr(int(largest) + 1)(columns)
