"""Where a batch's rows came from."""

from dataclasses import dataclass

import numpy as np

from feedline.columns.chunks import Schema
from feedline.columns.column import Int64Array
from feedline.layouts.base import BuiltInLayout, Columns, Layout


def row_numbers() -> Layout:
    """Give each row's position in the data, as for putting predictions back in order.

    Returns:
        A layout that gives int64 [rows]. It has -1 where `tail="pad"` filled in, and in all rows
        after a transform that changed their number.

    Examples:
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

    def lay_out(self, columns: Columns) -> Int64Array:
        if columns.valid is None:
            return columns.rows.copy()
        return np.where(columns.valid, columns.rows, -1)
