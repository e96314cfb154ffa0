"""The input cut into tasks that other processes scan to the same rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from feedline.formats.base import Format, Piece, ScanOptions
from feedline.formats.lines import LineFormat, LineScan, Place
from feedline.sources.blocks import HEAD_BYTES, Text
from feedline.sources.files import File


@dataclass
class Task:
    """Whole files, or the lines of one file between two places. It can be pickled.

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
            scan = LineScan(self.format, self.files, options, Place(offset=self.start), self.stop)
            yield from scan.pieces()
            self.lines = scan.place.lines
        else:
            yield from self.format._scan(self.files, options)


def cut_into_tasks(
    format: Format, files: Sequence[File], encoding: str, task_bytes: int
) -> list[Task]:
    """Plain files of lines are cut about every `task_bytes`; any other file is one task."""
    # Side files count the rows of all files, and a CSV's types follow from all files.
    if format._side_files() or format.name == "csv":
        return [Task(format, files)]
    return [
        Task(format, [file], start or 0, stop)
        for file in files
        for start, stop in pairwise([0, *_cuts(format, file, encoding, task_bytes), None])
    ]


def _cuts(format: Format, file: File, encoding: str, task_bytes: int) -> list[int]:
    if not (isinstance(format, LineFormat) and (file.size or 0) > task_bytes and file.seekable):
        return []
    text = Text(file, encoding)
    text.close()
    start = format._start(text.head, file.name)
    if text.recoded or start.records is not None:
        return []
    cuts = [start.header_bytes(text.head)]
    with file.open() as stream:
        for place in range(text.bom_bytes + cuts[0] + task_bytes, file.size or 0, task_bytes):
            stream.seek(place)
            rest = stream.readline(HEAD_BYTES)
            if rest.endswith(b"\n") and (cut := place + len(rest) - text.bom_bytes) > cuts[-1]:
                cuts.append(cut)
    return cuts[1:]
