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
    """Stream a source into a store, which `fl.read` then maps without parsing.

    Memory is bounded, and readers see the old store or the new one, never a part. The same call
    again keeps the finished shards after a kill, waits if it is still running, and maps the store
    once it is done. So every rank of a training script can make it.

    An append follows these rules:

    - **Options.** The format, its options and `columns` are the store's, where the call leaves them
      out or at their defaults. So is `delimiter` if the first line has it, and `encoding` unless
      the file starts as UTF-8. `on_error`, `member`, `query_file` and `tour_file` hold for one
      call.
    - **Types.** A cell that does not fit the store's type, or another set of columns, is refused.
      Times that need a finer unit give it to the whole column, which writes every shard again;
      in a CSV, times finer than a column of microseconds are refused.
    - **Meanings.** The ids of a pipeline mix neither with plain values nor with those of another
      fit, and times with a zone not with times without one.
    - **Known files** and stores are left out. So are copies under any name, known by a hash of
      their unpacked bytes, unless they lie in another partition folder such as `day=3`. Streams,
      views of a store and rows in memory are always added.
    - **Doubtful files** are refused: one that has grown, and one with the size and the first and
      last 64 KiB of a file that was not hashed whole. A write without `append` spares that second
      pass for files at a URL and on Ray.

    Args:
        source: What `fl.read` takes, or a Dataset.
        dest: The store's folder or URL.
        format: The format's name or options, or None to recognise it.
        threads: By default all cores. The rows and shards are the same with any number.
        overwrite: True replaces a store once the new one is complete, on every call. A file, or a
            folder that is no store, is never replaced.
        append: True adds the rows that the store lacks, or makes the store if there is none.
        shuffle: True writes the rows in a fully shuffled order. That needs room for two more copies
            meanwhile: in the store's folder, or in the cache folder for a URL.
        seed: The whole number that fixes the shuffled order.
        sort_by: One or more columns. The rows get the order of `Dataset.sort_by`, ties and gaps
            included, with the same need for room as a shuffle. In an append, both options order
            only the new rows.
        on_error: "raise" for a malformed record, or "skip" to list it in the store's `skipped`.
        encoding: The encoding of text.
        member: The names or globs to read from an archive.
        columns: The names of the columns to read. By default all.

    Returns:
        The dataset of the whole store, mapped.

    Examples:
        >>> import io, tempfile
        >>> events = io.BytesIO(b"user,time\\n2,10\\n1,30\\n1,20\\n")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     convert(events, folder, "csv", sort_by=["user", "time"])["time"].tolist()
        [20, 30, 10]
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
