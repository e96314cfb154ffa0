"""libffm: `label field:id:value ...`."""

from dataclasses import dataclass
from typing import BinaryIO, ClassVar

from feedline._native import scan as native
from feedline.formats.text.lines import LineFormat
from feedline.formats.text.writer import LinePart, RowSlice, check_columns, write_lines
from feedline.tables.base import Table


@dataclass(frozen=True, kw_only=True)
class Libffm(LineFormat):
    """The libffm format: `label field:id:value ...`.

    Gives `label`, and ragged `fields`, `ids` and `values` with the same rows. Reals are `dtype` and
    ids `id_dtype`. A line longer than `max_line_bytes` is refused.

    >>> import io, feedline as fl
    >>> fl.read(io.BytesIO(b"1 0:7:1 3:12:0.5"), fl.Libffm())["fields"].row(0).tolist()
    [0, 3]
    """

    name: ClassVar[str] = "libffm"

    def _scanner(self, dialect: None) -> native.Scanner:
        return native.libffm_scanner(*self._types)

    def _write(self, table: Table, out: BinaryIO) -> None:
        check_columns(self.name, table.schema, ["label", "fields", "ids"], ["values"])
        write_lines(table, out, _parts)


def _parts(rows: RowSlice) -> list[LinePart]:
    ids = rows.ids("ids")
    rows.ids("fields")
    cells = [(" ", rows.beside("fields", ids), ":")]
    if "values" in rows.chunk:
        cells += [("", ids.values, ":"), ("", rows.beside("values", ids), "")]
    else:
        cells += [("", ids.values, ":1")]
    return [LinePart([("", rows.numbers("label"), "")]), LinePart(cells, ids.offsets)]
