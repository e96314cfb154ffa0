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
from feedline.prepare.plan import Plan, check_finite
from feedline.prepare.reading import for_transforming
from feedline.prepare.record import FitRecord
from feedline.prepare.spellings import check_spellings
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
        self._folder = folder
        self._record, self._fit, self._store = _finished(folder)
        plan.check_repeats(self._record.plan)
        self._fit.check_can_grow()
        # The record of an earlier release may know the first files better than its store does.
        self.stored = [self._record.counted[0], *origins_of(folder.train)]
        rows = partial(input_class, scratch=folder.scratch / "day", threads=threads)
        if source.repeatable:
            self.unseen = source.origin().unseen(self.stored, folder.train, threads)
            source = source.for_append(None, self.unseen) if self.unseen.files else source
        self._source = source
        self._rows = rows(for_transforming(source, self._fit, self._store.schema))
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


def _finished(folder: PreparedFolder) -> tuple[FitRecord, FittedPipeline, Store]:
    """The parts of a finished folder. Raises unless the pipeline knows every id in the store."""
    record, fit = folder.record(), load_pipeline(folder.pipeline)
    store = open_store(folder.train.location)
    if store.manifest.recorded_fit:
        check_append(fit, store.folder)
    own = {name: kind.meaning.ids for name, kind in fit.schema_for(fit.seen).items()}
    stored = [(own.get(name), kind.meaning.ids) for name, kind in store.schema.items()]
    if not record or any(now and then and then.fits[-1] not in now.fits for now, then in stored):
        raise ValueError(
            f"{store.folder} has ids of another fit or a later update than the pipeline beside it. "
            "Prepare all files again with --overwrite."
        )
    return record, fit, store


def _check_rows(fit: FittedPipeline, rows: PrepareInput, store: Store) -> None:
    """The first files decided what each column is, and no flag of an update can change that."""
    for name in fit.inputs & fit.seen.keys() & rows.schema.keys():
        if rows.schema[name].text and not fit.seen[name].text:
            raise ValueError(
                f'"{name}" held numbers or only gaps in the first files, but now holds text. If '
                "that text means a gap in a CSV, name it with --missing. Else prepare all files "
                "again, with --overwrite in place of --update."
            )
    found = fit.schema_for(rows.schema)
    if found != store.schema:
        raise ValueError(
            f"the new rows would become ({describe_schema(found)}), but {store.folder} has "
            f"({describe_schema(store.schema)}). They need the columns of the first files, with "
            "the label, in the same types."
        )
    check_spellings(fit, rows)
    if fit.stacking:
        check_finite(fit.stacking, rows.schema, rows.values_of, labelled=True)
