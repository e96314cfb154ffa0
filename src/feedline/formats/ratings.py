"""Tables of ids and a rating, such as MovieLens's."""

import math
import numbers
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

from feedline._native import scan as native
from feedline.columns.chunks import Chunk, Schema
from feedline.formats.text.delimited import Delimited, checked_names
from feedline.formats.text.driver import Start
from feedline.formats.text.first_lines import (
    Row,
    is_number,
    lines_of,
    plain_name,
    shown,
    without_padding,
)
from feedline.formats.text.header import Header, find_header
from feedline.formats.text.lines import LineFormat
from feedline.formats.text.reals import LARGEST_EXACT, as_reals, wider_type
from feedline.runtime.errors import FormatError, WrongArgument

# What headers call the same thing.
_MEANINGS = {
    "user": ("user", "uid", "customer"),
    "item": ("item", "iid", "movie", "product", "book", "artist", "song", "track"),
    "rating": ("rating", "label", "score", "stars", "rate"),
    "time": ("time", "timestamp", "ts", "date"),
}

_WHOLE = re.compile(r"[0-9]+(\.0*)?|[0-9]\.[0-9]+[eE]\+?(0?[89]|1[0-9])")
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")

# The separator, the cells of a row, and the names of the cells if they are columns.
Dialect = tuple[str, int, Sequence[str] | None]


@dataclass(frozen=True, kw_only=True)
class Ratings(Delimited, LineFormat):
    """The format of tables of ids and a rating, such as MovieLens's.

    Gives `ids` [rows, k] and `label`, which is the last cell divided by `scale`. With `names` there
    is one column a cell, of ids if all its cells are integers, and `scale` divides the one named
    "rating" or "label". Ids are `id_dtype`. Reals are `dtype`: by default float32, or float64 where
    that keeps digits before the point. A line longer than `max_line_bytes` is refused. `delimiter`
    separates the cells, and is detected if left out.

    >>> import io, feedline as fl
    >>> fl.read(io.BytesIO(b"7::31::4.5"), fl.Ratings(names=["u", "i", "r"], delimiter="::"))
    Dataset(1 row; u: int64, i: int64, r: float32)
    """

    name: ClassVar[str] = "ratings"

    dtype: str | None = None
    names: Sequence[str] | None = None
    scale: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        real = isinstance(self.scale, numbers.Real) and not isinstance(self.scale, bool)
        if not (real and 0 < self.scale < math.inf):
            raise WrongArgument(f"scale must be a positive number, not {self.scale!r}")
        self._set("scale", float(self.scale))
        if self.names is None:
            return
        self._set("names", checked_names("names", self.names))
        if not self.names:
            raise WrongArgument("names must give each cell of a row a name, but is empty")
        if self.scale != 1 and sum(_meaning(name) == "rating" for name in self.names) != 1:
            raise WrongArgument('with names, scale divides one column named "rating" or "label"')

    def _start(self, head: bytes, path: str) -> Start:
        header = find_header(lines_of(head), path, self.delimiter, is_number)
        width = _usual_width(header)
        headers = [
            Row(line, [_RECBOLE_TYPE.sub("", cell) for cell in cells])
            for line, cells in header.above
            if sum(map(bool, cells)) > 1
        ]
        names = self.names
        if headers and _lacks_a_name_for_row_numbers(headers[-1], width):
            if names is None:
                listed = ", ".join(map(shown, ["row", *headers[-1].cells]))
                raise FormatError(
                    f"the header has {width - 1} names, but the records have {width} cells, as "
                    f"when R writes row numbers. Pass fl.Ratings(names=[{listed}]).",
                    path,
                    headers[-1].line,
                )
            headers[-1].cells.insert(0, "")
        if names is None:
            _check_ids_then_rating([row for row in headers if len(row.cells) >= width], path)
            if self.dtype is None:
                _check_label_is_no_time(header, width, path)
            width = width or (len(headers[-1].cells) if headers else 3)
        else:
            for row in (row for row in headers if len(row.cells) == len(names)):
                names = _in_order_of(row, names, path)
            if (
                width
                and width != len(names)
                and len(without_padding(next(header.records()))) == width
            ):
                reason = f"names has {len(names)} names, but the records have {width} cells"
                raise FormatError(reason, path, header.skipped_lines + 1)
        return Start((header.delimiter, max(width, 2), names), header.skipped_lines)

    def _scanner(self, dialect: Dialect) -> native.Scanner:
        delimiter, width, names = dialect
        if names is None:
            return native.ratings_scanner(*self._types, delimiter, width, self.scale)
        scales = [
            0.0 if _is_id(n) else self.scale if _meaning(n) == "rating" else 1.0 for n in names
        ]
        return native.named_ratings_scanner(*self._types, delimiter, names, scales)

    def _finish(self, chunk: Chunk, dialect: Dialect) -> Chunk:
        return {name: chunk[name] for name in self.names or chunk}

    def _widen(self, so_far: Schema, found: Schema) -> Schema:
        if list(so_far) != list(found) or any(k.shape != found[n].shape for n, k in so_far.items()):
            return super()._widen(so_far, found)
        return {name: wider_type(kind, found[name]) for name, kind in so_far.items()}

    def _conform(self, chunk: Chunk, schema: Schema) -> Chunk:
        return {
            name: chunk[name]
            if chunk[name].dtype == kind.dtype
            else as_reals(name, chunk[name], kind.dtype, exact=self.dtype is None)
            for name, kind in schema.items()
        }


def _meaning(name: str) -> str:
    plain = plain_name(name)
    forms = {plain, plain.removesuffix("id"), plain.removesuffix("s")}
    return next((meaning for meaning, words in _MEANINGS.items() if forms & set(words)), plain)


def _is_id(name: str) -> bool:
    """Whether the column holds ids. Those never become reals: "7.0" is 7, and "7.5" an error."""
    return _meaning(name) in ("user", "item") or bool(re.search("(_id|[a-z]Id)$", name))


def _usual_width(header: Header) -> int:
    """The commonest number of cells in the first records, or 0. A damaged one is outvoted."""
    headers = [len(row.cells) for row in header.above if len(row.cells) > 1 and all(row.cells)]
    widths = Counter(
        len(cells) if len(cells) in headers else len(without_padding(cells))
        for cells in islice(header.records(), 15)
    )
    return max(widths, key=lambda width: (widths[width], width in headers), default=0)


def _lacks_a_name_for_row_numbers(header: Row, width: int) -> bool:
    """A title may have one cell too few as well, but it does not consist of single words."""
    known = sum(_meaning(cell) in _MEANINGS for cell in header.cells)
    words = all(re.fullmatch(r"[^\W\d][\w.]*", cell) for cell in header.cells)
    return len(header.cells) == width - 1 and (known > 1 or words)


def _check_label_is_no_time(header: Header, width: int, path: str) -> None:
    """Whole labels that float32 cannot count to are times or ids, if they are the rule."""
    lasts = [without_padding(cells)[-1] for cells in islice(header.records(), 15)]
    large = [cell for cell in lasts if _WHOLE.fullmatch(cell) and float(cell) > LARGEST_EXACT]
    if large and 2 * len(large) >= len(lasts):
        usual = {3: ["user", "item", "time"], 4: ["user", "item", "rating", "time"]}
        names = usual.get(width) or [f"column_{place + 1}" for place in range(width)]
        raise FormatError(
            f"the last cell would be the rating, but {shown(large[0])} looks like a time or an id. "
            f"Name the cells, as in fl.Ratings(names=[{', '.join(map(shown, names))}]).",
            path,
            header.skipped_lines + 1,
        )


def _check_ids_then_rating(headers: list[Row], path: str) -> None:
    for line, cells in headers:
        meanings = [_meaning(cell) for cell in cells]
        if cells[0] in ("", "Unnamed: 0") and line == headers[0].line:
            listed = ", ".join(map(shown, ["row", *cells[1:]]))
            raise FormatError(
                "the first column has no name, so it holds row numbers, as pandas and R write "
                f'them, and no ids. Pass fl.Ratings(names=[{listed}]), or format="csv".',
                path,
                line,
            )
        if meanings[-1] != "rating" and ("rating" in meanings or meanings[-1] in _MEANINGS):
            listed = ", ".join(map(shown, cells))
            raise FormatError(
                f"the last cell would be the rating, but the header calls it {shown(cells[-1])}. "
                f'Pass fl.Ratings(names=[{listed}]), or format="csv".',
                path,
                line,
            )


def _in_order_of(header: Row, names: Sequence[str], path: str) -> Sequence[str]:
    """`names` as they stand in the file: a header that knows them overrules their order."""
    placed: dict[int, str] = {}
    for key in (plain_name, _meaning):
        cells = [None if p in placed else key(cell) for p, cell in enumerate(header.cells)]
        open_names = [name for name in names if name not in placed.values()]
        keys = [key(name) for name in open_names]
        for name, wanted in zip(open_names, keys, strict=True):
            if cells.count(wanted) == keys.count(wanted) == 1:
                placed[cells.index(wanted)] = name
    if all(names[place] == name for place, name in placed.items()):
        return names
    left = [name for name in names if name not in placed.values()]
    if len(left) > 1:
        raise FormatError(
            f"the header has its columns in another order than names={list(names)}. "
            "Pass the names as the header has them.",
            path,
            header.line,
        )
    return tuple(placed.get(place) or left[0] for place in range(len(names)))
