"""`fl.convert`: a source streamed into a store."""

import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from feedline.dataset import Dataset, stored
from feedline.formats.base import Format
from feedline.ingest.arrow_streams import ArrowStream
from feedline.ingest.origin import same_input, warn_of_other_options
from feedline.ingest.reading import open_source
from feedline.ingest.scanning import Scan, warn_of_skipped
from feedline.ingest.writing import writable_format, write
from feedline.runtime.arguments import checked_seed
from feedline.runtime.errors import WrongArgument
from feedline.sources.destinations import refuse_existing
from feedline.store.building import build_store
from feedline.store.claim import IfExists, check_destination, earlier_origins, if_exists_from
from feedline.store.location import Folder, Location, folder_at
from feedline.store.manifest import MANIFEST, read_manifest
from feedline.store.shuffle import ShuffledRows
from feedline.store.source import RowSource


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
    columns: str | Sequence[str] | None = None,
) -> Dataset:
    """Stream `source`, which is what `fl.read` takes or a Dataset, into the store `dest`.

    Memory is bounded, and readers see the old store or the new one, never a part. Started again
    after a kill, it keeps the finished shards. `overwrite` replaces a store. `append` adds rows,
    and reads them with the store's types. `shuffle` writes the rows in an order fixed by `seed`.
    `format`, `columns`, `threads`, `on_error`, `encoding` and `member` are those of `fl.read`.
    Returns the whole store, mapped.
    """
    if_exists = if_exists_from(overwrite, append)
    shuffle_seed = checked_seed(seed) if shuffle else None
    rows = open_source(
        source,
        format,
        threads=threads,
        on_error=on_error,
        encoding=encoding,
        member=member,
        columns=columns,
    )
    return write_store(rows, dest, if_exists, shuffle_seed)


def write_store(
    rows: RowSource, dest: Location, if_exists: IfExists, shuffle_seed: int | None = None
) -> Dataset:
    folder = folder_at(dest)
    if if_exists == "append":
        earlier = earlier_origins(folder, unfinished=False)
        if rows.repeatable:
            origin = rows.origin(earlier)
            if any(same_input(other, origin) for other in earlier):
                message = f"{folder} has the rows of these very files already, and gets them again"
                warnings.warn(message, stacklevel=3)
        rows = _in_types_of(folder, rows)
        if isinstance(rows, Scan):
            warn_of_other_options(earlier, rows.settings(), folder)
    if shuffle_seed is not None:
        rows = ShuffledRows(rows, shuffle_seed, folder)
    store, skipped = build_store(rows, dest, if_exists)
    warn_of_skipped(skipped)
    return stored(store)


def _in_types_of(folder: Folder, rows: RowSource) -> RowSource:
    check_destination(folder, "append")
    if folder.read(MANIFEST) is None:
        return rows
    schema = read_manifest(folder).schema
    if isinstance(rows, Scan):
        return rows.with_options(stored_schema=schema)
    return replace(rows, stored_schema=schema) if isinstance(rows, ArrowStream) else rows


def write_file(
    rows: RowSource, dest: str, format: str, if_exists: IfExists, shuffle_seed: int | None = None
) -> int:
    """Write one file of another format, by way of a temporary store. Returns the rows."""
    options = writable_format(format)
    if if_exists == "append":
        raise WrongArgument("only a store can be appended to")
    check_free(dest, format, if_exists)
    with tempfile.TemporaryDirectory(prefix="feedline-") as scratch:
        if rows.table and shuffle_seed is None:
            data = Dataset(rows.table)
        else:
            data = write_store(rows, scratch, "refuse", shuffle_seed)
        write(data, dest, options)
        return len(data)


def check_free(dest: str, kind: str, if_exists: IfExists) -> None:
    """Refuse a taken destination now, and not after long work. `kind` is "store" or a format."""
    if kind == "store":
        check_destination(folder_at(dest), if_exists)
    elif if_exists == "refuse":
        refuse_existing(dest)
