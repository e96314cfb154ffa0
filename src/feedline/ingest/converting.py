"""`fl.convert`: a source streamed into a store."""

from __future__ import annotations

import shutil
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from feedline.dataset import Dataset, stored, table_of
from feedline.formats.base import Format
from feedline.ingest.origin import origin_of, same_but_for_hashes, unversioned
from feedline.ingest.reading import open_stores
from feedline.ingest.scanning import Scan, warn_of_skipped
from feedline.ingest.writing import writable_format, write
from feedline.runtime.arguments import checked_seed
from feedline.runtime.errors import WrongArgument
from feedline.sources.destinations import refuse_existing
from feedline.store.cache import cached_store, entry_path
from feedline.store.claim import IfExists, check_destination, earlier_origins, if_exists_from
from feedline.store.location import Folder, LocalFolder, Location, folder_at
from feedline.store.opening import Skipped, Store
from feedline.store.shuffle import add_shuffled
from feedline.store.writer import StoreWriter

Fill = Callable[[StoreWriter], None]


def convert(
    source: Any,
    dest: Location,
    format: str | Format | None = None,
    *,
    threads: int | None = None,
    overwrite: bool = False,
    append: bool = False,
    shuffle: bool = False,
    seed: int = 0,
    on_error: str = "raise",
    encoding: str = "utf-8",
    member: str | Sequence[str] | None = None,
) -> Dataset:
    """Stream what `fl.read` takes, or a Dataset, into the store `dest`, in bounded memory.

    Readers see the old store or the new one, never a part. Started again after a kill, it keeps
    the finished shards. `overwrite` replaces a store, and `append` adds rows of the same schema.
    `shuffle` writes the rows in an order fixed by `seed`. Returns the whole store, mapped.
    """
    if_exists = if_exists_from(overwrite, append)
    shuffle_seed = checked_seed(seed) if shuffle else None
    rows = opened(
        source, format, threads=threads, on_error=on_error, encoding=encoding, member=member
    )
    return write_store(rows, dest, if_exists, shuffle_seed)


def opened(source: Any, format: str | Format | None, **options: Any) -> Scan | Dataset:
    """The rows of a Dataset or of stores, or else a scan that has not started."""
    rows = source if isinstance(source, Dataset) else open_stores(source)
    return Scan(source, format, **options) if rows is None else rows


def write_store(
    source: Scan | Dataset,
    dest: Location,
    if_exists: IfExists,
    shuffle_seed: int | None = None,
) -> Dataset:
    fill: Fill
    folder = folder_at(dest)
    check_destination(folder, if_exists)
    if isinstance(source, Scan):
        earlier = earlier_origins(folder)
        origin = origin_of(source, earlier) | {"shuffle": shuffle_seed}
        restartable, format, fill = not unversioned(origin), source.format, source.fill
        kind = source.bookmark_kind
        if restartable and if_exists == "append":
            _warn_if_stored_already(folder, origin)
    else:
        table = table_of(source)
        origin, restartable, format, kind = {"shuffle": shuffle_seed}, False, None, None
        fill = lambda writer: writer.add_table(table)  # noqa: E731
    with StoreWriter(
        dest,
        origin=origin,
        if_exists=if_exists,
        restartable=restartable,
        format=format,
        bookmark_kind=kind,
    ) as writer:
        if shuffle_seed is None:
            fill(writer)
        elif isinstance(source, Dataset) and isinstance(table, Store):
            _shuffle_into(writer, lambda _: table, shuffle_seed, restartable)
        else:
            _shuffle_into(
                writer,
                lambda scratch: cached_store(
                    scratch, origin, fill, format=format, bookmark_kind=kind
                ),
                shuffle_seed,
                restartable,
            )
        store = writer.commit()
    warn_of_skipped(Skipped(store, writer.skipped_in_base))
    return stored(store)


def write_file(
    source: Scan | Dataset, dest: str, format: str, if_exists: IfExists, shuffle_seed: int | None
) -> int:
    """Write one file of another format, by way of a temporary store. Returns the rows."""
    options = writable_format(format)
    if if_exists == "append":
        raise WrongArgument("only a store can be appended to")
    if if_exists == "refuse":
        refuse_existing(dest)
    with tempfile.TemporaryDirectory(prefix="feedline-") as scratch:
        if isinstance(source, Scan) or shuffle_seed is not None:
            source = write_store(source, scratch, "refuse", shuffle_seed)
        write(source, dest, options)
        return len(source)


def _shuffle_into(
    writer: StoreWriter, in_order: Callable[[Path], Store], seed: int, restartable: bool
) -> None:
    """Two scratch copies lie in the store's folder meanwhile, or in the cache for a URL."""
    if isinstance(writer.folder, LocalFolder):
        scratch = writer.folder.path / ".shuffling"
    else:
        scratch = entry_path("shuffling", writer.folder.location)
    keep = False
    try:
        if not restartable:
            shutil.rmtree(scratch, ignore_errors=True)
        add_shuffled(writer, in_order(scratch / "rows"), seed, scratch / "runs")
    except (KeyboardInterrupt, OSError):
        keep = restartable
        raise
    finally:
        if not keep:
            shutil.rmtree(scratch, ignore_errors=True)


def _warn_if_stored_already(folder: Folder, origin: Any) -> None:
    if any(same_but_for_hashes(o, origin) for o in earlier_origins(folder, unfinished=False)):
        warnings.warn(
            f"{folder} has the rows of these very files already, and gets them again",
            stacklevel=4,
        )
