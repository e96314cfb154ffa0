"""What `columns=` does to the pieces of any format."""

import io
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, tee

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import Schema, chunk_rows, empty_chunk, schema_of
from feedline.columns.column import Column, ColumnType, take_column, text_bytes, type_of
from feedline.formats.base import Format, Piece, ScanOptions
from feedline.runtime.errors import FormatError, UnknownColumn
from feedline.sources.blocks import HEAD_BYTES
from feedline.sources.files import File, Stream, resolve


def selected(
    pieces: Iterator[Piece], format: Format, files: Sequence[File], options: ScanOptions
) -> Iterator[Piece]:
    """Each piece with just the wanted columns, in their order."""
    if options.columns is None:
        yield from (_with_keys(piece, options) if piece.chunk else piece for piece in pieces)
        return
    known = dict(options.column_types or {})
    if not known.keys() >= set(options.columns):
        # A column may first appear late, and the rows before it need its type.
        if any(isinstance(file, Stream) for file in files):
            files[0].head(HEAD_BYTES)  # a stream keeps this, for the message about a wrong name
            pieces, ahead = tee(pieces)
            known = wanted_types(format, files, options, ahead)
            del ahead
        elif first := next(pieces, None):
            pieces = chain([first], pieces)
            known = wanted_types(format, files, options, [first])
            del first
    for piece in pieces:
        yield _with_just(piece, format, options, known)


def wanted_types(
    format: Format, files: Sequence[File], options: ScanOptions, at_hand: Iterable[Piece] = ()
) -> dict[str, ColumnType]:
    """The type with which each wanted column first appears, in `at_hand` or else in the files."""
    wanted = options.columns or ()
    again = not any(isinstance(file, Stream) for file in files)
    quiet = replace(options, kept_whole=False, wanted_rows=None, advance=lambda count: None)
    known = dict(options.stored_schema or {})
    for keys in options.partitions.values():
        known |= schema_of(keys)

    def searched() -> Generator[Piece, None, None]:
        yield from at_hand
        if again:
            yield from format._scan(files, quiet)

    with closing(searched()) as pieces:
        for piece in pieces:
            found = schema_of(piece.chunk)
            known = {**found, **known}
            if known.keys() >= set(wanted):
                return {name: known[name] for name in wanted}
            if found and not may_lack(format, found, {}):
                break
    names = list(known)
    # The format may have passed over the columns that are not wanted.
    everything = replace(quiet, columns=None, wanted_rows=1, json_keys=None)
    if not again:
        head = files[0].head(HEAD_BYTES)
        files = resolve(io.BytesIO(head[: head.rfind(b"\n") + 1 or None]))
    with suppress(ValueError), closing(format._scan(files, everything)) as pieces:
        names = list(dict.fromkeys([*next(pieces).chunk, *names]))
    raise UnknownColumn(next(name for name in wanted if name not in known), filter(None, names))


def may_lack(format: Format, schema: Schema, found: Schema) -> bool:
    """True if the format can fill in the columns of `schema` that `found` lacks."""
    try:
        return format._widen(schema, found).keys() == schema.keys()
    except ValueError:
        return False


def _with_keys(piece: Piece, options: ScanOptions) -> Piece:
    """The piece with a column for each partition key. Of a column that it has, gaps are filled."""
    chunk = dict(piece.chunk)
    for name, key in options.partitions.get(piece.path, {}).items():
        keys = take_column(key, np.zeros(chunk_rows(piece.chunk), np.int64))
        chunk[name] = _filled(chunk[name], keys) if name in chunk else keys
    return piece._replace(chunk=chunk)


def _filled(own: Column, keys: Column) -> Column:
    if isinstance(own, pa.Array) and (gaps := text_bytes(own).lengths == 0).any():
        import pyarrow.compute as pc

        return pc.if_else(gaps, pc.cast(keys, own.type), own)
    if isinstance(own, np.ndarray) and own.dtype.kind == "f" and type_of(keys).dtype.kind == "i":
        return np.where(np.isnan(own), keys.astype(own.dtype), own) if own.ndim == 1 else own
    return own


def _with_just(piece: Piece, format: Format, options: ScanOptions, known: Schema) -> Piece:
    wanted, rows = options.columns or (), chunk_rows(piece.chunk)
    chunk = _with_keys(piece, options).chunk
    lacking = {name: known[name] for name in wanted if name not in chunk}
    if lacking and not rows:
        chunk = chunk | empty_chunk(lacking)
    elif lacking:
        whole = {**schema_of(chunk), **lacking}
        if not may_lack(format, whole, schema_of(chunk)):
            reason = f'there is no column "{next(iter(lacking))}" here. Read such files apart.'
            raise FormatError(reason, piece.path)
        chunk = format._conform(chunk, whole)
    meanings = {name: meaning for name, meaning in piece.meanings.items() if name in wanted}
    return piece._replace(chunk={name: chunk[name] for name in wanted}, meanings=meanings)
