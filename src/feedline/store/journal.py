"""What an unfinished write has safely stored, so that it can go on after a kill.

`unfinished.json` has the job, and what earlier attempts stored. Each checkpoint of this attempt
adds one small file with only what is new, since object storage cannot append to a file.
"""

import json
import uuid
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from feedline.columns.chunks import Schema, meanings_of
from feedline.columns.serialization import schema_from_json, schema_to_json
from feedline.formats.base import Bookmark
from feedline.store.location import Folder
from feedline.store.manifest import Shard, shard_from_json
from feedline.store.origin import UNKNOWN, Origin

JOURNAL = "unfinished.json"
CHECKPOINT_PREFIX = ".unfinished-"


class Run(NamedTuple):
    """Consecutive shards with the same columns."""

    schema: Schema
    shared_offsets: list[list[str]]
    shards: list[Shard]

    @property
    def layout(self) -> object:
        return list(self.schema.items()), meanings_of(self.schema), self.shared_offsets


class Job(NamedTuple):
    """What is written, and onto what. Only an equal job resumes from a journal."""

    origin: Origin = UNKNOWN
    # The release that writes, the kind of its bookmarks, and the last shard that it appends to.
    terms: str = ""


class Journal:
    """The shards of an unfinished write, and the bookmark that they reach."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.runs: list[Run] = []
        self.skipped: list[Shard] = []
        self.shard_count = 0
        self.bookmark: Bookmark = None
        # The shards and checkpoints that this journal needs.
        self.files = {JOURNAL}
        self._attempt = uuid.uuid4().hex[:16]
        self._checkpoints = 0
        self._unsaved_runs: list[Run] = []
        self._saved_skipped = 0

    def record(self, run: Run) -> None:
        for runs in self.runs, self._unsaved_runs:
            if not runs or runs[-1].layout != run.layout:
                runs.append(run._replace(shards=[]))
            runs[-1].shards.extend(run.shards)
        self.shard_count += len(run.shards)
        self.files.update(shard.file for shard in run.shards)

    def record_skipped(self, shard: Shard) -> None:
        self.skipped.append(shard)
        self.files.add(shard.file)

    def to_bytes(self) -> bytes:
        """The content of `unfinished.json`, with all that was recorded."""
        job = {"origin": self.job.origin.to_json(), "terms": self.job.terms}
        return json.dumps({**job, "attempt": self._attempt, **self._delta()}).encode()

    def checkpoint(self, bookmark: Bookmark) -> tuple[str, bytes]:
        """The name and content of a file that says what was recorded since the last one."""
        self.bookmark = bookmark
        self._checkpoints += 1
        name = _checkpoint_name(self._attempt, self._checkpoints)
        return name, json.dumps(self._delta()).encode()

    def _delta(self) -> dict[str, object]:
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

    def _resume(self, delta: dict[str, Any], sizes: dict[str, int]) -> None:
        """Record all of `delta`, or raise a ValueError if one of its shards is not whole."""
        runs = [
            Run(schema_from_json(schema), shared, list(map(shard_from_json, shards)))
            for schema, shared, shards in delta["runs"]
        ]
        skipped, bookmark = list(map(shard_from_json, delta["skipped"])), delta["bookmark"]
        shards = [shard for run in runs for shard in run.shards] + skipped
        if any(sizes.get(shard.file) != shard.bytes for shard in shards):
            raise ValueError("a shard is missing")
        for run in runs:
            self.record(run)
        for shard in skipped:
            self.record_skipped(shard)
        self.bookmark = bookmark


def saved_journal(folder: Folder, job: Job) -> Journal:
    """The folder's journal of `job`, as far as it is sound. It may be empty."""
    journal = Journal(job)
    with suppress(ValueError, TypeError, KeyError):
        described = json.loads(folder.read(JOURNAL) or b"")
        if described["terms"] == job.terms and _has_origin(described, job.origin):
            sizes = folder.sizes()
            journal._resume(described, sizes)
            for number in count(1):
                if (name := _checkpoint_name(described["attempt"], number)) not in sizes:
                    break
                journal._resume(json.loads(folder.read(name) or b""), sizes)
                journal.files.add(name)
    return journal


def has_other_job(folder: Folder, origin: Origin) -> bool:
    """Whether the folder has a journal of other rows than those of `origin`."""
    with suppress(ValueError, TypeError, KeyError):
        return not _has_origin(json.loads(folder.read(JOURNAL) or b""), origin)
    return False


def _has_origin(described: dict[str, Any], origin: Origin) -> bool:
    return origin.matches(Origin.from_json(described["origin"]))


def _checkpoint_name(attempt: str, number: int) -> str:
    return f"{CHECKPOINT_PREFIX}{attempt}-{number}"
