"""Streams chunks into a store, which appears or changes in one step at the end."""

from __future__ import annotations

import json
import shutil
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from feedline.columns.chunks import (
    Chunk,
    Schema,
    chunk_bytes,
    chunk_rows,
    describe_schema,
    offset_groups,
    schema_of,
    slice_chunk,
)
from feedline.formats.base import Format, conformed
from feedline.runtime.errors import FormatError, StoreError
from feedline.runtime.threads import ThreadPool, result_of
from feedline.store.claim import IfExists, check_destination, sweep
from feedline.store.journal import JOURNAL, Journal, Run, saved_journal
from feedline.store.location import LocalFolder, Location, folder_at
from feedline.store.manifest import (
    MANIFEST,
    SHARD_NAME,
    VERSION,
    Manifest,
    Shard,
    name_in_place_of,
    new_shard_name,
    read_manifest,
)
from feedline.store.opening import Store
from feedline.store.shard import map_shard, write_shard

SHARD_BYTES = 64 << 20
# So many outrun a disk. Each holds the rows of one shard until they are written.
MOST_THREADS = 16
SHUFFLING = ".shuffling"
MOST_SKIPPED_IN_MEMORY = 100_000
# A cluster delivers shards faster than a checkpoint can be synced after each.
ADOPTED_SECONDS = 1.0


class StoreWriter:
    """Writes chunks into shards. Readers see no change until `commit`. Use it in a `with` block.

    `origin` is JSON that says what the rows are made from. If it says so completely, pass
    `restartable=True`: a write of the same origin that was killed is then taken up, and the
    caller goes on after `bookmark`. Slow producers set `checkpoint_seconds`, to lose little.
    Only a write with the same `bookmark_kind` is taken up. `format` makes chunks of different
    columns agree. Up to `threads` shards are stored at once, which changes nothing in them.
    """

    def __init__(
        self,
        dest: Location,
        *,
        origin: Any = None,
        if_exists: IfExists = "refuse",
        restartable: bool = False,
        checkpoint_seconds: float = float("inf"),
        format: Format | None = None,
        bookmark_kind: str | None = None,
        wait: bool = False,
        threads: int = 1,
    ) -> None:
        self.folder = folder_at(dest)
        self._origin = json.loads(json.dumps(origin))
        self._if_exists = if_exists
        self._restartable = restartable
        self._checkpoint_seconds = checkpoint_seconds
        self._format = format or Format()
        self._bookmark_kind = bookmark_kind
        self._wait = wait
        # With two, one writes a shard while the other waits for the disk or the upload of the last.
        self._threads = min(max(threads, 2), MOST_THREADS)
        self._storing: deque[Future[None]] = deque()
        self.schema: Schema | None = None
        self._pending: list[Chunk] = []
        self._pending_bytes = 0
        # The first shards are small, so that a short job too stores some while it makes others.
        self._shard_bytes = SHARD_BYTES // 4
        self._skipped: list[FormatError] = []
        self._committed = False

    def __enter__(self) -> Self:
        check_destination(self.folder, self._if_exists)
        with ExitStack() as stack:
            stack.enter_context(self.folder.writing(wait=self._wait))
            check_destination(self.folder, self._if_exists)
            self._found = self.folder.read(MANIFEST)
            appending = self._if_exists == "append" and self._found is not None
            self._base = read_manifest(self.folder) if appending else None
            onto = [shard.file for shard in self._base.shards[-1:]] if self._base else None
            job = {"version": VERSION, "origin": self._origin, "onto": onto}
            job["bookmarks"] = self._bookmark_kind
            self._journal = saved_journal(self.folder, job) if self._restartable else Journal(job)
            for run in self._journal.runs:
                self._widen(run.schema)
            self.bookmark = self._journal.bookmark
            stack.push(self._tidy_up)
            self._sweep_leftovers()
            self.folder.write(JOURNAL, self._journal.to_bytes())
            self._start_threads(stack)
            self._flushed_at = time.monotonic()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *raised: Any) -> None:
        self._cleanup.__exit__(*raised)

    @property
    def skipped_in_base(self) -> int:
        """How many skipped lines the store had before this append."""
        return sum(shard.rows for shard in self._base.skipped) if self._base else 0

    @property
    def shards_in_base(self) -> int:
        return len(self._base.shards) if self._base else 0

    def add(
        self, chunk: Chunk, *, bookmark: Any = None, skipped: Sequence[FormatError] = ()
    ) -> None:
        """Take `chunk` without a copy. `bookmark` is JSON from which the caller could go on."""
        # A column that some rows lack takes room for them too, once they are joined.
        if gained := len(chunk.keys() - (self.schema or chunk).keys()):
            self._pending_bytes += 8 * gained * sum(map(chunk_rows, self._pending))
            if self._pending_bytes > SHARD_BYTES:
                self._flush(self.bookmark)
        self._widen(schema_of(chunk))
        rows = chunk_rows(chunk)
        size = chunk_bytes(chunk) + 8 * rows * (len(self.schema or ()) - len(chunk))
        step = max(1, -(-rows // max(round(size / SHARD_BYTES), 1)))  # equal parts of a large chunk
        for start in range(0, rows, step):
            if self._pending_bytes >= SHARD_BYTES // 2 and size >= SHARD_BYTES // 2:
                self._flush(None if start else self.bookmark)
            piece = slice_chunk(chunk, start, min(start + step, rows)) if step < rows else chunk
            self._pending.append(piece)
            self._pending_bytes += size * chunk_rows(piece) // rows
        self._skipped += skipped
        self.bookmark = bookmark
        if (
            max(self._pending_bytes, size) >= self._shard_bytes
            or len(self._skipped) >= MOST_SKIPPED_IN_MEMORY
            or time.monotonic() - self._flushed_at >= self._checkpoint_seconds
        ):
            self._flush(bookmark)

    def skip(self, lines: Sequence[FormatError]) -> None:
        """List lines that were skipped, where no chunk comes with them."""
        self._skipped += lines
        if len(self._skipped) >= MOST_SKIPPED_IN_MEMORY:
            self._flush(None)

    def adopt(self, runs: Sequence[Run], *, bookmark: Any = None) -> None:
        """Take shards that a `PartWriter` has stored in this folder as the next rows."""
        if self._pending:
            self._flush(None)
        self._wait_until_stored()
        for run in runs:
            self._widen(run.schema)
            self._journal.record(run)
            self._shards_begun += len(run.shards)
        self.bookmark = bookmark
        if time.monotonic() - self._flushed_at >= ADOPTED_SECONDS:
            self._flush(bookmark)

    def commit(self) -> Store:
        self._flush(self.bookmark)
        self._wait_until_stored()
        manifest = self._manifest()
        # Without a lock, as on object storage, another writer may have come between.
        sizes, files = self.folder.sizes(), manifest.shards + manifest.skipped
        if self.folder.read(MANIFEST) != self._found or any(s.file not in sizes for s in files):
            raise StoreError(
                f"{self.folder}: the store was changed by another process during this "
                "write, or has lost shards. Nothing of this write was kept."
            )
        self.folder.write(MANIFEST, manifest.to_bytes())
        self._committed = True
        sweep(self.folder, {shard.file for shard in files})
        if isinstance(self.folder, LocalFolder):  # an interrupted shuffle may have left this
            shutil.rmtree(self.folder.path / SHUFFLING, ignore_errors=True)
        # An append must not take the time to map all earlier shards.
        return Store(self.folder, manifest, lazy=self._base is not None)

    def _start_threads(self, stack: ExitStack) -> None:
        self._pool = stack.enter_context(ThreadPool(self._threads))
        self._shards_begun = self._journal.shard_count
        self._skipped_begun = len(self._journal.skipped)

    def _widen(self, found: Schema) -> None:
        if self.schema is not None and found != self.schema:
            found = self._format._widen(self.schema, found)
        if found != self.schema:
            self.schema = found
            if self._base and not set(found) <= set(self._base.schema):
                raise self._other_schema(found, self._base)

    def _other_schema(self, found: Schema, base: Manifest) -> ValueError:
        return ValueError(
            f"cannot append the columns ({describe_schema(found)}) to {self.folder}, "
            f"which has ({describe_schema(base.schema)}). Read with the options that it was made "
            "with, or write another store."
        )

    def _flush(self, bookmark: Any) -> None:
        """Hand the pending rows to a thread, once one is free."""
        self._wait_until_stored(but=self._threads - 1)
        self._shard_bytes = min(SHARD_BYTES, self._shard_bytes + self._pending_bytes // 8)
        pending, skipped = self._pending, self._skipped
        self._pending, self._pending_bytes, self._skipped = [], 0, []
        names = (
            new_shard_name(*self._numbers_of(self._shards_begun)),
            new_shard_name(self._skipped_begun, skipped=True),
        )
        self._shards_begun += bool(pending)
        self._skipped_begun += bool(skipped)
        before = self._storing[-1] if self._storing else None
        job = pending, skipped, names, self.schema or {}, bookmark, before
        self._storing.append(self._pool.submit(self._store, *job))
        self._flushed_at = time.monotonic()

    def _wait_until_stored(self, but: int = 0) -> None:
        while self._storing and (len(self._storing) > but or self._storing[0].done()):
            result_of(self._storing[0])  # one that failed stays, so that nothing can follow it
            self._storing.popleft()

    def _store(
        self,
        chunks: list[Chunk],
        skipped: list[FormatError],
        names: tuple[str, str],
        schema: Schema,
        bookmark: Any,
        before: Future[None] | None,
    ) -> None:
        """Shards are stored side by side, but enter the journal in order and without a gap."""
        run = lines = None
        if chunks:
            chunks[:] = [conformed(self._format, chunk, schema) for chunk in chunks]
            run = Run(schema, offset_groups(chunks, schema), [self._write(names[0], chunks)])
        if skipped:
            lines = self._write(names[1], [_skipped_chunk(skipped)])
        if before:
            before.result()
        if run:
            self._journal.record(run)
        if lines:
            self._journal.record_skipped(lines)
        if self._restartable and bookmark is not None:
            self.folder.write(*self._journal.checkpoint(bookmark))

    def _write(self, name: str, chunks: list[Chunk]) -> Shard:
        """Empties `chunks`, so that their memory is free during the wait for the disk."""
        with self._creating(name) as path:
            shard = write_shard(path, chunks)
            chunks.clear()
        return shard

    def _numbers_of(self, shard: int) -> tuple[int, ...]:
        return (self.shards_in_base + shard,)

    def _creating(self, name: str) -> AbstractContextManager[Path]:
        return self.folder.creating(name)

    def _manifest(self) -> Manifest:
        """The store as it will be, with the shards rewritten that lack a later column."""
        base = self._base or Manifest(self.schema or {}, [], [], [], [])
        schema = base.schema
        if self._journal.runs and self.schema != schema:
            raise self._other_schema(self.schema or {}, base)
        shards = list(base.shards)
        groupings = [base.shared_offsets] if shards else []
        for run in self._journal.runs:
            if list(run.schema.items()) == list(schema.items()):
                shards += run.shards
                groupings.append(run.shared_offsets)
                continue
            for shard in run.shards:
                with (
                    self.folder.local_copy(shard.file) as path,
                    self._creating(name_in_place_of(shard)) as new_path,
                ):
                    chunk = map_shard(path, shard, run.schema, run.shared_offsets)
                    chunk = conformed(self._format, chunk, schema)
                    shards.append(write_shard(new_path, [chunk]))
                groupings.append(offset_groups([chunk], chunk))
        skipped, origin = base.skipped + self._journal.skipped, [*base.origin, self._origin]
        return Manifest(schema, _shared_in_all(groupings), shards, skipped, origin)

    def _sweep_leftovers(self) -> None:
        """Keep what the journal on disk names, and the store that is there, even a damaged one."""
        named = (self.folder.read(MANIFEST) or b"").decode(errors="replace")
        sweep(self.folder, {*self._journal.files, *SHARD_NAME.findall(named)})

    def _tidy_up(self, kind: type[BaseException] | None, *_: Any) -> None:
        if self._committed:
            return
        with suppress(OSError):  # the error that ended the write says more
            # Bad data would stop the same job again, so only an interrupted one is kept.
            interrupted = kind is not None and not issubclass(kind, ValueError | StoreError)
            job = self._journal.job
            self._journal = saved_journal(self.folder, job) if interrupted else Journal(job)
            self._sweep_leftovers()
            if self._journal.bookmark is None:
                self.folder.remove(JOURNAL)


def _skipped_chunk(skipped: list[FormatError]) -> Chunk:
    def text(values: list[str]) -> Any:
        return pa.array([v.encode(errors="replace").decode() for v in values], pa.large_string())

    return {
        "reason": text([line.reason for line in skipped]),
        "path": text([line.path for line in skipped]),
        "line": np.array([line.line or 0 for line in skipped], np.int64),
    }


def _shared_in_all(groupings: list[list[list[str]]]) -> list[list[str]]:
    """The groups of columns that stand together in every grouping."""
    shared = groupings[0] if groupings else []
    for grouping in groupings[1:]:
        place = {name: number for number, group in enumerate(grouping) for name in group}
        shared = [
            [name for name in group if place.get(name) == number]
            for group in shared
            for number in dict.fromkeys(place[name] for name in group if name in place)
        ]
    return [group for group in shared if len(group) > 1]
