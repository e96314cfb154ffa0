"""One pass over a source: its files, their format, and the pieces of rows that they give."""

from __future__ import annotations

import codecs
import dataclasses
import os
import warnings
from collections.abc import Generator, Iterable, Sequence, Sized
from contextlib import closing
from functools import cached_property
from typing import Any, Self

from feedline.columns.chunks import Schema
from feedline.formats.appending import in_stored_types, reading_for_store
from feedline.formats.base import Bookmark, Format, Piece, ScanOptions
from feedline.formats.partitions import found_keys, partition_values
from feedline.formats.registry import resolve_format
from feedline.formats.remembered import Reading
from feedline.formats.selection import selected
from feedline.ingest.hugging_face import without_descriptions
from feedline.runtime.arguments import one_of
from feedline.runtime.errors import FormatError, WrongArgument
from feedline.runtime.progress import progress
from feedline.runtime.threads import thread_count
from feedline.sources.files import File, check_unchanged, resolve
from feedline.store.journal import JOURNAL
from feedline.store.manifest import MANIFEST, SHARD_NAME
from feedline.store.origin import Origin
from feedline.store.source import RowSource, SkippedLines
from feedline.tables.base import Table


@dataclasses.dataclass(frozen=True)
class Scan(RowSource):
    """Files that have not been read yet, with their format and the options for reading them."""

    files: list[File]
    options: ScanOptions
    format: Format = dataclasses.field()
    # As they were when the scan was made. A format resolves them again on each pass.
    side_files: Sequence[File] = ()

    @classmethod
    def of(
        cls,
        source: object,
        format: str | Format | None = None,
        *,
        threads: int | None = None,
        on_error: str = "raise",
        encoding: str = "utf-8",
        member: str | Sequence[str] | None = None,
        columns: str | Sequence[str] | None = None,
        like: Reading | None = None,
    ) -> Scan:
        """The scan that these arguments of `fl.read` ask for, with `like` for those left out."""
        skip_errors = one_of("on_error", on_error, ("raise", "skip")) == "skip"
        threads, encoding = thread_count(threads), _checked_encoding(encoding)
        columns = checked_columns(columns)
        files = without_descriptions(resolve(source, member))
        _refuse_stores_among(files)
        if like:
            encoding = like.encoding_for(files[-1], encoding)
            format = like.format_for(files, format, encoding)
            columns = columns or tuple(like.columns) or None
        format = resolve_format(format, files, encoding)
        keys = () if columns else tuple(like.keys) if like else found_keys(files)
        options = ScanOptions(threads, skip_errors, encoding, columns=columns, keys=keys)
        return cls(files, options, format, _side_files_of(format, files))

    def with_format(self, format: Format) -> Self:
        side_files = _side_files_of(format, self.files)
        return dataclasses.replace(self, format=format, side_files=side_files)

    def with_options(self, **changes: Any) -> Self:
        return dataclasses.replace(self, options=dataclasses.replace(self.options, **changes))

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        sizes = [file.size for file in self.files]
        total = None if None in sizes else sum(filter(None, sizes))
        with progress(f"Reading {os.path.basename(self.files[0].name)}", total) as advance:
            options = dataclasses.replace(self.options_with_keys(), advance=advance)
            check_unchanged(self.side_files)
            with closing(self.format._scan(self.files, options, after)) as scanned:
                chosen = selected(scanned, self.format, self.files, options)
                yield from in_stored_types(chosen, self.format, self.files, options)
            check_unchanged(self.side_files)

    def options_with_keys(self) -> ScanOptions:
        """The options, with the values of the partition keys that are to be columns."""
        options, stored = self.options, self.options.stored_schema
        keys = partition_values(self.files, options.columns or stored or options.keys, stored)
        return dataclasses.replace(options, partitions=keys)

    def collect(self, count: int | None = None) -> tuple[Table, SkippedLines]:
        scan = self.with_options(kept_whole=count is None, wanted_rows=count)
        return RowSource.collect(scan, count)

    def origin(self) -> Origin:
        return self._origin

    @cached_property
    def _origin(self) -> Origin:
        return Origin.of(self.files, self.side_files, Reading.of(self.format, self.options))

    def for_append(self, stored: Schema | None, unseen: Origin) -> Self:
        files = [unseen.at_hand[file.path, file.member] for file in unseen.files]
        scan = dataclasses.replace(self, files=files).with_options(stored_schema=stored)
        return scan.with_format(reading_for_store(self.format, stored))

    @property
    def reads_here(self) -> bool:  # type: ignore[override]
        return all(file.local_path for file in self.files)

    @property
    def threads(self) -> int:
        return self.options.threads

    def inputs(self) -> list[File]:
        """Every file that the rows depend on."""
        return [*self.files, *self.side_files]


def checked_columns(
    columns: str | Sequence[str] | None, option: str = "columns"
) -> tuple[str, ...] | None:
    if columns is None:
        return None
    listed = isinstance(columns, Iterable) and not isinstance(columns, str | bytes | set)
    names = tuple(columns) if listed else (columns,)
    if not names or not all(isinstance(name, str) for name in names):
        raise WrongArgument(f"{option} must be a name or a list of names, not {columns!r}")
    if len(set(names)) < len(names):
        raise WrongArgument(f'{option} names "{max(names, key=names.count)}" twice')
    return tuple(map(str, names))


def warn_of_skipped(skipped: Iterable[FormatError]) -> None:
    """Warn once if there are any `skipped` lines, and quote the first."""
    if isinstance(skipped, Sized) and len(skipped):
        lines = "1 bad line" if len(skipped) == 1 else f"{len(skipped):,} bad lines"
        message = f"skipped {lines}, listed in data.skipped. The first: {next(iter(skipped))}"
        warnings.warn(message, stacklevel=4)


def _side_files_of(format: Format, files: Sequence[File]) -> list[File]:
    return [file for side in format._side_files(files) for file in resolve(side)]


def _refuse_stores_among(files: Sequence[File]) -> None:
    """Raise if a store or a cache has been written into the very folder that is read."""
    names = [os.path.split(file.name) for file in files]
    described = {folder for folder, name in names if name in (MANIFEST, JOURNAL)}
    for folder, name in names:
        if folder in described and (name == JOURNAL or SHARD_NAME.fullmatch(name)):
            raise WrongArgument(
                f"{folder} is a store within the source. Name each store itself, or only the files."
            )


def _checked_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)  # unlike a look-up, this refuses codecs such as hex
        return codecs.lookup(encoding).name
    except (LookupError, TypeError):
        raise WrongArgument(
            f'encoding must name a text encoding, such as "utf-16" or "cp1252", not {encoding!r}'
        ) from None
