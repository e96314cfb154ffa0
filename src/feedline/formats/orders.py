"""Orders for 3-D packing: `order,l,w,h,...,l,w,h,baseline`."""

import re
from dataclasses import dataclass
from typing import BinaryIO, ClassVar

import numpy as np

from feedline._native import scan as native
from feedline.formats.csv.layout import layout_of_numbers
from feedline.formats.text.delimited import Delimited
from feedline.formats.text.driver import Start
from feedline.formats.text.first_lines import Row, plain_name, shown
from feedline.formats.text.lines import LineFormat
from feedline.formats.text.writer import LinePart, RowSlice, check_columns, write_lines
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import FormatError
from feedline.tables.base import Table

_SIDES = {"l": 0, "len": 0, "length": 0, "w": 1, "width": 1, "h": 2, "height": 2}
_GROUPED = re.compile(r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?")


@dataclass(frozen=True, kw_only=True)
class Orders(Delimited, LineFormat):
    """Reads and writes orders for 3-D packing: `order,l,w,h,...,l,w,h,baseline`.

    The columns are the integer `order`, ragged `items` [*, 3] and a float64 `baseline`. Items of
    0,0,0 and empty cells after the last item are padding. Any other size must be positive and
    finite.

    Args:
        items: The number of items that each order must have. Another order is a bad line, so that
            `on_error="skip"` keeps just those of this size.
        delimiter: The text between two cells. By default it is found for each file.
        dtype: The type of sizes, "float32" or "float64".
        id_dtype: The type of `order`: "int64", "int32" or "uint64".
        max_line_bytes: The longest line. A longer one is refused, also with `on_error="skip"`.

    Examples:
        >>> import io, feedline as fl
        >>> fl.read(io.BytesIO(b"7,30,20,10,0,0,0,1100"), fl.Orders())["items"].row(0).tolist()
        [[30.0, 20.0, 10.0]]
    """

    name: ClassVar[str] = "orders"

    items: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.items is not None:
            self._set("items", whole_number("items", self.items, least=1, most=2**62))

    def _start(self, head: bytes, path: str) -> Start:
        layout = layout_of_numbers(head, path, self.delimiter)
        if layout.has_header and sum(map(bool, layout.names)) > 3:
            _check_header(Row(layout.line, layout.names), path)
        # Beside semicolons, 1.100 may be a thousand, unless other numbers have a decimal point.
        cells = (cell for row in layout.sample for cell in row.cells)
        doubt_points = (layout.delimiter, self.delimiter) == (";", None) and not any(
            "." in cell and not _GROUPED.fullmatch(cell) for cell in cells
        )
        return Start((layout.delimiter, doubt_points), layout.skipped_lines)

    def _scanner(self, dialect: tuple[str, bool]) -> native.Scanner:
        delimiter, doubt_points = dialect
        return native.orders_scanner(*self._types, delimiter, self.items or 0, doubt_points)

    def _write(self, table: Table, out: BinaryIO) -> None:
        check_columns(self.name, table.schema, ["order", "items", "baseline"])
        write_lines(table, out, self._parts)

    def _parts(self, rows: RowSlice) -> list[LinePart]:
        between = self.delimiter or ","
        items = rows.entries("items", 3)
        sizes, offsets = items.values.reshape(-1), 3 * items.offsets
        rows.refuse(~((sizes > 0) & np.isfinite(sizes)), "has a size that is not positive", offsets)
        if self.items:
            rows.refuse(items.lengths != self.items, f"does not have items={self.items}")
        # An order without items gets one of padding, which tells it from a line cut short.
        is_empty = items.lengths == 0
        padding = 3 * np.cumsum(np.append(0, is_empty), dtype=np.int64)
        orders = rows.numbers("order")
        return [
            LinePart([("", orders if orders.dtype == np.uint64 else rows.integers("order"), "")]),
            LinePart([(between, sizes, "")], offsets),
            LinePart([(between, np.zeros(padding[-1], np.int32), "")], padding),
            LinePart([(between, rows.numbers("baseline").astype(np.float64, copy=False), "")]),
        ]


def _check_header(header: Row, path: str) -> None:
    """Cells are read by their place, so a name that belongs elsewhere is an error."""
    last = len(header.cells) - 1
    for place, cell in enumerate(header.cells):
        name = re.sub(r"^(item|box)|\d+", "", plain_name(cell))
        if name in _SIDES:
            fits = 0 < place < last and (place - 1) % 3 == _SIDES[name]
        elif re.fullmatch("order(id|no|number)?", name):
            fits = place == 0
        else:
            fits = "baseline" not in name or place == last
        if not fits:
            raise FormatError(
                f"the header has {shown(cell)} as cell {place + 1}, but the cells must be "
                'order,l,w,h,...,l,w,h,baseline. Rearrange them, or pass format="csv".',
                path,
                header.line,
            )
