"""Stores that are built once and kept in a cache folder."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from feedline.runtime.cache_folder import cache_folder
from feedline.runtime.errors import DestinationExists
from feedline.runtime.locks import folder_lock
from feedline.runtime.urls import causes
from feedline.store.building import build_store
from feedline.store.location import LocalFolder
from feedline.store.manifest import VERSION
from feedline.store.opening import Store, holds_store
from feedline.store.source import RowSource

ENTRY_NAME = re.compile(r".*-[0-9a-f]{24}")
# Downloads and copies of remote shards, beside the stores.
OTHER_ENTRIES = ("published", "shards")
REMOVED = ".removed-"


class CacheEntry(NamedTuple):
    """One folder that feedline has put into the cache, and its size."""

    path: Path
    bytes: int


def entry_path(label: str, key: Any, root: Path | None = None) -> Path:
    """The folder for `key`, which is JSON. `label` makes its name readable."""
    digest = hashlib.sha256(json.dumps([VERSION, key], sort_keys=True).encode()).hexdigest()
    readable = re.sub(r"[^A-Za-z0-9_.]+", "_", label).strip("._")[:40]
    return (root or cache_folder()) / f"{readable}-{digest[:24]}"


def cached_store(path: Path, source: RowSource, origin: Any = None) -> Store:
    """The store at `path` if it has the rows of `source`; else one process builds it."""
    build = partial(
        build_store, source, path, "overwrite", reuse=True, origin=origin, in_cache=True
    )
    try:
        return build().store
    except OSError as error:
        # An entry that is cleared between two looks at it seems to be no store.
        if not any(isinstance(cause, DestinationExists) for cause in causes(error)):
            raise
    return build().store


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
    if not ENTRY_NAME.fullmatch(path.name):
        return path.name in OTHER_ENTRIES
    return path.name.startswith(REMOVED) or holds_store(LocalFolder(path))


def _bytes_under(path: Path) -> int:
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(FileNotFoundError):  # another process is at work here
                total += os.path.getsize(os.path.join(folder, name))
    return total
