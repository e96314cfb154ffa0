"""Shards that other processes write into a store's folder, for its one writer to adopt.

A shard counts only once it is adopted. Those of an attempt that was killed or repeated are named
by no manifest, so the writer sweeps them away like any other leftovers.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from feedline.formats.base import Format
from feedline.runtime.errors import FormatError, StoreError
from feedline.store.journal import Journal, Run
from feedline.store.location import Folder
from feedline.store.manifest import SKIPPED_SCHEMA, Shard, new_shard_name
from feedline.store.shard import map_shard
from feedline.store.writer import StoreWriter


class WorkerTicket(NamedTuple):
    """What a Ray worker needs to add shards to a store that the driver has locked.

    It is valid for as long as the empty file `token` lies in the store's folder.
    """

    location: str
    token: str
    shards_in_base: int


class WrittenPart(NamedTuple):
    """The shards that one worker wrote for one task."""

    runs: list[Run]
    skipped: list[Shard]

    def skipped_lines(self, folder: Folder, lines_before: int) -> Iterator[list[FormatError]]:
        """The lines that were skipped, some at a time, numbered on from `lines_before`."""
        for shard in self.skipped:
            with folder.local_copy(shard.file) as path:
                columns = [c.tolist() for c in map_shard(path, shard, SKIPPED_SCHEMA).values()]
            yield [
                FormatError(reason, file, line + lines_before if line else None)
                for reason, file, line in zip(*columns, strict=True)
            ]


@contextmanager
def admitting_workers(writer: StoreWriter) -> Iterator[WorkerTicket]:
    token = new_shard_name(0, skipped=True)  # such a name is swept away after a kill
    with writer.folder.creating(token) as path:
        path.touch()
    try:
        yield WorkerTicket(writer.folder.location, token, writer.shards_in_base)
    finally:
        writer.folder.remove(token)


class PartWriter(StoreWriter):
    """A worker's writer of the part `number`: `add` chunks, then `finish`. It changes no store."""

    def __init__(self, ticket: WorkerTicket, number: int, format: Format | None = None) -> None:
        super().__init__(ticket.location, format=format)
        self._ticket = ticket
        self._number = number

    def __enter__(self) -> Self:
        self._check_ticket()
        self._base, self._journal, self.bookmark, self._flushed_at = None, Journal(None), None, 0.0
        self._cleanup = ExitStack()
        self._start_threads(self._cleanup)
        return self

    def finish(self) -> WrittenPart:
        self._flush(None)
        self._wait_until_stored()
        return WrittenPart(self._journal.runs, self._journal.skipped)

    def _numbers_of(self, shard: int) -> tuple[int, ...]:
        return self._ticket.shards_in_base, self._number, shard

    @contextmanager
    def _creating(self, name: str) -> Iterator[Path]:
        self._check_ticket()
        with self.folder.creating(name) as path:
            yield path
        try:
            self._check_ticket()
        except StoreError:  # the writer has ended, and may have swept already
            self.folder.remove(name)
            raise

    def _check_ticket(self) -> None:
        if self.folder.read(self._ticket.token) is None:
            raise StoreError(
                f"{self.folder}: a worker does not see the folder that the driver "
                "sees here. Write to a disk that all nodes share under one path, or to a URL."
            )
