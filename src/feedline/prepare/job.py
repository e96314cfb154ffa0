"""`feedline prepare`: a raw click log as stores that are ready for training.

Each result records what it was made from, and is used again only for just that.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from feedline.dataset import Dataset, stored
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.fitting import FitPass, fit_steps
from feedline.features.saving import load_pipeline
from feedline.ingest.scanning import warn_of_skipped
from feedline.prepare.folder import FIELDS, PreparedFolder, origins_of, remove_store
from feedline.prepare.inputs import PrepareInput
from feedline.prepare.overlap import shared_file
from feedline.prepare.plan import Plan, check_finite
from feedline.prepare.reading import for_fitting, for_transforming, guessed_columns
from feedline.prepare.record import FitRecord
from feedline.prepare.spellings import check_spellings
from feedline.prepare.updating import Update, warn_of_unstored
from feedline.runtime.errors import DestinationExists, StoreError, WrongArgument
from feedline.runtime.threads import ThreadPool, result_of, thread_count
from feedline.store.building import build_store
from feedline.store.claim import if_exists_from, refuse_other_store
from feedline.store.location import Folder, Location
from feedline.store.opening import Skipped, Store, open_store
from feedline.store.origin import Origin
from feedline.store.source import RowSource, stores_behind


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
    input_class: type[PrepareInput] = PrepareInput,
) -> Prepared:
    """Fit on `train` alone, and write `pipeline`, `fields.json`, `train` and `test` into `out`.

    With `update`, `train` is added to what is there, and `overwrite` speaks of `test` alone.
    """
    folder, threads = PreparedFolder(out), thread_count(threads)
    for store in stores_behind(train.table) + stores_behind(test.table if test else None):
        if store.folder.location.startswith(f"{folder.root.location}/"):
            raise WrongArgument(f"{folder.root} holds the input. Name another --out.")
    folder.check()
    if update and not origins_of(folder.train):
        raise WrongArgument(
            f"--update adds to a finished folder, but {folder.root} has no finished store "
            '"train". Prepare the first files without --update.'
        )
    with folder.work.writing(wait=False):
        if update:
            day = Update(folder, plan, train, input_class, threads)
            _refuse_overlap(train, test, [*day.stored, day.unseen], threads)
            fit, record, store = day.add(may_remove_test=overwrite)
        else:
            rows = input_class(for_fitting(train, plan), folder.scratch / "train", threads)
            fit, record = _fit(folder, rows, test, plan, overwrite)
            store = _write(folder.train, rows, fit, record.counted[0], overwrite=True)
            folder.clear_scratch("train")
        warn_of_unstored(record, store)
        tested = None
        if test is not None:
            rows = input_class(for_transforming(test, fit, {}), folder.scratch / "test", threads)
            origin = rows.origin.with_recipe(updates=record.updates)
            tested = stored(_write(folder.test, rows, fit, origin, overwrite))
        folder.clear_scratch()
    return Prepared(fit, stored(store), tested)


def _fit(
    folder: PreparedFolder, train: PrepareInput, test: RowSource | None, plan: Plan, overwrite: bool
) -> tuple[FittedPipeline, FitRecord]:
    """The saved fit of these rows and settings, or else a new one, saved."""
    with suppress(StoreError):
        saved = folder.record()
        usable = saved and not plan.differences(saved.plan) and not (overwrite and saved.updates)
        if saved and usable and train.origin.matches(saved.counted[0]):
            trained = [*saved.counted, *origins_of(folder.train)]
            _refuse_overlap(train.source, test, trained, train.threads)
            folder.write_fields(fit := load_pipeline(folder.pipeline), saved)
            return fit, saved
    if not overwrite:
        try:
            refuse_other_store(folder.train)
        except DestinationExists as error:
            raise DestinationExists(f"{error} To add these rows to it, pass --update.") from None
    # Hashes tell copies of these files later, but are not worth another download. Beside the fit,
    # the files' pages are read from the disk only once.
    origin = train.origin
    on_disk = all(file.local_path for file in origin.at_hand.values())
    with ThreadPool(1) as pool:
        hashing = pool.submit(lambda: origin.hashed(train.threads) if on_disk else origin)
        if test is not None:
            _refuse_overlap(train.source, test, [result_of(hashing)], train.threads)
        fit = _new_fit(train, plan, folder.checkpoints)
        record = FitRecord(plan, (result_of(hashing),))
    # Ids of an earlier fit must never lie beside a new pipeline.
    remove_store(folder.test)
    remove_store(folder.train)
    folder.root.remove(FIELDS)
    folder.save(fit, record)
    return fit, record


def _new_fit(train: PrepareInput, plan: Plan, checkpoints: Path) -> FittedPipeline:
    schema = plan.fitted_types(train.schema, train.values_of)
    steps = plan.steps(schema, train.values_of, guessed_columns(train.source, schema))

    def add_rows(fitting: FitPass) -> None:
        if not train.summarise(fitting, checkpoints, [asdict(plan)]):
            raise ValueError("the training data has no rows to fit on")

    return fit_steps(steps, schema, add_rows, train.threads)


def _write(
    dest: Folder, rows: PrepareInput, fit: FittedPipeline, origin: Origin, overwrite: bool
) -> Store:
    """The store at `dest` if it is up to date, or else a new one."""
    with suppress(StoreError):
        store = open_store(dest.location)
        if rows.origin.matches(origins_of(dest)[0]):
            if store.manifest.origins[0].recipe.get("updates", 0) == origin.recipe.get(
                "updates", 0
            ):
                warn_of_skipped(Skipped(store))
                return store
            overwrite = True  # some of its unknown values may have ids by now
    check_spellings(fit, rows)
    if fit.stacking:
        check_finite(fit.stacking, rows.schema, rows.values_of, labelled=False)
    source = rows.transformed(fit, origin)
    store, skipped = build_store(source, dest.location, if_exists_from(overwrite, append=False))
    warn_of_skipped(skipped)
    return store


def _refuse_overlap(
    train: RowSource, test: RowSource | None, trained: list[Origin], threads: int
) -> None:
    """`trained` has all that the training store holds or will hold."""
    if test is None:
        return
    # A test store remembers the files that it was converted from.
    name = shared_file(test, trained, threads) or shared_file(train, test.origin().carried, threads)
    if name:
        raise WrongArgument(
            f"{name}, or a copy of it, is among both the training and the test files, so a model "
            "would be tested on rows that it was trained on. Name other files with --apply."
        )
