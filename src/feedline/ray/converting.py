"""`fl.convert` on a cluster."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from feedline.dataset import Dataset
from feedline.formats.base import Format
from feedline.formats.tasks import cut_into_tasks
from feedline.ingest.converting import opened, write_store
from feedline.ingest.scanning import Scan
from feedline.ray import tasks
from feedline.ray.mapping import checked_threads
from feedline.ray.storing import store_tasks
from feedline.runtime.arguments import checked_seed
from feedline.runtime.errors import WrongArgument
from feedline.sources.files import Stream
from feedline.store.claim import if_exists_from
from feedline.store.location import Location
from feedline.store.writer import StoreWriter

# Each task ends with a short shard, and a process can map only so many.
ENOUGH_TASKS = 2048
MOST_TASK_BYTES = 1 << 30


def convert(
    source: Any,
    dest: Location,
    format: str | Format | None = None,
    *,
    threads: int = 1,
    overwrite: bool = False,
    append: bool = False,
    shuffle: bool = False,
    seed: int = 0,
    on_error: str = "raise",
    encoding: str = "utf-8",
    member: str | Sequence[str] | None = None,
) -> Dataset:
    """`fl.convert` on the cluster of `ray.init`, with the same rows, order and errors.

    Every node must reach `source` and `dest`: a shared disk or a URL. `threads` is the number of
    cores for each task. Returns the whole store, mapped.
    """
    if_exists = if_exists_from(overwrite, append)
    shuffle_seed = checked_seed(seed) if shuffle else None
    rows = opened(source, format, on_error=on_error, encoding=encoding, member=member)
    return write_store(on_ray(rows, threads), dest, if_exists, shuffle_seed)


class RayScan(Scan):
    """A `scan` that fills stores from Ray's workers, each task with `threads` cores."""

    def __init__(self, scan: Scan, threads: int | None) -> None:
        if streams := [file.name for file in scan.inputs() if isinstance(file, Stream)]:
            raise WrongArgument(
                f"{streams[0]} is a stream, which Ray's workers cannot read. Save it where all "
                "nodes can reach it, or do without Ray."
            )
        self.files, self.format = scan.files, scan.format
        self.options = dataclasses.replace(scan.options, threads=checked_threads(threads))
        self.bookmark_kind = tasks.bookmark_kind()

    def source(self, enough: int = ENOUGH_TASKS) -> tasks.Source:
        """Its tasks, which grow where there would be more than `enough` of them."""
        total = sum(file.size or 0 for file in self.files)
        size = min(max(total // enough, tasks.TASK_BYTES), MOST_TASK_BYTES)
        cut = cut_into_tasks(self.format, self.files, self.options.encoding, size)
        return tasks.Source(cut, self.options)

    def fill(self, writer: StoreWriter) -> None:
        store_tasks(writer, self.source(), check=self.widen)


def on_ray(source: Scan | Dataset, threads: int | None) -> Scan | Dataset:
    return RayScan(source, threads) if isinstance(source, Scan) else source
