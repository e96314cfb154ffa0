"""What a scan's rows depend on, so that a cache or a restart never serves stale ones."""

import dataclasses
import hashlib
import json
import time
import warnings
from collections.abc import Iterable
from typing import Any, TypeAlias

from feedline.formats.registry import FORMATS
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
        if same_input(other, origin):
            hashed = [now or bool(then) for now, then in zip(hashed, other["sha256"], strict=False)]
    pairs = zip(files, hashed, strict=True)
    return origin | {"sha256": [_content_hash(file) if wanted else None for file, wanted in pairs]}


def same_input(earlier: Any, origin: Any) -> bool:
    """Whether both read the same files with the same options, in whatever versions of feedline.

    That keeps a finished result finished. It does not promise equal rows, as a cache needs.
    """
    if not (_is_of_scan(earlier) and _is_of_scan(origin)):
        return bool(earlier == origin)
    hashes = zip(earlier.get("sha256", ()), origin.get("sha256", ()), strict=False)
    if any(then and now and then != now for then, now in hashes):
        return False
    then, now = chosen_options(earlier), chosen_options(origin)
    if earlier["feedline"] == "0.1.0" and earlier["options"].get("dtype") == "float32":
        # That version recorded its default as if it had been given.
        then, now = ({"dtype": "float32"} | options for options in (then, now))
    others = (earlier.keys() | origin.keys()) - {"feedline", "options", "sha256"}
    return then == now and all(earlier.get(key) == origin.get(key) for key in others)


def chosen_options(origin: Origin) -> dict[str, Any]:
    """The format's options that differ from its defaults, which any later option has."""
    fields = dataclasses.fields(FORMATS[origin["format"]]) if origin["format"] in FORMATS else ()
    defaults = {field.name: field.default for field in fields}
    return {
        name: option
        for name, option in origin["options"].items()
        if option not in (defaults.get(name), None, [])
    }


def warn_of_other_options(earlier: Iterable[Any], settings: Origin, store: object) -> None:
    """Compare an append's options with those that first wrote this format to the store.

    It is no error, since files that are spelled otherwise need other options.
    """
    alike = (o for o in earlier if _is_of_scan(o) and o["format"] == settings["format"])
    if (first := next(alike, None)) is None:
        return
    then, now = chosen_options(first), chosen_options(settings)
    hexed, hexing = ({name.casefold() for name in o.get("hex", ())} for o in (then, now))
    differing = {n for n in ("scale", "fill") if then.get(n) != now.get(n)}
    differing |= {"hex"} if hexed != hexing else set()
    differing |= {"thousands"} if then.get("thousands") and not now.get("thousands") else set()
    differing |= {"missing"} if set(then.get("missing", ())) - {*now.get("missing", ())} else set()
    for name in sorted(differing):
        was = f"with {name}={json.dumps(then[name])}" if name in then else f"without {name}="
        found = f"{store} was written {was}, unlike these files"
        warnings.warn(f"{found}, so equal cells may give other values.", stacklevel=4)


def _is_of_scan(origin: Any) -> bool:
    return isinstance(origin, dict) and {"feedline", "format", "options"} <= origin.keys()


def same_but_for_hashes(earlier: Any, origin: Origin) -> bool:
    """Whether this very version of feedline made `earlier`, with the same files and options."""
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
