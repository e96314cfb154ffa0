"""Which files a folder has had already, even if they were copied or downloaded again since."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

from feedline.ingest.scanning import Scan
from feedline.prepare.inputs import stores_behind
from feedline.runtime.threads import map_in_order
from feedline.sources.files import File
from feedline.store.source import RowSource

_END_BYTES = 1 << 16


def describe_day(source: RowSource, origin: Any, threads: int) -> dict[str, Any]:
    """JSON with the `origin` of the rows, and the fingerprint and name of each file or shard."""
    prints, names = [], []
    if isinstance(source, Scan):
        prints = list(map_in_order(_fingerprint, source.files, threads))
        names = [file.name for file in source.files]
    for store in stores_behind(source.table):
        prints += [f"{shard.bytes}-{shard.crc32}" for shard in store.manifest.shards]
        names += [f"{store.folder}/{shard.file}" for shard in store.manifest.shards]
    return {"rows": origin, "files": prints, "names": names}


def known_files(day: Mapping[str, Any], earlier: Iterable[Any]) -> list[str]:
    """The names of those files of `day` that are among the `earlier` days'."""
    prints: set[str] = set()
    places = []
    for other in earlier:
        if isinstance(other, dict):
            prints.update(other.get("files", ()))
            # Version 0.1 took no fingerprints, so its files are known by their place and times.
            places += [] if other.get("files") else _places(other.get("rows"))
    own = zip(day["names"], day["files"], _places(day["rows"]) or day["files"], strict=False)
    return [name for name, content, place in own if content in prints or place in places]


def _places(origin: Any) -> list[Any]:
    known = origin if isinstance(origin, dict) else {}
    return list(known.get("sources") or known.get("shards") or ())


def _fingerprint(file: File) -> str:
    """Of the size and both ends: hashing all of it would cost about as much as parsing it."""
    digest = hashlib.sha256(file.head(_END_BYTES))
    if file.size and file.seekable:
        digest.update(file.between(max(file.size - _END_BYTES, 0), file.size))
    return f"{file.size}-{digest.hexdigest()[:24]}"
