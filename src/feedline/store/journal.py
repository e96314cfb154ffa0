"""What an unfinished write has safely stored, so that it can go on after a kill.

`unfinished.json` has the job, and what earlier attempts stored. Each checkpoint of this attempt
adds one small file with only what is new, since object storage cannot append to a file.
"""

import json
import uuid
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from feedline.columns.chunks import Schema
from feedline.columns.serialization import schema_from_json, schema_to_json
from feedline.store.location import Folder
from feedline.store.manifest import Shard, shard_from_json

JOURNAL = "unfinished.json"
CHECKPOINT_PREFIX = ".unfinished-"


class Run(NamedTuple):
    """Consecutive shards with the same columns."""

    schema: Schema
    shared_offsets: list[list[str]]
    shards: list[Shard]


class Journal:
    """The shards of an unfinished write, and the bookmark that they reach.

    `job` is JSON that says what is written, and onto what. Another job never takes it up.
    """

    def __init__(self, job: Any) -> None:
        self.job = job
        self.runs: list[Run] = []
        self.skipped: list[Shard] = []
        self.shard_count = 0
        self.bookmark: Any = None
        # The shards and checkpoints that this journal needs.
        self.files = {JOURNAL}
        self._attempt = uuid.uuid4().hex[:16]
        self._checkpoints = 0
        self._unsaved_runs: list[Run] = []
        self._saved_skipped = 0

    def record(self, run: Run) -> None:
        for runs in self.runs, self._unsaved_runs:
            last = runs[-1] if runs else None
            if not last or (list(last.schema.items()), last.shared_offsets) != (
                list(run.schema.items()),
                run.shared_offsets,
            ):
                runs.append(run._replace(shards=[]))
            runs[-1].shards.extend(run.shards)
        self.shard_count += len(run.shards)
        self.files.update(shard.file for shard in run.shards)

    def record_skipped(self, shard: Shard) -> None:
        self.skipped.append(shard)
        self.files.add(shard.file)

    def to_bytes(self) -> bytes:
        """The content of `unfinished.json`, with all that was recorded."""
        return json.dumps({"job": self.job, "attempt": self._attempt, **self._delta()}).encode()

    def checkpoint(self, bookmark: Any) -> tuple[str, bytes]:
        """The name and content of a file that says what was recorded since the last one."""
        self.bookmark = bookmark
        self._checkpoints += 1
        name = _checkpoint_name(self._attempt, self._checkpoints)
        return name, json.dumps(self._delta()).encode()

    def _delta(self) -> dict[str, Any]:
        runs, skipped = self._unsaved_runs, self.skipped[self._saved_skipped :]
        self._unsaved_runs, self._saved_skipped = [], len(self.skipped)
        return {
            "runs": [
                [schema_to_json(schema), shared, [shard._asdict() for shard in shards]]
                for schema, shared, shards in runs
            ],
            "skipped": [shard._asdict() for shard in skipped],
            "bookmark": self.bookmark,
        }

    def _resume(self, news: Any, sizes: dict[str, int]) -> None:
        """All or nothing: a ValueError if a shard is not there as it was written."""
        runs = [
            Run(schema_from_json(schema), shared, list(map(shard_from_json, shards)))
            for schema, shared, shards in news["runs"]
        ]
        skipped, bookmark = list(map(shard_from_json, news["skipped"])), news["bookmark"]
        shards = [shard for run in runs for shard in run.shards] + skipped
        if any(sizes.get(shard.file) != shard.bytes for shard in shards):
            raise ValueError("a shard is missing")
        for run in runs:
            self.record(run)
        for shard in skipped:
            self.record_skipped(shard)
        self.bookmark = bookmark


def saved_journal(folder: Folder, job: Any) -> Journal:
    """The folder's journal of `job`, as far as it is sound. It may be empty."""
    journal = Journal(job)
    with suppress(ValueError, TypeError, KeyError):
        described = json.loads(folder.read(JOURNAL) or b"")
        if described["job"] == job:
            sizes = folder.sizes()
            journal._resume(described, sizes)
            for number in count(1):
                if (name := _checkpoint_name(described["attempt"], number)) not in sizes:
                    break
                journal._resume(json.loads(folder.read(name) or b""), sizes)
                journal.files.add(name)
    return journal


def _checkpoint_name(attempt: str, number: int) -> str:
    return f"{CHECKPOINT_PREFIX}{attempt}-{number}"
