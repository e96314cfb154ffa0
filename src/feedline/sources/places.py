"""Where stored bytes lie: on this machine, behind a URL, in a pipe or in memory."""

import errno
import glob
import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

from feedline.runtime.urls import file_system_of, is_url, reaching, without_secrets
from feedline.sources.compression import FunctionStream
from feedline.sources.folders import each_once, expanded, files_under
from feedline.sources.names import in_natural_order, is_litter, without_side_files
from feedline.sources.on_disk import OnDisk
from feedline.sources.stored import ByteSource

# What the file systems of fsspec call the facts that change with a file's content.
_VERSION_FACTS = {"etag", "md5hash", "content-md5", "digest", "generation", "versionid", "mtime"}
_VERSION_FACTS |= {"lastmodified", "last_modified", "last-modified", "updated", "created"}


class BehindUrl(ByteSource):
    """A file that is read through fsspec, such as one on S3 or a web server."""

    def __init__(self, system: Any, path: str, size: int | None) -> None:
        self._system, self._path, self.size = system, path, size
        self._url = system.unstrip_protocol(path)
        self.name = without_secrets(self._url)
        self.seekable = size is not None and not self._url.startswith("http")

    @contextmanager
    def open(self) -> Iterator[Any]:
        if "memory" in self._system.protocol:  # all who open such a file share one position
            yield io.BytesIO(self._system.cat_file(self._path))
        elif self.seekable:
            with self._opened() as stored:
                yield stored
        else:  # one request, since not every server answers for a range
            with self._opened(block_size=0) as stored:
                yield io.BufferedReader(FunctionStream(partial(self._receive, stored)))

    def start(self, count: int) -> bytes:
        if not (self.seekable and self.size):
            return super().start(count)
        return self.between(0, min(count, self.size))

    def between(self, start: int, stop: int) -> bytes:
        with reaching(self._url):
            return self._system.cat_file(self._path, start=start, end=stop)

    def _opened(self, **options: Any) -> Any:
        with reaching(self._url):
            return self._system.open(self._path, "rb", **options)

    def _receive(self, stored: Any, buffer: Any) -> int:
        with reaching(self._url):
            return _read_into(stored, buffer)

    def identity(self) -> dict[str, Any] | None:
        self._system.invalidate_cache(self._path)
        with reaching(self._url):
            info = self._system.info(self._path)
        facts = {key: str(info[key]) for key in sorted(info) if key.lower() in _VERSION_FACTS}
        if not facts:
            return None
        from fsspec.utils import tokenize

        return {"path": self.name, "size": info["size"], "version": tokenize(self._url, facts)}


class InMemory(ByteSource):
    """A file whose bytes are held in memory."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self.size, self._content = name, len(content), content

    def open(self) -> AbstractContextManager[Any]:
        return io.BytesIO(self._content)


class Pipe(ByteSource):
    """A source that can be read only once. A user's file object is not rewound or closed."""

    seekable = False
    reopens = False

    def __init__(self, name: str, connect: Callable[[], AbstractContextManager[Any]]) -> None:
        self.name, self._connect = name, connect
        self._resources = ExitStack()
        self._start = b""
        self._connected: Any = None

    @property
    def _source(self) -> Any:
        if self._connected is None:
            self._connected = self._resources.enter_context(self._connect())
        return self._connected

    def start(self, count: int) -> bytes:
        while len(self._start) < count and (more := self._source.read(count - len(self._start))):
            self._start += more
        return self._start[:count]

    @contextmanager
    def open(self) -> Iterator[Any]:
        with self._resources:
            yield rejoined(self._start, self._source)


def rejoined(start: bytes, rest: Any) -> "io.BufferedReader[Any]":
    """A stream of `start`, and then of all that `rest` gives."""
    first = io.BytesIO(start)
    return io.BufferedReader(
        FunctionStream(lambda into: first.readinto(into) or _read_into(rest, into))
    )


def _read_into(source: Any, buffer: Any) -> int:
    """`source` need have no method but `read`."""
    if type(source) in (io.BufferedReader, io.BytesIO):  # spares a copy
        return source.readinto1(buffer)  # one system call, so that Ctrl-C is seen before the next
    data = source.read(len(buffer))
    buffer[: len(data)] = data
    return len(data)


def byte_sources_of(text: str) -> list[ByteSource]:
    """The files of a path, folder, glob or URL. A name that exists is never taken for a glob."""
    found = _behind_url(text) if is_url(text) else _on_this_machine(text)
    if not found:
        raise FileNotFoundError(errno.ENOENT, "Found no file to read in", without_secrets(text))
    return found


def matches_of(text: str) -> list[str]:
    """The files and folders that a local glob matches, and any other name as it is."""
    path = os.path.expanduser(text)
    if is_url(path) or os.path.lexists(path) or not glob.has_magic(path):
        return [path]
    return each_once(match for match in expanded(path) if not _litter_in(match, path))


def _on_this_machine(path: str) -> list[ByteSource]:
    paths = [file for match in matches_of(path) for file in files_under(match)]
    return [_on_disk_or_pipe(file) for file in each_once(without_side_files(paths))]


def _litter_in(match: str, pattern: str) -> bool:
    """Whether a wildcard matched litter. The folders that the pattern spells out do not count."""
    spelled = set(pattern.split("/"))
    return any(is_litter(part) for part in match.split("/") if part not in spelled)


def _on_disk_or_pipe(path: str) -> ByteSource:
    facts = os.stat(path)
    if stat.S_ISREG(facts.st_mode):
        return OnDisk(path, facts)
    return Pipe(path, lambda: open(path, "rb"))


def _behind_url(url: str) -> list[ByteSource]:
    system, path = file_system_of(url)
    if "local" in system.protocol:
        return _on_this_machine(path)
    with reaching(url):
        return _on_file_system(system, path)


def _on_file_system(system: Any, path: str) -> list[ByteSource]:
    try:
        info = system.info(path)
    except FileNotFoundError:
        if not glob.has_magic(path) or (
            path.startswith("http") and "*" not in path.partition("?")[0]
        ):
            raise
        matches = system.glob(path, detail=True)
    else:
        matches = {path: info}
    found: dict[str, Any] = {}
    for match, info in matches.items():
        found |= system.find(match, detail=True) if info["type"] == "directory" else {match: info}
    names = in_natural_order(without_side_files(n for n in found if not _litter_in(n, path)))
    return [BehindUrl(system, name, found[name].get("size")) for name in names]
