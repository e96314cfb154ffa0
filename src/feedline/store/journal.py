"""What an unfinished write has safely stored, so that it can go on after a kill.

`unfinished.json` has the job, and what earlier attempts stored. Each checkpoint of this attempt
adds one small file with only what is new, since object storage cannot append to a file.
"""

import json
import uuid
from contextlib import suppress
from itertools import count, groupby
from typing import Any, NamedTuple

from feedline.columns.chunks import Schema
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


class Job(NamedTuple):
    """What is written, and onto what. Only an equal job resumes from a journal."""

    origin: Origin = UNKNOWN
    # The release that writes, the kind of its bookmarks, and the last shard that it appends to.
    terms: str = ""


class Journal:
    """The shards of an unfinished write, and the bookmark that they reach."""

    def __init__(self, job: Job) -> None:
        self.job = job
        # Each of these has one shard.
        self.runs: list[Run] = []
        self.skipped: list[Shard] = []
        self.bookmark: Bookmark = None
        # The journal's own files that an earlier attempt left.
        self._resumed = {JOURNAL}
        self._attempt = uuid.uuid4().hex[:16]
        self._checkpoints = self._saved_runs = self._saved_skipped = 0

    @property
    def files(self) -> set[str]:
        """The shards and checkpoints that this journal needs."""
        shards = [shard for run in self.runs for shard in run.shards] + self.skipped
        return self._resumed | {shard.file for shard in shards}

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
        runs, skipped = self.runs[self._saved_runs :], self.skipped[self._saved_skipped :]
        self._saved_runs, self._saved_skipped = len(self.runs), len(self.skipped)
        alike = groupby(runs, lambda run: (schema_to_json(run.schema), run.shared_offsets))
        return {
            "runs": [[*key, [run.shards[0]._asdict() for run in group]] for key, group in alike],
            "skipped": [shard._asdict() for shard in skipped],
            "bookmark": self.bookmark,
        }

    def _resume(self, delta: dict[str, Any], sizes: dict[str, int]) -> None:
        """Record all of `delta`, or raise a ValueError if one of its shards is not whole."""
        runs = []
        for described, shared, own in delta["runs"]:
            schema = schema_from_json(described)
            runs += [Run(schema, shared, [shard_from_json(shard)]) for shard in own]
        skipped, bookmark = list(map(shard_from_json, delta["skipped"])), delta["bookmark"]
        shards = [shard for run in runs for shard in run.shards] + skipped
        if any(sizes.get(shard.file) != shard.bytes for shard in shards):
            raise ValueError("a shard is missing")
        self.runs += runs
        self.skipped += skipped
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
                journal._resumed.add(name)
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
