"""One pass over a source: its files, their format, and the pieces of rows that they give."""

from __future__ import annotations

import codecs
import dataclasses
import os
import warnings
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from typing import Any

from feedline.columns.chunks import Schema, schema_of
from feedline.formats.base import Bookmark, Format, Piece, ScanOptions
from feedline.formats.registry import resolve_format
from feedline.runtime.arguments import one_of
from feedline.runtime.errors import FormatError, WrongArgument
from feedline.runtime.progress import progress
from feedline.runtime.threads import thread_count
from feedline.runtime.urls import without_secrets
from feedline.sources.files import File, resolve
from feedline.store.journal import JOURNAL
from feedline.store.manifest import MANIFEST, SHARD_NAME
from feedline.store.opening import Skipped
from feedline.store.writer import StoreWriter


class Scan:
    """The checked arguments of `fl.read`, for a source that is not a store."""

    # Set by a subclass whose `fill` has bookmarks of its own.
    bookmark_kind: str | None = None

    def __init__(
        self,
        source: Any,
        format: str | Format | None = None,
        *,
        threads: int | None = None,
        on_error: str = "raise",
        encoding: str = "utf-8",
        member: str | Sequence[str] | None = None,
    ) -> None:
        skip_errors = one_of("on_error", on_error, ("raise", "skip")) == "skip"
        self.options = ScanOptions(thread_count(threads), skip_errors, _checked_encoding(encoding))
        self.files = resolve(source, member)
        _refuse_stores_among(self.files)
        self.format = resolve_format(format, self.files, self.options.encoding)

    def pieces(self, after: Bookmark = None, **options: Any) -> Generator[Piece, None, None]:
        """The rows in order. Pieces may differ in their columns: see `widen`.

        `options` are further fields of ScanOptions.
        """
        sizes = [file.size for file in self.files]
        total = None if None in sizes else sum(filter(None, sizes))
        with progress(f"Reading {os.path.basename(self.files[0].name)}", total) as advance:
            settings = dataclasses.replace(self.options, advance=advance, **options)
            yield from self.format._scan(self.files, settings, after)

    def widen(self, so_far: Schema | None, piece: Piece) -> Schema:
        """The schema that holds the pieces so far and this one."""
        return widened(self.format, so_far, piece)

    def fill(self, writer: StoreWriter) -> None:
        """Add the rows that `writer` does not have yet."""
        with closing(self.pieces(writer.bookmark)) as remaining:
            for piece in remaining:
                self.widen(writer.schema, piece)
                writer.add(piece.chunk, bookmark=piece.bookmark, skipped=piece.skipped)

    def inputs(self) -> list[File]:
        """Every file that the rows depend on."""
        return self.files + [file for side in self.format._side_files() for file in resolve(side)]

    def settings(self) -> dict[str, Any]:
        """The options that the rows depend on, as JSON."""
        options = {f.name: getattr(self.format, f.name) for f in dataclasses.fields(self.format)}
        return {
            "format": self.format.name,
            "options": {name: _as_json(option) for name, option in options.items()},
            "encoding": self.options.encoding,
            "skip_errors": self.options.skip_errors,
        }


def widened(format: Format, so_far: Schema | None, piece: Piece) -> Schema:
    found = schema_of(piece.chunk)
    if so_far is None or found == so_far:
        return so_far or found
    try:
        return format._widen(so_far, found)
    except ValueError as error:
        if isinstance(error, FormatError):
            raise
        raise FormatError(str(error), piece.path) from None


def warn_of_skipped(skipped: list[FormatError] | Skipped) -> None:
    if len(skipped):
        lines = "1 bad line" if len(skipped) == 1 else f"{len(skipped):,} bad lines"
        message = f"skipped {lines}, listed in data.skipped. The first: {next(iter(skipped))}"
        warnings.warn(message, stacklevel=4)


def _refuse_stores_among(files: Sequence[File]) -> None:
    """A store or a cache may have been written into the very folder that is read."""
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


def _as_json(option: Any) -> Any:
    if isinstance(option, Mapping):  # as pairs, since its order counts
        return [_as_json(pair) for pair in option.items()]
    if isinstance(option, list | tuple):
        return [_as_json(entry) for entry in option]
    return option if isinstance(option, bool | int | float | None) else without_secrets(str(option))
