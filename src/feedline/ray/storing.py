"""Tasks' rows into a store: workers write the shards, and the driver puts them in order."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from feedline.columns.chunks import (
    Schema,
    chunk_rows,
    empty_chunk,
    meanings_of,
    schema_of,
    with_meanings,
)
from feedline.formats.base import Piece
from feedline.formats.tasks import Task
from feedline.ray.tasks import TaskList, run_tasks
from feedline.runtime.errors import FormatError
from feedline.store.parts import WorkerTicket, WrittenPart, admitting_workers, part_writer
from feedline.store.source import widened
from feedline.store.writer import StoreWriter

Change = Callable[[Piece], Piece]


class _PartReport(NamedTuple):
    """What a worker tells the driver about the part that it wrote."""

    part: WrittenPart
    # A piece without rows for each change of the columns.
    columns: list[Piece]
    # The columns to assume if no task finds any.
    blank: Schema


def store_tasks(
    writer: StoreWriter, source: TaskList, change: Change = lambda piece: piece
) -> None:
    """Add the tasks that `writer` does not have yet. `change` runs on the workers."""
    blank: Schema = {}
    with admitting_workers(writer) as ticket:
        work = partial(_write_part, ticket, change)
        with closing(run_tasks("Writing", work, source, writer.bookmark)) as results:
            for (part, columns, assumed), lines_before, bookmark in results:
                blank = blank or assumed
                for piece in columns:
                    widened(writer.format, writer.schema, piece)
                    writer.add(piece.chunk, meanings=piece.meanings)
                for skipped in part.skipped_lines(writer.folder, lines_before):
                    writer.skip(skipped)
                # A run that goes on from a bookmark learns the columns from the shards before it.
                writer.adopt(part.runs, bookmark=bookmark if part.runs else None)
    if writer.schema is None:
        writer.add(empty_chunk(blank), meanings=meanings_of(blank))


def _write_part(
    ticket: WorkerTicket, change: Change, number: int, task: Task, pieces: Iterator[Piece]
) -> _PartReport:
    columns: list[Piece] = []
    blank: Schema = {}
    with part_writer(ticket, number, task.format) as writer:
        for piece in pieces:
            writer.skip(piece.skipped)
            if not chunk_rows(piece.chunk):
                blank = with_meanings(schema_of(piece.chunk), piece.meanings)
                continue
            chunk, path, _, _, meanings = change(piece)
            last = (schema_of(columns[-1].chunk), columns[-1].meanings) if columns else None
            if (schema_of(chunk), meanings) != last:
                columns.append(Piece(empty_chunk(schema_of(chunk)), path, meanings=meanings))
                try:
                    widened(task.format, writer.schema, columns[-1])
                except FormatError:  # the driver will say so, and name all the columns before
                    return _PartReport(WrittenPart([], []), columns, blank)
            writer.add(chunk, meanings=meanings)
        writer.finish()
        return _PartReport(WrittenPart(writer.journal.runs, writer.journal.skipped), columns, blank)
