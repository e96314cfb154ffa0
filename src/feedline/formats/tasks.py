"""The input cut into tasks that other processes scan to the same rows."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise

from feedline.formats.appending import in_stored_types
from feedline.formats.base import Format, Part, Piece, ScanOptions, Spread
from feedline.formats.selection import selected, wanted_types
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
        """Yields at least one piece. A piece without rows says nothing about the columns."""
        with closing(self._scanned(options)) as scanned:
            chosen = selected(scanned, self.format, self.files, options)
            yield from in_stored_types(chosen, self.format, self.files, options)

    @property
    def part(self) -> Part:
        return Part(self.files, self.start, self.stop)

    def _scanned(self, options: ScanOptions) -> Generator[Piece, None, None]:
        if self.start or self.stop:
            self.lines = yield from self.format._scan_part(self.part, options)
        else:
            yield from self.format._scan(self.files, options)


def agreed_options(
    tasks: Sequence[Task], files: Sequence[File], options: ScanOptions, spread: Spread
) -> ScanOptions:
    """`options` with what each task must know of all `files`. `spread` maps on the workers."""
    if len(tasks) == 1:
        return options
    format = tasks[0].format
    options = format._shared_options(files, [task.part for task in tasks], options, spread)
    if options.columns is None:
        return options
    return replace(options, column_types=wanted_types(format, files, options))


def cut_into_tasks(
    format: Format, files: Sequence[File], encoding: str, task_bytes: int
) -> list[Task]:
    """Plain files of lines are cut about every `task_bytes`, and small files are put together."""
    # A side file, such as one of group sizes, counts the rows of all files.
    if not format._scans_apart or format._side_files(files):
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
            cuts = pairwise([0, *format._cuts(file, encoding, task_bytes), None])
            tasks += [Task(format, together, start or 0, stop) for start, stop in cuts]
        room -= size
    return tasks
