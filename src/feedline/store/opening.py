"""Telling a store from other sources, opening it, and checking its bytes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

from feedline.columns.chunks import Chunk, Schema, empty_chunk
from feedline.columns.column import Int64Array
from feedline.runtime.errors import FormatError, StoreError
from feedline.runtime.progress import progress
from feedline.runtime.threads import map_in_order
from feedline.store.journal import JOURNAL
from feedline.store.location import LOCK, Folder, LocalFolder, Location, RemoteFolder, folder_at
from feedline.store.manifest import (
    KIND,
    MANIFEST,
    SHARD_NAME,
    SKIPPED_SCHEMA,
    Manifest,
    Shard,
    damaged,
    read_manifest,
)
from feedline.store.mapped import Mapped
from feedline.store.remote import RemoteShards
from feedline.store.shard import map_shard, verify_shard
from feedline.tables.base import Table


class Store(Table):
    """The rows that a store had when it was opened. It pickles as its location."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.schema = manifest.schema
        self.rows = manifest.rows
        self._shards = _table(folder, manifest.shards, manifest.schema, manifest.shared_offsets)
        self.skipped_lines = _table(folder, manifest.skipped, SKIPPED_SCHEMA, ())

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        return self._shards.take(rows, names)

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        return self._shards.read(start, stop, names)

    def take_batches(
        self, rows: Int64Array, cuts: Sequence[int], names: Sequence[str]
    ) -> list[Chunk]:
        return self._shards.take_batches(rows, cuts, names)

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

    def __reduce__(self) -> tuple[Any, ...]:
        shards, skipped = self.manifest.shards, self.manifest.skipped
        return _reopen, (self.folder.location, len(shards), shards[-1:], len(skipped))


class Skipped:
    """The lines that were skipped while a store was written, read when they are asked for."""

    def __init__(self, store: Store, start: int = 0) -> None:
        self._store = store
        self._start = start

    def __len__(self) -> int:
        return self._store.skipped_lines.rows - self._start

    def __iter__(self) -> Iterator[FormatError]:
        lines = self._store.skipped_lines
        for chunk in lines.read(self._start, lines.rows, tuple(SKIPPED_SCHEMA)):
            for reason, path, line in zip(*(c.tolist() for c in chunk.values()), strict=True):
                yield FormatError(reason, path, line or None)


def is_store(source: object) -> bool:
    """Whether `source` is the folder of a store, be it whole, unfinished or damaged."""
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        return False
    folder = folder_at(source)
    if isinstance(folder, LocalFolder):
        return folder.path.is_dir() and holds_store(folder)
    assert isinstance(folder, RemoteFolder)
    if folder.location.startswith(("http://", "https://")):
        # A web server cannot be asked whether a URL is a folder.
        return os.fspath(source).endswith("/") and _has_manifest(folder)
    with folder.at() as (system, path):
        is_folder = "*" not in path and system.isdir(path)
    return bool(is_folder) and holds_store(folder)


def holds_store(folder: Folder) -> bool:
    names = folder.sizes()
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


def _table(
    folder: Folder, shards: list[Shard], schema: Schema, shared_offsets: Sequence[Sequence[str]]
) -> Table:
    if not shards:
        return Mapped([empty_chunk(schema)], str(folder))
    if isinstance(folder, RemoteFolder):
        return RemoteShards(folder, shards, schema, shared_offsets)
    assert isinstance(folder, LocalFolder)
    chunks = [map_shard(folder.path / s.file, s, schema, shared_offsets) for s in shards]
    return Mapped(chunks, str(folder))


def _reopen(location: str, count: int, last: list[Shard], skipped: int) -> Store:
    """The same rows in another process, whatever has been appended since."""
    folder = folder_at(location)
    now = read_manifest(folder)
    then = now._replace(shards=now.shards[:count], skipped=now.skipped[:skipped])
    if then.shards[-1:] != last:
        raise StoreError(f"{folder}: the store was replaced after it was opened. Open it again.")
    return Store(folder, then)
