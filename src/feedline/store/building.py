"""The one way to build a store: reuse a finished one, or else resume, fill and commit."""

import time
import warnings
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple

from feedline.runtime.errors import StoreError
from feedline.runtime.threads import ThreadPool, pause, result_of
from feedline.store.claim import IfExists, check_destination, refuse_other_store
from feedline.store.journal import has_other_job
from feedline.store.location import Busy, Folder, Location, folder_at
from feedline.store.manifest import MANIFEST, Manifest, parse_manifest
from feedline.store.opening import Skipped, Store, open_store
from feedline.store.origin import Origin, remembered
from feedline.store.source import RowSource
from feedline.store.transaction import Transaction

# A writer that has just got the lock needs a moment to replace the journal of a killed one.
SETTLING_SECONDS = 0.5
# These mostly wait for a server.
SAMPLING_THREADS = 8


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
    origin: Origin | None = None,
    in_cache: bool = False,
) -> Built:
    """Write the rows of `source` to `dest`, going on where a killed write of them stopped.

    A store that has just these rows is kept, unless told to overwrite it without `reuse`. An append
    leaves out the files that the store has. `origin` identifies the rows where the caller knows
    more than `source` does. A process that is writing the same rows is waited for. `in_cache`
    waits for any other too, and spares the hashes that only an append needs.
    """
    folder, origin = folder_at(dest), origin or source.origin()
    keeps = reuse or if_exists == "refuse"
    while True:
        check_destination(folder, "overwrite" if reuse else if_exists)
        found = folder.read(MANIFEST)
        if found and keeps and (store := store_made_from(dest, origin)):
            return Built(store, Skipped(store))
        if found and if_exists == "refuse":
            refuse_other_store(folder)
        rows, new, base = source, origin, None
        if if_exists == "append":
            base = parse_manifest(found, str(folder)) if found else None
            new = origin.unseen(base.origins if base and base.shards else (), folder, rows.threads)
            if base and origin.files and not new.files:
                return _unchanged(folder, base)
            if base and _is_bare_header(base):
                base = None
            rows = source.for_append(base.schema if base else None, new)
        with ExitStack() as stack:
            _lock(stack, folder, new, in_cache)
            if folder.read(MANIFEST) == found:
                store = _write(folder, rows, new, base, hashed=not in_cache)
                earlier = sum(shard.rows for shard in base.skipped) if base else 0
                return Built(store, Skipped(store, earlier))
        # Another process has written meanwhile, perhaps these very rows.
        keeps = if_exists != "append"


def store_made_from(location: Location, origin: Origin) -> Store | None:
    """The store at `location`, if it is whole and one write of `origin` made it."""
    with suppress(StoreError, NotADirectoryError):
        store = open_store(location)
        first, *appended = store.manifest.origins
        if not appended and origin.matches(first):
            return store
    return None


def _is_bare_header(manifest: Manifest) -> bool:
    """Whether a CSV without records made the store, whose types then say nothing."""
    reading = remembered(manifest.origins)
    return not (manifest.shards or manifest.skipped) and bool(reading and reading.format == "csv")


def _unchanged(folder: Folder, manifest: Manifest) -> Built:
    warnings.warn(f"{folder} has the rows of this input already: none added.", stacklevel=5)
    store = Store(folder, manifest, lazy=True)
    return Built(store, Skipped(store, len(Skipped(store))))


def _lock(held: ExitStack, folder: Folder, origin: Origin, wait: bool) -> None:
    """Take the folder's lock. Without `wait`, only a writer of the same rows is waited for."""
    deadline = time.monotonic() + SETTLING_SECONDS
    while True:
        try:
            return held.enter_context(folder.writing(wait=wait))
        except Busy:
            if not origin.repeatable:
                raise
            if not has_other_job(folder, origin):
                deadline = time.monotonic() + SETTLING_SECONDS
            elif time.monotonic() > deadline:
                raise
        pause(0.05)


def _write(
    folder: Folder, rows: RowSource, origin: Origin, base: Manifest | None, *, hashed: bool
) -> Store:
    transaction = Transaction(folder, origin, rows.format, base, rows.bookmark_kind)
    with (
        transaction.writing(rows.threads, rows.checkpoint_seconds) as writer,
        ThreadPool(1) as pool,
    ):
        # Beside the scan, the files' pages are read from the disk only once.
        work = origin.hashed if rows.reads_here else partial(origin.sampled, SAMPLING_THREADS)
        hashing = pool.submit(work) if hashed else None
        rows.fill(writer)
        origin = result_of(hashing) if hashing else origin
        return transaction.commit(writer, origin, rows.appended_at, rows.sorted)
