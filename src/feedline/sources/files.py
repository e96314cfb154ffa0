"""What a user names as a source, as a list of files that give their decompressed bytes."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import xxhash

from feedline.runtime.errors import FormatError, SourceChanged, WrongArgument
from feedline.sources.compression import MAGIC_BYTES, decompressed, open_zip, packing_of, unzipped
from feedline.sources.identity import FileIdentity
from feedline.sources.names import choose_members, data_members, listed, unpacked_name
from feedline.sources.on_disk import watched
from feedline.sources.places import byte_sources_of
from feedline.sources.stored import ByteSource, InMemory, Pipe
from feedline.sources.streams import STEP_BYTES, Advance, RangeStream, ReadAt


class File:
    """One file, or one member of a zip. It opens any number of times, on any thread.

    Each read gives the bytes that the file had when it was resolved, or raises SourceChanged.
    `name` is for messages. `size` counts the stored bytes, and is None where it is not known.
    `found_by` is the path, glob or URL that the user gave.
    """

    def __init__(self, source: ByteSource, found_by: str = "") -> None:
        self.name, self.size, self.found_by = source.name, source.size, found_by or source.name
        self._place = source
        # Where the bytes are read. A zip that cannot be read by range is held in memory.
        self._source = source
        self._member: str | None = None
        self._inspected = False
        self._packing: str | None = None
        self._listing: dict[str, int] = {}
        self._located: tuple[str, str | None] | None = None
        self._hashes: dict[int, tuple[int, str]] = {}

    def __repr__(self) -> str:
        return f"File({self.name!r})"

    @property
    def local_path(self) -> Path | None:
        """Where the stored bytes lie on this machine. They are the content if `seekable`."""
        return self._source.local_path

    @property
    def seekable(self) -> bool:
        """Whether these are plain bytes that can be read by range."""
        return self._inspect() is None and self._source.seekable

    @property
    def repeatable(self) -> bool:
        """Whether a later call can tell if the file has changed, without downloading it again."""
        return self._place.is_on_this_machine() or bool(self._locate()[1])

    def identify(self, *, hashed: bool = False) -> FileIdentity:
        """What to record of this file. `hashed` reads all of it, so that copies are recognised.

        A local file that is too new to have a version is always hashed, and a stream never is.
        """
        path, version = self._locate()
        hashed = (hashed or (self.repeatable and not version)) and self._reopens
        return FileIdentity(path, self._member, version, *self._hash() if hashed else ())

    def has_grown_from(self, earlier: FileIdentity) -> bool:
        """Whether this file starts with all bytes of the hashed `earlier` one, and goes on."""
        if not (earlier.size and self._reopens):
            return False
        size = self.size if self.seekable and self.size else self._hash()[0]
        return size > earlier.size and self._hash(earlier.size)[1] == earlier.digest

    def changed(self, how: str) -> SourceChanged:
        return self._source.changed(how)

    def head(self, count: int) -> bytes:
        """The first `count` bytes of the content, or all if there are fewer."""
        if self._inspect() is None:
            return self._source.head(count)
        with self.open() as stream:
            return stream.read(count)

    def ranges(self) -> RangeStream:
        """A `seekable` file as a stream that does not read ahead."""
        return self._source.ranges()

    def between(self, start: int, stop: int) -> bytes:
        """Some bytes of a `seekable` file."""
        with self.ranges() as stream:
            stream.seek(start)
            return stream.read(stop - start)

    def shared_reader(self) -> ReadAt | None:
        """For a plain file on this machine, a reader that many threads may use at once."""
        return self._source.reader() if self.local_path and self.seekable else None

    @contextmanager
    def open(self, advance: Advance | None = None) -> Iterator[BinaryIO]:
        """The content, whose reads fall short only at the end. `advance` counts stored bytes."""
        packing = self._inspect()
        with self._source.open(advance) as stream:
            if packing == "zip":
                member = self._member or self._only_member()
                stream = unzipped(open_zip(stream, self.name), member, self.name)
                packing = packing_of(stream.peek()[:MAGIC_BYTES])
            if packing and packing != "zip":
                stream = decompressed(stream, packing, self.name)
            yield stream

    @contextmanager
    def open_seekable(self, advance: Advance | None = None) -> Iterator[BinaryIO]:
        """The content for a format that jumps about: held in memory unless it is `seekable`."""
        with self.open(advance) as stream:
            yield stream if self.seekable else io.BytesIO(stream.read())

    def members(self, wanted: Sequence[str]) -> list[File]:
        """The members of this zip that the names and patterns of `wanted` choose."""
        if self._inspect() != "zip" and not self._listing:
            raise WrongArgument(f"member= picks from a zip archive, and {self.name} is none")
        names = list(self._listing)
        chosen = [name for pattern in wanted for name in choose_members(names, pattern, self.name)]
        return [self._as_member(name) for name in chosen]

    def _as_member(self, name: str) -> File:
        file = File(self._place, self.found_by)
        file.name, file.size, file._member = f"{self.name}/{name}", self._listing[name], name
        file._source, file._packing, file._inspected = self._source, "zip", True
        return file

    def _inspect(self) -> str | None:
        """How the content is packed. Found on first use, so that threads share the waiting."""
        if not self._inspected:
            packing = packing_of(self._source.head(MAGIC_BYTES))
            if packing == "zip":
                self._listing = self._stored_sizes()
                if self._listing and all(name.endswith(".npy") for name in self._listing):
                    packing = None  # npz is a format, and no archive
            self._packing, self._inspected = packing, True
        return self._packing

    def _stored_sizes(self) -> dict[str, int]:
        if not self._source.seekable:  # a zip's table of contents comes last
            with self._source.open() as stored:
                self._source = InMemory(self.name, stored.read())
        with self._source.open() as stored, open_zip(stored, self.name) as archive:
            return {n: archive.getinfo(n).compress_size for n in data_members(archive.namelist())}

    def _only_member(self) -> str:
        names = list(self._listing)
        if "xl/workbook.xml" in names:
            raise FormatError("this is an Excel workbook. Save it as CSV.", self.name)
        if len(names) != 1:
            remedy = " Pass one of them, or a pattern, as member=." if names else ""
            raise FormatError(f"this archive holds {listed(names)}.{remedy}", self.name)
        return names[0]

    @property
    def _reopens(self) -> bool:
        return not isinstance(self._place, Pipe)

    def _locate(self) -> tuple[str, str | None]:
        self._located = self._located or self._place.locate()  # which may ask a server
        return self._located

    def _hash(self, most: int = sys.maxsize) -> tuple[int, str]:
        """The count and the hash of the first bytes of the content, however it is packed."""
        if most not in self._hashes:
            digest, count = xxhash.xxh3_128(), 0
            with self.open() as stream:
                while data := stream.read(min(STEP_BYTES, most - count)):
                    digest.update(data)
                    count += len(data)
            self._hashes[most] = count, digest.hexdigest()
        return self._hashes[most]


class Stream(File):
    """A file object or a pipe. It opens once, and what `head` has seen is delivered again."""

    def __init__(self, source: Pipe) -> None:
        super().__init__(source)
        self._content = Pipe(self.name, super().open)

    @property
    def seekable(self) -> bool:
        return False

    def head(self, count: int) -> bytes:
        return self._content.head(count)

    @contextmanager
    def open(self, advance: Advance | None = None) -> Iterator[BinaryIO]:
        with self._content.open(advance) as stream:
            yield stream


def resolve(source: object, member: str | Sequence[str] | None = None) -> list[File]:
    """The files of a path, glob, folder, URL, binary file object, "-", or a list of these."""
    wanted: list[Any] = list(member) if isinstance(member, list | tuple) else [member]
    if member is not None and not (wanted and all(isinstance(name, str) for name in wanted)):
        raise WrongArgument(f"member must be a name, a pattern or a list of them, not {member!r}")
    if not (files := list(_files_of(source))):
        raise WrongArgument("the list of sources is empty")
    return files if member is None else [found for f in files for found in f.members(wanted)]


def check_unchanged(files: Iterable[File]) -> None:
    """Raises SourceChanged unless each file is just what it was when it was resolved.

    A file checks its own reads. This is for one that is read by its name or its `local_path`.
    """
    for file in files:
        file._source.check()


def _files_of(source: Any) -> Iterator[File]:
    if isinstance(source, str) and source == "-":
        yield Stream(Pipe("<stdin>", lambda: nullcontext(watched("<stdin>", sys.stdin.buffer))))
    elif isinstance(source, str | os.PathLike):
        text = os.fsdecode(source)
        files = (Stream(s) if isinstance(s, Pipe) else File(s, text) for s in byte_sources_of(text))
        yield from _without_twins(files)
    elif hasattr(source, "read"):
        if isinstance(source.read(0), str):
            raise WrongArgument(
                'this file object gives text. Open it with mode "rb", or use BytesIO.'
            )
        name = getattr(source, "name", None)
        shown = name if isinstance(name, str) and name else "<stream>"
        yield Stream(Pipe(shown, lambda: nullcontext(watched(shown, source))))
    elif len(getattr(source, "shape", ())) > 1:
        raise WrongArgument(
            f"this {type(source).__name__} is no file. Pass it to fl.Dataset.from_arrow or "
            "from_arrays."
        )
    elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray | Mapping | set):
        for entry in source:
            yield from _files_of(entry)
    else:
        raise WrongArgument(
            "a source is a path, a URL, a binary file object or a list of them, not "
            f"{type(source).__name__}. Wrap bytes in io.BytesIO, and sort a set."
        )


def _without_twins(files: Iterable[File]) -> Iterator[File]:
    """`files` without `day.csv.gz` beside `day.csv`, which would give each row twice."""
    firsts: dict[str, File] = {}
    for file in files:
        first = firsts.setdefault(unpacked_name(file.name), file)
        if first.name == file.name:
            yield file
        elif not _have_equal_content(first, file):
            raise FormatError(
                f"its name makes this a packed copy of {first.name}, but its content differs. "
                "Move one of them away, or name the files to read in a list.",
                file.name,
            )


def _have_equal_content(first: File, second: File) -> bool:
    with first.open() as one, second.open() as other:
        while (data := one.read(STEP_BYTES)) == other.read(STEP_BYTES):
            if not data:
                return True
    return False
