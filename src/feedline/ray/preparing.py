"""`feedline prepare` on a cluster: workers count and transform, and the driver merges counts."""

import copy
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from feedline.columns.chunks import Chunk, Schema, chunk_rows, empty_chunk, meanings_of
from feedline.columns.meaning import Meanings
from feedline.dataset import table_of
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.fitting import FitPass
from feedline.features.pipeline import Pipeline
from feedline.features.transformed import Transformed
from feedline.formats.base import Format, Piece
from feedline.formats.tasks import Task
from feedline.ingest.reading import open_source
from feedline.prepare import job as preparing
from feedline.prepare.checkpoints import Checkpoint
from feedline.prepare.folder import PreparedFolder
from feedline.prepare.inputs import PrepareInput
from feedline.prepare.plan import Plan
from feedline.ray import tasks
from feedline.ray.converting import ENOUGH_TASKS, RayScan, on_ray
from feedline.ray.storing import store_tasks
from feedline.runtime.arguments import whole_number
from feedline.runtime.extras import import_extra
from feedline.store.location import Location, folder_at
from feedline.store.origin import Origin
from feedline.store.source import RowSource, widened
from feedline.store.writer import StoreWriter

# The driver merges each task's counts, and a larger task has fewer of them for its size.
COUNTING_TASKS = 256


def prepare(
    train: object,
    out: Location,
    format: str | Format | None = None,
    *,
    apply: object = None,
    min_count: int | None = None,
    max_size: int | None = None,
    buckets: int | None = None,
    shared: bool = False,
    label: str | None = None,
    counts: Sequence[str] = (),
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    one_table: Sequence[str] | Sequence[Sequence[str]] = (),
    update: bool = False,
    overwrite: bool = False,
    on_error: str = "raise",
    encoding: str = "utf-8",
    member: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
) -> Pipeline:
    """Run `feedline prepare` on the cluster of `ray.init`, to turn raw rows into stores of ids.

    Workers count values and the driver merges the counts, so its memory follows the number of
    distinct values. Then each worker holds a copy of the vocabularies, and transforms and writes
    its rows. Input other than Criteo is first converted to a scratch store, on which both passes
    are divided.

    Args:
        train: What to fit on, as `fl.convert` takes it. It becomes the store `train` in `out`.
        out: The folder or URL of the results.
        format: The format's name or options, or None to recognise it.
        apply: What to transform only. It becomes the store `test`.
        min_count: Rarer values are unknown. By default 1.
        max_size: The most ids of a field.
        buckets: Hash each field to this many ids instead, as `--hash` does.
        shared: True adds the fields' offsets, for one embedding table.
        label: The label's column. By default "label" or "click".
        counts: The columns to log-scale.
        keep: The columns to pass on as they are.
        drop: The columns to leave out.
        one_table: Columns that share their ids, as `["item", "history"]`, or a list of such lists.
        update: True adds new rows to a finished folder. No id changes.
        overwrite: True replaces a folder that was made otherwise.
        on_error: "raise" for a malformed record, or "skip" to list it in the store's `skipped`.
        encoding: The encoding of text.
        member: The names or globs to read from an archive.
        columns: The names of the columns to read. By default all.

    Returns:
        The fitted pipeline, which is also saved in `out`.

    Examples:
        >>> pipeline = prepare("s3://logs/day_*", "s3://ready", min_count=10)  # doctest: +SKIP
    """
    plan = Plan(
        min_count=_number("min_count", min_count, 1),
        max_size=_number("max_size", max_size, 3),
        buckets=_number("buckets", buckets, 1),
        shared=bool(shared),
        label=label,
        counts=_names(counts),
        keep=_names(keep),
        drop=_names(drop),
        one_table=_groups(one_table),
    )
    like = PreparedFolder(out).reading(update=update, apply=apply is not None, overwrite=overwrite)

    def read(source: object) -> RowSource:
        options = {"on_error": on_error, "encoding": encoding, "member": member}
        return open_source(source, format, columns=columns, like=like, **options)

    prepare_on_ray(
        read(train),
        None if apply is None else read(apply),
        out,
        plan,
        update=update,
        overwrite=overwrite,
    )
    return Pipeline.load(f"{folder_at(out).location}/pipeline")


def prepare_on_ray(
    train: RowSource,
    test: RowSource | None,
    out: Location,
    plan: Plan,
    *,
    update: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
) -> preparing.Prepared:
    sources = on_ray(train, threads), None if test is None else on_ray(test, threads)
    return preparing.prepare(
        *sources, out, plan, update=update, overwrite=overwrite, input_class=_RayInput
    )


class _RayInput(PrepareInput):
    """Rows that Ray's workers count and transform."""

    def summarise(self, fitting: FitPass, checkpoints: Path, key: Sequence[object]) -> int:
        origin = self.origin.with_recipe(fitting=[*key, tasks.bookmark_kind()])
        checkpoint = Checkpoint(fitting, checkpoints, origin)
        work = partial(_count, fitting, self.schema)
        results = tasks.run_tasks("Fitting", work, self.tasks(COUNTING_TASKS), checkpoint.bookmark)
        with closing(results):
            for (summaries, rows), _, bookmark in results:
                fitting.merge(summaries)
                if checkpoint.advance(rows, bookmark):
                    checkpoint.save()
        return checkpoint.rows

    def transformed(self, fit: FittedPipeline, origin: Origin) -> Transformed:
        return _TransformedOnRay(self, origin, fit)

    def tasks(self, enough: int = ENOUGH_TASKS) -> tasks.TaskList:
        if self._direct and isinstance(self.source, RayScan):
            return self.source.task_list(enough)
        return tasks.table_tasks(table_of(self._data))


class _TransformedOnRay(Transformed):
    """Transformed rows whose shards the workers write."""

    def __init__(self, rows: _RayInput, origin: Origin, fit: FittedPipeline) -> None:
        super().__init__(partial(rows._pieces, "Transforming"), rows.schema, origin, fit, 1)
        self._rows, self.bookmark_kind = rows, tasks.bookmark_kind()

    def _add_rows(self, writer: StoreWriter) -> None:
        rows, schema = self._rows, self._fit.schema_for(self._schema)
        meanings = meanings_of(schema)
        if writer.bookmark is None:
            skipped = () if rows._direct else rows._data.skipped
            writer.add(empty_chunk(schema), meanings=meanings, skipped=skipped)
        shared_fit = import_extra("ray", "ray").put(self._fit)
        change = partial(_transformed, shared_fit, rows.schema, meanings)
        store_tasks(writer, rows.tasks(), change=change)


def _count(
    fitting: FitPass, schema: Schema, number: int, task: Task, pieces: Iterator[Piece]
) -> tuple[list[pa.Table], int]:
    """`fitting` arrives without its summaries, but a worker may keep it for its next task."""
    own, rows = copy.copy(fitting), 0
    for piece in pieces:
        if count := chunk_rows(piece.chunk):
            own.add(_checked(schema, piece))
            rows += count
    return own.export(), rows


def _transformed(shared_fit: Hashable, schema: Schema, meanings: Meanings, piece: Piece) -> Piece:
    return piece._replace(chunk=_fetched(shared_fit)(_checked(schema, piece)), meanings=meanings)


@lru_cache(maxsize=1)
def _fetched(shared_fit: Hashable) -> FittedPipeline:
    """A worker builds the vocabularies' hash tables once, and not for each task."""
    return import_extra("ray", "ray").get(shared_fit)


def _checked(schema: Schema, piece: Piece) -> Chunk:
    widened(Format(), schema, piece)
    return piece.chunk


def _number(name: str, value: int | None, least: int) -> int | None:
    return None if value is None else whole_number(name, value, least=least)


def _names(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _groups(given: Any) -> list[list[str]]:
    groups = [given] if all(isinstance(name, str) for name in given) else given
    return [_names(group) for group in groups if group]
