"""Tables over shards at a URL, fetched ahead into a bounded local cache."""

from __future__ import annotations

import os
import threading
import warnings
from collections import OrderedDict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Int64Array
from feedline.runtime.atomic import sync_to_disk
from feedline.runtime.cache_folder import cache_folder
from feedline.runtime.errors import StoreError
from feedline.runtime.locks import folder_lock
from feedline.store.location import RemoteFolder
from feedline.store.manifest import Shard, damaged
from feedline.store.mapped import Mapped
from feedline.store.shard import map_shard, verify_shard
from feedline.tables.base import Table
from feedline.tables.chunked import overlaps
from feedline.tables.combined import Stacked

DEFAULT_CACHE_MB = 8192
DOWNLOAD = ".download"


def shard_cache_bytes() -> int:
    megabytes = os.environ.get("FEEDLINE_SHARD_CACHE_MB") or str(DEFAULT_CACHE_MB)
    if not megabytes.isdecimal():
        raise ValueError(f"FEEDLINE_SHARD_CACHE_MB must be a whole number, not {megabytes!r}")
    return int(megabytes) << 20


class RemoteShards(Stacked):
    """A table over the shards of a store at a URL, which fetches the next shard ahead of use."""

    def __init__(
        self,
        folder: RemoteFolder,
        shards: Sequence[Shard],
        schema: Schema,
        shared_offsets: Sequence[Sequence[str]] = (),
    ) -> None:
        self._cache = _ShardCache(folder, schema, shared_offsets)
        self._shards = shards
        super().__init__([_RemoteShard(self._cache, shard, schema) for shard in shards])

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        touched = np.unique(self.starts.searchsorted(rows, side="right") - 1).tolist()
        in_file_order = len(rows) > 1 and (rows[1:] > rows[:-1]).all() and len(touched) <= 2
        if in_file_order and touched[-1] + 1 < len(self._shards):
            self._cache.fetch_ahead(self._shards[touched[-1] + 1])
        if len(touched) > 64 and sum(self._shards[p].bytes for p in touched) > self._cache.limit:
            warnings.warn(
                "these rows lie in more shards than the local cache holds, so each batch fetches "
                "them again. Use order=fl.by_block(...), or raise FEEDLINE_SHARD_CACHE_MB.",
                stacklevel=1,
            )
        return super().take(rows, names)

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        for part, first, end in overlaps(self.starts, start, stop):
            if self.starts[part + 1] < stop:
                self._cache.fetch_ahead(self._shards[part + 1])
            yield from self.parts[part].read(first, end, names)


class _RemoteShard(Table):
    """A table over one remote shard, which is downloaded when it is first used."""

    def __init__(self, cache: _ShardCache, shard: Shard, schema: Schema) -> None:
        self._cache = cache
        self._shard = shard
        self.schema = schema
        self.rows = shard.rows

    def take(self, rows: Int64Array, names: Sequence[str]) -> Chunk:
        return self._cache.open(self._shard).take(rows, names)

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        return self._cache.open(self._shard).read(start, stop, names)

    def expect(self, start: int, stop: int) -> None:
        self._cache.open(self._shard).expect(start, stop)

    def release(self, start: int, stop: int) -> None:
        if table := self._cache.mapped.get(self._shard):
            table.release(start, stop)


class _ShardCache:
    """A cache of shards: copies on disk, which processes share, and this process's mappings.

    Both are bounded, least recently used out first: a deleted file takes up space while mapped.
    """

    def __init__(
        self, folder: RemoteFolder, schema: Schema, shared_offsets: Sequence[Sequence[str]]
    ) -> None:
        self._folder = folder
        self._layout = (schema, shared_offsets)
        self._copies = cache_folder() / "shards"
        self.limit = shard_cache_bytes()
        self.mapped: OrderedDict[Shard, Mapped] = OrderedDict()
        self._wanted: deque[Shard] = deque()
        self._fetcher: threading.Thread | None = None
        self._lock = threading.Lock()

    def open(self, shard: Shard) -> Mapped:
        with self._lock:
            if shard in self.mapped:
                self.mapped.move_to_end(shard)
                return self.mapped[shard]
        table = Mapped([self._map(shard)], str(self._folder))
        with self._lock:
            self.mapped[shard] = table
            while len(self.mapped) > 1 and sum(kept.bytes for kept in self.mapped) > self.limit:
                self.mapped.popitem(last=False)
        return table

    def fetch_ahead(self, shard: Shard) -> None:
        with self._lock:
            # Fetching too far ahead would push out what is in use.
            room = self.limit // 2 - sum(wanted.bytes for wanted in self._wanted)
            if shard in self.mapped or shard in self._wanted or shard.bytes > room:
                return
            self._wanted.append(shard)
            if self._fetcher is None:
                # A daemon, unlike a pool's thread: exit must not wait for an unneeded download.
                self._fetcher = threading.Thread(target=self._fetch_wanted, daemon=True)
                self._fetcher.start()

    def _fetch_wanted(self) -> None:
        while True:
            with self._lock:
                if not self._wanted:
                    self._fetcher = None
                    return
                shard = self._wanted.popleft()
            with suppress(Exception):  # whoever needs the shard tries again, and gets the error
                self.open(shard)

    def _map(self, shard: Shard) -> Chunk:
        copy = self._copies / shard.file
        if (chunk := self._map_copy(copy, shard)) is not None:
            return chunk
        # One download at a time on a machine: it keeps the bound, and ranks share each copy.
        with folder_lock(self._copies, wait=True):
            if (chunk := self._map_copy(copy, shard)) is not None:
                return chunk
            copy.unlink(missing_ok=True)
            self._make_room(shard.bytes)
            self._download(shard, copy)
            return map_shard(copy, shard, *self._layout)

    def _map_copy(self, copy: Path, shard: Shard) -> Chunk | None:
        """None if the copy is missing or damaged, which says nothing about the store."""
        with suppress(FileNotFoundError, StoreError):
            os.utime(copy)
            return map_shard(copy, shard, *self._layout)
        return None

    def _make_room(self, needed: int) -> None:
        copies = [(path.stat(), path) for path in self._copies.glob("[!.]*")]
        excess = sum(status.st_size for status, _ in copies) + needed - self.limit
        for status, path in sorted(copies, key=lambda copy: copy[0].st_mtime_ns):
            if excess > 0:
                path.unlink()
                excess -= status.st_size

    def _download(self, shard: Shard, copy: Path) -> None:
        url, partial = f"{self._folder}/{shard.file}", copy.with_name(DOWNLOAD)
        try:
            self._folder.download(shard.file, partial)
            verify_shard(partial, shard, url)
            sync_to_disk(partial)
            partial.replace(copy)
        except FileNotFoundError:
            raise damaged(url, "the shard is missing, or the store was replaced") from None
        finally:
            partial.unlink(missing_ok=True)
