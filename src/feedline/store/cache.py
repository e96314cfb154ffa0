"""Stores that are built once and kept in a cache folder."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from feedline.runtime.atomic import PARTIAL_SUFFIX
from feedline.runtime.cache_folder import cache_folder
from feedline.runtime.errors import DestinationExists, StoreError
from feedline.runtime.locks import LOCK, folder_lock
from feedline.runtime.scratch import ARRAY_NAMES
from feedline.sources.files import File
from feedline.sources.published import DRIVE_IDS
from feedline.store.building import build_store
from feedline.store.location import LocalFolder
from feedline.store.manifest import SHARD_NAME
from feedline.store.opening import Store, holds_store, open_store
from feedline.store.origin import Origin
from feedline.store.remote import DOWNLOAD
from feedline.store.source import RowSource
from feedline.version import __version__

ENTRY_NAME = re.compile(r".*-[0-9a-f]{24}")
REMOVED = ".removed-"


class CacheEntry(NamedTuple):
    """One folder that feedline has put into the cache, and its size."""

    path: Path
    bytes: int


def entry_path(label: str, key: object, root: Path | None = None) -> Path:
    """The folder for `key`, which is JSON. `label` makes its name readable."""
    readable = re.sub(r"[^A-Za-z0-9_.]+", "_", label).strip("._")[:40]
    return (root or cache_folder()) / f"{readable}-{_digest(key)}"


def cached_store(path: Path, source: RowSource, origin: Origin | None = None) -> Store:
    """The store at `path` if it has the rows of `source`; else one process builds it."""
    origin = origin or source.origin()
    # An entry that is cleared between two looks at it seems to be no store.
    with suppress(DestinationExists):
        return _built(path, source, origin)
    return _built(path, source, origin)


def cached_files(path: Path, source: RowSource) -> Store:
    """As `cached_store`, for rows that another release may read differently from the same files.

    Files that were new when the store was built are known by their hashes. Once those have held
    for files that are no longer new, a mark says that their versions are enough.
    """
    origin = source.origin().with_recipe(feedline=__version__)
    with suppress(StoreError, NotADirectoryError):
        store = open_store(path)
        if store.manifest.origins == (origin,) or _mark(store, path, origin).exists():
            return store
    with suppress(OSError):  # the build says what is wrong with the folder
        path.mkdir(parents=True, exist_ok=True)
        _close_to_others(path, origin.at_hand.values())
    store = cached_store(path, source, origin)
    if store.manifest.origins != (origin,):
        with suppress(OSError):  # a read-only cache hashes each time
            _mark(store, path, origin).touch()
    return store


def _close_to_others(entry: Path, files: Iterable[File]) -> None:
    """Take from the entry's folder the rights of those who cannot read all of `files`."""
    own = entry.stat()
    mode, around = own.st_mode, set(entry.resolve().parents)
    for file in files:
        if file.local_path is None:  # it may have taken this user's credentials
            mode &= ~0o077
            continue
        path = file.local_path.resolve()
        for place in {path, *path.parents} - around:
            found = place.stat()
            allowed = found.st_mode >> 2 if place == path else found.st_mode  # to read, or to enter
            if not allowed & 0o001:
                mode &= ~0o007 if allowed & 0o010 and found.st_gid == own.st_gid else ~0o077
    entry.chmod(mode)


def _built(path: Path, source: RowSource, origin: Origin) -> Store:
    try:
        return build_store(
            source, path, "overwrite", reuse=True, origin=origin, in_cache=True
        ).store
    except OSError as error:
        nearest = next(folder for folder in (path, *path.parents) if os.path.exists(folder))
        if nearest.is_dir() and os.access(nearest, os.W_OK, effective_ids=True):
            raise
        raise OSError(
            error.errno,
            f"cannot write to the cache folder {path.parent} ({error.strerror or error}). "
            "Set FEEDLINE_CACHE to a folder that can be written",
        ) from error


def _mark(store: Store, path: Path, origin: Origin) -> Path:
    return path / f".settled-{_digest([origin.to_json(), store.manifest.origins[0].to_json()])}"


def _digest(key: object) -> str:
    # The 1 keeps the names that the entries of earlier releases have.
    return hashlib.sha256(json.dumps([1, key], sort_keys=True).encode()).hexdigest()[:24]


def entries(root: Path) -> Iterator[CacheEntry]:
    """What feedline has put into the cache folder `root`, which may hold other things too."""
    for path in sorted(root.glob("*")):
        if path.is_dir() and not path.is_symlink() and _is_ours(path):
            yield CacheEntry(path, _bytes_under(path))


def remove_entry(entry: CacheEntry) -> bool:
    """Remove an entry unless it is being built. Processes that have opened it go on."""
    # It leaves its place in one step, so that nobody finds half of it.
    removed = entry.path.with_name(f"{REMOVED}{uuid.uuid4().hex[:24]}")
    with folder_lock(entry.path, wait=False) as locked:
        if not locked:
            return False
        entry.path.rename(removed)
    # NFS keeps a file that is mapped under another name. A later call removes what stays.
    shutil.rmtree(removed, ignore_errors=True)
    return True


def _is_ours(path: Path) -> bool:
    """Whether feedline made this folder. A user's folder may have the name of one of ours."""
    folder = LocalFolder(path)
    if ENTRY_NAME.fullmatch(path.name):
        known = path.name.startswith((REMOVED, "shuffling-")) or ARRAY_NAMES in folder.names()
        return known or holds_store(folder)
    if path.name not in ("published", "shards") or not (names := set(folder.names())):
        return False
    if path.name == "shards":
        return all(n == LOCK or n.startswith(DOWNLOAD) or SHARD_NAME.fullmatch(n) for n in names)
    return all(n == LOCK or n in DRIVE_IDS or n.endswith(PARTIAL_SUFFIX) for n in names)


def _bytes_under(path: Path) -> int:
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(FileNotFoundError):  # another process is at work here
                total += os.path.getsize(os.path.join(folder, name))
    return total
