"""manifest.json: the list of a store's shards. Nothing in it is trusted until it is checked."""

import json
import re
import uuid
import zlib
from collections import deque
from collections.abc import Mapping
from operator import itemgetter
from typing import Any, NamedTuple

from feedline.columns.chunks import Schema
from feedline.columns.serialization import checked_count, schema_from_json, schema_to_json
from feedline.formats.remembered import Json
from feedline.runtime.errors import StoreError
from feedline.store.location import MANIFEST as MANIFEST
from feedline.store.location import Folder
from feedline.store.origin import Origin, with_carried
from feedline.store.upgrade import upgraded_manifest

KIND = "feedline store"
VERSION = 2
_CHECKED_KEYS = ("rows", "schema", "shared_offsets", "shards", "skipped", "appended_at")

# Shards hold the rows. The lines that were skipped are kept the same way, under another suffix.
_STEM = r"(?:\d{6,}-){1,3}[0-9a-f]{16}"
SHARD_NAME = re.compile(rf"(part-{_STEM}\.arrow|skipped-{_STEM}\.ipc)")


class Shard(NamedTuple):
    """One Arrow file of a store, as its manifest describes it."""

    file: str
    rows: int
    bytes: int
    crc32: int
    # Arrow's own header and footer, which are checked before Arrow parses them.
    head_bytes: int
    tail_bytes: int
    frame_crc32: int


_SHARD_FIELDS = itemgetter(*Shard._fields)


class Manifest(NamedTuple):
    """A store's schema and shards, and what they were made from."""

    schema: Schema
    shared_offsets: list[list[str]]
    shards: list[Shard]
    skipped: list[Shard]
    # The first row of each append.
    appended_at: tuple[int, ...]
    # What each write, the first and every append, was made from.
    origins: tuple[Origin, ...]
    # Whether the rows are in the order of a `sort_by`.
    sorted: bool = False

    @property
    def recorded_fit(self) -> Json:
        """What version 1 recorded of the last fit that wrote to the store, or None."""
        fits = [o.recipe["ids"] for o in with_carried(self.origins) if "ids" in o.recipe]
        return fits[-1] if fits else None

    @property
    def rows(self) -> int:
        return sum(shard.rows for shard in self.shards)

    @property
    def files(self) -> set[str]:
        """The names of the shards, with those of skipped lines."""
        return {shard.file for shard in self.shards + self.skipped}

    def to_bytes(self) -> bytes:
        contents = {
            "rows": self.rows,
            "schema": schema_to_json(self.schema),
            "shared_offsets": self.shared_offsets,
            "shards": [shard._asdict() for shard in self.shards],
            "skipped": [shard._asdict() for shard in self.skipped],
            "appended_at": self.appended_at,
        }
        checked = _checked_texts(contents)
        texts = {
            "kind": json.dumps(KIND),
            "version": VERSION,
            **checked,
            "crc32": _checksum(checked),
            "sorted": json.dumps(self.sorted),
            "origins": f"[{', '.join(origin.text for origin in self.origins)}]",
        }
        # A key a line. With `indent`, the encoder would be Python's and several times slower.
        lines = ",\n".join(f' "{key}": {text}' for key, text in texts.items())
        return f"{{\n{lines}\n}}".encode()


# The last manifest that was read or written. An append looks at it several times, and so will
# the next one.
_latest: deque[tuple[bytes, Manifest]] = deque(maxlen=1)


def new_shard_name(*numbers: int, skipped: bool = False) -> str:
    """Names sort in the order of the rows, and are never used twice."""
    stem = "".join(f"{number:06d}-" for number in numbers) + uuid.uuid4().hex[-16:]
    return f"skipped-{stem}.ipc" if skipped else f"part-{stem}.arrow"


def name_in_place_of(shard: Shard) -> str:
    return new_shard_name(*map(int, shard.file.split("-")[1:-1]))


def shard_from_json(described: Mapping[str, Any]) -> Shard:
    file, *counts = _SHARD_FIELDS(described)
    shard = Shard(file, *map(checked_count, counts))
    if not SHARD_NAME.fullmatch(shard.file):
        raise ValueError(f"{shard.file!r} is not the name of a shard in this folder")
    return shard


def read_manifest(folder: Folder) -> Manifest:
    content = folder.read(MANIFEST)
    if content is None:
        raise StoreError(
            f"{folder}: there is no {MANIFEST}, so this store is unfinished or gone. "
            "Run the command that writes it again."
        )
    return parse_manifest(content, str(folder))


def write_manifest(folder: Folder, manifest: Manifest) -> None:
    folder.write(MANIFEST, content := manifest.to_bytes())
    _latest.append((content, manifest))


def parse_manifest(content: bytes, folder: str) -> Manifest:
    for known, manifest in list(_latest):
        if known == content:
            return manifest
    try:
        described = json.loads(content)
        if checked_count(described["version"]) > VERSION:
            raise StoreError(
                f"{folder}: this store has format version {described['version']}, which "
                f"is newer than the version {VERSION} that this feedline reads. Upgrade feedline."
            )
        manifest = _parse(upgraded_manifest(described) if described["version"] == 1 else described)
        if described["crc32"] != _checksum(_checked_texts(described)):
            raise ValueError("it was changed after it was written")
        _latest.append((content, manifest))
        return manifest
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise damaged(f"{folder}/{MANIFEST}", str(problem)) from None


def damaged(path: str, problem: str) -> StoreError:
    return StoreError(
        f"{path}: the store is damaged: {problem}. Restore it from a copy, or convert its source "
        "again with overwrite=True."
    )


def _parse(described: Mapping[str, Any]) -> Manifest:
    manifest = Manifest(
        schema_from_json(described["schema"]),
        [list(group) for group in described["shared_offsets"]],
        [shard_from_json(shard) for shard in described["shards"]],
        [shard_from_json(shard) for shard in described["skipped"]],
        tuple(map(checked_count, described["appended_at"])),
        tuple(map(Origin.from_json, described["origins"])),
        described.get("sorted") is True,
    )
    if described["kind"] != KIND or not described["version"]:
        raise ValueError(f"it describes a {described['kind']!r} of version {described['version']}")
    for group in manifest.shared_offsets:
        if not group or not all(manifest.schema[name].ragged for name in group):
            raise ValueError(f"the columns {group} have no offsets to share")
    if manifest.rows != described["rows"]:
        raise ValueError(f"its shards have {manifest.rows} rows, not {described['rows']}")
    return manifest


def _checked_texts(described: Mapping[str, object]) -> dict[str, str]:
    """The entries that the checksum covers, each as JSON with sorted keys and no spaces."""
    return {
        key: json.dumps(described[key], sort_keys=True, separators=(",", ":"))
        for key in _CHECKED_KEYS
        if key in described
    }


def _checksum(texts: Mapping[str, str]) -> int:
    entries = ",".join(f'"{key}":{texts[key]}' for key in sorted(texts))
    return zlib.crc32(f"{{{entries}}}".encode())
