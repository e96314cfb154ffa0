"""Any table of cells."""

import re
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from typing import ClassVar, cast

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Schema
from feedline.formats.base import Bookmark, Piece, ScanOptions
from feedline.formats.csv.advice import csv_call
from feedline.formats.csv.blocks import Settings
from feedline.formats.csv.doubts import Doubts
from feedline.formats.csv.files import CsvFiles
from feedline.formats.csv.head import Stated
from feedline.formats.csv.rules import TIME_TYPES, CellRule, Tally
from feedline.formats.csv.scan import ColumnTypes, CsvScan
from feedline.formats.text.delimited import Delimited, checked_names
from feedline.runtime.errors import WrongArgument
from feedline.sources.files import File

_TIME_PATTERN = re.compile(r"iso|[mun]?s|(?=.*%[^%])([^%]|%[YymdHIMSfzbBp%])+")


@dataclass(frozen=True, kw_only=True)
class Csv(Delimited):
    """Reads any table of cells, such as CSV or TSV.

    The separator, the header and each column's type are found from the files. The options say
    what a file cannot show. Each is a flag of the command too, such as `--names 'label,*features'`,
    `--no-header` or `--times at=iso`.

    Args:
        names: The columns of a file without a header. A first record that spells them, in any order
            and letter case, is a header all the same. A last name such as "*features" takes the
            remaining cells: [rows, k] if all rows have k numbers, and else ragged. Empty cells at
            its end are padding, but gaps where reals fill a rectangle. Other options call it
            "features".
        header: Whether the first record is a header. If True, `names` replaces it. If False and
            without `names`, the columns are `column_1` and so on.
        delimiter: The text between two cells.
        quoted: False if quotes are ordinary characters. True if they enclose cells, in a file that
            has whole records both ways.
        types: For some columns, "text", a NumPy type of numbers, or "bool" for `true` and `false`
            in any letter case, 1 and 0. A cell that does not fit is a bad line.
        hex: The columns of tokens with up to 16 hex digits. They give `id_dtype`, and -1 for a gap.
        lists: For some columns, the text between a cell's entries. They give ragged columns.
        times: For some columns, the form of their times: "iso", with a T or a blank before the
            time; a pattern of `%Y %y %m %b %B %d %H %I %p %M %S %f %z`, with English months; or the
            unit of counts since 1970 in UTC ("s", "ms", "us" or "ns"). They give `datetime64[us]`,
            or `datetime64[ns]` for "ns" and where a cell has nanoseconds, and NaT for a gap. Times
            with an offset are put in UTC, and do not mix with times without one.
        missing: Further spellings of a gap, such as `["unknown", "-999"]`.
        thousands: The mark between groups of digits. With any but ",", commas mark decimals.
        dtype: The type of reals, "float32" or "float64". By default it is float32, unless that
            would not give back the digits of a value beyond ±2¹⁴.
        id_dtype: The type of integers: "int64", "int32" or "uint64".
        max_line_bytes: The longest record, with any line ends that it quotes.

    Examples:
        >>> import io, feedline as fl
        >>> text = b'movie,zip,tags,site\\n1,10115,3|8,1fbe01fe\\n'
        >>> options = fl.Csv(types={"zip": "text"}, lists={"tags": "|"}, hex=["site"])
        >>> fl.read(io.BytesIO(text), options)
        Dataset(1 row; movie: int64, zip: text, tags: int64[*], site: int64)
        >>> fl.read(io.BytesIO(b"1 0.5 2.5"), fl.Csv(names=["label", "*features"]))
        Dataset(1 row; label: int64, features: float32[2])
    """

    name: ClassVar[str] = "csv"

    dtype: str | None = None
    types: Mapping[str, object] = field(default_factory=dict, hash=False)
    hex: Sequence[str] = ()
    lists: Mapping[str, str] = field(default_factory=dict, hash=False)
    names: Sequence[str] | None = None
    header: bool | None = None
    quoted: bool | None = None
    missing: Sequence[str] = ()
    thousands: str | None = None
    times: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_flags(
            *(flag for flag in ("header", "quoted") if getattr(self, flag) is not None)
        )
        self._check_names()
        self._check_columns()
        self._check_spellings()

    def _check_names(self) -> None:
        if self.names is None:
            return
        names = checked_names("names", self.names)
        if not names or names[-1] == "*" or any(name.startswith("*") for name in names[:-1]):
            raise WrongArgument(
                'names must name each cell, and only the last may be one such as "*rest", not '
                f"{list(names)}"
            )
        checked_names("names", [name.removeprefix("*") for name in names])
        self._set("names", names)

    def _check_columns(self) -> None:
        types = _by_name("types", self.types)
        self._set("types", {name: _type_name(name, kind) for name, kind in types.items()})
        self._set("hex", checked_names("hex", () if self.hex is None else self.hex))
        self._set("lists", _by_name("lists", self.lists))
        self._set("times", _by_name("times", self.times))
        for name, separator in self.lists.items():
            if not (isinstance(separator, str) and separator):
                raise WrongArgument(
                    f'lists must give "{name}" the text between its entries, not {separator!r}'
                )
            if self.names and self.names[-1] in (name, f"*{name}") and self._stated.rest:
                raise WrongArgument(f'"{name}" takes the remaining cells, so lists cannot name it')
        for name in self.hex:
            if "int" not in str(self.types.get(name, "int")):
                raise WrongArgument(f'"{name}" is in hex, so its type must be one of integers')
        for name, pattern in self.times.items():
            if not (isinstance(pattern, str) and _TIME_PATTERN.fullmatch(pattern)):
                raise WrongArgument(
                    f'times must give "{name}" "iso", a unit of counts since 1970 ("s", "ms", "us" '
                    'or "ns"), or a pattern with some of '
                    f"%Y %y %m %b %B %d %H %I %p %M %S %f %z, not {pattern!r}"
                )
            if name in self.types or name in self.hex:
                raise WrongArgument(f'"{name}" is in times, so types and hex cannot name it')

    def _check_spellings(self) -> None:
        missing = [self.missing] if isinstance(self.missing, str) else self.missing
        marks = list(missing) if isinstance(missing, Iterable) else []
        if not (isinstance(missing, Iterable | None) and all(isinstance(m, str) for m in marks)):
            raise WrongArgument(f'missing must be a list of texts such as "?", not {missing!r}')
        self._set("missing", tuple(mark.strip(" \t") for mark in marks))
        mark = self.thousands
        if not (mark is None or (isinstance(mark, str) and re.fullmatch(r'_|[^\w"\r\n+-]', mark))):
            raise WrongArgument(f'thousands must be one mark such as "," or ".", not {mark!r}')

    @property
    def _stated(self) -> Stated:
        return Stated(self.delimiter, self.names, self.header, self.quoted, [*self.lists.values()])

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        with ExitStack() as copies:
            store, limit = options.stored_schema or {}, self.max_line_bytes
            earlier = store or options.earlier_names
            table = CsvFiles(files, self._stated, options.encoding, limit, copies, earlier)
            wanted = set(options.columns or table.names)
            names = [name for name in table.names if name in wanted] or table.names[:1]
            chosen = self._chosen_rules(table, store)
            stored = {
                name: self._stored_rule(store, name)
                for name in names
                if name in store and name not in chosen
            }
            given = chosen | stored
            rest = table.names[-1] if self._stated.rest and table.names[-1] in names else None
            if rest and rest in store:
                given[rest] = given[rest]._replace(width=(*store[rest].shape, 0)[0] or 0)
            types = ColumnTypes(names, given, None if rest in store else rest, self._rule_for)
            lists = {table.column(name): between for name, between in self.lists.items()}
            for name in names:
                if name in lists and lists[name] in (",", ", ", " "):
                    table.refuse_brackets(name)
            settings = Settings(
                self._stated,
                lists,
                self.thousands or "",
                list(self.missing),
                self.max_line_bytes,
                options.skip_errors,
                frozenset(stored),
            )
            doubts = Doubts(chosen, {*lists, rest}, settings.thousands, self._call_with)
            yield from CsvScan(table, settings, options, types, doubts).pieces(after, files[0].name)

    def _call_with(self, **more: object) -> str:
        """These options and `more`, as a user would type them."""
        plain, options = asdict(Csv()), asdict(self)
        for name, added in more.items():
            if isinstance(added, dict):
                added = options[name] | added
            elif isinstance(added, list):
                added = tuple(dict.fromkeys([*options[name], *added]))
            options[name] = added or options[name]
        return csv_call(**{n: options[n] for n in plain if options[n] != plain[n]})

    def _rule_for(self, tally: Tally) -> CellRule:
        return tally.rule(self.dtype, self.id_dtype)

    def _chosen_rules(self, table: CsvFiles, store: Schema) -> dict[str, CellRule]:
        types = {table.column(name): str(dtype) for name, dtype in self.types.items()}
        rules = {name: CellRule.of_type(dtype) for name, dtype in types.items()}
        for name in map(table.column, self.hex):
            whole = name in store and store[name].dtype.kind in "iu"
            dtype = store[name].dtype.name if whole else self.id_dtype
            rules[name] = CellRule("hex", types.get(name, dtype))
        for name, pattern in self.times.items():
            column, rule = table.column(name), CellRule.of_times(pattern)
            if column in store and store[column].dtype.name in TIME_TYPES:
                rule = rule._replace(dtype=store[column].dtype.name, exact=True)
            rules[column] = rule
        return rules

    def _stored_rule(self, store: Schema, name: str) -> CellRule:
        dtype = "text" if store[name].text else store[name].dtype.name
        # A type that cells cannot spell is left for the store to refuse.
        known = store[name].text or store[name].dtype.kind in "iufb" or dtype in TIME_TYPES
        return CellRule.of_type(dtype if known else "text")._replace(exact=self.dtype != dtype)


def _by_name(option: str, given: object) -> dict[str, object]:
    if not isinstance(given, Mapping | None):
        raise WrongArgument(f"{option} must be a mapping with column names as keys, not {given!r}")
    return dict(zip(checked_names(option, list(given or {})), (given or {}).values(), strict=True))


def _type_name(column: str, given: object) -> str:
    if given is str or str(given) in ("text", "str", "string", "large_string"):
        return "text"
    try:
        if isinstance(given, pa.DataType):
            given = pa.array([], given).to_numpy(zero_copy_only=False).dtype
        dtype = np.dtype(cast("str", given))
        if given is not None and dtype.kind in "biuf" and dtype.itemsize <= 8:
            return dtype.name
    except (TypeError, ValueError, NotImplementedError):
        pass
    raise WrongArgument(
        f'types must give "{column}" the type "text", "bool" or one of numbers, such as "int32" '
        f'or "float64", not {given!r}'
    )
