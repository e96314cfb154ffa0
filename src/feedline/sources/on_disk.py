"""A regular file on this machine, which is checked for changes after every read."""

import io
import os
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from feedline.runtime.errors import SourceChanged
from feedline.sources.compression import MAGIC_BYTES, packing_of
from feedline.sources.stored import ByteSource, ReadAt, SizedStream

# Only a file that was written this lately is sampled, and so can be told to have only grown.
LOG_SECONDS = 24 * 3600
# Some file systems keep times in steps this long, so a newer file can change unnoticed.
COARSE_SECONDS = 2
SAMPLES = 16
SAMPLE_BYTES = 1024


class OnDisk(ByteSource):
    """A regular file on this machine. One that only grows is read up to the size that it had."""

    local_path: Path
    size: int

    def __init__(self, name: str, facts: os.stat_result, descriptor: int | None = None) -> None:
        """With the `descriptor` of a file that a user has opened, `name` is only for messages."""
        self.name, self.size, self.local_path = name, facts.st_size, Path(name).absolute()
        self._found = facts
        self._by_name = descriptor is None
        self._machine = os.uname().nodename
        age = time.time() - facts.st_mtime
        self._times_tell = age > COARSE_SECONDS
        self._sample = None
        if age < LOG_SECONDS:
            target = name if descriptor is None else descriptor
            with open(target, "rb", buffering=0, closefd=self._by_name) as file:
                self._sample = self._sampled(file.fileno())

    @contextmanager
    def open(self) -> Iterator[Any]:
        with self._opened() as file:
            self.check_open(file.fileno())
            yield io.BufferedReader(_CheckedFile(self, file))

    def shared_reader(self) -> ReadAt:
        return _SharedFile(self, self._opened()).read_at

    def identity(self) -> dict[str, Any]:
        return {
            "path": os.path.realpath(self.local_path),
            "size": self.size,
            "inode": self._found.st_ino,
            "mtime_ns": self._found.st_mtime_ns,
            "ctime_ns": self._found.st_ctime_ns,
        }

    def check(self) -> None:
        with self._opened() as file:
            self.check_open(file.fileno())
            if os.fstat(file.fileno()).st_size > self.size:
                raise self.changed("grew")

    def check_open(self, descriptor: int, *, midway: bool = False) -> None:
        """Raises SourceChanged unless the first `size` bytes are what they were."""
        now = os.fstat(descriptor)
        if self._machine != os.uname().nodename:
            self._adopt(now)
        try:
            named = os.stat(self.local_path) if self._by_name else now
        except FileNotFoundError:  # an open file outlives its name
            named = now
        if not now.st_ino == named.st_ino == self._found.st_ino:
            raise self.changed("was replaced")
        if now.st_size < self.size:
            raise self.changed(f"was cut from {self.size:,} to {now.st_size:,} bytes")
        if now.st_size > self.size:
            if self._sample != self._sampled(descriptor):
                raise self.changed("was rewritten" if self._sample is not None else "grew")
            if not self._ended_whole(descriptor):
                raise self.changed("had half a line at its end, and grew")
        elif _written(self._found, now) or not (
            self._times_tell or midway or self._sample == self._sampled(descriptor)
        ):
            raise self.changed("was rewritten")

    def _opened(self) -> io.FileIO:
        try:
            return self.local_path.open("rb", buffering=0)
        except FileNotFoundError:
            if self._machine != os.uname().nodename:
                raise self._not_shared() from None
            raise self.changed("was removed") from None

    def _adopt(self, now: os.stat_result) -> None:
        """Another node may number the file differently, or have a copy with a coarser time."""
        same = now.st_size == self.size and int(now.st_mtime) == int(self._found.st_mtime)
        if not same and now.st_size <= self.size:
            raise self._not_shared()
        self._found, self._machine = now, os.uname().nodename

    def _not_shared(self) -> SourceChanged:
        return SourceChanged(
            "a worker finds no such file, or one of another size or time. Read from a disk that "
            "all nodes share under one path, or from a URL, and let nothing write to it meanwhile.",
            str(self.local_path),
        )

    def _sampled(self, descriptor: int) -> int:
        """A checksum of the start, the end and some places between."""
        if self.size <= SAMPLES * SAMPLE_BYTES:
            return zlib.crc32(os.pread(descriptor, self.size, 0))
        places = ((self.size - SAMPLE_BYTES) * n // (SAMPLES - 1) for n in range(SAMPLES))
        return zlib.crc32(b"".join(os.pread(descriptor, SAMPLE_BYTES, at) for at in places))

    def _ended_whole(self, descriptor: int) -> bool:
        """Half a line would pass for a record. A codec sees for itself whether it was cut."""
        if not self.size or packing_of(os.pread(descriptor, MAGIC_BYTES, 0)):
            return True
        around = os.pread(descriptor, 2, self.size - 1)
        return b"\n" in around or b"\r" in around


def watched(name: str, stream: Any) -> Any:
    """A user's `stream`, with the same checks if it is a plain file that is open for reading."""
    if type(stream.raw if type(stream) is io.BufferedReader else stream) is not io.FileIO:
        return stream
    descriptor = stream.fileno()
    facts = os.fstat(descriptor)
    if not (stat.S_ISREG(facts.st_mode) and facts.st_size):
        return stream
    checked = _CheckedFile(OnDisk(name, facts, descriptor), stream)
    checked.seek(stream.tell())
    return io.BufferedReader(checked, 1)  # without reading ahead, as the user may go on with it


def _written(then: os.stat_result, now: os.stat_result) -> bool:
    """A writer can set mtime back, but not ctime. That also moves with chmod, chown and links."""
    if then.st_mtime_ns != now.st_mtime_ns:
        return True
    return then.st_ctime_ns != now.st_ctime_ns and all(
        getattr(then, fact) == getattr(now, fact)
        for fact in ("st_mode", "st_uid", "st_gid", "st_nlink")
    )


class _CheckedFile(SizedStream):
    """An open file whose bytes are handed on only once it is seen to be unchanged."""

    def __init__(self, source: OnDisk, file: io.FileIO) -> None:
        super().__init__(source.size)
        self._source = source
        self._file = file

    def fill(self, view: memoryview, start: int) -> int:
        count, midway = self._read(view, start)
        self._source.check_open(self._file.fileno(), midway=midway)
        if not count:
            raise self._source.changed(f"ended after {start:,} of its {self._size:,} bytes")
        return count

    def _read(self, view: memoryview, start: int) -> tuple[int, bool]:
        """The count of bytes, and whether a later read will check the file again."""
        self._file.seek(start)
        count = self._file.readinto(view)
        return count, start + count < self._size


class _SharedFile(_CheckedFile):
    """A checked file that threads read in any order, and that closes when the last lets go."""

    def read_at(self, view: memoryview, start: int) -> None:
        while view:
            count = self.fill(view, start)
            view, start = view[count:], start + count

    def close(self) -> None:
        self._file.close()
        super().close()

    def _read(self, view: memoryview, start: int) -> tuple[int, bool]:
        return os.preadv(self._file.fileno(), [view], start), False
