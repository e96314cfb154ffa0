"""What every format does: turn files into pieces of rows, and rows into bytes."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, NamedTuple, TypeAlias, TypeVar

from feedline.columns.chunks import Chunk, Schema, describe_schema, schema_of
from feedline.columns.meaning import Meanings
from feedline.runtime.arguments import boolean
from feedline.runtime.errors import FormatError, WrongArgument
from feedline.tables.base import Table

if TYPE_CHECKING:
    from feedline.sources.files import File

# JSON values from which a scan of the same files, with the same options, can go on.
Bookmark: TypeAlias = Any


@dataclass(frozen=True)
class ScanOptions:
    """The settings of one scan that do not depend on the format."""

    threads: int = 1
    skip_errors: bool = False
    encoding: str = "utf-8"
    # The caller keeps all pieces, so a format may hold them back at no cost in memory.
    kept_whole: bool = False
    # The caller stops after so many rows, so later ones need have no say in the types.
    wanted_rows: int | None = None
    # The names asked for with `columns=`. A format may skip the others; the scan drops them anyway.
    columns: tuple[str, ...] | None = None
    # The schema of the store that the rows are appended to, whose types a format should read with.
    stored_schema: Schema | None = None
    # The columns of earlier files, whose letter case a CSV's header takes on.
    earlier_names: tuple[str, ...] = ()
    # The keys of partition folders that become columns where `columns` is None.
    keys: tuple[str, ...] = ()
    # For each file's name, the values that its folders give to the wanted partition keys.
    partitions: Mapping[str, Chunk] = field(default_factory=dict)
    # What a scan of some files needs to know of all, where that has been found already: the types
    # of columns that these files may lack or hold only nulls in, and the keys of JSON Lines.
    column_types: Schema | None = None
    json_keys: Mapping[Any, Any] | None = None
    # Told how many more of the files' bytes, as `File.size` counts them, have been read.
    advance: Callable[[int], None] = field(default=lambda count: None)


class Piece(NamedTuple):
    """Some consecutive rows of one file, in contiguous arrays."""

    chunk: Chunk
    path: str
    skipped: Sequence[FormatError] = ()
    # Where the next piece starts, or None if the scan cannot go on from here.
    bookmark: Bookmark = None
    meanings: Meanings = {}  # noqa: RUF012


Value = TypeVar("Value")


class Part(NamedTuple):
    """A share of the input: whole files, or one file's lines between two offsets."""

    files: Sequence[File]
    start: int = 0
    stop: int | None = None


# Like `map`, on the processes that will scan the parts.
Spread: TypeAlias = Callable[[Callable[[Part], Any], Sequence[Part]], Iterable[Any]]


@dataclass(frozen=True, kw_only=True)
class Format:
    """The base class of file formats. Its fields are options, all JSON values or paths."""

    name: ClassVar[str]
    # Whether other processes may each scan some of the files, and get the same rows.
    _scans_apart: ClassVar[bool] = False

    def _set(self, option: str, value: object) -> None:
        object.__setattr__(self, option, value)

    def _check_flags(self, *options: str) -> None:
        for option in options:
            self._set(option, boolean(option, getattr(self, option)))

    def _check_path(self, option: str) -> None:
        path = getattr(self, option)
        if not isinstance(path, str | os.PathLike | None):
            raise WrongArgument(f"{option} must be a path, not {path!r}")
        self._set(option, None if path is None else os.fspath(path))

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        """The rows of all files in order, or those past the piece whose bookmark is `after`.

        A scan from the start gives at least one piece, so that empty files have a schema too.
        Pieces may differ in their columns: `_widen` and `_conform` make them agree.
        """
        raise NotImplementedError

    def _cuts(self, file: File, encoding: str, every: int) -> list[int]:
        """Offsets, about `every` bytes apart, at which `_scan_part` can start in `file`."""
        return []

    def _scan_part(self, part: Part, options: ScanOptions) -> Generator[Piece, None, int]:
        """Yields the rows between two cuts, and returns their count of lines.

        Errors count lines from the first cut.
        """
        raise NotImplementedError

    def _shared_options(
        self, files: Sequence[File], parts: Sequence[Part], options: ScanOptions, spread: Spread
    ) -> ScanOptions:
        """`options` with what the scan of each of the `parts` must know of all `files`."""
        return options

    def _widen(self, so_far: Schema, found: Schema) -> Schema:
        """The schema that holds rows of both; a ValueError that says why, if there is none."""
        if so_far != found:
            raise ValueError(
                f"found the columns ({describe_schema(found)}) after "
                f"({describe_schema(so_far)}). Read such files apart."
            )
        return so_far

    def _conform(self, chunk: Chunk, schema: Schema) -> Chunk:
        """`chunk` as if it had been scanned with the wider `schema`, in that column order."""
        return {name: chunk[name] for name in schema}

    def _side_files(self, files: Sequence[File]) -> list[str]:
        """Other files that the options name, and that the result therefore depends on."""
        return []

    def _write(self, table: Table, out: BinaryIO) -> None:
        """Write all rows so that they read back equal, or raise a ValueError."""
        raise NotImplementedError


def in_order(own: Sequence[str], columns: Mapping[str, Value]) -> dict[str, Value]:
    """A format's `own` columns in their order, and then others, such as partition keys."""
    return {name: columns[name] for name in own if name in columns} | dict(columns)


def conformed(format: Format, chunk: Chunk, schema: Schema) -> Chunk:
    """`chunk` with just the columns of `schema`, in their order."""
    if schema_of(chunk) != schema:
        chunk = format._conform(chunk, schema)
    return {name: chunk[name] for name in schema}
