"""`feedline prepare`: a raw click log as stores that are ready for training.

Each result records what it was made from, and is used again only for just that.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from feedline.dataset import Dataset, stored
from feedline.features.appending import IDS, record_of
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.fitting import FitPass, fit_steps
from feedline.ingest.origin import same_input
from feedline.ingest.scanning import Scan, warn_of_skipped
from feedline.prepare.days import describe_day
from feedline.prepare.folder import FitOrigin, PreparedFolder
from feedline.prepare.inputs import PrepareInput, stores_behind
from feedline.prepare.plan import Plan, check_whole
from feedline.prepare.reading import for_fitting, for_transforming, like_the_first
from feedline.prepare.updating import add_day, warn_of_unstored
from feedline.runtime.errors import DestinationExists, StoreError, WrongArgument
from feedline.runtime.threads import thread_count
from feedline.store.building import build_store
from feedline.store.claim import refuse_other_store
from feedline.store.location import Folder, Location
from feedline.store.opening import Skipped, Store
from feedline.store.source import RowSource


class Prepared(NamedTuple):
    """What `prepare` made: the fit, and the stores with its ids."""

    fit: FittedPipeline
    train: Dataset
    test: Dataset | None


def prepare(
    train: RowSource,
    test: RowSource | None,
    out: Location,
    plan: Plan,
    *,
    update: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    input_class: Callable[..., PrepareInput] = PrepareInput,
) -> Prepared:
    """Fit on `train` alone, and write `pipeline`, `fields.json`, `train` and `test` into `out`.

    With `update`, `train` is added to what is there, and `overwrite` speaks of `test` alone.
    """
    folder = PreparedFolder(out, thread_count(threads), input_class)
    _check_sources(train, test, folder.root)
    folder.check(finished=update)
    with folder.work.writing(wait=False):
        if update:
            fit, origin, store = add_day(folder, train, plan)
        else:
            training = folder.input(for_fitting(train, plan), "train")
            fit, origin = _fit(folder, training, plan, overwrite)
            # A training store that does not belong to this fit was refused or removed before it.
            store = _write(folder, "train", training, fit, origin, overwrite=True)
        warn_of_unstored(origin, store)
        prepared = Prepared(fit, stored(store), None)
        if test is not None:
            test = like_the_first(test, origin.train) if update else test
            testing = folder.input(for_transforming(test, fit), "test")
            store = _write(folder, "test", testing, fit, origin, overwrite)
            prepared = prepared._replace(test=stored(store))
        folder.clear_scratch()
    return prepared


def _fit(
    folder: PreparedFolder, train: PrepareInput, plan: Plan, overwrite: bool
) -> tuple[FittedPipeline, FitOrigin]:
    """The saved fit of these rows and settings, or else a new one, saved."""
    with suppress(StoreError):
        saved = folder.origin()
        same = saved and same_input(saved.train, train.origin)
        if (
            saved
            and same
            and not (plan.differences(saved.settings) or (overwrite and saved.updates))
        ):
            folder.write_fields(fit := folder.load(), saved)
            return fit, saved
    if not overwrite:
        try:
            refuse_other_store(folder.part("train"))
        except DestinationExists as error:
            raise DestinationExists(f"{error} To add these rows to it, pass --update.") from None
    settings = json.loads(json.dumps(dataclasses.asdict(plan)))
    files = describe_day(train.source, train.origin, folder.threads)["files"]
    origin = FitOrigin(train.origin, settings, files)
    schema = plan.fitted_types(train.schema, train.values_of)
    steps = plan.steps(schema, train.values_of)
    check_whole([step for step in steps if len(step._inputs) > 1], schema, train.values_of)

    def add_rows(fitting: FitPass) -> None:
        if not train.summarise(fitting, folder.checkpoints, origin.first_fit):
            raise ValueError("the training data has no rows to fit on")

    fit = fit_steps(steps, schema, add_rows, folder.threads)
    folder.remove_results()
    folder.save(fit, origin)
    return fit, origin


def _write(
    folder: PreparedFolder,
    name: str,
    rows: PrepareInput,
    fit: FittedPipeline,
    origin: FitOrigin,
    overwrite: bool,
) -> Store:
    with suppress(StoreError, LookupError, TypeError):
        store = folder.store(name)
        first = store.manifest.origin[0]
        if first["fit"] == origin.first_fit and same_input(first["rows"], rows.origin):
            if name == "train" or first.get("updates", 0) == len(origin.updates):
                warn_of_skipped(Skipped(store, store.skipped_lines.rows))
                return store
            overwrite = True  # some of its unknown values may have ids by now
    if name == "test":
        check_whole([fitted.step for fitted in fit.steps], rows.schema, rows.values_of)
    made_from = {"fit": origin.first_fit, "updates": len(origin.updates), "rows": rows.origin}
    store, skipped = build_store(
        rows.transformed(fit),
        folder.part(name).location,
        "overwrite" if overwrite else "refuse",
        reuse=True,
        origin=made_from | {IDS: record_of(fit)},
    )
    folder.clear_scratch(name)
    warn_of_skipped(skipped)
    return store


def _check_sources(train: RowSource, test: RowSource | None, out: Folder) -> None:
    def places(source: RowSource | None) -> dict[str, str]:
        if isinstance(source, Scan):
            return {json.dumps(file.identity() or file.name): file.name for file in source.files}
        stores = stores_behind(source.table) if source else []
        return {store.folder.location: str(store.folder) for store in stores}

    trained, tested = places(train), places(test)
    if both := [name for place, name in tested.items() if place in trained]:
        raise WrongArgument(f"{both[0]} is among both the training and the test files")
    if any(place.startswith(f"{out.location}/") for place in trained | tested):
        raise WrongArgument(f"{out} holds the input. Name another --out.")
