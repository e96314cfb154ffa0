"""Any table with a header."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from feedline.formats.base import Bookmark, Piece, ScanOptions
from feedline.formats.csv.columns import CellRule
from feedline.formats.csv.files import CsvFiles
from feedline.formats.csv.scan import CsvScan
from feedline.formats.text.delimited import Delimited, checked_names
from feedline.runtime.errors import WrongArgument
from feedline.sources.files import File


@dataclass(frozen=True, kw_only=True)
class Csv(Delimited):
    """The format of any table with a header. A column's type follows from its cells in all files.

    Integers are `id_dtype`, or uint64 past int64, or with empty cells float64. Reals are `dtype`,
    and the rest is text. `types` maps names to "text" or a NumPy type of numbers instead. The
    columns in `hex` hold hex tokens, -1 if empty. `lists` maps names to what separates a cell's
    entries. A record longer than `max_line_bytes` is refused. `delimiter` separates the cells, and
    is detected if left out.

    >>> import io, feedline as fl
    >>> text = b'movie,zip,tags,site\\n1,01067,3|8,1fbe01fe\\n'
    >>> options = fl.Csv(types={"zip": "text"}, lists={"tags": "|"}, hex=["site"])
    >>> fl.read(io.BytesIO(text), options)
    Dataset(1 row; movie: int64, zip: text, tags: int64[*], site: int64)
    """

    name: ClassVar[str] = "csv"

    types: Mapping[str, Any] = field(default_factory=dict, hash=False)
    hex: Sequence[str] = ()
    lists: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        types, lists = _by_name("types", self.types), _by_name("lists", self.lists)
        self._set("types", {name: _type_name(name, kind) for name, kind in types.items()})
        self._set("hex", checked_names("hex", () if self.hex is None else self.hex))
        self._set("lists", lists)
        for name, separator in lists.items():
            if not (isinstance(separator, str) and separator):
                raise WrongArgument(
                    f'lists must give "{name}" the text between its entries, not {separator!r}'
                )
        for name in self.hex:
            if "int" not in self.types.get(name, "int"):
                raise WrongArgument(f'"{name}" is in hex, so its type must be one of integers')

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        with ExitStack() as copies:
            table = CsvFiles(files, self, options.encoding, copies)
            lists = {table.column(name): between for name, between in self.lists.items()}
            types = {table.column(name): dtype for name, dtype in self.types.items()}
            given = {name: CellRule.of_type(dtype) for name, dtype in types.items()}
            for name in map(table.column, self.hex):
                given[name] = CellRule("hex", types.get(name, self.id_dtype))
            yield from CsvScan(self, table, options, given, lists).pieces(after, files[0].name)


def _by_name(option: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise WrongArgument(f"{option} must be a mapping with column names as keys, not {given!r}")
    return dict(zip(checked_names(option, list(given or {})), (given or {}).values(), strict=True))


def _type_name(column: str, given: Any) -> str:
    if given is str or str(given) in ("text", "str", "string", "large_string"):
        return "text"
    try:
        if isinstance(given, pa.DataType):
            given = pa.array([], given).to_numpy(zero_copy_only=False).dtype
        dtype = np.dtype(given)
        if given is not None and dtype.kind in "iuf" and dtype.itemsize <= 8:
            return dtype.name
    except (TypeError, ValueError, NotImplementedError):
        pass
    raise WrongArgument(
        f'types must give "{column}" the type "text" or one of numbers, such as "int32" or '
        f'"float64", not {given!r}'
    )
