"""A JSON file and the Arrow tables that it names, saved together atomically."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from feedline.runtime.errors import StoreError
from feedline.store.location import Folder, LocalFolder

# features/upgrading.py says how the earlier versions differ.
VERSION = 3


def save_bundle(
    folder: Folder, kind: str, content: Mapping[str, object], tables: Sequence[pa.Table]
) -> None:
    """Write the tables, then the JSON. Their names are hashes, so the old JSON stays valid."""
    with folder.writing(wait=True):
        # An object store has no lock, so its other tables may be those of a save that is under way.
        stale = (
            list(folder.sizes()) if isinstance(folder, LocalFolder) else _tables_in(folder, kind)
        )
        files = []
        for table in tables:
            out = pa.BufferOutputStream()
            with pa.ipc.new_file(out, table.schema) as writer:
                writer.write_table(table)
            stored = out.getvalue().to_pybytes()
            files.append(_table_name(kind, stored))
            folder.write(files[-1], stored)
        described = {"kind": f"feedline {kind}", "version": VERSION, **content, "tables": files}
        folder.write(f"{kind}.json", json.dumps(described, indent=1, allow_nan=False).encode())
        for name in set(stale).difference(_tables_in(folder, kind)):
            if _is_table_name(kind, name):
                folder.remove(name)


def _tables_in(folder: Folder, kind: str) -> list[str]:
    with suppress(StoreError):
        return list((read_description(folder, kind) or {}).get("tables", ()))
    return []


def read_description(folder: Folder, kind: str) -> dict[str, Any] | None:
    """The JSON, or None if nothing was saved here."""
    if (stored := folder.read(f"{kind}.json")) is None:
        return None
    try:
        described = json.loads(stored)
        newer = described["version"] > VERSION
        if described["kind"] != f"feedline {kind}":
            raise ValueError(f"it describes a {described['kind']!r}")
        if not newer and not all(isinstance(name, str) for name in described["tables"]):
            raise ValueError("its tables are not names of files")
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise damaged(folder, kind, repr(error)) from None
    if newer:
        raise StoreError(
            f"{folder}: this {kind} has format version {described['version']}, which is "
            f"newer than the version {VERSION} that this feedline reads. Upgrade feedline."
        )
    return described


def read_bundle(folder: Folder, kind: str) -> tuple[dict[str, Any], list[pa.Table]] | None:
    """The JSON and its tables, or None if nothing was saved here."""
    while described := read_description(folder, kind):
        names = described["tables"]
        stored = [folder.read(name) if _is_table_name(kind, name) else None for name in names]
        wrong = [n for n, s in zip(names, stored, strict=True) if _table_name(kind, s or b"") != n]
        if not wrong:
            return described, [pa.ipc.open_file(table).read_all() for table in stored]
        if read_description(folder, kind) == described:  # or else a save has replaced them
            raise damaged(folder, kind, f"{wrong[0]} is missing or has changed")
    return None


def damaged(folder: Folder, kind: str, problem: str) -> StoreError:
    return StoreError(f"{folder}: the {kind} is damaged: {problem}. Restore it, or fit it again.")


def _table_name(kind: str, stored: bytes) -> str:
    return f"{kind}-{hashlib.sha256(stored).hexdigest()[:24]}.arrow"


def _is_table_name(kind: str, name: str) -> bool:
    return bool(re.fullmatch(rf"{kind}-[0-9a-f]{{24}}\.arrow", name))
