"""A file that is read through fsspec, such as one on S3 or a web server."""

from __future__ import annotations

import errno
import io
import posixpath
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

from feedline.runtime.retries import with_retries
from feedline.runtime.urls import without_secrets
from feedline.sources.stored import ByteSource
from feedline.sources.streams import Advance, ReadAt

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

READ_AHEAD_BYTES = 32 << 20
# Enough to tell the packing and most formats, each of which would cost a request.
KEPT_BYTES = 512

# What the file systems of fsspec call the facts that change with a file's content, surest first.
_VERSION_FACTS = ["generation", "etag", "blob_id", "xet_hash", "versionid", "md5hash", "digest"]
_VERSION_FACTS += ["content-md5", "mtime", "lastmodified", "last_modified", "last-modified"]
_VERSION_FACTS += ["modify", "updated", "created"]
# These have one connection, or one position in a file, for all threads.
_ONE_AT_A_TIME = {"ftp", "sftp", "tar", "zip", "libarchive"}
_turns: WeakKeyDictionary[AbstractFileSystem, threading.Lock] = WeakKeyDictionary()

# What a file system says of a file.
Info: TypeAlias = Mapping[str, Any]
Result = TypeVar("Result")


class BehindUrl(ByteSource):
    """A file on an fsspec file system. It is read by range, and its version checked after each."""

    def __init__(self, system: AbstractFileSystem, path: str, info: Info) -> None:
        self._system, self._path, self._url = system, path, system.unstrip_protocol(path)
        self._facts = _version_facts(info)
        self._first: bytes | None = None
        self.name = without_secrets(self._url)
        self.size = self._stated_size = info.get("size")
        self.seekable = bool(self.size)  # some file systems say 0 for a size that they lack
        self.read_ahead = min(self.size or 0, READ_AHEAD_BYTES)

    def reader(self) -> ReadAt:
        fetch = self._fetcher()

        def read_at(view: memoryview, start: int) -> None:
            for at in range(0, len(view), READ_AHEAD_BYTES):
                part = view[at : at + READ_AHEAD_BYTES]
                try:
                    part[:] = self._ask(partial(fetch, start + at, len(part)))
                except OSError as error:
                    if error.errno in (errno.ENOENT, errno.EINVAL):  # no such file or range
                        self.check()
                    raise
                self.check()

        return read_at

    def open(self, advance: Advance | None = None) -> AbstractContextManager[BinaryIO]:
        if self.seekable:
            return super().open(advance)
        content = self._ask(lambda: self._system.cat_file(self._path))
        self.check()
        return io.BytesIO(content)

    def head(self, count: int) -> bytes:
        if count > KEPT_BYTES:
            return super().head(count)
        if self._first is None:
            self._first = super().head(KEPT_BYTES)
        return self._first[:count]

    def locate(self) -> tuple[str, str | None]:
        return self.name, self._version(self._checked_facts())

    def check(self) -> None:
        self._checked_facts()

    def _version(self, facts: Info) -> str | None:
        from fsspec.utils import tokenize

        token = tokenize(self._url, {key: str(fact) for key, fact in facts.items()})
        return f"{self._stated_size}-{token}" if facts else None

    def _fetcher(self) -> Callable[[int, int], bytes]:
        """A function that gives exactly `count` bytes from `start` on."""
        options = {"cache_type": "none"} if "hf" in self._system.protocol else {}  # no read-ahead

        def fetch(start: int, count: int) -> bytes:
            data = self._system.cat_file(self._path, start=start, end=start + count, **options)
            if len(data) == self.size:  # from a server that ignores ranges
                data = data[start : start + count]
            if len(data) != count:
                if self._info()["size"] != self.size:
                    raise self.changed("was replaced")
                raise ConnectionError(f"the server sent {len(data):,} bytes in place of {count:,}")
            return data

        return fetch

    def _checked_facts(self) -> Info:
        """The file's version now. Raises unless it fits the first, whose keys may differ."""
        try:
            info = self._ask(self._info)
        except FileNotFoundError:
            raise self.changed("was removed") from None
        facts = _version_facts(info)
        then, now = ({k.lower(): v for k, v in told.items()} for told in (self._facts, facts))
        surest = next((key for key in _VERSION_FACTS if key in then and key in now), "")
        versions = {_comparable(told.get(surest)) for told in (then, now)}
        if len(versions) > 1 or self._stated_size not in (None, info["size"]):
            raise self.changed("was replaced")
        self._facts = self._facts or facts
        return facts

    def _info(self) -> Info:
        if "ftp" in self._system.protocol:  # which answers from the listing of the folder
            self._system.invalidate_cache(posixpath.dirname(self._path))
        self._system.invalidate_cache(self._path)
        return self._system.info(self._path)

    def _ask(self, call: Callable[[], Result]) -> Result:
        """Run `call` with retries, and under a lock if the file system needs one."""
        protocol = self._system.protocol
        alone = _ONE_AT_A_TIME & ({protocol} if isinstance(protocol, str) else set(protocol))

        def in_turn() -> Result:
            with _turns.setdefault(self._system, threading.Lock()) if alone else nullcontext():
                try:
                    return call()
                except Exception as error:
                    if alone & {"ftp", "sftp"} and not isinstance(error, FileNotFoundError):
                        self._reconnect()
                    raise

        return with_retries(self._url, in_turn)

    def _reconnect(self) -> None:
        options = self._system.storage_options | {"skip_instance_cache": True}
        self._system = type(self._system)(*self._system.storage_args, **options)


class InArchive(BehindUrl):
    """The file that a URL such as `tar://train.txt::all.tar` names. It changes with `archive`."""

    def __init__(
        self, system: AbstractFileSystem, path: str, info: Info, archive: ByteSource
    ) -> None:
        super().__init__(system, path, info)
        self.name, self._archive = f"{self.name}::{archive.name}", archive

    def locate(self) -> tuple[str, str | None]:
        path, version = self._archive.locate()
        return f"{without_secrets(self._url)}::{path}", version

    def is_on_this_machine(self) -> bool:
        return self._archive.is_on_this_machine()

    def check(self) -> None:
        self._archive.check()

    def _fetcher(self) -> Callable[[int, int], bytes]:
        # Opened anew for each range, it would be unpacked from its start each time.
        member = self._ask(lambda: self._system.open(self._path, "rb"))

        def fetch(start: int, count: int) -> bytes:
            member.seek(start)
            if len(data := member.read(count)) != count:
                raise self.changed("was cut")
            return data

        return fetch


def _version_facts(info: Info) -> Info:
    return {key: info[key] for key in sorted(info) if key.lower() in _VERSION_FACTS}


def _comparable(fact: object) -> str:
    """`fact` in one spelling. A listing may give a time as a number, or an ETag unquoted."""
    return str(fact.timestamp() if isinstance(fact, datetime) else fact).strip('"')
