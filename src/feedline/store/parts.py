"""Shards that other processes write into a store's folder, for its one writer to adopt.

A shard counts only once it is adopted. Those of an attempt that was killed or repeated are named
by no manifest, so the writer sweeps them away like any other leftovers.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from feedline.formats.base import Format
from feedline.runtime.errors import FormatError, StoreError
from feedline.store.journal import Job, Journal, Run
from feedline.store.location import Folder, folder_at
from feedline.store.manifest import Shard, new_shard_name
from feedline.store.shard import map_shard
from feedline.store.skipped import SKIPPED_SCHEMA, skipped_from_rows
from feedline.store.writer import StoreWriter


class WorkerTicket(NamedTuple):
    """What a Ray worker needs to add shards to a store that the driver has locked.

    It is valid for as long as the empty file `token` lies in the store's folder.
    """

    location: str
    token: str
    first_shard: int


class WrittenPart(NamedTuple):
    """The shards that one worker wrote for one task."""

    runs: list[Run]
    skipped: list[Shard]

    def skipped_lines(self, folder: Folder, lines_before: int) -> Iterator[list[FormatError]]:
        """The lines that were skipped, some at a time, numbered on from `lines_before`."""
        for shard in self.skipped:
            with folder.local_copy(shard.file) as path:
                yield skipped_from_rows(map_shard(path, shard, SKIPPED_SCHEMA), lines_before)


@contextmanager
def admitting_workers(writer: StoreWriter) -> Iterator[WorkerTicket]:
    token = new_shard_name(0, skipped=True)  # such a name is swept away after a kill
    with writer.folder.creating(token) as path:
        path.touch()
    try:
        yield WorkerTicket(writer.folder.location, token, writer.first_shard)
    finally:
        writer.folder.remove(token)


@contextmanager
def part_writer(ticket: WorkerTicket, number: int, format: Format) -> Iterator[StoreWriter]:
    """A worker's writer of the part `number`. It fails once the driver has ended."""
    folder = folder_at(ticket.location)

    @contextmanager
    def creating(name: str) -> Iterator[Path]:
        _check(folder, ticket)
        with folder.creating(name) as path:
            yield path
        try:
            _check(folder, ticket)
        except StoreError:  # the driver may have swept already
            folder.remove(name)
            raise

    _check(folder, ticket)
    journal, prefix = Journal(Job()), (ticket.first_shard, number)
    with StoreWriter(folder, journal, format, prefix=prefix, creating=creating) as writer:
        yield writer


def _check(folder: Folder, ticket: WorkerTicket) -> None:
    if folder.read(ticket.token) is None:
        raise StoreError(
            f"{folder}: a worker does not see the folder that the driver "
            "sees here. Write to a disk that all nodes share under one path, or to a URL."
        )
