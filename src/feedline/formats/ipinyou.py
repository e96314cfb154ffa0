"""iPinYou's bidding logs with a price: `click price id:1 ...`."""

from dataclasses import dataclass
from typing import ClassVar

from feedline._native import scan as native
from feedline.formats.text.lines import LineFormat


@dataclass(frozen=True, kw_only=True)
class Ipinyou(LineFormat):
    """Reads iPinYou's bidding logs: `click price id:1 ...`.

    The columns are `label`, the int64 `price`, and ragged `ids` and `values`.

    Args:
        dtype: The type of reals, "float32" or "float64".
        id_dtype: The type of ids: "int64", "int32" or "uint64".
        max_line_bytes: The longest line. A longer one is refused, also with `on_error="skip"`.

    Examples:
        >>> import io, feedline as fl
        >>> fl.read(io.BytesIO(b"0 230 0:1 258:1"), fl.Ipinyou())["price"].tolist()
        [230]
    """

    name: ClassVar[str] = "ipinyou"

    def _scanner(self, dialect: None) -> native.Scanner:
        return native.ipinyou_scanner(*self._types)
