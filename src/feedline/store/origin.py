"""The record of what a store's rows were made from. It alone says whether two inputs are equal."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import xxhash

from feedline.formats.remembered import SELF_DESCRIBING, Json, Reading
from feedline.runtime.threads import map_in_order
from feedline.sources.files import File
from feedline.sources.identity import FileIdentity
from feedline.store.upgrade import identity_in_version_1, origin_in_version_2

# Marks a digest of only some bytes, which no digest of a whole file equals.
_OF_START = "start-"
_SAMPLED_BYTES = 1 << 16
# The entry of a recipe that has the hash of a view of stores.
VIEW = "view"


@dataclass(frozen=True)
class Origin:
    """What the rows of one write were made from.

    `files` are the files that were read, or the shards of the stores that were. `side_files` are
    those that the format's options name. `recipe` has whatever else the rows depend on, such as a
    seed or a fit. `carried` are the origins of further files whose rows the store has.
    """

    files: tuple[FileIdentity, ...] = ()
    side_files: tuple[FileIdentity, ...] = ()
    reading: Reading | None = None
    recipe: Mapping[str, Json] = field(default_factory=dict)
    carried: tuple[Origin, ...] = ()
    # The files themselves, by path and member, while they are at hand. They are not stored.
    at_hand: Mapping[tuple[str, str | None], File] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, files: Sequence[File], side_files: Sequence[File], reading: Reading) -> Origin:
        every = [*files, *side_files]
        found = tuple(file.identify() for file in every)
        at_hand = dict(zip(map(_place, found), every, strict=True))
        return cls(found[: len(files)], found[len(files) :], reading, at_hand=at_hand)

    @classmethod
    def from_json(cls, described: Mapping[str, Any]) -> Origin:
        """The origin that `to_json` described. Raises ValueError, TypeError or KeyError."""
        return cls(
            tuple(FileIdentity(**file) for file in described["files"]),
            tuple(FileIdentity(**file) for file in described["side_files"]),
            described["reading"] and Reading(**described["reading"]),
            dict(described["recipe"]),
            tuple(map(cls.from_json, described["carried"])),
        )

    @classmethod
    def from_version_1(cls, described: dict[str, Any] | None) -> Origin:
        """The origin that a release up to 0.2 recorded, in a store or a prepared folder."""
        return cls.from_json(origin_in_version_2(described))

    def to_json(self) -> dict[str, Json]:
        return {
            "files": list(map(vars, self.files)),
            "side_files": list(map(vars, self.side_files)),
            "reading": self.reading._asdict() if self.reading else None,
            "recipe": self.recipe,
            "carried": [origin.to_json() for origin in self.carried],
        }

    @cached_property
    def text(self) -> str:
        """`to_json` as text. It is kept, since each append writes all earlier origins again."""
        return json.dumps(self.to_json())

    @property
    def repeatable(self) -> bool:
        """Whether a later call can tell that it has the same input. A stream cannot be told."""
        return all(file.version or file.digest for file in self.files + self.side_files)

    @property
    def from_pipeline(self) -> bool:
        """Whether a pipeline transforms the rows on their way into the store."""
        return "fit" in self.recipe

    def with_recipe(self, **entries: object) -> Origin:
        return replace(self, recipe={**self.recipe, **json.loads(json.dumps(entries))})

    def without_recipe(self, *names: str) -> Origin:
        return replace(self, recipe={n: kept for n, kept in self.recipe.items() if n not in names})

    def matches(self, earlier: Origin) -> bool:
        """Whether `earlier` made its rows from the same files, unchanged, in the same way."""
        now, then = self.files + self.side_files, earlier.files + earlier.side_files
        return (
            (self.reading, self.recipe) == (earlier.reading, earlier.recipe)
            and list(map(_place, now)) == list(map(_place, then))
            and all(self._is_among(a, _KnownFiles([b])) for a, b in zip(now, then, strict=True))
        )

    def hashed(self, threads: int = 1) -> Origin:
        """This origin with a hash of each file, by which copies and longer versions are known."""

        def hashed(identity: FileIdentity) -> FileIdentity:
            file = self.at_hand.get(_place(identity))
            return identity if identity.digest or not file else file.identify(hashed=True)

        return replace(self, files=tuple(map_in_order(hashed, self.files, threads)))

    def sampled(self, threads: int = 1) -> Origin:
        """This origin with a hash of each file's ends, where hashing all would cost too much."""

        def sampled(identity: FileIdentity) -> FileIdentity:
            file = self.at_hand.get(_place(identity))
            if not file or not identity.version or identity.digest:
                return identity
            if file.size is not None and file.size <= _SAMPLED_BYTES:
                return file.identify(hashed=True)
            return replace(identity, digest=_ends_digest(file))

        return replace(self, files=tuple(map_in_order(sampled, self.files, threads)))

    def unseen(self, earlier: Iterable[Origin], holder: object, threads: int = 1) -> Origin:
        """This origin, hashed, with only the files that `earlier` lack, and each of them once.

        Raises for a file that has grown since, or that may be a copy of one that was only sampled.
        The message names `holder` as having its rows.
        """
        if VIEW in self.recipe:  # A hash cannot tell which of its rows `earlier` have.
            return replace(self.without_recipe(VIEW), files=UNKNOWN.files)
        known = _KnownFiles(file for origin in with_carried(earlier) for file in origin.files)
        doubtful = replace(self, files=tuple(file for file in self.files if not known.has(file)))
        new, copies = [], []
        for identity in doubtful.hashed(threads).files:
            file, before = self.at_hand.get(_place(identity)), known.latest.get(_place(identity))
            if self._is_among(identity, known):
                copies.append(identity)
                continue
            if file and before and _starts_with(file, before):
                raise ValueError(
                    f"{file.name} has grown or changed since {holder} got its rows, and still "
                    "starts with them. Add only its new rows, from a file of their own, or write "
                    "all again."
                )
            if file and known.any_sampled and any(map(known.has, _as_sampled(file, identity))):
                raise ValueError(
                    f"{file.name} has the size and the ends of a file whose rows {holder} has, so "
                    "it may be a copy. Leave it out, or if its rows are new, convert it to a store "
                    "of its own and append that."
                )
            known.add(identity)
            new.append(identity)
        # With their versions on record, the copies need not be hashed next time.
        carried = (Origin(tuple(copies)),) if copies else ()
        return replace(self, files=tuple(new), carried=self.carried + carried)

    def _is_among(self, identity: FileIdentity, known: _KnownFiles) -> bool:
        if known.has(identity):
            return True
        if (file := self.at_hand.get(_place(identity))) is None:
            return False
        if known.any_hashed and known.has(file.identify(hashed=True)):
            return True
        return known.any_unhashed and known.has(identity_in_version_1(file, identity))


# The origin of rows that are in memory, or come from a query. It matches nothing.
UNKNOWN = Origin((FileIdentity("<rows>"),))


class _KnownFiles:
    """A set of files. A file is in it if it has the place and version, or the bytes, of one."""

    def __init__(self, files: Iterable[FileIdentity]) -> None:
        self.latest: dict[tuple[str, str | None], FileIdentity] = {}
        self.any_hashed = self.any_unhashed = self.any_sampled = False
        self._marks: set[Hashable] = set()
        for file in files:
            self.add(file)

    def add(self, file: FileIdentity) -> None:
        self.latest[_place(file)] = file
        self.any_hashed |= file.size is not None
        self.any_unhashed |= file.size is None
        self.any_sampled |= (file.digest or "").startswith(_OF_START)
        self._marks.update(_marks(file))
        if file.digest and file.digest.startswith(_OF_START):  # A packed copy shows no end.
            self._marks.update(_marks(replace(file, digest=file.digest.rpartition("-")[0])))

    def has(self, file: FileIdentity) -> bool:
        return not self._marks.isdisjoint(_marks(file))


def with_carried(origins: Iterable[Origin]) -> Iterator[Origin]:
    """`origins` and all that they carry, the oldest first."""
    for origin in origins:
        yield from with_carried(origin.carried)
        yield origin


def remembered(origins: Iterable[Origin]) -> Reading | None:
    """How these writes read their files, with every option that any of them gave to the format."""
    readings = [origin.reading for origin in with_carried(origins) if origin.reading]
    readings = [one for one in readings if one.format not in SELF_DESCRIBING] or readings
    if not readings:
        return None
    alike = (one for one in readings if one.format == readings[-1].format)
    return readings[-1]._replace(options={n: o for one in alike for n, o in one.options.items()})


def _start_digest(file: File, most: int = _SAMPLED_BYTES) -> str:
    start = file.head(most)
    return f"{_OF_START}{len(start)}-{xxhash.xxh3_128_hexdigest(start)}"


def _ends_digest(file: File) -> str:
    size = file.size or 0
    end = file.between(max(size - _SAMPLED_BYTES, 0), size) if size and file.seekable else b""
    return f"{_start_digest(file)}-{size}-{xxhash.xxh3_128_hexdigest(end)}"


def _as_sampled(file: File, identity: FileIdentity) -> Iterator[FileIdentity]:
    """What a sample of the hashed `file` would have recorded, also before it was packed."""
    if identity.digest:
        yield replace(identity, digest=_ends_digest(file))
        if not file.seekable:
            yield replace(identity, digest=f"{_start_digest(file)}-{identity.size}")


def _starts_with(file: File, earlier: FileIdentity) -> bool:
    if earlier.digest and earlier.digest.startswith(_OF_START):
        length = int(earlier.digest.split("-")[1])
        return length > 0 and earlier.digest.startswith(_start_digest(file, length))
    return file.has_grown_from(earlier)


def _place(file: FileIdentity) -> tuple[str, str | None]:
    return file.path, file.member


def _marks(file: FileIdentity) -> Iterator[Hashable]:
    if file.version:
        yield file.path, file.member, file.version
    if file.digest:
        # Equal bytes in the folders day=3 and day=4 are different rows.
        folders = f"{file.path}/{file.member}" if file.member else file.path
        yield file.digest, *(_partitions(folders) if "=" in folders else ())


def _partitions(path: str) -> list[str]:
    return [name for name in path.split("/")[:-1] if "=" in name]
