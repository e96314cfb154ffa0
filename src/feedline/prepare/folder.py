"""The folder that `prepare` writes: its parts, and what its pipeline was made from."""

import json
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from feedline.features import saving
from feedline.features.bundle import damaged, read_description
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.prepare.inputs import PrepareInput
from feedline.runtime.errors import DestinationExists, StoreError, WrongArgument
from feedline.store.cache import entry_path
from feedline.store.claim import check_destination, sweep
from feedline.store.location import Folder, LocalFolder, Location, folder_at
from feedline.store.manifest import MANIFEST
from feedline.store.opening import Store, open_store
from feedline.store.source import RowSource

FIELDS, FIELDS_VERSION = "fields.json", 1
_ORIGINS = "origins.json"


class FitOrigin(NamedTuple):
    """What a folder's pipeline has counted, as JSON: the first rows, and then each update's."""

    train: Any
    settings: dict[str, Any]
    # The fingerprints of the first files. Version 0.1 took none.
    files: Sequence[str] = ()
    # Each has the origin of its `rows`, and the fingerprints and `names` of its `files`.
    updates: Sequence[dict[str, Any]] = ()

    @property
    def first_fit(self) -> dict[str, Any]:
        """What tells this fit and its updates from any other."""
        return {"train": self.train, "settings": self.settings}


class PreparedFolder:
    """The folder at `out`, for one run. `work` is a local folder for what is kept between runs."""

    def __init__(
        self, out: Location, threads: int, input_class: Callable[..., PrepareInput]
    ) -> None:
        self.root = folder_at(out)
        self.threads = threads
        self._input_class = input_class
        if isinstance(self.root, LocalFolder):
            self.work = LocalFolder(self.root.path / ".prepare")
        else:
            self.work = LocalFolder(entry_path("prepare", self.root.location))
        self._scratch = self.work.path / "scratch"
        self.checkpoints = LocalFolder(self._scratch / "fit")

    def part(self, name: str) -> Folder:
        return folder_at(f"{self.root.location}/{name}")

    def store(self, name: str) -> Store:
        return open_store(self.part(name).location)

    def check(self, *, finished: bool) -> None:
        """It is new or empty, or `prepare` wrote it: the pipeline is the first thing to appear."""
        names, ours = {"a file"}, False
        with suppress(NotADirectoryError):
            names = {name for name in self.root.sizes() if not name.startswith(".")}
            try:
                described = read_description(self.part("pipeline"), saving.KIND)
                ours = bool(described.get("origin")) if described else names <= {"pipeline"}
            except StoreError:
                ours = FIELDS in names
        if not ours:
            raise DestinationExists(
                f"{self.root} holds other things than prepared data. Name a new or empty folder."
            )
        for name in "train", "test":
            check_destination(self.part(name), "overwrite")
        if finished and MANIFEST not in self.part("train").sizes():
            raise WrongArgument(
                f"--update adds to a finished folder, but {self.root} has no finished store "
                '"train". Prepare the first files without --update.'
            )

    def origin(self) -> FitOrigin | None:
        """That of the saved pipeline, if there is one."""
        described = read_description(self.part("pipeline"), saving.KIND)
        try:
            return FitOrigin(**described["origin"]) if described else None
        except (TypeError, KeyError) as error:
            raise damaged(self.part("pipeline"), saving.KIND, repr(error)) from None

    def load(self) -> FittedPipeline:
        return saving.load_pipeline(self.part("pipeline"))

    def save(self, fit: FittedPipeline, origin: FitOrigin) -> None:
        saving.save_pipeline(self.part("pipeline"), fit, origin._asdict())
        self.write_fields(fit, origin)

    def write_fields(self, fit: FittedPipeline, origin: FitOrigin) -> None:
        fields = {name: {"names": f.names, "sizes": f.sizes} for name, f in fit.fields.items()}
        shared = origin.settings["shared"]
        described = {"version": FIELDS_VERSION, "shared": shared, "fields": fields}
        if self.root.read(FIELDS) != (content := json.dumps(described, indent=1).encode()):
            self.root.write(FIELDS, content)

    def remove_results(self) -> None:
        """Ids of an earlier fit must never lie beside a new pipeline."""
        for name in "test", "train":
            self.part(name).remove(MANIFEST)
            sweep(self.part(name), ())
        self.root.remove(FIELDS)

    def input(self, source: RowSource, name: str) -> PrepareInput:
        earlier = []
        with suppress(ValueError, TypeError):
            earlier = list(json.loads(self.work.read(_ORIGINS) or b"[]"))
        found = self._input_class(source, self._scratch / name, self.threads, earlier)
        if "sha256" in found.origin and found.origin not in earlier:
            self.work.write(_ORIGINS, json.dumps([*earlier, found.origin]).encode())
        return found

    def clear_scratch(self, name: str = "") -> None:
        shutil.rmtree(self._scratch / name, ignore_errors=True)
