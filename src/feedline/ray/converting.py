"""`fl.convert` on a cluster."""

import dataclasses
from collections.abc import Sequence
from functools import partial

from feedline.dataset import Dataset
from feedline.formats.base import Format
from feedline.formats.tasks import agreed_options, cut_into_tasks
from feedline.ingest.converting import reading_of, reordering, write_store
from feedline.ingest.reading import open_source
from feedline.ingest.scanning import Scan
from feedline.ray import tasks
from feedline.ray.mapping import checked_threads, map_on_ray
from feedline.ray.sorting import SortedOnRay
from feedline.ray.storing import store_tasks
from feedline.runtime.errors import WrongArgument
from feedline.sources.files import Stream, check_unchanged
from feedline.store.claim import if_exists_from
from feedline.store.location import Location
from feedline.store.source import RowSource
from feedline.store.writer import StoreWriter

# Each task ends with a short shard, and a process can map only so many.
ENOUGH_TASKS = 2048
MOST_TASK_BYTES = 1 << 30


def convert(
    source: object,
    dest: Location,
    format: str | Format | None = None,
    *,
    threads: int = 1,
    overwrite: bool = False,
    append: bool = False,
    shuffle: bool = False,
    seed: int = 0,
    sort_by: str | Sequence[str] | None = None,
    on_error: str = "raise",
    encoding: str = "utf-8",
    member: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
) -> Dataset:
    """Run `fl.convert` on the cluster of `ray.init`, with the same rows, order and errors.

    Every node must reach `source` and `dest`, as URLs or on a shared disk.

    Args:
        source: What `fl.convert` takes, but no stream. The driver copies a store or a Dataset.
        dest: The store's folder or URL.
        format: The format's name or options, or None to recognise it.
        threads: The cores of one task. Raise it for few large files, such as 24 gzipped days.
        overwrite: True replaces a store once the new one is complete.
        append: True adds the rows that the store lacks.
        shuffle: True writes the rows in a shuffled order, which the driver makes alone.
        seed: The whole number that fixes the shuffled order.
        sort_by: The columns to sort by. Ray Data sorts, and the driver writes the result. After a
            kill it sorts again, and keeps the finished shards.
        on_error: "raise" for a malformed record, or "skip" to list it in the store's `skipped`.
        encoding: The encoding of text.
        member: The names or globs to read from an archive.
        columns: The names of the columns to read. By default all.

    Returns:
        The dataset of the whole store, mapped.

    Examples:
        >>> clicks = convert("s3://logs/day_*", "s3://stores/clicks")  # doctest: +SKIP
    """
    if_exists = if_exists_from(overwrite, append)
    reorder = reordering(shuffle, seed, sort_by, SortedOnRay)
    rows = open_source(
        source,
        format,
        on_error=on_error,
        encoding=encoding,
        member=member,
        columns=columns,
        like=reading_of(dest) if append else None,
    )
    return write_store(on_ray(rows, threads), dest, if_exists, reorder)


class RayScan(Scan):
    """A scan that fills stores from Ray's workers. Its threads are those of each task."""

    reads_here = False

    @property
    def bookmark_kind(self) -> str:  # type: ignore[override]
        return tasks.bookmark_kind()

    def task_list(self, enough: int = ENOUGH_TASKS) -> tasks.TaskList:
        """Its tasks, which grow where there would be more than `enough` of them."""
        total = sum(file.size or 0 for file in self.files)
        size = min(max(total // enough, tasks.TASK_BYTES), MOST_TASK_BYTES)
        cut = cut_into_tasks(self.format, self.files, self.options.encoding, size)
        spread = partial(map_on_ray, threads=self.options.threads)
        return tasks.TaskList(
            cut, agreed_options(cut, self.files, self.options_with_keys(), spread)
        )

    def fill(self, writer: StoreWriter) -> None:
        store_tasks(writer, self.task_list())
        check_unchanged(self.side_files)


def on_ray(rows: RowSource, threads: int | None) -> RowSource:
    """Files are read by the workers. Other rows need no reading."""
    if not isinstance(rows, Scan):
        return rows
    if streams := [file.name for file in rows.inputs() if isinstance(file, Stream)]:
        raise WrongArgument(
            f"{streams[0]} is a stream, which Ray's workers cannot read. Save it where all "
            "nodes can reach it, or do without Ray."
        )
    options = dataclasses.replace(rows.options, threads=checked_threads(threads))
    return RayScan(rows.files, options, rows.format, rows.side_files)
