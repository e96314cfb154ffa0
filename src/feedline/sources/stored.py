"""What every place that holds a file's bytes offers, and the two that need no file system."""

import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

from feedline.runtime.errors import SourceChanged, WrongArgument
from feedline.sources.streams import Advance, RangeStream, Readable, ReadAt, read_into, stream_of


class ByteSource:
    """The base class for where a file's stored, possibly compressed, bytes come from.

    It gives only bytes of the file as it was when it was found, or raises SourceChanged. A
    `seekable` subclass implements `reader`, and any other overrides `open`.
    """

    name: str
    size: int | None = None
    local_path: Path | None = None
    seekable = True
    read_ahead = io.DEFAULT_BUFFER_SIZE

    def reader(self) -> ReadAt:
        """A function that reads by range. Dropping it closes what it has opened."""
        raise NotImplementedError

    def ranges(self, advance: Advance | None = None) -> RangeStream:
        return RangeStream(self.reader(), self.size or 0, advance)

    def open(self, advance: Advance | None = None) -> AbstractContextManager[BinaryIO]:
        return io.BufferedReader(self.ranges(advance), self.read_ahead)

    def head(self, count: int) -> bytes:
        """The first stored bytes, without reading ahead."""
        with self.ranges() if self.seekable else self.open() as stored:
            return stored.read(count) or b""

    def locate(self) -> tuple[str, str | None]:
        """The `path` and `version` of the file's FileIdentity."""
        return self.name, None

    def is_on_this_machine(self) -> bool:
        """Whether the bytes lie on a disk here, so that hashing them is cheap."""
        return self.local_path is not None

    def check(self) -> None:
        """Raises SourceChanged unless the file is just what it was when it was found."""

    def changed(self, how: str) -> SourceChanged:
        reason = f"the file {how} while it was read. Run again when nothing writes to it"
        return SourceChanged(f"{reason}, or read a copy.", self.name)


class InMemory(ByteSource):
    """A file whose bytes are held in memory."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self.size, self._content = name, len(content), content

    def reader(self) -> ReadAt:
        def read_at(view: memoryview, start: int) -> None:
            view[:] = memoryview(self._content)[start : start + len(view)]

        return read_at


class Pipe(ByteSource):
    """A source that opens only once. What `head` has seen is then delivered again."""

    seekable = False

    def __init__(self, name: str, connect: Callable[[], AbstractContextManager[Readable]]) -> None:
        self.name = name
        self._resources = resources = ExitStack()
        self._stream = cache(lambda: resources.enter_context(connect()))
        self._seen = b""
        self._opened = False

    def head(self, count: int) -> bytes:
        while len(self._seen) < count and not self._opened:
            if not (more := self._stream().read(count - len(self._seen))):
                break
            self._seen += more
        return self._seen[:count]

    @contextmanager
    def open(self, advance: Advance | None = None) -> Iterator[BinaryIO]:
        if self._opened:
            raise WrongArgument(f"{self.name} is a stream, which can be read only once")
        self._opened, seen = True, io.BytesIO(self._seen)
        with self._resources:
            rest = partial(read_into, self._stream())
            yield stream_of(lambda view: seen.readinto(view) or rest(view), advance)
