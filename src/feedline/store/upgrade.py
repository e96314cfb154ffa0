"""The upgrade of a manifest of version 1, which the releases 0.1 and 0.2 wrote."""

import hashlib
from dataclasses import replace
from typing import Any

from feedline.formats.remembered import Json
from feedline.sources.files import File
from feedline.sources.identity import FileIdentity

# Version 1 recorded every option, and version 2 leaves out those at their defaults.
_DEFAULTS = {"id_dtype": "int64", "max_line_bytes": 64 << 20, "scale": 1.0, "task": "tsp"}
_DEFAULTS |= dict.fromkeys(("multilabel", "binary", "value_first", "counted", "named"), False)
_END_BYTES = 1 << 16


def upgraded_manifest(old: dict[str, Any]) -> dict[str, Json]:
    """The manifest as version 2 has it. Its rows count as one write, and its columns are plain."""
    return old | {"appended_at": [], "origins": list(map(origin_in_version_2, old["origin"]))}


def origin_in_version_2(old: dict[str, Any] | None) -> dict[str, Json]:
    """Version 1 described a scan, some shards or generated tours, and `prepare` wrapped that."""
    recipe = dict(old or {})
    recipe |= recipe.pop("rows", {})
    files: list[dict[str, Any]] = [] if "tsp" in recipe else [{"path": "<rows>"}]
    reading = None
    if "shards" in recipe:
        files = [{"path": name, "version": name} for name in recipe.pop("shards")]
    if "sources" in recipe:
        files = list(map(_identity, recipe.pop("sources")))
        reading = {key: recipe.pop(key) for key in ("format", "encoding", "skip_errors")}
        chooses_dtype = recipe["feedline"] != "0.1.0" and reading["format"] in ("csv", "ratings")
        defaults = _DEFAULTS if chooses_dtype else _DEFAULTS | {"dtype": "float32"}
        options = recipe.pop("options").items()
        reading["options"] = {n: o for n, o in options if o not in (defaults.get(n), None, [])}
        reading["columns"] = recipe.pop("columns", [])
    for file, fingerprint in zip(files, recipe.pop("files", ()), strict=False):
        file["digest"] = fingerprint if file.get("version") else None
    dropped = ("feedline", "sha256", "names", "once")
    recipe = {key: kept for key, kept in recipe.items() if key not in dropped and kept is not None}
    return {"files": files, "side_files": [], "reading": reading, "recipe": recipe, "carried": []}


def identity_in_version_1(file: File, identity: FileIdentity) -> FileIdentity:
    """What version 1 would have recorded of `file`: its times, and a hash of its two ends."""
    if not file.repeatable:
        return identity
    ends = hashlib.sha256(file.head(_END_BYTES))
    if file.size and file.seekable:
        ends.update(file.between(max(file.size - _END_BYTES, 0), file.size))
    version = identity.version
    if not version and file.local_path:
        found = file.local_path.stat()
        version = f"{found.st_size}-{found.st_ino}-{found.st_mtime_ns}-{found.st_ctime_ns}"
    return replace(identity, version=version, digest=f"{file.size}-{ends.hexdigest()[:24]}")


def _identity(old: str | dict[str, Any]) -> dict[str, Any]:
    if isinstance(old, str):
        return {"path": old}
    form = "{size}-{inode}-{mtime_ns}-{ctime_ns}" if "inode" in old else "{size}-{version}"
    return {"path": old["path"], "member": old["member"], "version": form.format(**old)}
