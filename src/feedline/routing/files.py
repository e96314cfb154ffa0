"""Generated datasets as a store or a file. The same call again does only what is left to do."""

import hashlib
import json
import posixpath
import re
import shutil
from contextlib import suppress
from pathlib import Path

from feedline.dataset import Dataset, rows_of, stored
from feedline.formats.remembered import Json
from feedline.ingest.converting import check_free, write_file, write_store
from feedline.routing.generation import GeneratedRows, count_unproved
from feedline.runtime.arguments import one_of
from feedline.runtime.errors import DestinationExists, WrongArgument
from feedline.runtime.file_systems import file_system_of
from feedline.runtime.urls import is_url, without_secrets
from feedline.sources.destinations import open_destination
from feedline.store.building import build_store, store_made_from
from feedline.store.cache import entry_path
from feedline.store.claim import IfExists

# Each problem's format of text, and the columns that it holds.
TEXT_COLUMNS = {
    "pointer": ("points", "tour"),
    "routes": ("points", "demand", "capacity", "window", "service", "routes"),
}


def kind_of(dest: str, to: str | None, text: str = "pointer") -> str:
    """`to`, or else what the name `dest` suggests: "store", "npz" or the format `text`."""
    if to is None:
        name = re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", dest.lower())
        is_text = name.endswith(".txt") or name != dest.lower() or dest == "-"
        if name.endswith((".parquet", ".arrow", ".csv")):
            raise WrongArgument(
                f"{without_secrets(dest)} would be a store, which is a folder. Pass --to store if "
                "that is meant; "
                "feedline convert makes other files of it."
            )
        return "npz" if name.endswith(".npz") else text if is_text else "store"
    if one_of("--to", to, ("store", text, "npz")) == "store" and dest == "-":
        raise WrongArgument(f"a store is a folder. For standard output, pass --to {text} or npz.")
    return to


def check_fits(data: Dataset, kind: str) -> None:
    """Refuse to write text that would describe other instances."""
    if kind in TEXT_COLUMNS and (lost := {"metric", "distances", "max_length"} & {*data.schema}):
        raise ValueError(f'{kind} text cannot hold the column "{min(lost)}". Write a store.')


def save(data: Dataset, dest: str, kind: str) -> None:
    if kind == "store":
        write_store(rows_of(data), dest, "overwrite")
        return
    if kind in TEXT_COLUMNS:
        data = data.select(name for name in TEXT_COLUMNS[kind] if name in data)
    write_file(rows_of(data), dest, kind, "overwrite")


def generate_into(rows: GeneratedRows, dest: str, kind: str, if_exists: IfExists) -> int:
    """Write the rows that `dest` lacks, and count all that are unproved."""
    if kind == "store":
        return count_unproved(build_store(rows, dest, if_exists, reuse=True).store)

    # A file cannot grow safely, so its rows gather in a store. Nor can it say what it was made
    # from, so a receipt beside it does.
    receipt = _Receipt(dest, [rows.origin().recipe, kind])
    scratch = entry_path("generating", dest) if receipt.elsewhere else Path(receipt.hidden("parts"))
    if (unproved := receipt.unproved()) is None:
        if not store_made_from(scratch, rows.origin()):  # else the file is ours, if it is there
            check_free(dest, kind, if_exists)
        store = build_store(rows, scratch, "overwrite", reuse=True).store
        save(stored(store), dest, kind)
        receipt.write(unproved := count_unproved(store))
    shutil.rmtree(scratch, ignore_errors=True)
    return unproved


class _Receipt:
    """A note beside a file that says its bytes were made from `origin`. Streams get none."""

    def __init__(self, dest: str, origin: Json) -> None:
        self._dest, self._origin = dest, origin
        url = dest if is_url(dest) else f"file://{Path(dest).expanduser().absolute()}"
        self._system, self._path = file_system_of(url)
        if self._system.isdir(self._path) and dest != "-":
            raise DestinationExists(f"{dest} is a folder. Name a file, or pass --to store.")
        self._stream = dest == "-" or dest.startswith("/dev/") or Path(self._path).is_fifo()
        self.elsewhere = self._stream or is_url(dest)

    def hidden(self, suffix: str) -> str:
        folder, name = posixpath.split(self._dest if is_url(self._dest) else self._path)
        return posixpath.join(folder, f".{name[:200]}.{suffix}")

    def unproved(self) -> int | None:
        """What `write` was told, if the file is still the one that it saw."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            noted = None if self._stream else json.loads(self._system.cat_file(self.hidden("json")))
            if noted and noted["origin"] == self._origin and noted["sha256"] == self._digest():
                return int(noted["unproved"])
        return None

    def write(self, unproved: int) -> None:
        if not self._stream:
            noted = {"origin": self._origin, "sha256": self._digest(), "unproved": unproved}
            with open_destination(self.hidden("json")) as out:
                out.write(json.dumps(noted).encode())

    def _digest(self) -> str:
        with self._system.open(self._path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
