"""Generated datasets as a store or a file. The same call again does only what is left to do."""

from __future__ import annotations

import hashlib
import json
import posixpath
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from feedline.dataset import Dataset, stored
from feedline.ingest.converting import write_file, write_store
from feedline.runtime.arguments import one_of
from feedline.runtime.errors import DestinationExists, WrongArgument
from feedline.runtime.urls import file_system_of, is_url
from feedline.sources.destinations import open_destination, refuse_existing
from feedline.store.cache import entry_path, store_made_from
from feedline.store.claim import check_destination, earlier_origins
from feedline.store.location import folder_at
from feedline.store.opening import Store
from feedline.store.writer import StoreWriter
from feedline.tsp.generation import CHECKPOINT_SECONDS, Recipe, count_unproved
from feedline.tsp.solver import OrderedMap

KINDS = ("store", "pointer", "npz")


class Outcome(NamedTuple):
    unproved: int
    solved: int  # by this call; the other instances were there already


def kind_of(dest: str, to: str | None) -> str:
    """`to`, or else what the name `dest` suggests."""
    if to is None:
        name = re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", dest.lower())
        is_text = name.endswith(".txt") or name != dest.lower() or dest == "-"
        if name.endswith((".parquet", ".arrow", ".csv")):
            raise WrongArgument(
                f"{dest} would be a store, which is a folder. Pass --to store if that is meant; "
                "feedline convert makes other files of it."
            )
        return "npz" if name.endswith(".npz") else "pointer" if is_text else "store"
    if one_of("--to", to, KINDS) == "store" and dest == "-":
        raise WrongArgument("a store is a folder. For standard output, pass --to pointer or npz.")
    return to


def check_free(dest: str, kind: str, overwrite: bool) -> None:
    """Refuse `dest` now, rather than after the solving."""
    if kind == "store":
        check_destination(folder_at(dest), "overwrite")
        if not overwrite and earlier_origins(folder_at(dest), unfinished=False):
            raise DestinationExists(
                f"{dest} is a store of other instances or settings. Pass overwrite=True to "
                "replace it."
            )
    elif not overwrite:
        refuse_existing(dest)


def save(data: Dataset, dest: str, kind: str) -> None:
    if kind == "store":
        write_store(data, dest, "overwrite")
        return
    if kind == "pointer":
        if "metric" in data or "distances" in data:
            raise ValueError("pointer text cannot hold distances or a metric. Write a store.")
        data = data.select("points", "tour")
    write_file(data, dest, kind, "overwrite", None)


def generate_into(
    recipe: Recipe, dest: str, kind: str, overwrite: bool, ordered_map: OrderedMap
) -> Outcome:
    if kind == "store":
        if not store_made_from(dest, recipe.origin):
            check_free(dest, kind, overwrite)
        return _into_store(recipe, dest, ordered_map)[1]

    # A file cannot grow safely, so its rows gather in a store. Nor can it say what it was made
    # from, so a receipt beside it does.
    receipt = _Receipt(dest, [recipe.origin, kind])
    scratch = entry_path("generating", dest) if receipt.elsewhere else Path(receipt.hidden("parts"))
    if (unproved := receipt.unproved()) is not None:
        outcome = Outcome(unproved, 0)
    else:
        if not store_made_from(scratch, recipe.origin):  # else the file is ours, if it is there
            check_free(dest, kind, overwrite)
        store, outcome = _into_store(recipe, scratch, ordered_map)
        save(stored(store), dest, kind)
        receipt.write(outcome.unproved)
    shutil.rmtree(scratch, ignore_errors=True)
    return outcome


def _into_store(recipe: Recipe, dest: str | Path, ordered_map: OrderedMap) -> tuple[Store, Outcome]:
    if store := store_made_from(dest, recipe.origin):
        return store, Outcome(count_unproved(store), 0)
    with StoreWriter(
        dest,
        origin=recipe.origin,
        if_exists="overwrite",
        restartable=True,
        checkpoint_seconds=CHECKPOINT_SECONDS,
    ) as writer:
        left = recipe.count - (writer.bookmark or 0)
        recipe.fill(writer, ordered_map)
        store = writer.commit()
    return store, Outcome(count_unproved(store), left)


class _Receipt:
    """Says that a file with certain bytes was made from `origin`. Streams get none."""

    def __init__(self, dest: str, origin: Any) -> None:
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
        digest = hashlib.sha256()
        with self._system.open(self._path, "rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()
