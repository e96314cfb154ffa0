"""Stores that are built once and kept in a cache folder."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from feedline.runtime.cache_folder import cache_folder
from feedline.runtime.errors import StoreError
from feedline.store.building import build_store
from feedline.store.location import LOCK, LocalFolder
from feedline.store.manifest import VERSION
from feedline.store.opening import Store
from feedline.store.source import RowSource

ENTRY_NAME = re.compile(r".*-[0-9a-f]{24}")
# Downloads and copies of remote shards, beside the stores.
OTHER_ENTRIES = ("published", "shards")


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
    return build_store(source, path, "overwrite", reuse=True, origin=origin, in_cache=True).store


def entries(root: Path) -> Iterator[CacheEntry]:
    """What feedline has put into the cache folder `root`, which may hold other things too."""
    for path in sorted(root.glob("*")):
        is_store = ENTRY_NAME.fullmatch(path.name) and (path / LOCK).exists()
        if path.is_dir() and not path.is_symlink() and (is_store or path.name in OTHER_ENTRIES):
            yield CacheEntry(path, sum(f.stat().st_size for f in path.rglob("*") if f.is_file()))


def remove_entry(entry: CacheEntry) -> bool:
    """Remove an entry unless it is being built. Processes that have opened it go on."""
    with suppress(StoreError), LocalFolder(entry.path).writing(wait=False):
        shutil.rmtree(entry.path)
        return True
    return False
