"""A regular file on this machine, which is checked for changes after every read."""

import io
import os
import stat
import time
import weakref
import zlib
from pathlib import Path

from feedline.runtime.errors import SourceChanged
from feedline.sources.compression import MAGIC_BYTES, packing_of
from feedline.sources.stored import ByteSource
from feedline.sources.streams import RangeStream, Readable, ReadAt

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
        self._is_new = time.time() - max(facts.st_mtime, facts.st_ctime) < COARSE_SECONDS
        self._sample = None
        if self._is_new or time.time() - facts.st_mtime < LOG_SECONDS:
            target = name if descriptor is None else descriptor
            with open(target, "rb", buffering=0, closefd=self._by_name) as file:
                self._sample = self._sampled(file.fileno())

    def reader(self) -> ReadAt:
        """Many threads may use the reader at once."""
        file = self._opened()

        def read_at(view: memoryview, start: int) -> None:
            self.read_checked(file.fileno(), view, start)

        weakref.finalize(read_at, file.close)
        self._check_start(file.fileno())
        return read_at

    def read_checked(self, descriptor: int, view: memoryview, start: int) -> None:
        """Fill `view`, and return only once the file is seen to be unchanged."""
        while view:
            count = os.preadv(descriptor, [view], start)
            self._check_start(descriptor)
            if not count:
                raise self.changed(f"ended after {start:,} of its {self.size:,} bytes")
            view, start = view[count:], start + count

    def locate(self) -> tuple[str, str | None]:
        facts = self._found
        version = f"{self.size}-{facts.st_ino}-{facts.st_mtime_ns}-{facts.st_ctime_ns}"
        return os.path.realpath(self.local_path), None if self._is_new else version

    def check(self) -> None:
        with self._opened() as file:
            self._check_start(file.fileno())
            if os.fstat(file.fileno()).st_size > self.size:
                raise self.changed("grew")

    def _check_start(self, descriptor: int) -> None:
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
        elif _written(self._found, now) or (
            self._is_new and self._sample != self._sampled(descriptor)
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
        """Accept this node's view of the file, which may have another inode and coarser times."""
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
        """Whether `size` falls on a line end. A compressed file's codec finds a cut itself."""
        if not self.size or packing_of(os.pread(descriptor, MAGIC_BYTES, 0)):
            return True
        around = os.pread(descriptor, 2, self.size - 1)
        return b"\n" in around or b"\r" in around


def watched(name: str, stream: Readable) -> Readable:
    """A user's `stream`, with the same checks if it is a plain file that is open for reading."""
    if not isinstance(stream, io.BufferedReader | io.FileIO):
        return stream
    if not isinstance(getattr(stream, "raw", stream), io.FileIO):  # such as a member of a tar
        return stream
    facts = os.fstat(stream.fileno())
    if not (stat.S_ISREG(facts.st_mode) and facts.st_size):
        return stream
    source = OnDisk(name, facts, stream.fileno())

    def read_at(view: memoryview, start: int) -> None:
        source.read_checked(stream.fileno(), view, start)
        stream.seek(start + len(view))  # the user may go on from there

    checked = RangeStream(read_at, source.size)
    checked.seek(stream.tell())
    return io.BufferedReader(checked, 1)  # without reading ahead


def _written(then: os.stat_result, now: os.stat_result) -> bool:
    """Whether the times show a write. ctime cannot be set back, but chmod and links move it."""
    if then.st_mtime_ns != now.st_mtime_ns:
        return True
    return then.st_ctime_ns != now.st_ctime_ns and all(
        getattr(then, fact) == getattr(now, fact)
        for fact in ("st_mode", "st_uid", "st_gid", "st_nlink")
    )
