"""libffm: `label field:id:value ...`."""

from dataclasses import dataclass
from typing import BinaryIO, ClassVar

from feedline._native import scan as native
from feedline.formats.text.lines import LineFormat
from feedline.formats.text.writer import LinePart, RowSlice, check_columns, write_lines
from feedline.tables.base import Table


@dataclass(frozen=True, kw_only=True)
class Libffm(LineFormat):
    """Reads and writes libffm files: `label field:id:value ...`.

    The columns are `label`, and ragged `fields`, `ids` and `values` whose rows have equal lengths.

    Args:
        dtype: The type of reals, "float32" or "float64".
        id_dtype: The type of fields and ids: "int64", "int32" or "uint64".
        max_line_bytes: The longest line. A longer one is refused, also with `on_error="skip"`.

    Examples:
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
