"""`fl.read`: a source as a Dataset."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from feedline.columns.chunks import Schema
from feedline.dataset import Dataset, concat, stored
from feedline.formats.base import Format, conformed
from feedline.ingest.origin import (
    changed_just_now,
    origin_of,
    same_but_for_hashes,
    unhashed_origin,
    unversioned,
)
from feedline.ingest.scanning import Scan, warn_of_skipped
from feedline.runtime.errors import FormatError, WrongArgument
from feedline.runtime.urls import is_url
from feedline.sources.places import matches_of
from feedline.store.cache import cached_store, entry_path
from feedline.store.claim import earlier_origins
from feedline.store.location import LocalFolder, Location, folder_at
from feedline.store.opening import Skipped, Store, is_store, open_store
from feedline.tables.chunked import Chunked


def read(
    source: Any,
    format: str | Format | None = None,
    *,
    cache: bool | Location = False,
    threads: int | None = None,
    on_error: str = "raise",
    encoding: str = "utf-8",
    member: str | Sequence[str] | None = None,
) -> Dataset:
    """Read a path, list, glob, folder, URL or binary file object into memory, or map a store.

    `format` is a name, options such as `fl.Libsvm(multilabel=True)`, or None to recognise it.
    `cache=True`, or a folder, keeps the rows in a store that later calls map at once.
    A malformed record raises FormatError; `on_error="skip"` lists it in `data.skipped` instead.
    `member` picks from a zip archive.

    >>> import io
    >>> read(io.BytesIO(b"1 3:0.5 7:1\\n0 2:1\\n"))
    Dataset(2 rows; label: float32, ids: int64[*], values: float32[*])
    """
    if (data := open_stores(source)) is not None:
        return data
    scan = Scan(
        source, format, threads=threads, on_error=on_error, encoding=encoding, member=member
    )
    return load(scan, cache)


def open_stores(source: Any) -> Dataset | None:
    """The rows of a store, or of a list or glob of stores, and None for any other source."""
    parts = [stored(open_store(place)) for place in store_locations(source)]
    return concat(parts) if len(parts) > 1 else next(iter(parts), None)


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


def load(scan: Scan, cache: bool | Location = False) -> Dataset:
    if not isinstance(cache, bool | str | os.PathLike | None):
        raise WrongArgument(f"cache must be True, False or a folder, not {cache!r}")
    if is_url(str(cache)):
        raise WrongArgument("the cache is a local folder. Write to a URL with fl.convert.")
    if cache:
        store = _cached(scan, None if cache is True else Path(cache).expanduser())
        warn_of_skipped(Skipped(store))
        return stored(store)
    schema: Schema | None = None
    chunks = []
    skipped: list[FormatError] = []
    with closing(scan.pieces(kept_whole=True)) as pieces:
        for piece in pieces:
            schema = scan.widen(schema, piece)
            chunks.append(piece.chunk)
            skipped += piece.skipped
    assert schema is not None
    for number, chunk in enumerate(chunks):
        chunks[number] = conformed(scan.format, chunk, schema)
    warn_of_skipped(skipped)
    return Dataset(Chunked(chunks), skipped)


def _cached(scan: Scan, root: Path | None) -> Store:
    """The scan's store in the cache. The rows of a changed file replace its earlier ones."""
    origin = unhashed_origin(scan)
    if streams := unversioned(origin):
        raise WrongArgument(
            f"{streams[0]} cannot be cached: it is a stream, or has no version that would show a "
            "change. Write it to a store with fl.convert."
        )
    places = [[source["path"], source["member"]] for source in origin["sources"]]
    path = entry_path(os.path.basename(scan.files[0].name), [scan.settings(), places], root)
    earlier = earlier_origins(LocalFolder(path))
    # Once hashes have held for files that have been still for a while, their times are enough.
    still = not any(map(changed_just_now, origin["sources"]))
    for built in earlier:
        if same_but_for_hashes(built, origin) and _settled_mark(path, built).exists():
            return cached_store(path, built, scan.fill, format=scan.format)
    origin = origin_of(scan, earlier)
    store = cached_store(path, origin, scan.fill, format=scan.format)
    if still and any(origin["sha256"]):
        with suppress(OSError):  # a read-only cache hashes each time
            for stale in path.glob(".settled-*"):
                stale.unlink()
            _settled_mark(path, origin).touch()
    return store


def _settled_mark(path: Path, origin: Any) -> Path:
    return path / f".{entry_path('settled', origin, path).name}"
