"""What a user names as a source, as a list of files that give their decompressed bytes."""

from __future__ import annotations

import hashlib
import io
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from feedline.runtime.errors import FormatError, SourceChanged, WrongArgument
from feedline.sources.compression import (
    MAGIC_BYTES,
    FunctionStream,
    decompressed,
    open_zip,
    packing_of,
    unzipped,
)
from feedline.sources.identity import FileIdentity
from feedline.sources.names import choose_members, data_members, listed
from feedline.sources.on_disk import COARSE_SECONDS
from feedline.sources.places import InMemory, Pipe, byte_sources_of, rejoined
from feedline.sources.stored import ByteSource, ReadAt

Advance = Callable[[int], None]


class File:
    """One file, or one member of a zip. It opens any number of times, on any thread.

    Each read gives the bytes that the file had when it was resolved, or raises SourceChanged.
    `name` is for messages. `size` counts the stored bytes, and is None where it is not known.
    """

    def __init__(
        self, source: ByteSource, member: str | None = None, size: int | None = None
    ) -> None:
        self._source = source
        self._member = member
        self.name = source.name if member is None else f"{source.name}/{member}"
        self.size = source.size if member is None else size
        self._inspected = member is not None
        self._packing = None if member is None else "zip"
        self._listing: dict[str, int] | None = None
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

    def identity(self) -> dict[str, Any] | None:
        """JSON values that change when the content does, or None where there are none."""
        known = self._source.identity()
        return None if known is None else {**known, "member": self._member}

    @property
    def repeatable(self) -> bool:
        """Whether a later call can tell if the file has changed, without downloading it again."""
        return self._source.identity() is not None

    def identify(self, *, hashed: bool = False) -> FileIdentity:
        """What to record of this file. `hashed` reads all of it, so that copies are recognised.

        A local file that is too new to have a version is always hashed, and a stream never is.
        """
        known = self._source.identity() or {"path": self._source.name}
        version = f"{known['size']}-{known['version']}" if "version" in known else None
        if "inode" in known:
            changed = max(known["mtime_ns"], known["ctime_ns"]) / 1e9
            if changed < time.time() - COARSE_SECONDS:
                version = "{size}-{inode}-{mtime_ns}-{ctime_ns}".format(**known)
            hashed |= version is None
        size, digest = self._hash() if hashed and self._source.reopens else (None, None)
        return FileIdentity(known["path"], self._member, version, size, digest)

    def is_same_as(self, earlier: FileIdentity) -> bool:
        """Whether this is the `earlier` file unchanged, or a copy of it under any name.

        The file is read only if its version does not settle that, and its size fits.
        """
        now = self.identify()
        if now.version and now == replace(earlier, size=now.size, digest=now.digest):
            return True
        if not (earlier.digest and self._source.reopens):
            return False
        size_fits = self._member or self.size in (None, earlier.size)
        return bool(size_fits) and self._hash() == (earlier.size, earlier.digest)

    def has_grown_from(self, earlier: FileIdentity) -> bool:
        """Whether this file starts with all of the hashed `earlier` one, and then goes on.

        This reads as many bytes as `earlier` had.
        """
        if not (earlier.size and self._source.reopens):
            return False
        size = self._hash()[0] if self._member or self.size is None else self.size
        return size > earlier.size and self._hash(earlier.size)[1] == earlier.digest

    def _hash(self, most: int = sys.maxsize) -> tuple[int, str]:
        """The count and the hash of the first stored bytes, or of those of a zip's member."""
        if most not in self._hashes:
            with self.open() if self._member else self._source.open() as stream:
                start = _Start(stream, most)
                digest = hashlib.file_digest(start, "sha256").hexdigest()
            self._hashes[most] = start.count, digest
        return self._hashes[most]

    def changed(self, how: str) -> SourceChanged:
        return self._source.changed(how)

    def head(self, count: int) -> bytes:
        """The first `count` bytes of the content, or all if there are fewer."""
        if self._inspect() is None:
            return self._source.start(count)
        with self.open() as stream:
            return stream.read(count)

    def between(self, start: int, stop: int) -> bytes:
        """Some bytes of a `seekable` file, without the read-ahead of an open one."""
        return self._source.between(start, stop)

    def shared_reader(self) -> ReadAt | None:
        """For a plain file on this machine, a reader that many threads may use at once."""
        return self._source.shared_reader() if self.seekable else None

    @contextmanager
    def open(self, advance: Advance | None = None) -> Iterator[BinaryIO]:
        """The content, whose reads fall short only at the end. `advance` counts stored bytes."""
        packing = self._inspect()
        with self._source.open() as stored:
            stream: Any = io.BufferedReader(_CountingStream(stored, advance)) if advance else stored
            if packing == "zip":
                member = self._member or self._only_member()
                stream = unzipped(open_zip(stream, self.name), member, self.name)
                if (inner := packing_of(stream.peek()[:MAGIC_BYTES])) not in (None, "zip"):
                    stream = decompressed(stream, str(inner), self.name)
            elif packing:
                stream = decompressed(stream, packing, self.name)
            yield stream

    @contextmanager
    def open_seekable(self, advance: Advance | None = None) -> Iterator[BinaryIO]:
        """The content for a format that jumps about: held in memory unless it is `seekable`."""
        with self.open(advance) as stream:
            yield stream if self.seekable else io.BytesIO(stream.read())

    def members(self, wanted: Sequence[str]) -> list[File]:
        """The members of this zip that the names and patterns of `wanted` choose."""
        self._inspect()
        if self._listing is None:
            raise WrongArgument(f"member= picks from a zip archive, and {self.name} is none")
        names = list(self._listing)
        chosen = [name for pattern in wanted for name in choose_members(names, pattern, self.name)]
        return [File(self._source, name, self._listing[name]) for name in chosen]

    def _inspect(self) -> str | None:
        """How the content is packed. Found on first use, so that threads share the waiting."""
        if not self._inspected:
            packing = packing_of(self._source.start(MAGIC_BYTES))
            if packing == "zip":
                self._listing = self._stored_sizes()
                if self._listing and all(name.endswith(".npy") for name in self._listing):
                    packing = None  # npz is a format, and no archive
            self._packing, self._inspected = packing, True
        return self._packing

    def _stored_sizes(self) -> dict[str, int]:
        if not self._source.seekable:  # a zip's table of contents comes last
            with self._source.open() as stored:
                original = self._source if self._source.reopens else None
                self._source = InMemory(self._source.name, stored.read(), original)
        with self._source.open() as stored, open_zip(stored, self.name) as archive:
            return {n: archive.getinfo(n).compress_size for n in data_members(archive.namelist())}

    def _only_member(self) -> str:
        names = list(self._listing or ())
        if "xl/workbook.xml" in names:
            raise FormatError("this is an Excel workbook. Save it as CSV.", self.name)
        if len(names) != 1:
            remedy = " Pass one of them, or a pattern, as member=." if names else ""
            raise FormatError(f"this archive holds {listed(names)}.{remedy}", self.name)
        return names[0]


class Stream(File):
    """A file object or a pipe. It opens once, and what `head` has seen is delivered again."""

    def __init__(self, source: ByteSource) -> None:
        super().__init__(source)
        self._seen = b""
        self._opened = False
        self._stream: Any = None
        self._advance: Advance = lambda count: None
        self._resources = ExitStack()

    @property
    def seekable(self) -> bool:
        return False

    def head(self, count: int) -> bytes:
        if len(self._seen) < count and not self._opened:
            self._seen += self._content.read(count - len(self._seen))
        return self._seen[:count]

    @contextmanager
    def open(self, advance: Advance | None = None) -> Iterator[BinaryIO]:
        if self._opened:
            raise WrongArgument(f"{self.name} is a stream, which can be read only once")
        self._opened = True
        self._advance = advance or self._advance
        with self._resources:
            yield rejoined(self._seen, self._content)

    @property
    def _content(self) -> Any:
        if self._stream is None:
            opening = super().open(lambda count: self._advance(count))
            self._stream = self._resources.enter_context(opening)
        return self._stream


def resolve(source: Any, member: str | Sequence[str] | None = None) -> list[File]:
    """The files of a path, glob, folder, URL, binary file object, "-", or a list of these."""
    wanted: list[Any] = list(member) if isinstance(member, list | tuple) else [member]
    if member is not None and not (wanted and all(isinstance(name, str) for name in wanted)):
        raise WrongArgument(f"member must be a name, a pattern or a list of them, not {member!r}")
    files = [File(found) if found.reopens else Stream(found) for found in _byte_sources(source)]
    if not files:
        raise WrongArgument("the list of sources is empty")
    return files if member is None else [found for f in files for found in f.members(wanted)]


def check_unchanged(files: Iterable[File]) -> None:
    """Raises SourceChanged unless each file is just what it was when it was resolved.

    A file checks its own reads. This is for one that is read by its name or its `local_path`.
    """
    for file in files:
        file._source.check()


def _byte_sources(source: Any) -> Iterator[ByteSource]:
    if isinstance(source, str) and source == "-":
        yield Pipe("<stdin>", lambda: nullcontext(sys.stdin.buffer))
    elif isinstance(source, str | os.PathLike):
        yield from byte_sources_of(os.fsdecode(source))
    elif hasattr(source, "read"):
        if isinstance(source.read(0), str):
            raise WrongArgument(
                'this file object gives text. Open it with mode "rb", or use BytesIO.'
            )
        name = getattr(source, "name", None)
        yield Pipe(
            name if isinstance(name, str) and name else "<stream>", lambda: nullcontext(source)
        )
    elif len(getattr(source, "shape", ())) > 1:
        raise WrongArgument(
            f"this {type(source).__name__} is no file. Pass it to fl.Dataset.from_arrow or "
            "from_arrays."
        )
    elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray | Mapping | set):
        for entry in source:
            yield from _byte_sources(entry)
    else:
        raise WrongArgument(
            "a source is a path, a URL, a binary file object or a list of them, not "
            f"{type(source).__name__}. Wrap bytes in io.BytesIO, and sort a set."
        )


class _CountingStream(FunctionStream):
    """A stream that reports the number of bytes of each read to `advance`."""

    def __init__(self, stored: Any, advance: Advance) -> None:
        super().__init__(stored.readinto)
        self._stored = stored
        self._advance = advance

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer)
        self._advance(count)
        return count

    def seekable(self) -> bool:
        return self._stored.seekable()

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._stored.seek(offset, whence)

    def tell(self) -> int:
        return self._stored.tell()


class _Start(io.RawIOBase):
    """The first `most` bytes of a stream. `count` says how many were read."""

    def __init__(self, stream: Any, most: int) -> None:
        self._stream, self._most, self.count = stream, most, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(memoryview(buffer)[: self._most - self.count])
        self.count += count
        return count
