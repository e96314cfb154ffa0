"""`feedline prepare --update`: a new day grows the pipeline and is appended to the store.

The day's shards are written first, then the pipeline, and last the store's manifest. The grown
pipeline gives every old id too, so at each moment it is right for the store beside it. Each of
the two lists the files that it has, so the same command finishes an update without counting twice.
"""

import warnings
from dataclasses import replace
from functools import partial

from feedline.columns.chunks import describe_schema
from feedline.features.appending import check_append
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.fitting import update_steps
from feedline.features.saving import load_pipeline
from feedline.ingest.scanning import warn_of_skipped
from feedline.prepare.folder import PreparedFolder, origins_of, remove_store
from feedline.prepare.inputs import PrepareInput
from feedline.prepare.overlap import shared_file
from feedline.prepare.plan import Plan, check_labels, check_whole
from feedline.prepare.reading import for_updating
from feedline.prepare.record import FitRecord
from feedline.runtime.errors import StoreError, WrongArgument
from feedline.store.building import build_store
from feedline.store.opening import Store, open_store
from feedline.store.origin import Origin
from feedline.store.source import RowSource


class Update:
    """One update of `folder`. `unseen` has those files of `source` that its store lacks."""

    def __init__(
        self,
        folder: PreparedFolder,
        plan: Plan,
        source: RowSource,
        input_class: type[PrepareInput],
        threads: int,
    ) -> None:
        self._folder, self._record = folder, finished_record(folder, plan)
        self._fit, self._store = load_pipeline(folder.pipeline), open_store(folder.train.location)
        _check_fit(self._fit, self._store)
        # The record of an earlier release may know the first files better than its store does.
        self.stored = [self._record.counted[0], *origins_of(folder.train)]
        rows = partial(input_class, scratch=folder.scratch / "day", threads=threads)
        if source.repeatable:
            self.unseen = source.origin().unseen(self.stored, folder.train, threads)
            source = source.for_append(None, self.unseen) if self.unseen.files else source
        self._source = source
        self._rows = rows(for_updating(source, self._fit, self._store.schema))
        if not source.repeatable:
            self.unseen = self._rows.origin.unseen(self.stored, folder.train)

    def add(self, *, may_remove_test: bool) -> tuple[FittedPipeline, FitRecord, Store]:
        """The folder's fit, its record and its training store, once they have the new rows."""
        folder, fit, record, rows = self._folder, self._fit, self._record, self._rows
        if not self.unseen.files:
            warnings.warn(f"{folder.train} has these rows already: none added.", stacklevel=1)
            return fit, record, self._store
        _check_rows(fit, rows, self._store)
        if name := shared_file(self._source, origins_of(folder.test), rows.threads):
            if not may_remove_test:
                raise ValueError(
                    f"{folder.test} has the rows of {name}, so they would be on both sides. Pass "
                    "--overwrite to remove that store, and --apply with other files for a new one."
                )
            remove_store(folder.test)
        if not self._was_counted():
            count = partial(rows.summarise, checkpoints=folder.checkpoints, key=[fit.digest])
            fit = update_steps(fit, rows.schema, count, rows.threads)
            record = replace(record, counted=(*record.counted, self.unseen))
        appended = rows.transformed(fit, self.unseen)
        appended.before_commit = partial(folder.save, fit, record)
        store, skipped = build_store(appended, folder.train.location, "append")
        warn_of_skipped(skipped)
        return fit, record, store

    def _was_counted(self) -> bool:
        """True if a killed update has counted all of the new files. Raises if it counted some."""
        left = self.unseen.unseen(self._record.counted, self._folder.pipeline).files
        if 0 < len(left) < len(self.unseen.files):
            raise ValueError(
                f"an unfinished update has counted some of these files, but not {left[0].path}. "
                "Run --update with the files of that update first."
            )
        return not left


def finished_record(folder: PreparedFolder, plan: Plan) -> FitRecord:
    """The record of a folder that can be updated with the settings `plan`."""
    record, stored = folder.record(), origins_of(folder.train)
    if not (record and stored):
        raise WrongArgument(
            f"--update adds to a finished folder, but {folder.root} has no finished store "
            '"train". Prepare the first files without --update.'
        )
    if [file.path for file in stored[0].files] != [file.path for file in record.counted[0].files]:
        raise StoreError(
            f"{folder.train} was not made with the pipeline beside it, so it cannot be updated. "
            "Prepare all files again with --overwrite."
        )
    plan.check_repeats(record.plan)
    return record


def warn_of_unstored(record: FitRecord, store: Store) -> None:
    counted = Origin(
        tuple(file for day in record.counted[1:] if day.repeatable for file in day.files)
    )
    for file in counted.unseen(store.manifest.origins, store.folder).files[:1]:
        warnings.warn(
            f"the pipeline has counted {file.path}, but {store.folder} lacks its rows. Run the "
            "--update that was stopped again.",
            stacklevel=1,
        )


def _check_fit(fit: FittedPipeline, store: Store) -> None:
    """Raise unless the pipeline can grow, and knows every id in the store."""
    fit.check_can_grow()
    if store.manifest.recorded_fit:
        check_append(fit, store.folder)
    for name, kind in fit.schema_for(fit.seen).items():
        own, stored = kind.meaning.ids, name in store.schema and store.schema[name].meaning.ids
        if own and stored and stored.fits[-1] not in own.fits:
            raise ValueError(
                f"{store.folder} has ids of another fit or a later update than the pipeline "
                "beside it. Prepare all files again with --overwrite."
            )


def _check_rows(fit: FittedPipeline, rows: PrepareInput, store: Store) -> None:
    """The first files decided what each column is, and no flag of an update can change that."""
    for name in fit.inputs & fit.seen.keys() & rows.schema.keys():
        if rows.schema[name].text and not fit.seen[name].text:
            raise ValueError(
                f'"{name}" held numbers or only gaps in the first files, but now holds text. If '
                "that text means a gap in a CSV, name it with --missing. Else prepare all files "
                "again, with --overwrite in place of --update."
            )
    check_whole([fitted.step for fitted in fit.steps], rows.schema, rows.values_of)
    found = fit.schema_for(rows.schema)
    if found != store.schema:
        raise ValueError(
            f"the new rows would become ({describe_schema(found)}), but {store.folder} has "
            f"({describe_schema(store.schema)}). They need the columns of the first files, with "
            "the label, in the same types."
        )
    if fit.stacking:
        check_labels(fit.stacking.label, rows.schema, rows.values_of)
