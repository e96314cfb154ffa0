"""Tables of ids and a rating, such as MovieLens's."""

import math
import numbers
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

import numpy as np

from feedline._native import scan as native
from feedline.columns.chunks import Chunk, Schema
from feedline.formats.text.delimited import Delimited, checked_names
from feedline.formats.text.first_lines import (
    Row,
    is_number,
    lines_of,
    plain_name,
    shown,
    without_padding,
)
from feedline.formats.text.header import Header, find_header
from feedline.formats.text.lines import LineFormat, Start
from feedline.runtime.errors import FormatError, WrongArgument

# What headers call the same thing.
_MEANINGS = {
    "user": ("user", "uid", "customer"),
    "item": ("item", "iid", "movie", "product", "book", "artist", "song", "track"),
    "rating": ("rating", "label", "score", "stars", "rate"),
    "time": ("time", "timestamp", "ts", "date"),
}

# The separator, the cells of a row, and the names of the cells if they are columns.
Dialect = tuple[str, int, Sequence[str] | None]


@dataclass(frozen=True, kw_only=True)
class Ratings(Delimited, LineFormat):
    """The format of tables of ids and a rating, such as MovieLens's.

    Gives `ids` [rows, k] and `label`, which is the last cell divided by `scale`. With `names` there
    is one column a cell, of ids if all its cells are integers, and `scale` divides the one named
    "rating" or "label". Reals are `dtype` and ids `id_dtype`. A line longer than `max_line_bytes`
    is refused. `delimiter` separates the cells, and is detected if left out.

    >>> import io, feedline as fl
    >>> fl.read(io.BytesIO(b"7::31::4.5"), fl.Ratings(names=["u", "i", "r"], delimiter="::"))
    Dataset(1 row; u: int64, i: int64, r: float32)
    """

    name: ClassVar[str] = "ratings"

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
        headers = [row for row in header.above if sum(map(bool, row.cells)) > 1]
        names = self.names
        if names is None:
            _check_ids_then_rating([row for row in headers if len(row.cells) >= width], path)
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
        if self.names is None or list(so_far) != list(found):
            return super()._widen(so_far, found)
        return {n: found[n] if found[n].dtype.kind == "f" else kind for n, kind in so_far.items()}

    def _conform(self, chunk: Chunk, schema: Schema) -> Chunk:
        # By way of float64, as the integer's text would have gone.
        return {
            name: chunk[name]
            if chunk[name].dtype == kind.dtype
            else chunk[name].astype(np.float64).astype(kind.dtype)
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
