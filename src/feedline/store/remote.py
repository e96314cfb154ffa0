"""Tables over shards at a URL, fetched ahead into a bounded local cache."""

from __future__ import annotations

import os
import threading
import warnings
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from feedline.columns.chunks import Chunk, Schema
from feedline.columns.column import Int64Array
from feedline.runtime.atomic import sync_to_disk
from feedline.runtime.cache_folder import cache_folder
from feedline.runtime.errors import StoreError
from feedline.runtime.locks import LOCK, folder_lock
from feedline.runtime.threads import pause
from feedline.store.location import RemoteFolder
from feedline.store.manifest import Shard, damaged
from feedline.store.mapped import Mapped
from feedline.store.shard import map_shard, verify_shard
from feedline.tables.base import Table
from feedline.tables.chunked import overlaps
from feedline.tables.combined import Stacked

DEFAULT_CACHE_MB = 8192
FETCHERS = 4
# A download has a locked folder, named by its bytes and its shard. Its file there claims the room.
DOWNLOAD = ".download"
PARTIAL = "partial"


def shard_cache_bytes() -> int:
    megabytes = os.environ.get("FEEDLINE_SHARD_CACHE_MB") or str(DEFAULT_CACHE_MB)
    if not megabytes.isdecimal():
        raise ValueError(f"FEEDLINE_SHARD_CACHE_MB must be a whole number, not {megabytes!r}")
    return int(megabytes) << 20


class RemoteShards(Stacked):
    """A table over the shards of a store at a URL, which fetches the next shards ahead of use."""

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

    def by_part(self, rows: Int64Array) -> Iterator[tuple[Table, Int64Array, Int64Array]]:
        touched = np.unique(self.starts.searchsorted(rows, side="right") - 1).tolist()
        in_file_order = len(rows) > 1 and (rows[1:] > rows[:-1]).all() and len(touched) <= 2
        following = range(touched[-1] + 1, len(self._shards))[:FETCHERS] if in_file_order else ()
        self._cache.fetch_ahead(self._shards[part] for part in (*touched[1:], *following))
        if len(touched) > 64 and sum(self._shards[p].bytes for p in touched) > self._cache.limit:
            warnings.warn(
                "these rows lie in more shards than the local cache holds, so each batch fetches "
                "them again. Use order=fl.by_block(...), or raise FEEDLINE_SHARD_CACHE_MB.",
                stacklevel=1,
            )
        return super().by_part(rows)

    def read(self, start: int, stop: int, names: Sequence[str]) -> Iterator[Chunk]:
        for part, first, end in overlaps(self.starts, start, stop):
            following = range(part + 1, len(self._shards))[:FETCHERS]
            self._cache.fetch_ahead(self._shards[p] for p in following if self.starts[p] < stop)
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
        self._fetching: set[Shard] = set()  # those wanted, and those under way
        self._fetchers = 0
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

    def fetch_ahead(self, shards: Iterable[Shard]) -> None:
        """As many of the first as fit into half the cache: more would push out what is in use."""
        with self._lock:
            room = self.limit // 2 - sum(shard.bytes for shard in self._fetching)
            for shard in shards:
                if shard in self._fetching:
                    continue
                if (room := room - shard.bytes) < 0:
                    return
                if shard in self.mapped:
                    continue
                self._fetching.add(shard)
                self._wanted.append(shard)
                if self._fetchers < FETCHERS:
                    self._fetchers += 1
                    # A daemon, unlike a pool's thread: exit must not wait for an unneeded download.
                    threading.Thread(target=self._fetch_wanted, daemon=True).start()

    def _fetch_wanted(self) -> None:
        while True:
            with self._lock:
                if not self._wanted:
                    self._fetchers -= 1
                    return
                shard = self._wanted.popleft()
            with suppress(Exception):  # whoever needs the shard tries again, and gets the error
                self.open(shard)
            with self._lock:
                self._fetching.remove(shard)

    def _map(self, shard: Shard) -> Chunk:
        self._copies.mkdir(0o700, parents=True, exist_ok=True)  # the store may be private
        copy = self._copies / shard.file
        work = self._copies / f"{DOWNLOAD}-{shard.bytes}-{shard.file}"
        while (chunk := self._map_copy(copy, shard)) is None:
            # One download of a shard on a machine, so that ranks share its copy.
            with folder_lock(work, wait=True):
                try:
                    if (chunk := self._map_copy(copy, shard)) is not None:
                        return chunk
                    return self._fetched(shard, work / PARTIAL, copy)
                except (OSError, StoreError):
                    if work.is_dir():  # or else the cache was cleared meanwhile
                        raise
                finally:
                    _remove(work)
        return chunk

    def _fetched(self, shard: Shard, partial: Path, copy: Path) -> Chunk:
        while True:
            with folder_lock(self._copies, wait=True):
                copy.unlink(missing_ok=True)
                partial.unlink(missing_ok=True)
                if self._make_room(shard.bytes):
                    partial.touch()
                    break
            pause(0.05)
        self._download(shard, partial)
        with folder_lock(self._copies, wait=True):
            partial.replace(copy)
            return map_shard(copy, shard, *self._layout)

    def _map_copy(self, copy: Path, shard: Shard) -> Chunk | None:
        """None if the copy is missing or damaged, which says nothing about the store."""
        with suppress(FileNotFoundError, StoreError):
            os.utime(copy)
            return map_shard(copy, shard, *self._layout)
        return None

    def _make_room(self, needed: int) -> bool:
        """False if the downloads under way leave none."""
        claimed = 0
        for work in self._copies.glob(f"{DOWNLOAD}-*"):
            if (work / PARTIAL).exists():
                with folder_lock(work, wait=False) as abandoned:
                    if abandoned:
                        _remove(work)
                    else:
                        claimed += int(work.name.split("-")[1])
        if claimed and claimed + needed > self.limit:
            return False
        copies = [(path.stat(), path) for path in self._copies.glob("[!.]*")]
        excess = sum(status.st_size for status, _ in copies) + claimed + needed - self.limit
        for status, path in sorted(copies, key=lambda copy: copy[0].st_mtime_ns):
            if excess > 0:
                path.unlink()
                excess -= status.st_size
        return True

    def _download(self, shard: Shard, partial: Path) -> None:
        url = f"{self._folder}/{shard.file}"
        try:
            self._folder.download(shard.file, partial)
        except FileNotFoundError:
            raise damaged(url, "the shard is missing, or the store was replaced") from None
        verify_shard(partial, shard, url)
        sync_to_disk(partial)


def _remove(work: Path) -> None:
    """The lock goes last, since another may take up the folder as soon as it is gone."""
    (work / PARTIAL).unlink(missing_ok=True)
    (work / LOCK).unlink(missing_ok=True)
    with suppress(OSError):
        work.rmdir()
