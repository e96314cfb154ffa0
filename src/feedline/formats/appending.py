"""What `append=True` does to the pieces of any format: they get the types of the store."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from feedline.columns.casting import Misfit, cast_chunk
from feedline.columns.chunks import (
    Chunk,
    Schema,
    chunk_rows,
    describe_schema,
    empty_chunk,
    schema_of,
)
from feedline.formats.base import Bookmark, Format, Piece, ScanOptions, conformed
from feedline.formats.libsvm import ABSENT
from feedline.formats.selection import may_lack
from feedline.formats.text.driver import LinePosition
from feedline.formats.text.lines import LineFormat
from feedline.runtime.errors import FormatError
from feedline.sources.blocks import Text
from feedline.sources.files import File, Stream


def reading_for_store(format: Format, stored: Schema | None) -> Format:
    """`format`, set to parse numbers at the store's width: a cast cannot bring digits back."""
    if stored is None or not isinstance(format, LineFormat):
        return format
    dtypes = {kind.dtype.name for kind in stored.values()}
    # Without a dtype, a format gives each column the store's width by itself.
    if "float64" in dtypes and (format.dtype or "float32" not in dtypes):
        format = replace(format, dtype="float64")
    if len(whole := dtypes & {"int32", "int64", "uint64"}) == 1 or "uint64" in whole:
        format = replace(format, id_dtype=max(whole))
    return format


def in_stored_types(
    pieces: Iterator[Piece], format: Format, files: Sequence[File], options: ScanOptions
) -> Iterator[Piece]:
    """Each piece with the store's columns and types, or an error at the first that lacks them."""
    stored, before = options.stored_schema, None
    if stored is None:
        yield from pieces
        return
    for piece in pieces:
        try:
            chunk = cast_chunk(piece.chunk, stored)
        except Misfit as error:
            line = None
            if isinstance(format, LineFormat) and isinstance(piece.bookmark, dict):
                line = _line_of(error.row, piece, before, format, files, options.encoding)
            raise FormatError(str(error), piece.path, line) from None
        before = piece.bookmark
        if (whole := _with_all(chunk, format, stored)) is None and chunk_rows(chunk):
            raise FormatError(
                f"cannot append the columns ({describe_schema(schema_of(chunk))}) to a store that "
                f"has ({describe_schema(stored)}). Read with the options and columns= that it was "
                "made with, or write another store.",
                piece.path,
            )
        yield piece._replace(chunk=empty_chunk(stored) if whole is None else whole)


def _with_all(chunk: Chunk, format: Format, stored: Schema) -> Chunk | None:
    """`chunk` with the store's columns, if it lacks only those that a line may leave out."""
    if chunk.keys() == stored.keys():
        return {name: chunk[name] for name in stored}
    optional = all(stored[name].ragged or name in ABSENT for name in stored.keys() - chunk.keys())
    if optional and chunk.keys() < stored.keys() and may_lack(format, stored, schema_of(chunk)):
        with suppress(KeyError):  # the format has no value for such a column
            return conformed(format, chunk, stored)
    return None


def _line_of(
    row: int,
    piece: Piece,
    before: Bookmark,
    format: LineFormat,
    files: Sequence[File],
    encoding: str,
) -> int | None:
    """The line of a piece's row, from the bookmarks around it, unless blank lines blur it."""
    if piece.bookmark.keys() != set(LinePosition._fields):
        return None
    end = LinePosition(**piece.bookmark)
    start = LinePosition(**before) if before and before["file"] == end.file else LinePosition()
    other_lines = end.lines - end.records - (start.lines - start.records)
    if other_lines and not start.lines and not isinstance(file := files[end.file], Stream):
        with closing(Text(file, encoding)) as text:
            other_lines -= format._start(text.head, file.name).skip_lines
    skipped_later = sum(getattr(bad, "row", 0) > row for bad in piece.skipped)
    return None if other_lines else end.lines - skipped_later - chunk_rows(piece.chunk) + row + 1
