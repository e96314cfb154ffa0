"""Streams chunks into shards. They become part of a store only when a transaction commits."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

from feedline.columns.chunks import (
    Chunk,
    Schema,
    chunk_bytes,
    chunk_rows,
    offset_groups,
    schema_of,
    slice_chunk,
    with_meanings,
)
from feedline.columns.meaning import Meanings
from feedline.formats.base import Bookmark, Format
from feedline.runtime.errors import FormatError
from feedline.runtime.threads import ThreadPool, result_of
from feedline.store.journal import Journal, Run
from feedline.store.location import Folder
from feedline.store.manifest import Shard, new_shard_name
from feedline.store.schemas import common_schema, in_schema
from feedline.store.shard import write_shard
from feedline.store.skipped import skipped_as_rows

SHARD_BYTES = 64 << 20
# So many outrun a disk. Each holds the rows of one shard until they are written.
MOST_THREADS = 16
MOST_SKIPPED_IN_MEMORY = 100_000
# A cluster delivers shards faster than a checkpoint can be synced after each.
ADOPTED_SECONDS = 1.0


class StoreWriter:
    """Writes chunks into shards in `folder`, and lists them in `journal`. Use it in a `with` block.

    The caller goes on after `bookmark`, which the journal may have from an earlier attempt.
    `format` makes chunks of different columns agree, and `check` sees each change of the columns.
    Shards are numbered from `first_shard`, after the numbers `prefix`. `creating` makes a file.
    Up to `threads` shards are stored at once. Slow producers set `checkpoint_seconds`.
    """

    def __init__(
        self,
        folder: Folder,
        journal: Journal,
        format: Format,
        *,
        first_shard: int = 0,
        prefix: tuple[int, ...] = (),
        creating: Callable[[str], AbstractContextManager[Path]] | None = None,
        check: Callable[[Schema], object] = lambda schema: None,
        threads: int = 1,
        checkpoint_seconds: float = float("inf"),
    ) -> None:
        self.folder, self.journal, self.bookmark = folder, journal, journal.bookmark
        self.format, self._check = format, check
        self.first_shard, self._prefix = first_shard, prefix
        self._creating = creating or folder.creating
        self._restartable = journal.job.origin.repeatable
        self._checkpoint_seconds, self._flushed_at = checkpoint_seconds, time.monotonic()
        # With two, one writes a shard while the other waits for the disk or the upload of the last.
        self._threads = min(max(threads, 2), MOST_THREADS)
        self._pool = ThreadPool(self._threads)
        self._storing: deque[Future[None]] = deque()
        self._shards_begun, self._skipped_begun = len(journal.runs), len(journal.skipped)
        self._pending: list[Chunk] = []
        self._pending_bytes = 0
        # The first shards are small, so that a short job too stores some while it makes others.
        self._shard_bytes = SHARD_BYTES // 4
        self._skipped: list[FormatError] = []
        self.schema: Schema | None = None
        for run in journal.runs:
            self._widen(run.schema)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: Any) -> None:
        self._pool.__exit__(*raised)

    def add(
        self,
        chunk: Chunk,
        *,
        meanings: Meanings | None = None,
        bookmark: Bookmark = None,
        skipped: Sequence[FormatError] = (),
    ) -> None:
        """Take `chunk` without a copy. `bookmark` is JSON from which the caller could go on."""
        # A column that some rows lack takes room for them too, once they are joined.
        if gained := len(chunk.keys() - (self.schema or chunk).keys()):
            self._pending_bytes += 8 * gained * sum(map(chunk_rows, self._pending))
            if self._pending_bytes > SHARD_BYTES:
                self._flush(self.bookmark)
        self._widen(with_meanings(schema_of(chunk), meanings or {}))
        rows = chunk_rows(chunk)
        size = chunk_bytes(chunk) + 8 * rows * (len(self.schema or ()) - len(chunk))
        step = max(1, -(-rows // max(round(size / SHARD_BYTES), 1)))  # equal parts of a large chunk
        for start in range(0, rows, step):
            # A shard that is half full takes nothing that would make it too large.
            if self._pending_bytes >= max(SHARD_BYTES // 2, SHARD_BYTES - size):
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

    def adopt(self, runs: Sequence[Run], *, bookmark: Bookmark = None) -> None:
        """Take shards that another process has stored in this folder as the next rows."""
        if self._pending:
            self._flush(None)
        self._wait_until_stored()
        for run in runs:
            self._widen(run.schema)
        self.journal.runs += runs
        self._shards_begun += len(runs)
        self.bookmark = bookmark
        if time.monotonic() - self._flushed_at >= ADOPTED_SECONDS:
            self._flush(bookmark)

    def finish(self) -> None:
        """Return once the journal lists all rows that were added."""
        self._flush(self.bookmark)
        self._wait_until_stored()

    def _widen(self, found: Schema) -> None:
        if (schema := common_schema(self.format, self.schema, found)) is not self.schema:
            self._check(schema)
            self.schema = schema

    def _flush(self, bookmark: Bookmark) -> None:
        """Hand the pending rows to a thread, once one is free."""
        self._wait_until_stored(but=self._threads - 1)
        self._shard_bytes = min(SHARD_BYTES, self._shard_bytes + self._pending_bytes // 8)
        pending, skipped = self._pending, self._skipped
        self._pending, self._pending_bytes, self._skipped = [], 0, []
        names = (
            new_shard_name(*self._prefix, self.first_shard + self._shards_begun),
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
        bookmark: Bookmark,
        before: Future[None] | None,
    ) -> None:
        """Shards are stored side by side, but enter the journal in order and without a gap."""
        runs, lines = [], []
        if chunks:
            chunks[:] = [in_schema(self.format, chunk, schema) for chunk in chunks]
            runs = [Run(schema, offset_groups(chunks, schema), [self._write(names[0], chunks)])]
        if skipped:
            lines = [self._write(names[1], [skipped_as_rows(skipped)])]
        if before:
            before.result()
        self.journal.runs += runs
        self.journal.skipped += lines
        if self._restartable and bookmark is not None:
            self.folder.write(*self.journal.checkpoint(bookmark))

    def _write(self, name: str, chunks: list[Chunk]) -> Shard:
        with self._creating(name) as path:
            return write_shard(path, chunks)
