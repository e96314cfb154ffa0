"""The folder that `prepare` writes: two stores, their pipeline, and `fields.json`."""

import json
import shutil
from contextlib import suppress

from feedline.features import saving
from feedline.features.bundle import damaged, read_description
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.formats.remembered import Reading
from feedline.prepare.record import FitRecord
from feedline.runtime.errors import DestinationExists, StoreError
from feedline.store.cache import entry_path
from feedline.store.claim import check_destination, sweep
from feedline.store.location import Folder, LocalFolder, Location, folder_at
from feedline.store.manifest import MANIFEST, read_manifest
from feedline.store.origin import Origin, remembered

FIELDS, FIELDS_VERSION = "fields.json", 1


class PreparedFolder:
    """The folder at `out`. `work` is a local folder for its lock and for unfinished work."""

    def __init__(self, out: Location) -> None:
        self.root = folder_at(out)
        self.pipeline, self.train, self.test = (
            folder_at(f"{self.root.location}/{name}") for name in ("pipeline", "train", "test")
        )
        if isinstance(self.root, LocalFolder):
            self.work = LocalFolder(self.root.path / ".prepare")
        else:
            self.work = LocalFolder(entry_path("prepare", self.root.location))
        self.scratch = self.work.path / "scratch"
        self.checkpoints = self.scratch / "fit"

    def check(self) -> None:
        """Raise unless the folder is new or empty, or has the pipeline that is written first."""
        ours = False
        with suppress(NotADirectoryError):
            names = {name for name in self.root.sizes() if not name.startswith(".")}
            try:
                described = read_description(self.pipeline, saving.KIND)
                ours = bool(described.get("origin")) if described else names <= {"pipeline"}
            except StoreError:
                ours = FIELDS in names
        if not ours:
            raise DestinationExists(
                f"{self.root} holds other things than prepared data. Name a new or empty folder."
            )
        for store in self.train, self.test:
            check_destination(store, "overwrite")

    def record(self) -> FitRecord | None:
        """What the saved pipeline was fitted on, or None if there is no pipeline."""
        described = read_description(self.pipeline, saving.KIND)
        try:
            return FitRecord.from_json(described["origin"]) if described else None
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise damaged(self.pipeline, saving.KIND, repr(error)) from None

    def reading(self, *, update: bool, apply: bool, overwrite: bool) -> Reading | None:
        """How the folder's files were read, if this call adds to the folder."""
        if update:
            return remembered(origins_of(self.train))
        return remembered(origins_of(self.train)[:1]) if apply and not overwrite else None

    def save(self, fit: FittedPipeline, record: FitRecord) -> None:
        saving.save_pipeline(self.pipeline, fit, record.to_json())
        self.write_fields(fit, record)

    def write_fields(self, fit: FittedPipeline, record: FitRecord) -> None:
        fields = {name: {"names": f.names, "sizes": f.sizes} for name, f in fit.fields.items()}
        described = {"version": FIELDS_VERSION, "shared": record.plan.shared, "fields": fields}
        if self.root.read(FIELDS) != (content := json.dumps(described, indent=1).encode()):
            self.root.write(FIELDS, content)

    def clear_scratch(self, name: str = "") -> None:
        shutil.rmtree(self.scratch / name, ignore_errors=True)


def origins_of(store: Folder) -> list[Origin]:
    """The raw rows of each write to one of the folder's stores. Empty if it is unfinished."""
    with suppress(StoreError, OSError):
        return [o.without_recipe("fit", "updates", "ids") for o in read_manifest(store).origins]
    return []


def remove_store(store: Folder) -> None:
    store.remove(MANIFEST)
    sweep(store, ())
