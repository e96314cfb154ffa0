"""A pass of fitting that saves its summaries now and then, and takes them up after a kill."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from typing import Any

from feedline.chunks import Chunk, chunk_rows
from feedline.errors import StoreError
from feedline.features.bundle import read_description, read_tables, save_bundle
from feedline.features.fitting import Fitting
from feedline.formats.base import Bookmark, Piece
from feedline.store.location import Folder
from feedline.threads import map_in_order

KIND = "checkpoint"
CHECKPOINT_SECONDS = 60.0
# Large vocabularies are slow to save, so they are saved less often.
WORK_PER_SAVING = 20


def add_all(
    fitting: Fitting,
    pieces_after: Callable[[Bookmark], Generator[Piece, None, None]],
    folder: Folder,
    origin: Any,
    threads: int,
) -> int:
    """Add all rows to `fitting`, and count them. `origin` says what is being fitted."""
    bookmark, rows = _take_up(fitting, folder, origin)
    seconds, ended = CHECKPOINT_SECONDS, False

    def until(deadline: float) -> Iterator[Chunk]:
        nonlocal bookmark, rows, ended
        for piece in pieces:
            bookmark, rows = piece.bookmark, rows + chunk_rows(piece.chunk)
            yield piece.chunk
            if bookmark is not None and time.monotonic() >= deadline:
                return
        ended = True

    with closing(pieces_after(bookmark)) as pieces:
        while True:
            for _ in map_in_order(fitting.add, until(time.monotonic() + seconds), threads):
                pass
            if ended:
                return rows
            start = time.monotonic()
            reached = {"origin": origin, "bookmark": bookmark, "rows": rows}
            save_bundle(folder, KIND, reached, fitting.export())
            seconds = max(CHECKPOINT_SECONDS, WORK_PER_SAVING * (time.monotonic() - start))


def _take_up(fitting: Fitting, folder: Folder, origin: Any) -> tuple[Any, int]:
    with suppress(StoreError):
        if (saved := read_description(folder, KIND)) and saved["origin"] == origin:
            fitting.merge(read_tables(folder, KIND, saved))
            return saved["bookmark"], saved["rows"]
    return None, 0
