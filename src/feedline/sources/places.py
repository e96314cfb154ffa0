"""Where stored bytes lie: on this machine, behind a URL, in a pipe or in memory."""

import errno
import glob
import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from feedline.runtime.retries import with_retries
from feedline.runtime.urls import file_system_of, is_url, is_web, without_secrets
from feedline.sources.behind_url import source_at
from feedline.sources.compression import FunctionStream
from feedline.sources.folders import each_once, expanded, files_under
from feedline.sources.names import in_natural_order, is_litter, without_side_files
from feedline.sources.on_disk import OnDisk, watched
from feedline.sources.stored import ByteSource


class InMemory(ByteSource):
    """A file whose bytes are held in memory. `original` is where they were read from."""

    def __init__(self, name: str, content: bytes, original: ByteSource | None = None) -> None:
        self.name, self.size, self._content = name, len(content), content
        self._original = original

    def identity(self) -> dict[str, Any] | None:
        return self._original.identity() if self._original else None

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
            self._connected = watched(self.name, self._resources.enter_context(self._connect()))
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
    # In tar://train.txt::all.tar, the first part says nothing about which archive is meant.
    outer = url.partition("://")[2].partition("::")[2]
    archive = byte_sources_of(outer)[0] if outer and not system.async_impl else None
    found = with_retries(url, partial(_on_file_system, system, path), reached=False)
    names = in_natural_order(without_side_files(n for n in found if not _litter_in(n, path)))
    return [source_at(system, name, found[name], archive) for name in names]


def _on_file_system(system: Any, path: str) -> dict[str, Any]:
    """What the file system says of each file."""
    is_pattern = "*" in path.partition("?")[0] if is_web(path) else glob.has_magic(path)
    try:
        matches = {path: system.info(path)}
    except (FileNotFoundError, PermissionError):
        if not is_pattern:
            raise
        matches = system.glob(path, detail=True)
    found: dict[str, Any] = {}
    for match, info in matches.items():
        if info["type"] == "directory":
            found |= system.find(match, detail=True)
        else:
            found |= _hidden_by(system, match, info) or {match: info}
    return {name: info for name, info in found.items() if not name.endswith("/") or is_web(name)}


def _hidden_by(system: Any, path: str, info: Any) -> dict[str, Any]:
    """Some tools mark a folder of an object store with an empty object of its name."""
    if info.get("size") != 0 or is_web(path) or not system.async_impl:
        return {}
    system.invalidate_cache()
    with suppress(FileNotFoundError, PermissionError):
        found = system.find(path, detail=True)
        return {name: facts for name, facts in found.items() if name.startswith(f"{path}/")}
    return {}
