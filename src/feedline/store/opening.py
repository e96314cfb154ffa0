"""Telling a store from other sources, opening it, and checking its bytes."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import TypeGuard

from feedline.columns.chunks import Chunk, Schema, empty_chunk
from feedline.columns.column import Int64Array
from feedline.runtime.errors import FormatError, StoreError
from feedline.runtime.locks import LOCK
from feedline.runtime.progress import progress
from feedline.runtime.threads import map_in_order
from feedline.store.journal import JOURNAL
from feedline.store.location import Folder, LocalFolder, Location, RemoteFolder, folder_at
from feedline.store.manifest import (
    KIND,
    MANIFEST,
    SHARD_NAME,
    Manifest,
    Shard,
    damaged,
    read_manifest,
)
from feedline.store.mapped import Mapped
from feedline.store.remote import RemoteShards
from feedline.store.shard import map_shard, verify_shard
from feedline.store.skipped import SKIPPED_SCHEMA, skipped_from_rows
from feedline.tables.base import Table

_LINES_A_BATCH = 20_000
_REPLACED = (
    "{}: the store was replaced or removed after it was opened, or is not on this "
    "machine. Open it again, and write new rows to another folder while a store is in use."
)


class Store(Table):
    """The rows that a store had when it was opened. It pickles as its location.

    The shards are mapped at once, so that they outlive an overwrite, unless it is `lazy`.
    """

    def __init__(self, folder: Folder, manifest: Manifest, *, lazy: bool = False) -> None:
        self.folder = folder
        self.manifest = manifest
        self.schema = manifest.schema
        self.rows = manifest.rows
        self.appended_at, self.from_sorted_store = manifest.appended_at, manifest.sorted
        self._tables = None if lazy else _tables_of(folder, manifest)

    @cached_property
    def content_digest(self) -> str:  # type: ignore[override]
        return repr([self.folder.location, self.manifest.shards])

    def _opened(self) -> tuple[Table, Table]:
        if self._tables is None:
            try:
                self._tables = _tables_of(self.folder, self.manifest)
            except FileNotFoundError:
                raise StoreError(_REPLACED.format(self.folder)) from None
        return self._tables

    @property
    def _shards(self) -> Table:
        return self._opened()[0]

    @property
    def skipped_lines(self) -> Table:
        return self._opened()[1]

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        return self._shards.take(rows, names)

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        return self._shards.read(start, stop, names)

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
        return self._shards.take_batches(rows, cuts, names)

    def flat_chunks(self) -> Sequence[Chunk] | None:
        return self._shards.flat_chunks()

    def expect(self, start: int, stop: int) -> None:
        self._shards.expect(start, stop)

    def release(self, start: int, stop: int) -> None:
        self._shards.release(start, stop)

    def verify(self, threads: int) -> None:
        """Read every byte, and raise a StoreError for the first shard that has changed."""

        def verify(shard: Shard) -> int:
            with self.folder.local_copy(shard.file) as path:
                verify_shard(path, shard, f"{self.folder}/{shard.file}")
            return shard.bytes

        shards = self.manifest.shards + self.manifest.skipped
        with progress("Checking", sum(shard.bytes for shard in shards)) as advance:
            for size in map_in_order(verify, shards, threads):
                advance(size)

    def __reduce__(self) -> tuple[object, ...]:
        shards, skipped = self.manifest.shards, self.manifest.skipped
        place = self.folder.location, len(shards), shards[-1:], len(skipped)
        return _reopen, (*place, dict(self.schema), self.rows, self.from_sorted_store)


class _ReplacedStore(Table):
    """An unpickled store whose rows are gone. It fails when it is read, and not before.

    A worker process that fails while it unpickles can tell its parent only that it died.
    """

    def __init__(self, location: str, schema: Schema, rows: int) -> None:
        self._message = _REPLACED.format(folder_at(location))
        self.schema, self.rows = schema, rows

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        raise StoreError(self._message)


class Skipped:
    """The lines that were skipped while a store was written, read when they are asked for."""

    def __init__(self, store: Store, start: int = 0) -> None:
        self._store = store
        self._start = start

    def __len__(self) -> int:
        return sum(shard.rows for shard in self._store.manifest.skipped) - self._start

    def __iter__(self) -> Iterator[FormatError]:
        return chain.from_iterable(self.batches())

    def batches(self) -> Iterator[list[FormatError]]:
        """Some at a time, since there may be more than fit in memory."""
        for start in range(self._start, stop := self._start + len(self), _LINES_A_BATCH):
            lines, end = self._store.skipped_lines, min(start + _LINES_A_BATCH, stop)
            yield from map(skipped_from_rows, lines.read(start, end, tuple(SKIPPED_SCHEMA)))
            lines.release(start, end)


def is_store(source: object) -> TypeGuard[Location]:
    """Whether `source` is the folder of a store, be it whole, unfinished or damaged."""
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        return False
    folder = folder_at(source)
    if isinstance(folder, LocalFolder):
        return folder.path.is_dir() and holds_store(folder)
    assert isinstance(folder, RemoteFolder)
    return folder.is_store(holds_store, _has_manifest)


def holds_store(folder: Folder) -> bool:
    names = folder.names()
    if JOURNAL in names or LOCK in names or any(map(SHARD_NAME.fullmatch, names)):
        return True
    return MANIFEST in names and _has_manifest(folder)


def open_store(location: Location) -> Store:
    """Map the shards, and read no rows."""
    folder = folder_at(location)
    manifest = read_manifest(folder)
    while True:
        try:
            return Store(folder, manifest)
        except FileNotFoundError as error:
            # A writer may have replaced the store since its manifest was read.
            before, manifest = manifest, read_manifest(folder)
            if manifest == before:
                raise damaged(error.filename or str(folder), "a shard is missing") from None


def _has_manifest(folder: Folder) -> bool:
    return f'"{KIND}"'.encode() in (folder.read(MANIFEST) or b"")


def _tables_of(folder: Folder, manifest: Manifest) -> tuple[Table, Table]:
    rows = _table(folder, manifest.shards, manifest.schema, manifest.shared_offsets)
    return rows, _table(folder, manifest.skipped, SKIPPED_SCHEMA, ())


def _table(
    folder: Folder, shards: list[Shard], schema: Schema, shared_offsets: Sequence[Sequence[str]]
) -> Table:
    if not shards:
        return Mapped([empty_chunk(schema)], str(folder))
    if isinstance(folder, RemoteFolder):
        return RemoteShards(folder, shards, schema, shared_offsets)
    assert isinstance(folder, LocalFolder)
    try:
        chunks = [map_shard(folder.path / s.file, s, schema, shared_offsets) for s in shards]
    except (OSError, MemoryError) as error:
        if isinstance(error, OSError) and os.strerror(errno.ENOMEM) not in str(error):
            raise
    else:
        return Mapped(chunks, str(folder))
    # Raised only now, when the shards that were mapped have been let go.
    raise OSError(
        errno.ENOMEM,
        f"{folder}: this process cannot map {len(shards):,} more shards. Raise its limit on "
        "mappings (sysctl vm.max_map_count) or on address space (ulimit -v), or join small "
        "shards with fl.convert(store, other_store)",
    )


def _reopen(
    location: str,
    count: int,
    last: list[Shard],
    skipped: int,
    schema: Schema,
    rows: int,
    sorted: bool,
) -> Table:
    """The same rows in another process, whatever has been appended since."""
    folder = folder_at(location)
    if folder.read(MANIFEST) is not None:
        now = read_manifest(folder)
        then = now._replace(
            schema=schema,
            shards=now.shards[:count],
            skipped=now.skipped[:skipped],
            appended_at=tuple(row for row in now.appended_at if row < rows),
            sorted=sorted,
        )
        if then.shards[-1:] == last:
            with suppress(FileNotFoundError):
                return Store(folder, then)
    return _ReplacedStore(location, schema, rows)
