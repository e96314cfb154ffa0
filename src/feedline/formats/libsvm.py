"""libsvm and SVMlight: `label[:weight] [qid:n] id:value ... [# comment]`."""

import os
import re
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO, ClassVar, NamedTuple

import numpy as np

from feedline._native import scan as native
from feedline.columns.chunks import Chunk, Schema, chunk_rows
from feedline.columns.column import Int64Array, Ragged, type_of
from feedline.formats.base import Bookmark, Piece, ScanOptions, in_order
from feedline.formats.text.driver import BadRecord, Start
from feedline.formats.text.lines import LineFormat
from feedline.formats.text.reals import as_reals, wider_type
from feedline.formats.text.writer import LinePart, RowSlice, check_columns, write_lines
from feedline.runtime.errors import FormatError
from feedline.sources.files import File, resolve
from feedline.tables.base import Table

# What a row gets that lacks a column which other rows have.
ABSENT = {"qid": -1, "weight": 1}

_COLUMNS = ("label", "ids", "values", *ABSENT)
_SAMPLED_RECORDS = 200
_WEIGHTED = re.compile(rb"\s*[^\s:]+:")
_ENTRY = re.compile(rb"\s*\d+:")
_INDENTED_ENTRY = re.compile(rb"\s+\d+:")
_COUNTS = re.compile(rb"[ \t]*(\d{1,19})[ \t]+(\d{1,19})(?:[ \t]+(\d{1,19}))?[ \t]*")


class _LibsvmDialect(NamedTuple):
    """What a file's first lines show. The counts are those of its header, if it has one."""

    weights: native.IndentedWeights
    features: int | None = None
    labels: int | None = None
    matrix: native.Matrix = native.Matrix.no


@dataclass(frozen=True, kw_only=True)
class Libsvm(LineFormat):
    """Reads and writes libsvm and SVMlight files: `label[:weight] [qid:n] id:value ...`.

    The columns are `label` and ragged `ids` and `values`. `qid` and `weight` are columns if any row
    has them, and the other rows then get the qid -1 and the weight 1. Ids may be unsorted or
    repeated, and stay so. A row may have no entries, and `#` starts a comment.

    Args:
        multilabel: If True, `label` is ragged, of `id_dtype`: `1,4,7`, or nothing. Since `3:0.5` is
            then an entry, only a list of two or more labels can have a weight.
        binary: If True, there is no `values` column, and a bare `id` stands for `id:1`. Other
            values are dropped too, but `id:0` is an error, because it would count as 1.
        query_file: LightGBM's file of group sizes, which gives `qid`, counted from 0. The sizes
            must add up to the rows of all files.
        dtype: The type of reals, "float32" or "float64". By default it is float32, but float64 for
            the labels if float32 would not give back the digits of one beyond ±2¹⁴.
        id_dtype: The type of ids: "int64", "int32" or "uint64".
        max_line_bytes: The longest line. A longer one is refused, also with `on_error="skip"`.

    Examples:
        >>> import io, feedline as fl
        >>> data = fl.read(io.BytesIO(b"1,4 7:0.5 3:2"), fl.Libsvm(multilabel=True))
        >>> data["label"].row(0).tolist(), data["ids"].row(0).tolist()
        ([1, 4], [7, 3])
    """

    name: ClassVar[str] = "libsvm"
    _only_wide_column = "label"

    dtype: str | None = None
    multilabel: bool = False
    binary: bool = False
    query_file: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_flags("multilabel", "binary")
        self._check_path("query_file")

    def _start(self, head: bytes, path: str) -> Start:
        """Extreme-classification files begin with `rows features labels`, or `rows features`."""
        records = _first_records(head)
        if counts := records and _COUNTS.fullmatch(records[0][1]):
            rows, features, following = int(counts[1]), int(counts[2]), records[:2][-1][1]
            dialect = _LibsvmDialect(_indented_weights(records[1:]), features)
            if not (counts[3] or (self.binary and self.multilabel)) and _ENTRY.match(following):
                has_empty_rows = len(records) - 1 != rows
                matrix = native.Matrix.any_rows if has_empty_rows else native.Matrix.filled_rows
                return Start(dialect._replace(matrix=matrix), records[0][0], rows)
            # With bare ids, three numbers are a row, unless the next row has values.
            if counts[3] and (not self.binary or (self.multilabel and b":" in following)):
                return Start(dialect._replace(labels=int(counts[3])), records[0][0], rows)
        return Start(_LibsvmDialect(_indented_weights(records)))

    def _scanner(self, dialect: _LibsvmDialect) -> native.Scanner:
        weights, features, labels, matrix = dialect
        label, ids = self._types
        real = native.Type[self.dtype or "float32"]
        listed = self.multilabel and matrix == native.Matrix.no
        return native.libsvm_scanner(
            real, ids, label, listed, self.binary, features, labels, weights, matrix
        )

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        if self.query_file is None:
            yield from super()._scan(files, options, after)
            return
        path = os.fspath(self.query_file)
        ends = _query_ends(path)
        place, done = after or (None, 0)
        with closing(super()._scan(files, options, place)) as pieces:
            for piece in pieces:
                if "qid" in piece.chunk:
                    raise FormatError("this file has qids. Leave query_file out.", piece.path)
                # A skipped line still counts towards its group.
                gaps = [bad.row for bad in piece.skipped if isinstance(bad, BadRecord)]
                rows = np.arange(chunk_rows(piece.chunk))
                records = done + rows + np.searchsorted(gaps, rows, side="right")
                done += len(rows) + len(gaps)
                chunk = piece.chunk | {"qid": np.searchsorted(ends, records, side="right")}
                yield piece._replace(
                    chunk=in_order(_COLUMNS, chunk), bookmark=[piece.bookmark, done]
                )
        if done != (total := int(ends.max(initial=0))):
            raise FormatError(f"the groups add up to {total} rows, but the data has {done}", path)

    def _widen(self, so_far: Schema, found: Schema) -> Schema:
        merged = {**so_far, **found}
        if "label" in so_far and "label" in found:
            merged["label"] = wider_type(so_far["label"], found["label"])
        elif "label" in merged and "ids" in so_far and "ids" in found:
            return super()._widen(so_far, found)  # a matrix has no labels
        return in_order(_COLUMNS, merged)

    def _conform(self, chunk: Chunk, schema: Schema) -> Chunk:
        rows = chunk_rows(chunk)
        whole = {
            name: chunk[name] if name in chunk else np.full(rows, ABSENT[name], kind.dtype)
            for name, kind in schema.items()
        }
        if "label" in whole and type_of(whole["label"]) != (kind := schema["label"]):
            whole["label"] = as_reals("label", whole["label"], kind.dtype, exact=False)
        return whole

    def _side_files(self, files: Sequence[File]) -> list[str]:
        return [] if self.query_file is None else [os.fspath(self.query_file)]

    def _write(self, table: Table, out: BinaryIO) -> None:
        if self.query_file is not None:
            raise ValueError("groups are written as qids. Leave query_file out.")
        check_columns(self.name, table.schema, ["label", "ids"], ["values", *ABSENT])
        write_lines(table, out, self._parts, indent=True)

    def _parts(self, rows: RowSlice) -> list[LinePart]:
        listed = self.multilabel or isinstance(rows.chunk["label"], Ragged)
        ids = rows.ids("ids")
        if listed:
            labels = rows.ids("label")
            parts = [LinePart([(",", labels.values, "")], labels.offsets, lead="")]
            if "weight" in rows.chunk:
                rows.refuse(labels.lengths < 2, "has a weight, which needs at least two labels")
            elif "qid" not in rows.chunk:
                rows.refuse(labels.lengths + ids.lengths == 0, "has no labels and no entries")
        else:
            parts = [LinePart([("", rows.numbers("label"), "")])]
        if "weight" in rows.chunk:
            parts.append(LinePart([(":", rows.numbers("weight"), "")]))
        if "qid" in rows.chunk:
            parts.append(LinePart([(" qid:", rows.integers("qid"), "")]))
        if "values" in rows.chunk:
            values = rows.beside("values", ids)
            if not self.binary:
                return [*parts, LinePart([(" ", ids.values, ":"), ("", values, "")], ids.offsets)]
            rows.refuse(values != 1, "has a value other than 1, but binary=True", ids.offsets)
        one = "" if self.binary and not listed else ":1"
        return [*parts, LinePart([(" ", ids.values, one)], ids.offsets)]


def _first_records(head: bytes) -> list[tuple[int, bytes]]:
    """The first lines that hold more than a comment, with their numbers."""
    lines = (line.partition(b"#")[0] for line in head.splitlines())
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    return list(islice(numbered, _SAMPLED_RECORDS))


def _indented_weights(records: list[tuple[int, bytes]]) -> native.IndentedWeights:
    """` 1:0.25` is a label and its weight only where all rows have a weight."""
    if not all(_WEIGHTED.match(line) for _, line in records):
        return native.IndentedWeights.refused
    if any(_INDENTED_ENTRY.match(line) for _, line in records):
        return native.IndentedWeights.on_all_rows
    return native.IndentedWeights.allowed


def _query_ends(path: str) -> Int64Array:
    """The row at which each group ends. The file of sizes is read as libsvm with only labels."""
    sizes = [np.empty(0)]
    for piece in Libsvm(dtype="float64")._scan(resolve(path), ScanOptions()):
        sizes.append(found := piece.chunk["label"])
        whole = (found >= 0) & (found < 2**40) & (found == np.floor(found))
        if len(piece.chunk["ids"].values) or not whole.all():
            raise FormatError("expected one group size a line, and nothing else", path)
    return np.cumsum(np.concatenate(sizes), dtype=np.int64)
