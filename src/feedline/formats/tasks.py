"""The input cut into tasks that other processes scan to the same rows."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

from feedline.formats.appending import in_stored_types, reading_for_store
from feedline.formats.arrow import ArrowBatches
from feedline.formats.base import Format, Piece, ScanOptions
from feedline.formats.filewise import Filewise
from feedline.formats.jsonl.format import Jsonl
from feedline.formats.jsonl.keys import joined
from feedline.formats.jsonl.scan import JsonPlace, JsonScan
from feedline.formats.selection import selected, wanted_types
from feedline.formats.text.lines import LineFormat, LinePosition, LineScan, Start
from feedline.runtime.errors import FormatError
from feedline.runtime.threads import map_in_order
from feedline.sources.blocks import HEAD_BYTES, Text
from feedline.sources.files import File

MOST_FILES_A_TASK = 256

Spread = Callable[[Callable[["Task"], Any], Sequence["Task"]], Iterable[Any]]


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
        format = reading_for_store(self.format, options.stored_schema)
        with closing(self._scanned(format, options)) as scanned:
            chosen = selected(scanned, format, self.files, options)
            yield from in_stored_types(chosen, format, self.files, options)

    def json_keys(self, options: ScanOptions) -> Any:
        """The keys of its JSON lines, added to those of `options`."""
        return JsonScan(self.files, options, JsonPlace(offset=self.start), self.stop).keys()

    def _scanned(self, format: Format, options: ScanOptions) -> Generator[Piece, None, None]:
        if not (self.start or self.stop):
            yield from format._scan(self.files, options)
            return
        scan: LineScan | JsonScan
        if isinstance(format, LineFormat):
            scan = LineScan(format, self.files, options, LinePosition(offset=self.start), self.stop)
        else:
            scan = JsonScan(self.files, options, JsonPlace(offset=self.start), self.stop)
        yield from scan.pieces()
        self.lines = scan.place.lines


def agreed_options(
    tasks: Sequence[Task], files: Sequence[File], options: ScanOptions, spread: Spread
) -> ScanOptions:
    """`options` with what each task must know of all `files`. `spread` maps on the workers."""
    if len(tasks) == 1:
        return options
    format = reading_for_store(tasks[0].format, options.stored_schema)
    if isinstance(format, Jsonl):
        options = replace(options, json_keys=_json_keys(tasks, options, spread))
    if isinstance(format, ArrowBatches):
        options = replace(options, column_types=format._column_types(files, options))
    if options.columns is not None:
        wanted = wanted_types(format, files, options)
        options = replace(options, column_types=wanted)
    return options


def _json_keys(tasks: Sequence[Task], options: ScanOptions, spread: Spread) -> Any:
    """Bad lines are left to the scan that follows, which knows their numbers."""
    keys: Any = {}
    for task, found in zip(tasks, spread(partial(_keys_if_sound, options), tasks), strict=True):
        if found is not None:
            with suppress(ValueError):
                keys = joined(keys, found)
                continue
        # The lines before this task decide which of its own are bad.
        with suppress(FormatError):
            keys = task.json_keys(replace(options, json_keys=keys, skip_errors=True))
    return keys


def _keys_if_sound(options: ScanOptions, task: Task) -> Any:
    with suppress(FormatError, OSError):
        return task.json_keys(options)
    return None


def cut_into_tasks(
    format: Format, files: Sequence[File], encoding: str, task_bytes: int
) -> list[Task]:
    """Plain files of lines are cut about every `task_bytes`, and small files are put together."""
    # Side files count the rows of all files, and a CSV's types follow from all files.
    if format._side_files(files) or not isinstance(format, LineFormat | Filewise | Jsonl):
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
    if isinstance(format, Filewise) or (file.size or 0) <= task_bytes or not file.seekable:
        return []
    try:
        text = Text(file, encoding)
        text.close()
        start = format._start(text.head, file.name) if isinstance(format, LineFormat) else Start()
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
