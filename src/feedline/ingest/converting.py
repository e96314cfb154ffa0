"""`fl.convert`: a source streamed into a store."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeAlias

from feedline.dataset import Dataset, stored
from feedline.formats.base import Format
from feedline.formats.remembered import Reading
from feedline.ingest.reading import open_source
from feedline.ingest.scanning import checked_columns, warn_of_skipped
from feedline.ingest.writing import writable_format, write
from feedline.runtime.arguments import checked_seed
from feedline.runtime.errors import StoreError, WrongArgument
from feedline.sources.destinations import refuse_existing
from feedline.store.building import build_store
from feedline.store.claim import IfExists, check_destination, if_exists_from, refuse_other_store
from feedline.store.location import Folder, Location, folder_at
from feedline.store.manifest import read_manifest
from feedline.store.origin import remembered
from feedline.store.shuffle import ShuffledRows
from feedline.store.sorting import SortedRows
from feedline.store.source import RowSource

# Takes rows, and the folder of the store that they go to.
Reorder: TypeAlias = Callable[[RowSource, Folder], RowSource]


def convert(
    source: object,
    dest: Location,
    format: str | Format | None = None,
    *,
    threads: int | None = None,
    overwrite: bool = False,
    append: bool = False,
    shuffle: bool = False,
    seed: int = 0,
    sort_by: str | Sequence[str] | None = None,
    on_error: str = "raise",
    encoding: str = "utf-8",
    member: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
) -> Dataset:
    """Stream `source`, which is what `fl.read` takes or a Dataset, into the store `dest`.

    Memory is bounded, and readers see the old store or the new one, never a part. The same call
    again keeps the finished shards after a kill, waits if it is still running, and maps the store
    once it is done. `overwrite` replaces a store. `append` adds the files that the store lacks,
    read with its types and options. `shuffle` writes the rows in an order fixed by `seed`, and
    `sort_by` in that of `Dataset.sort_by` for these columns.
    `format`, `columns`, `threads`, `on_error`, `encoding` and `member` are those of `fl.read`.
    Returns the whole store, mapped.
    """
    if_exists = if_exists_from(overwrite, append)
    reorder = reordering(shuffle, seed, sort_by)
    rows = open_source(
        source,
        format,
        threads=threads,
        on_error=on_error,
        encoding=encoding,
        member=member,
        columns=columns,
        like=reading_of(dest) if append else None,
    )
    return write_store(rows, dest, if_exists, reorder)


def reordering(
    shuffle: bool,
    seed: int,
    sort_by: str | Sequence[str] | None,
    sorted_rows: type[SortedRows] = SortedRows,
) -> Reorder | None:
    """What puts rows in the order that these arguments of `convert` ask for, if any."""
    names = checked_columns(sort_by, "sort_by")
    if shuffle and names:
        raise WrongArgument("pass shuffle=True or sort_by, not both")
    if names:
        return partial(sorted_rows, names=names)
    return partial(ShuffledRows, seed=checked_seed(seed)) if shuffle else None


def write_store(
    rows: RowSource, dest: Location, if_exists: IfExists, reorder: Reorder | None = None
) -> Dataset:
    store, skipped = build_store(
        reorder(rows, folder_at(dest)) if reorder else rows, dest, if_exists
    )
    warn_of_skipped(skipped)
    return stored(store)


def reading_of(dest: Location) -> Reading | None:
    """How the store at `dest` read its files, or None if it read none."""
    with suppress(StoreError, NotADirectoryError):  # the append itself says what is wrong
        return remembered(read_manifest(folder_at(dest)).origins)
    return None


def write_file(
    rows: RowSource, dest: str, format: str, if_exists: IfExists, reorder: Reorder | None = None
) -> int:
    """Write one file of another format, by way of a temporary store. Returns the rows."""
    options = writable_format(format)
    if if_exists == "append":
        raise WrongArgument("only a store can be appended to")
    check_free(dest, format, if_exists)
    with tempfile.TemporaryDirectory(prefix="feedline-") as scratch:
        if rows.table and not reorder:
            data = Dataset(rows.table)
        else:
            data = write_store(rows, scratch, "refuse", reorder)
        write(data, dest, options)
        return len(data)


def check_free(dest: str, kind: str, if_exists: IfExists) -> None:
    """Refuse a taken destination now, and not after long work. `kind` is "store" or a format."""
    if kind == "store":
        check_destination(folder_at(dest), if_exists)
        if if_exists == "refuse":
            refuse_other_store(folder_at(dest))
    elif if_exists == "refuse":
        refuse_existing(dest)
