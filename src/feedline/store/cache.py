"""Stores that are built once and kept in a cache folder."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from feedline.formats.base import Format
from feedline.runtime.cache_folder import cache_folder
from feedline.runtime.errors import StoreError
from feedline.store.location import LOCK, LocalFolder
from feedline.store.manifest import VERSION
from feedline.store.opening import Store, open_store
from feedline.store.writer import StoreWriter

ENTRY_NAME = re.compile(r".*-[0-9a-f]{24}")
# Downloads and copies of remote shards, beside the stores.
OTHER_ENTRIES = ("published", "shards")


class Entry(NamedTuple):
    path: Path
    bytes: int


def entry_path(label: str, key: Any, root: Path | None = None) -> Path:
    """The folder for `key`, which is JSON. `label` makes its name readable."""
    digest = hashlib.sha256(json.dumps([VERSION, key], sort_keys=True).encode()).hexdigest()
    readable = re.sub(r"[^A-Za-z0-9_.]+", "_", label).strip("._")[:40]
    return (root or cache_folder()) / f"{readable}-{digest[:24]}"


def cached_store(
    path: Path,
    origin: Any,
    fill: Callable[[StoreWriter], None],
    *,
    format: Format | None = None,
    checkpoint_seconds: float = float("inf"),
    bookmark_kind: str | None = None,
) -> Store:
    """The store at `path` if it was made from `origin`; else `fill` builds it, in one process."""
    if store := store_made_from(path, origin):
        return store
    writer = StoreWriter(
        path,
        origin=origin,
        if_exists="overwrite",
        restartable=True,
        checkpoint_seconds=checkpoint_seconds,
        format=format,
        bookmark_kind=bookmark_kind,
        wait=True,
    )
    with ExitStack() as stack:
        try:
            stack.enter_context(writer)
        except OSError as error:
            raise OSError(
                error.errno,
                f"cannot write to the cache folder {path.parent} ({error.strerror or error}). "
                "Set FEEDLINE_CACHE to a folder that can be written",
            ) from error
        if store := store_made_from(path, origin):  # built while this process waited
            return store
        fill(writer)
        return writer.commit()


def store_made_from(location: str | Path, origin: Any) -> Store | None:
    """The store at `location`, if it is whole and one write of `origin` made it."""
    with suppress(StoreError, NotADirectoryError):
        store = open_store(location)
        if store.manifest.origin == [json.loads(json.dumps(origin))]:
            return store
    return None


def entries(root: Path) -> Iterator[Entry]:
    """What feedline has put into the cache folder `root`, which may hold other things too."""
    for path in sorted(root.glob("*")):
        is_store = ENTRY_NAME.fullmatch(path.name) and (path / LOCK).exists()
        if path.is_dir() and not path.is_symlink() and (is_store or path.name in OTHER_ENTRIES):
            yield Entry(path, sum(f.stat().st_size for f in path.rglob("*") if f.is_file()))


def remove_entry(entry: Entry) -> bool:
    """Remove an entry unless it is being built. Processes that have opened it go on."""
    with suppress(StoreError), LocalFolder(entry.path).writing(wait=False):
        shutil.rmtree(entry.path)
        return True
    return False
