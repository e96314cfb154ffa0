"""A pass of fitting that saves its summaries now and then, and goes on from them after a kill."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path

from feedline.columns.chunks import Chunk, chunk_rows
from feedline.features.bundle import read_bundle, save_bundle
from feedline.features.fitting import FitPass
from feedline.formats.base import Bookmark, Piece
from feedline.runtime.errors import StoreError
from feedline.runtime.threads import map_in_order
from feedline.store.location import LocalFolder
from feedline.store.origin import Origin

KIND = "checkpoint"
CHECKPOINT_SECONDS = 60.0
# Large vocabularies are slow to save, so they are saved less often.
WORK_PER_SAVING = 20


class Checkpoint:
    """The progress of `fitting`, which starts where an earlier run of the same `origin` stopped."""

    def __init__(self, fitting: FitPass, folder: Path, origin: Origin) -> None:
        self._fitting, self._folder, self._origin = fitting, LocalFolder(folder), origin
        self.bookmark: Bookmark = None
        self.rows = 0
        with suppress(StoreError, KeyError, TypeError):
            saved, tables = read_bundle(self._folder, KIND) or ({}, [])
            if saved and origin.matches(Origin.from_json(saved["origin"])):
                fitting.merge(tables)
                self.bookmark, self.rows = saved["bookmark"], saved["rows"]
        self._deadline = time.monotonic() + CHECKPOINT_SECONDS

    def advance(self, rows: int, bookmark: Bookmark) -> bool:
        """Count some more rows, and tell whether to `save` once `fitting` has them."""
        self.bookmark, self.rows = bookmark, self.rows + rows
        return bookmark is not None and time.monotonic() >= self._deadline

    def save(self) -> None:
        start = time.monotonic()
        reached = {"origin": self._origin.to_json(), "bookmark": self.bookmark, "rows": self.rows}
        save_bundle(self._folder, KIND, reached, self._fitting.export())
        now = time.monotonic()
        self._deadline = now + max(CHECKPOINT_SECONDS, WORK_PER_SAVING * (now - start))


def add_all(
    fitting: FitPass,
    pieces_after: Callable[[Bookmark], Generator[Piece, None, None]],
    checkpoint: Checkpoint,
    threads: int,
) -> int:
    """Add all rows to `fitting`, and count them."""
    ended = False

    def until_due() -> Iterator[Chunk]:
        nonlocal ended
        for piece in pieces:
            yield piece.chunk
            if checkpoint.advance(chunk_rows(piece.chunk), piece.bookmark):
                return
        ended = True

    with closing(pieces_after(checkpoint.bookmark)) as pieces:
        while True:
            for _ in map_in_order(fitting.add, until_due(), threads):
                pass
            if ended:
                return checkpoint.rows
            checkpoint.save()
