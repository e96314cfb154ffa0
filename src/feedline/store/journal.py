"""What an unfinished write has safely stored, so that it can go on after a kill."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from feedline.columns.chunks import Schema
from feedline.store.location import Folder
from feedline.store.manifest import Shard, schema_from_json, schema_to_json, shard_from_json

JOURNAL = "unfinished.json"


class Run(NamedTuple):
    """Consecutive shards with the same columns."""

    schema: Schema
    shared_offsets: list[list[str]]
    shards: list[Shard]


@dataclass
class Journal:
    """The shards of an unfinished write, and the bookmark that they reach."""

    # What is being written, and onto what. A journal of another job is never taken up.
    job: Any
    runs: list[Run] = field(default_factory=list)
    skipped: list[Shard] = field(default_factory=list)
    bookmark: Any = None

    @property
    def shards(self) -> list[Shard]:
        return [shard for run in self.runs for shard in run.shards]

    def record(self, shard: Shard, schema: Schema, shared_offsets: list[list[str]]) -> None:
        last = self.runs[-1] if self.runs else None
        if not last or (list(last.schema.items()), last.shared_offsets) != (
            list(schema.items()),
            shared_offsets,
        ):
            self.runs.append(Run(schema, shared_offsets, []))
        self.runs[-1].shards.append(shard)

    def to_bytes(self) -> bytes:
        described = {
            "job": self.job,
            "runs": [
                [schema_to_json(schema), shared, [shard._asdict() for shard in shards]]
                for schema, shared, shards in self.runs
            ],
            "skipped": [shard._asdict() for shard in self.skipped],
            "bookmark": self.bookmark,
        }
        return json.dumps(described).encode()


def saved_journal(folder: Folder, job: Any) -> Journal | None:
    """The folder's journal, if it is of `job`, sound, and all its shards are there."""
    try:
        described = json.loads(folder.read(JOURNAL) or b"")
        journal = Journal(
            described["job"],
            [
                Run(schema_from_json(schema), shared, list(map(shard_from_json, shards)))
                for schema, shared, shards in described["runs"]
            ],
            list(map(shard_from_json, described["skipped"])),
            described["bookmark"],
        )
    except (ValueError, TypeError, KeyError):
        return None
    sizes = folder.sizes()
    whole = all(sizes.get(shard.file) == shard.bytes for shard in journal.shards + journal.skipped)
    return journal if whole and journal.job == job else None
