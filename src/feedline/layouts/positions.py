"""Where a batch's rows came from."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from feedline.columns.chunks import Schema
from feedline.columns.column import Column, Int64Array
from feedline.layouts.base import BuiltInLayout, Layout, as_columns


def row_numbers() -> Layout:
    """Give each row's position in the data as int64 [rows], and -1 where `tail="pad"` filled in.

    >>> import feedline as fl
    >>> fl.Dataset.from_arrays({"x": [5, 6]}).batch({"row": fl.row_numbers()})["row"].tolist()
    [0, 1]
    """
    return RowNumbers()


@dataclass(frozen=True)
class RowNumbers(BuiltInLayout):
    """The layout that `row_numbers` returns."""

    def reads(self, schema: Schema) -> list[str]:
        return []

    def __call__(self, columns: Mapping[str, Column]) -> Int64Array:
        columns = as_columns(columns)
        if columns.valid is None:
            return columns.rows.copy()
        return np.where(columns.valid, columns.rows, -1)
