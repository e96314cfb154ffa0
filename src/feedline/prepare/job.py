"""`feedline prepare`: a raw click log as stores that are ready for training.

Each result records what it was made from, and is used again only for just that.
"""

from __future__ import annotations

import dataclasses
import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from feedline.dataset import Dataset, stored
from feedline.features import saving
from feedline.features.bundle import read_description
from feedline.features.fitting import Fit, Fitting
from feedline.formats.criteo import Criteo
from feedline.formats.csv.format import Csv
from feedline.ingest.origin import same_input
from feedline.ingest.scanning import Scan, warn_of_skipped
from feedline.prepare.inputs import PrepareInput
from feedline.prepare.plan import Plan
from feedline.runtime.errors import DestinationExists, StoreError, WrongArgument
from feedline.runtime.threads import thread_count
from feedline.store.building import build_store
from feedline.store.cache import entry_path
from feedline.store.claim import check_destination, refuse_other_store, sweep
from feedline.store.location import Folder, LocalFolder, Location, folder_at
from feedline.store.manifest import MANIFEST
from feedline.store.opening import Store, open_store
from feedline.store.source import RowSource

FIELDS, FIELDS_VERSION = "fields.json", 1
_ORIGINS = "origins.json"
# Criteo's header, and a line with its hex tokens: copies that are encoded already are tables.
_RAW_CRITEO = re.compile(
    rb"\bI1\W+I2\W.*\bI13\W+C1\W.*\bC26\b(?s:.*)[,;\t\"](?![0-9]{8})[0-9a-f]{8}\b", re.IGNORECASE
)


class Prepared(NamedTuple):
    """What `prepare` made: the fit, and the stores with its ids."""

    fit: Fit
    train: Dataset
    test: Dataset | None


def prepare(
    train: RowSource,
    test: RowSource | None,
    out: Location,
    plan: Plan,
    *,
    overwrite: bool = False,
    threads: int | None = None,
    input_class: Callable[..., PrepareInput] = PrepareInput,
) -> Prepared:
    """Fit on `train` alone, and write `pipeline`, `fields.json`, `train` and `test` into `out`."""
    folder = folder_at(out)
    _check_sources(train, test, folder)
    _check_folder(folder)
    if isinstance(folder, LocalFolder):
        work = LocalFolder(folder.path / ".prepare")
    else:
        work = LocalFolder(entry_path("prepare", folder.location))
    with work.writing(wait=False):
        job = _Job(folder, work, plan, overwrite, thread_count(threads), input_class)
        training = job.input(train, "train")
        fit, identity = job.fit(training)
        prepared = Prepared(fit, stored(job.write("train", training, fit, identity)), None)
        if test is not None:
            store = job.write("test", job.input(test, "test", fit), fit, identity)
            prepared = prepared._replace(test=stored(store))
        shutil.rmtree(job.scratch, ignore_errors=True)
    return prepared


@dataclasses.dataclass(frozen=True)
class _Job:
    """One run of `prepare`. `work` is a local folder for what it keeps between runs."""

    out: Folder
    work: LocalFolder
    plan: Plan
    overwrite: bool
    threads: int
    input_class: Callable[..., PrepareInput]

    @property
    def scratch(self) -> Path:
        return self.work.path / "scratch"

    def input(self, source: RowSource, name: str, fit: Fit | None = None) -> PrepareInput:
        if isinstance(source, Scan) and isinstance(source.format, Csv):
            as_table = bool(fit.stacking if fit else self.plan.named_columns())
            source = source.with_format(_csv_format(source, source.format, fit, as_table))
        earlier = []
        with suppress(ValueError, TypeError):
            earlier = list(json.loads(self.work.read(_ORIGINS) or b"[]"))
        found = self.input_class(source, self.scratch / name, self.threads, earlier)
        if "sha256" in found.origin and found.origin not in earlier:
            self.work.write(_ORIGINS, json.dumps([*earlier, found.origin]).encode())
        return found

    def fit(self, train: PrepareInput) -> tuple[Fit, Any]:
        """The fit, saved, and JSON that tells it from any other."""
        settings = dataclasses.asdict(self.plan)
        origin = json.loads(json.dumps({"train": train.origin, "settings": settings}))
        place, fit = _part(self.out, "pipeline"), None
        with suppress(StoreError):
            saved = (read_description(place, saving.KIND) or {}).get("origin")
            if saved and self.plan.made(saved) and same_input(saved["train"], origin["train"]):
                fit, origin = saving.load_pipeline(place), saved
        if fit is None:
            if not self.overwrite:
                refuse_other_store(_part(self.out, "train"))
            fit = self._new_fit(train, origin)
            # Ids of an earlier fit must never lie beside the new pipeline.
            for name in "test", "train":
                _part(self.out, name).remove(MANIFEST)
                sweep(_part(self.out, name), ())
            self.out.remove(FIELDS)
            saving.save_pipeline(place, fit, origin)
        fields = {name: {"names": f.names, "sizes": f.sizes} for name, f in fit.fields.items()}
        described = {"version": FIELDS_VERSION, "shared": self.plan.shared, "fields": fields}
        if self.out.read(FIELDS) != (content := json.dumps(described, indent=1).encode()):
            self.out.write(FIELDS, content)
        return fit, origin

    def write(self, name: str, rows: PrepareInput, fit: Fit, identity: Any) -> Store:
        origin = {"fit": identity, "rows": rows.origin}
        with suppress(StoreError, LookupError, TypeError):
            first = open_store(_part(self.out, name).location).manifest.origin[0]
            if first["fit"] == identity and same_input(first["rows"], rows.origin):
                origin = first
        # A training store that does not belong to this fit was refused or removed before it.
        store, skipped = build_store(
            rows.transformed(fit),
            _part(self.out, name).location,
            "overwrite" if self.overwrite or name == "train" else "refuse",
            reuse=True,
            origin=origin,
        )
        shutil.rmtree(self.scratch / name, ignore_errors=True)
        warn_of_skipped(skipped)
        return store

    def _new_fit(self, train: PrepareInput, origin: Any) -> Fit:
        steps, stacking = self.plan.steps(train.schema, train.values_of)
        fitting = Fitting(steps, train.schema)
        checkpoints = LocalFolder(self.scratch / "fit")
        if fitting.columns and not train.summarise(fitting, checkpoints, origin):
            raise ValueError("the training data has no rows to fit on")
        return Fit(fitting.finish(self.threads), stacking)


def _part(out: Folder, name: str) -> Folder:
    return folder_at(f"{out.location}/{name}")


def _check_folder(out: Folder) -> None:
    """It is new or empty, or `prepare` wrote it: the pipeline is the first thing to appear."""
    names, ours = {"a file"}, False
    with suppress(NotADirectoryError):
        names = {name for name in out.sizes() if not name.startswith(".")}
        try:
            described = read_description(_part(out, "pipeline"), saving.KIND)
            ours = bool(described.get("origin")) if described else names <= {"pipeline"}
        except StoreError:
            ours = FIELDS in names
    if not ours:
        raise DestinationExists(
            f"{out} holds other things than prepared data. Name a new or empty folder."
        )
    for name in "train", "test":
        check_destination(_part(out, name), "overwrite")


def _check_sources(train: RowSource, test: RowSource | None, out: Folder) -> None:
    def places(source: RowSource | None) -> dict[str, str]:
        if isinstance(source, Scan):
            return {json.dumps(file.identity() or file.name): file.name for file in source.files}
        store = source and source.table
        return {store.folder.location: str(store.folder)} if isinstance(store, Store) else {}

    trained, tested = places(train), places(test)
    if both := [name for place, name in tested.items() if place in trained]:
        raise WrongArgument(f"{both[0]} is among both the training and the test files")
    if any(place.startswith(f"{out.location}/") for place in trained | tested):
        raise WrongArgument(f"{out} holds the input. Name another --out.")


def _csv_format(scan: Scan, csv: Csv, fit: Fit | None, as_table: bool) -> Csv | Criteo:
    """Criteo's copies with a header are Criteo. Test data is text wherever training data was."""
    plain = not (csv.types or csv.hex or csv.lists or as_table)
    if plain and (fit or _RAW_CRITEO.search(scan.files[0].head(4096))):
        return Criteo(delimiter=csv.delimiter, dtype=csv.dtype, max_line_bytes=csv.max_line_bytes)
    texts = [fitted.step.column for fitted in (fit.steps if fit else ()) if fitted.learned.text]
    return dataclasses.replace(csv, types={**csv.types, **dict.fromkeys(texts, "text")})
