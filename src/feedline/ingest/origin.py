"""What a scan's rows depend on, so that a cache or a restart never serves stale ones."""

import hashlib
import time
from collections.abc import Iterable
from typing import Any, TypeAlias

from feedline.sources.files import File

# Some file systems keep times in steps of two seconds, so a newer file can change unnoticed.
COARSE_NANOSECONDS = 2 * 10**9

Origin: TypeAlias = dict[str, Any]


def with_hashes(origin: Origin, files: Iterable[File], earlier: Iterable[Any]) -> Origin:
    """`origin` with the hash of each file that changed just now.

    A file that was hashed for an `earlier` origin that is otherwise equal is hashed too, since
    only the hash can tell the two apart.
    """
    hashed = [changed_just_now(source) for source in origin["sources"]]
    for other in earlier:
        if same_but_for_hashes(other, origin):
            hashed = [now or bool(then) for now, then in zip(hashed, other["sha256"], strict=False)]
    pairs = zip(files, hashed, strict=True)
    return origin | {"sha256": [_content_hash(file) if wanted else None for file, wanted in pairs]}


def same_but_for_hashes(earlier: Any, origin: Origin) -> bool:
    return (
        isinstance(earlier, dict)
        and "sha256" in earlier
        and all(earlier.get(key) == value for key, value in origin.items() if key != "sha256")
    )


def changed_just_now(source: Any) -> bool:
    if isinstance(source, str):
        return False
    changed = max(source.get("mtime_ns", 0), source.get("ctime_ns", 0))
    return changed >= time.time_ns() - COARSE_NANOSECONDS


def _content_hash(file: File) -> str:
    assert file.local_path is not None  # only local files have such times
    with file.local_path.open("rb") as stored:
        return hashlib.file_digest(stored, "sha256").hexdigest()
