"""The input cut into tasks that other processes scan to the same rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from feedline.formats.base import Format, Piece, ScanOptions
from feedline.formats.filewise import Filewise
from feedline.formats.text.lines import LineFormat, LinePosition, LineScan
from feedline.runtime.threads import map_in_order
from feedline.sources.blocks import HEAD_BYTES, Text
from feedline.sources.files import File

MOST_FILES_A_TASK = 256


@dataclass
class Task:
    """A picklable share of the input: whole files, or one file's lines between two offsets.

    Where `start` is not 0, errors count lines from there. Add the `lines` of the tasks since
    the last whose `start` is 0; `pieces` sets them as it ends.
    """

    format: Format
    files: Sequence[File]
    start: int = 0
    stop: int | None = None
    lines: int = 0

    def pieces(self, options: ScanOptions) -> Iterator[Piece]:
        """At least one piece. One without rows says nothing about the columns."""
        if (self.start or self.stop) and isinstance(self.format, LineFormat):
            scan = LineScan(
                self.format, self.files, options, LinePosition(offset=self.start), self.stop
            )
            yield from scan.pieces()
            self.lines = scan.place.lines
        else:
            yield from self.format._scan(self.files, options)


def cut_into_tasks(
    format: Format, files: Sequence[File], encoding: str, task_bytes: int
) -> list[Task]:
    """Plain files of lines are cut about every `task_bytes`, and small files are put together."""
    # Side files count the rows of all files, and a CSV's types follow from all files.
    if format._side_files() or not isinstance(format, LineFormat | Filewise):
        return [Task(format, files)]
    tasks: list[Task] = []
    together: list[File] = []
    room, least = 0, max(task_bytes // MOST_FILES_A_TASK, 1)
    for file in files:
        size = task_bytes if file.size is None else max(file.size, least)
        if size <= room:
            together.append(file)
        else:
            together, room = [file], task_bytes
            cuts = pairwise([0, *_cuts(format, file, encoding, task_bytes), None])
            tasks += [Task(format, together, start or 0, stop) for start, stop in cuts]
        room -= size
    return tasks


def _cuts(format: Format, file: File, encoding: str, task_bytes: int) -> list[int]:
    if not (isinstance(format, LineFormat) and (file.size or 0) > task_bytes and file.seekable):
        return []
    try:
        text = Text(file, encoding)
        text.close()
        start = format._start(text.head, file.name)
    except ValueError:  # its task raises this again, after any fault of an earlier file
        return []
    if text.recoded or start.records is not None:
        return []
    size, first = file.size or 0, start.header_bytes(text.head)

    def cut_after(place: int) -> int:
        rest = file.between(place, min(place + HEAD_BYTES, size)).find(b"\n") + 1
        return rest and place + rest - text.bom_bytes

    places = range(text.bom_bytes + first + task_bytes, size, task_bytes)
    requests = 1 if file.local_path else 16
    return sorted(set(map_in_order(cut_after, places, requests)) - {0})
