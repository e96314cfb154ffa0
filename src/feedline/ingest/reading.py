"""`fl.read`: a source as a Dataset."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from feedline.dataset import Dataset, concat, rows_of, stored
from feedline.formats.base import Format
from feedline.ingest.arrow_streams import ArrowStream, is_arrow_stream
from feedline.ingest.origin import (
    changed_just_now,
    same_but_for_hashes,
)
from feedline.ingest.scanning import Scan, checked_columns, warn_of_skipped
from feedline.runtime.errors import WrongArgument
from feedline.runtime.urls import is_url
from feedline.sources.places import matches_of
from feedline.store.cache import cached_store, entry_path
from feedline.store.claim import earlier_origins
from feedline.store.location import LocalFolder, Location, folder_at
from feedline.store.opening import Skipped, Store, is_store, open_store
from feedline.store.source import RowSource


def read(
    source: Any,
    format: str | Format | None = None,
    *,
    cache: bool | Location = False,
    threads: int | None = None,
    on_error: str = "raise",
    encoding: str = "utf-8",
    member: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
) -> Dataset:
    """Read `source` into memory, or map it if it is a store.

    `source` is a path, list, glob, folder, URL or binary file object, or has `__arrow_c_stream__`,
    as data frames and query results do. `format` is a name, options such as
    `fl.Libsvm(multilabel=True)`, or None to recognise it. `columns` names those to read, among
    them the keys of folders such as `day=3`. `cache=True`, or a folder, keeps the rows in a store
    that later calls map at once. `threads` is by default all cores. A malformed record raises
    FormatError; `on_error="skip"` lists it in `data.skipped` instead. `encoding` is that of text,
    and `member` picks from a zip archive.

    >>> import io
    >>> read(io.BytesIO(b"1 3:0.5 7:1\\n0 2:1\\n"))
    Dataset(2 rows; label: float32, ids: int64[*], values: float32[*])
    """
    rows = open_source(
        source,
        format,
        threads=threads,
        on_error=on_error,
        encoding=encoding,
        member=member,
        columns=columns,
    )
    return load(rows, cache)


def open_source(
    source: Any,
    format: str | Format | None = None,
    *,
    columns: str | Sequence[str] | None = None,
    **options: Any,
) -> RowSource:
    """The rows of a Dataset, of stores or of an Arrow stream, or a scan that has not started."""
    wanted = checked_columns(columns)
    if not isinstance(source, Dataset):
        if is_arrow_stream(source):
            return ArrowStream(source, wanted)
        if not (parts := [stored(open_store(place)) for place in store_locations(source)]):
            return Scan.of(source, format, columns=wanted, **options)
        parts = [part.select(wanted) if wanted else part for part in parts]
        return rows_of(concat(parts) if len(parts) > 1 else parts[0])
    return rows_of(source.select(wanted) if wanted else source)


def store_locations(source: Any) -> list[Location]:
    """The stores that `source` names, or nothing if it names files."""
    sources: list[Any] = []
    for place in source if isinstance(source, list | tuple) else [source]:
        sources += (
            matches_of(os.fsdecode(place)) if isinstance(place, str | os.PathLike) else [place]
        )
    stores = [place for place in sources if is_store(place)]
    if 0 < len(stores) < len(sources):
        raise WrongArgument(
            f"{folder_at(stores[0])} is a store, but other sources are not. Read them apart, and "
            "join them with fl.concat."
        )
    return stores


def load(rows: RowSource, cache: bool | Location = False) -> Dataset:
    """Only files are cached, and only their skipped lines are news."""
    is_scan = isinstance(rows, Scan)
    caching = cache not in (False, None, "")
    if isinstance(rows, ArrowStream) and caching:
        raise WrongArgument(
            "an Arrow stream cannot be cached. Write it to a store with fl.convert."
        )
    if isinstance(rows, Scan) and caching:
        store = _cached(rows, cache)
        warn_of_skipped(Skipped(store))
        return stored(store)
    table, skipped = rows.collect()
    if is_scan:
        warn_of_skipped(skipped[0])
    return Dataset(table, *skipped)


def _cached(scan: Scan, cache: bool | Location) -> Store:
    """The scan's store in the cache. The rows of a changed file replace its earlier ones."""
    if not isinstance(cache, bool | str | os.PathLike):
        raise WrongArgument(f"cache must be True, False or a folder, not {cache!r}")
    if is_url(str(cache)):
        raise WrongArgument("the cache is a local folder. Write to a URL with fl.convert.")
    origin = scan.unhashed_origin()
    if streams := [source for source in origin["sources"] if isinstance(source, str)]:
        raise WrongArgument(
            f"{streams[0]} cannot be cached: it is a stream, or has no version that would show a "
            "change. Write it to a store with fl.convert."
        )
    root = None if isinstance(cache, bool) else Path(cache).expanduser()
    places = [[source["path"], source["member"]] for source in origin["sources"]]
    path = entry_path(os.path.basename(scan.files[0].name), [scan.settings(), places], root)
    earlier = earlier_origins(LocalFolder(path))
    # Once hashes have held for files that have been still for a while, their times are enough.
    still = not any(map(changed_just_now, origin["sources"]))
    for built in earlier:
        if same_but_for_hashes(built, origin) and _settled_mark(path, built).exists():
            return cached_store(path, scan, built)
    origin = scan.origin(earlier)
    store = cached_store(path, scan, origin)
    if still and any(origin["sha256"]):
        with suppress(OSError):  # a read-only cache hashes each time
            for stale in path.glob(".settled-*"):
                stale.unlink()
            _settled_mark(path, origin).touch()
    return store


def _settled_mark(path: Path, origin: Any) -> Path:
    return path / f".{entry_path('settled', origin, path).name}"
