"""Tasks that turn into pieces of rows on Ray's workers, with faults numbered as on one machine."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from feedline.columns.chunks import chunk_bytes, meanings_of
from feedline.formats.base import Bookmark, Format, Piece, ScanOptions
from feedline.formats.tasks import Task
from feedline.ray.mapping import map_on_ray
from feedline.runtime.errors import FormatError, SourceChanged
from feedline.runtime.extras import import_extra
from feedline.runtime.progress import progress
from feedline.tables.base import Table
from feedline.tables.views import Sliced

TASK_BYTES = 64 << 20
# Each task opens a store anew, which takes time by its number of shards.
MOST_TASKS_OF_A_TABLE = 1024

Result = TypeVar("Result")
# Takes a task's number, the task, and its pieces, which end early at a fault.
Work = Callable[[int, Task, Iterator[Piece]], Result]


class TaskResult(NamedTuple, Generic[Result]):
    """What the work on one task gave, and how far the job has got with it."""

    result: Result
    # The lines of the task's file that earlier tasks had.
    lines_before: int
    # None if the task ended at a fault, which is raised next.
    bookmark: Bookmark


class TaskList(NamedTuple):
    """A job's tasks and options. Each worker is sent the options, and only its own tasks."""

    tasks: Sequence[Task]
    options: ScanOptions


@dataclass(frozen=True)
class _TableOptions(ScanOptions):
    """The options of tasks that read a table."""

    # Refers to a table in Ray's object store, which holds of a store only its name.
    table: Any = None


@dataclass(kw_only=True)
class _RowsTask(Task):
    """A task that reads a range of a table's rows."""

    rows: range

    def pieces(self, options: ScanOptions) -> Iterator[Piece]:
        assert isinstance(options, _TableOptions)
        table = Sliced(import_extra("ray", "ray").get(options.table), self.rows)
        meanings = meanings_of(table.schema)
        return (Piece(chunk, "", meanings=meanings) for chunk in table.stream())


def bookmark_kind() -> str:
    """Bookmarks count tasks, so only a run that cuts the same tasks can go on from them."""
    return f"tasks of {TASK_BYTES} bytes"


def table_tasks(table: Table, threads: int = 1) -> TaskList:
    count = 0
    if table.rows:
        sample = np.arange(64, dtype=np.int64) * table.rows // 64
        size = chunk_bytes(table.take(sample, tuple(table.schema))) * table.rows // 64
        count = min(size // TASK_BYTES + 1, MOST_TASKS_OF_A_TABLE, table.rows)
    cuts = [table.rows * number // max(count, 1) for number in range(count + 1)]
    tasks = [_RowsTask(Format(), (), rows=range(start, stop)) for start, stop in pairwise(cuts)]
    return TaskList(tasks, _TableOptions(threads, table=import_extra("ray", "ray").put(table)))


def run_tasks(
    title: str, work: Work[Result], source: TaskList, after: Bookmark
) -> Generator[TaskResult[Result], None, None]:
    """The results of the tasks past the bookmark `after`, in order."""
    tasks, options = source
    first, lines = after or (0, 0)
    jobs = list(enumerate(tasks))[first:]
    outcomes = map_on_ray(partial(_run, work, options), jobs, options.threads)
    with progress(title, len(jobs)) as advance, closing(outcomes):
        for number, (result, own_lines, fault) in enumerate(outcomes, first):
            before = lines if tasks[number].start else 0
            lines = before + own_lines
            yield TaskResult(result, before, None if fault else [number + 1, lines])
            if fault:
                raise FormatError(fault.reason, fault.path, fault.line and fault.line + before)
            advance(1)


def _run(
    work: Work[Result], options: ScanOptions, job: tuple[int, Task]
) -> tuple[Result, int, FormatError | None]:
    number, task = job
    fault = None

    def until_fault() -> Generator[Piece, None, None]:
        nonlocal fault
        try:
            yield from task.pieces(options)
        except SourceChanged:
            raise
        except FormatError as raised:
            fault = raised

    with closing(until_fault()) as pieces:
        return work(number, task, pieces), task.lines, fault
