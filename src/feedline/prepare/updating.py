"""`feedline prepare --update`: a new day grows the pipeline and is appended to the store.

The day's shards are written first, then the pipeline, and last the store's manifest. The grown
pipeline gives every old id too, so at each moment it is right for the store beside it. Each of
the two lists the days that it has, so the same command finishes an update without counting twice.
"""

import warnings
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

from feedline.columns.chunks import describe_schema, empty_chunk, schema_of
from feedline.features.appending import IDS, check_append, record_of
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.fitting import FitPass, update_steps
from feedline.formats.base import Bookmark, Piece
from feedline.ingest.scanning import warn_of_skipped
from feedline.prepare.days import describe_day, known_files
from feedline.prepare.folder import FitOrigin, PreparedFolder
from feedline.prepare.inputs import PrepareInput
from feedline.prepare.plan import Plan, check_whole, warn_of_unlabelled
from feedline.prepare.reading import for_updating, lasting_options, like_the_first
from feedline.runtime.errors import StoreError, WrongArgument
from feedline.store.building import build_store
from feedline.store.location import Location
from feedline.store.opening import Store
from feedline.store.source import RowSource
from feedline.store.writer import StoreWriter


def add_day(
    folder: PreparedFolder, source: RowSource, plan: Plan
) -> tuple[FittedPipeline, FitOrigin, Store]:
    """The folder's fit, its origin and its training store, once they have the rows of `source`."""
    fit, origin, store = _finished(folder, plan)
    source = for_updating(like_the_first(source, origin.train), fit, store.manifest.schema)
    rows = folder.input(source, "day")
    day = describe_day(source, rows.origin, folder.threads)
    first = {"rows": origin.train, "files": origin.files}
    if _is_among(day, [first, *store.manifest.origin], f"{store.folder} has"):
        names = ", ".join(day["names"][:3]) + ", ..." * (len(day["names"]) > 3)
        warnings.warn(f"{store.folder} has the rows of {names} already: none added.", stacklevel=1)
        return fit, origin, store
    _check_kinds(fit, rows)
    check_whole([fitted.step for fitted in fit.steps], rows.schema, rows.values_of)
    _check_columns(fit, rows, store)
    if fit.stacking:
        warn_of_unlabelled(fit.stacking.label, rows.schema, rows.values_of)
    if not _is_among(day, origin.updates, "an unfinished update has counted"):
        key = [rows.origin, record_of(fit)]

        def add_rows(fitting: FitPass) -> None:
            rows.summarise(fitting, folder.checkpoints, key)

        fit = update_steps(fit, rows.schema, add_rows, folder.threads)
        origin = origin._replace(updates=[*origin.updates, day])
    appended = _BeforeCommit(rows.transformed(fit), lambda: folder.save(fit, origin))
    made_from = day | {IDS: record_of(fit)}
    store, skipped = build_store(appended, store.folder.location, "append", origin=made_from)
    warn_of_skipped(skipped)
    return fit, origin, store


def inherited_format(out: Location) -> str | None:
    """That of the first files of the folder, if they had options that later days take over."""
    with suppress(StoreError, OSError):  # the update itself says what is wrong with the folder
        origin = PreparedFolder(out, 1, PrepareInput).origin()
        if origin and lasting_options(origin.train):
            return str(origin.train["format"])
    return None


def warn_of_unstored(origin: FitOrigin, store: Store) -> None:
    stored = [write for write in store.manifest.origin if isinstance(write, dict)]
    prints = {content for write in stored for content in write.get("files", ())}
    for day in origin.updates:
        if not prints.issuperset(day["files"]):
            warnings.warn(
                f"the pipeline has counted {', '.join(day['names'])}, but {store.folder} lacks "
                "those rows. Run --update with them again.",
                stacklevel=1,
            )


def _finished(folder: PreparedFolder, plan: Plan) -> tuple[FittedPipeline, FitOrigin, Store]:
    origin, store = folder.origin(), folder.store("train")
    first = store.manifest.origin[0] if store.manifest.origin else None
    if not origin or not isinstance(first, dict) or first.get("fit") != origin.first_fit:
        raise StoreError(
            f"{store.folder} was not made with the pipeline beside it, so it cannot be updated. "
            "Prepare all files again with --overwrite."
        )
    plan.check_repeats(origin.settings)
    fit = folder.load()
    fit.check_can_grow()
    check_append(fit, store.folder)
    return fit, origin, store


def _is_among(day: dict[str, Any], earlier: Any, who_has: str) -> bool:
    """Whether all files of `day` are, or an error if only some are."""
    known = known_files(day, earlier)
    if 0 < len(known) < len(day["files"]):
        new = next(name for name in day["names"] if name not in known)
        raise WrongArgument(
            f"{who_has} the rows of {known[0]} already, but not those of {new}. Run --update with "
            "the new files apart from the others."
        )
    return bool(known)


def _check_kinds(fit: FittedPipeline, rows: PrepareInput) -> None:
    """The first files decided what a column is, so no flag of an update can change that."""
    used = fit.inputs
    for name, kind in fit.seen.items():
        now = rows.schema.get(name)
        if name in used and now and now.text and kind.dtype.kind in "biuf":
            raise ValueError(
                f'"{name}" held numbers or only gaps in the first files, but now holds text. If '
                "that text means a gap in a CSV, name it with --missing. Else prepare all files "
                "again, with --overwrite in place of --update."
            )


def _check_columns(fit: FittedPipeline, rows: PrepareInput, store: Store) -> None:
    found = schema_of(fit(empty_chunk(rows.schema)))
    if found != store.manifest.schema:
        raise ValueError(
            f"the new rows would become ({describe_schema(found)}), but {store.folder} has "
            f"({describe_schema(store.manifest.schema)}). They need the columns of the first "
            "files, with the label, in the same types."
        )


class _BeforeCommit(RowSource):
    """The same `rows`, and a `last_step` once they are all written but no reader sees them yet."""

    def __init__(self, rows: RowSource, last_step: Callable[[], None]) -> None:
        self._rows, self._last_step = rows, last_step
        self.bookmark_kind, self.checkpoint_seconds = rows.bookmark_kind, rows.checkpoint_seconds

    @property
    def threads(self) -> int:
        return self._rows.threads

    def pieces(self, after: Bookmark = None) -> Generator[Piece, None, None]:
        return self._rows.pieces(after)

    def fill(self, writer: StoreWriter) -> None:
        self._rows.fill(writer)
        self._last_step()
