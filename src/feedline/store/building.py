"""The one way to build a store: reuse a finished one, or else resume, fill and commit."""

from __future__ import annotations

import json
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from feedline.runtime.errors import StoreError
from feedline.store.claim import IfExists, check_destination, earlier_origins, refuse_other_store
from feedline.store.location import Location, folder_at
from feedline.store.opening import Skipped, Store, open_store
from feedline.store.source import RowSource
from feedline.store.writer import StoreWriter


class Built(NamedTuple):
    """A finished store, and the lines that were skipped by the call that gave it."""

    store: Store
    skipped: Skipped


def build_store(
    source: RowSource,
    dest: Location,
    if_exists: IfExists,
    *,
    reuse: bool = False,
    origin: Any = None,
    in_cache: bool = False,
) -> Built:
    """Write the rows of `source` to `dest`, going on where a killed write of them stopped.

    With `reuse`, a store that has just these rows is kept, and `if_exists` speaks of any other.
    `origin` identifies the rows where the caller knows more than `source` does. `in_cache` waits
    for another process that is building the same store.
    """
    folder = folder_at(dest)
    check_destination(folder, "overwrite" if reuse else if_exists)
    repeatable = origin is not None or source.repeatable
    origin = source.origin(earlier_origins(folder)) if origin is None else origin

    def finished() -> Built | None:
        store = store_made_from(dest, origin) if reuse and repeatable else None
        return Built(store, Skipped(store, len(Skipped(store)))) if store else None

    if built := finished():
        return built
    if reuse and if_exists == "refuse":
        refuse_other_store(folder)
    writer = StoreWriter(
        dest,
        origin=origin,
        if_exists="overwrite" if reuse else if_exists,
        restartable=repeatable,
        checkpoint_seconds=source.checkpoint_seconds,
        format=source.format,
        bookmark_kind=source.bookmark_kind,
        wait=in_cache,
        threads=source.threads,
    )
    with ExitStack() as stack:
        try:
            stack.enter_context(writer)
        except OSError as error:
            if not in_cache:
                raise
            raise OSError(
                error.errno,
                f"cannot write to the cache folder {folder.location.rpartition('/')[0]} "
                f"({error.strerror or error}). Set FEEDLINE_CACHE to a folder that can be written",
            ) from error
        if built := finished():  # by another process, while this one waited
            return built
        source.fill(writer)
        store = writer.commit()
    return Built(store, Skipped(store, writer.skipped_in_base))


def store_made_from(location: Location, origin: Any) -> Store | None:
    """The store at `location`, if it is whole and one write of `origin` made it."""
    with suppress(StoreError, NotADirectoryError):
        store = open_store(location)
        if store.manifest.origin == [json.loads(json.dumps(origin))]:
            return store
    return None
