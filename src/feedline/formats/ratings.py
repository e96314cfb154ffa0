"""Tables of ids and a rating, such as MovieLens's: CSV whose cells must all be numbers."""

import math
import numbers
import re
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from typing import ClassVar

import numpy as np

from feedline._native.scan import Kind
from feedline.columns.chunks import Schema
from feedline.formats.base import Bookmark, Piece, ScanOptions
from feedline.formats.csv.files import CsvFiles
from feedline.formats.csv.format import Csv
from feedline.formats.csv.head import Layout, Stated
from feedline.formats.csv.layout import filled_width
from feedline.formats.csv.rules import CellRule, Tally
from feedline.formats.text.delimited import Delimited, checked_names
from feedline.formats.text.first_lines import plain_name, shown, without_padding
from feedline.runtime.errors import FormatError, WrongArgument
from feedline.sources.files import File

# What headers call the same thing.
_SYNONYMS = {
    "user": ("user", "uid", "customer"),
    "item": ("item", "iid", "movie", "product", "book", "artist", "song", "track"),
    "rating": ("rating", "label", "score", "stars", "rate"),
    "time": ("time", "timestamp", "ts", "date"),
}
_WHOLE = re.compile(r"[0-9]+(\.0*)?|[0-9]\.[0-9]+[eE]\+?(0?[89]|1[0-9])")
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")
_ANY_PADDING = 2**31


@dataclass(frozen=True, kw_only=True)
class Ratings(Delimited):
    """Reads tables of ids and a rating, such as MovieLens's.

    The columns are `ids` [rows, k] and `label`, which is the last cell. Every cell must be a
    number, and ids may be written as `numpy.savetxt` does. `Csv` reads gaps and text.

    Args:
        names: A name for each cell, which is then a column: of integers if all its cells are
            written so, and else of reals. A column named "user", "item" or the like, or ending in
            "_id" or "Id", takes integers only (7 or 7.0), so that no id is rounded. A header that
            knows the names overrules their order; "userId" counts as "user", and "movieId" as
            "item".
        scale: What the label is divided by, or with `names` the column "rating" or "label".
        delimiter: The text between two cells. By default it is found for each file.
        dtype: The type of reals, "float32" or "float64". By default it is float32, unless that
            would not give back the digits of a value beyond ±2¹⁴.
        id_dtype: The type of ids: "int64", "int32" or "uint64".
        max_line_bytes: The longest line. A longer one is refused, also with `on_error="skip"`.

    Examples:
        >>> import io, feedline as fl
        >>> fl.read(io.BytesIO(b"7::31::4.5"), fl.Ratings(names=["u", "i", "r"]))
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
        if self.scale != 1 and sum(_role(name) == "rating" for name in self.names) != 1:
            raise WrongArgument('with names, scale divides one column named "rating" or "label"')

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        store = options.stored_schema or {}
        if self.names is None:  # the table's columns are not those of the result
            options = replace(options, columns=None)
        with closing(_RatingsTable(**asdict(self))._scan(files, options, after)) as pieces:
            for piece in pieces:
                yield self._finished(piece, store)

    def _finished(self, piece: Piece, store: Schema) -> Piece:
        """Puts the columns in order, scales the rating, and joins unnamed ids."""
        cells = piece.chunk or {  # a file without a line
            name: np.empty(0, self.dtype or "float32" if _role(name) == "rating" else self.id_dtype)
            for name in self.names or _unnamed(3)
        }
        chunk = {name: cells[name] for name in self.names or cells if name in cells}
        for name in chunk:
            if self.scale != 1 and _role(name) == "rating":
                wide = store[name].dtype != "float32" if name in store else self.dtype == "float64"
                scaled = np.empty(len(cells[name]), "float64" if wide else "float32")
                try:
                    with np.errstate(over="raise"):
                        chunk[name] = np.divide(cells[name], self.scale, out=scaled)
                except FloatingPointError:
                    raise FormatError(
                        f"a rating is too large for {scaled.dtype}", piece.path
                    ) from None
        if self.names is None:
            label = chunk.pop("label")
            chunk = {"ids": np.stack(list(chunk.values()), axis=1), "label": label}
        return piece._replace(chunk=chunk)


@dataclass(frozen=True, kw_only=True)
class _RatingsTable(Csv):
    """The cells of a ratings file, one column each, before any is scaled."""

    scale: float = 1.0

    def __post_init__(self) -> None:
        """`Ratings` has checked the options."""

    @property
    def _stated(self) -> Stated:
        return Stated(self.delimiter, numeric=True, naming=self._named)

    def _rule_for(self, tally: Tally) -> CellRule:
        tally = tally._replace(kinds=tally.kinds & ~Kind.leading_zero)
        if self.names is None or tally.kinds & Kind.nan:
            tally = tally._replace(kinds=tally.kinds | Kind.bare_real)
        return self._of_numbers(super()._rule_for(tally))

    def _stored_rule(self, store: Schema, name: str) -> CellRule:
        return self._of_numbers(super()._stored_rule(store, name))

    def _of_numbers(self, rule: CellRule) -> CellRule:
        return rule._replace(expected="a number for {}" if self.names else "a rating")

    def _chosen_rules(self, table: CsvFiles, store: Schema) -> dict[str, CellRule]:
        rules = {}
        for name in table.names:
            if self.scale != 1 and _role(name) == "rating":
                rules[name] = self._of_numbers(CellRule("reals", "float64"))
            elif self.names is None and name != "label":
                dtype = store["ids"].dtype.name if "ids" in store else self.id_dtype
                rules[name] = CellRule("ids", dtype, expected="an id")
            elif _is_id(name) and name not in store:
                rules[name] = CellRule("integers", self.id_dtype, expected="an integer for {}")
        return rules

    def _named(self, layout: Layout, path: str) -> Layout:
        """The layout with our names. A header only checks them, or gives their order."""
        header = [_RECBOLE_TYPE.sub("", name) for name in layout.names if layout.has_header]
        width = filled_width(layout.sample) if layout.sample else len(header)
        lacking = f"the header has {len(header)} names, but the records have {width} cells"
        if short := _lacks_a_name_for_row_numbers(header, width):
            header.insert(0, "")
        if width < len(header) and all(len(row.cells) >= len(header) for row in layout.sample):
            width = len(header)  # the last cells are empty, which the scan reports
        header = header if len(header) >= width else []  # a title

        def refusal(reason: str, names: Sequence[str]) -> FormatError:
            call = f"fl.Ratings(names=[{', '.join(map(shown, names))}])"
            return FormatError(f'{reason}. Pass {call}, or format="csv".', path, layout.line)

        if self.names is not None:
            if width != len(self.names):
                reason = f"names has {len(self.names)} names, but the records have {width} cells"
                raise FormatError(reason, path, layout.line)
            if (names := _in_order_of(header, self.names)) is None:
                raise refusal("the header has its columns in another order than names=", header)
            return layout._replace(names=names, cells=_ANY_PADDING)
        roles = [_role(name) for name in header]
        if header and header[0] in ("", "Unnamed: 0"):
            reason = lacking if short else "the first column has no name"
            raise refusal(f"{reason}, as when R or pandas write row numbers", ["row", *header[1:]])
        if header and roles[-1] != "rating" and ("rating" in roles or roles[-1] in _SYNONYMS):
            reason = (
                f"the last cell would be the rating, but the header calls it {shown(header[-1])}"
            )
            raise refusal(reason, header)
        if self.dtype is None and (large := _large_label(layout)):
            usual = {3: ["user", "item", "time"], 4: ["user", "item", "rating", "time"]}
            reason = (
                f"the last cell would be the rating, but {shown(large)} looks like a time or id"
            )
            raise refusal(reason, usual.get(width) or [f"column_{n + 1}" for n in range(width)])
        return layout._replace(names=_unnamed(max(width, 2)), cells=_ANY_PADDING)


def _unnamed(width: int) -> list[str]:
    return [*(f"id {n}" for n in range(1, width)), "label"]


def _role(name: str) -> str:
    """What a name stands for: a key of `_SYNONYMS`, or else the plain name."""
    plain = plain_name(name)
    forms = {plain, plain.removesuffix("id"), plain.removesuffix("s")}
    return next((role for role, words in _SYNONYMS.items() if forms & set(words)), plain)


def _is_id(name: str) -> bool:
    """True for a column of ids, which never become reals: "7.0" is 7, and "7.5" an error."""
    return _role(name) in ("user", "item") or bool(re.search("(_id|[a-z]Id)$", name))


def _lacks_a_name_for_row_numbers(header: list[str], width: int) -> bool:
    """True for R's header. A title may be one cell short too, but has more than single words."""
    known = sum(_role(name) in _SYNONYMS for name in header)
    words = all(re.fullmatch(r"[^\W\d][\w.]*", name) for name in header)
    return len(header) == width - 1 > 0 and (known > 1 or words)


def _large_label(layout: Layout) -> str | None:
    """A last cell that is a whole number beyond 2**24, if most of the first records have one."""
    lasts = [without_padding(row.cells)[-1] for row in layout.sample]
    large = [cell for cell in lasts if _WHOLE.fullmatch(cell) and float(cell) > 2**24]
    return large[0] if large and 2 * len(large) >= len(lasts) else None


def _in_order_of(header: list[str], names: Sequence[str]) -> list[str] | None:
    """`names` in the order of a header that knows them, or None if that order is in doubt."""
    placed: dict[int, str] = {}
    for key in (plain_name, _role):
        cells = [None if p in placed else key(cell) for p, cell in enumerate(header[: len(names)])]
        open_names = [name for name in names if name not in placed.values()]
        keys = [key(name) for name in open_names]
        for name, wanted in zip(open_names, keys, strict=True):
            if cells.count(wanted) == keys.count(wanted) == 1:
                placed[cells.index(wanted)] = name
    if all(names[place] == name for place, name in placed.items()):
        return list(names)
    left = [name for name in names if name not in placed.values()]
    return None if len(left) > 1 else [placed.get(p) or left[0] for p in range(len(names))]
