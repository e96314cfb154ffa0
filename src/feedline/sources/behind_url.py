"""A file that is read through fsspec, such as one on S3 or a web server."""

import errno
import hashlib
import io
import posixpath
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from datetime import datetime
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from feedline.runtime.retries import with_retries
from feedline.runtime.urls import is_web, without_secrets
from feedline.sources.download import Download, Expected
from feedline.sources.stored import ByteSource, SizedStream

READ_AHEAD_BYTES = 32 << 20
# Enough to tell the packing and most formats, each of which would cost a request.
KEPT_BYTES = 512

# What the file systems of fsspec call the facts that change with a file's content, surest first.
_VERSION_FACTS = ["generation", "etag", "blob_id", "xet_hash", "versionid", "md5hash", "digest"]
_VERSION_FACTS += ["content-md5", "mtime", "lastmodified", "last_modified", "last-modified"]
_VERSION_FACTS += ["modify", "updated", "created"]
# The parts of a query that sign a URL for AWS, Google or Azure, and differ from link to link.
_SIGNING = re.compile(
    r"(x-amz-.*|x-goog-.*|signature|expires|policy|key-pair-id|awsaccesskeyid|googleaccessid"
    r"|token|sig|s[eprtv]|spr|sk[a-z]+)(=.*)?|",
    re.IGNORECASE,
)
# These have one connection, or one position in a file, for all threads.
_ONE_AT_A_TIME = {"ftp", "sftp", "tar", "zip", "libarchive"}
_turns: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()

Result = TypeVar("Result")


def source_at(system: Any, path: str, info: Any, archive: ByteSource | None) -> ByteSource:
    """`info` is what `system` says of `path`. `archive` is the file that holds all of `system`."""
    if is_web(path):
        return OnTheWeb(system, path, info)
    if "gs" in system.protocol and info.get("contentEncoding") == "gzip":
        return Transcoded(system, path, info)
    return BehindUrl(system, path, info, archive)


class BehindUrl(ByteSource):
    """A file on an fsspec file system. It is read by range, and its version checked after each."""

    def __init__(
        self, system: Any, path: str, info: Any, archive: ByteSource | None = None
    ) -> None:
        self._system, self._path, self._archive = system, path, archive
        self._url = system.unstrip_protocol(path)
        self._facts = _version_facts(info)
        self._first: bytes | None = None
        self.name = without_secrets(self._url) + (f"::{archive.name}" if archive else "")
        self.size = self._stated_size = info.get("size")
        self.seekable = self.size is not None

    @contextmanager
    def open(self) -> Iterator[Any]:
        if not self.size:  # which is all that some file systems say of a size that they lack
            content = self._ask(lambda: self._system.cat_file(self._path))
            self.check()
            yield io.BytesIO(content)
            return
        with closing(_Ranges(self, self.size)) as ranges:
            yield io.BufferedReader(ranges, min(self.size, READ_AHEAD_BYTES))

    def start(self, count: int) -> bytes:
        if count > KEPT_BYTES:
            return self._start(count)
        if self._first is None:
            self._first = self._start(KEPT_BYTES)
        return self._first[:count]

    def between(self, start: int, stop: int) -> bytes:
        assert self.size is not None
        with closing(_Ranges(self, self.size)) as ranges:
            ranges.seek(start)
            return ranges.read(stop - start)

    def identity(self) -> dict[str, Any] | None:
        from fsspec.utils import tokenize

        facts = self._checked_facts()
        if self._archive:
            outer = self._archive.identity()
            if outer is None:
                return None
            path = f"{self._url}::{outer['path']}"
            return {"path": path, "size": self.size, "version": tokenize(outer)}
        if not facts:
            return None
        version = tokenize(self._url, {key: str(fact) for key, fact in facts.items()})
        return {"path": self.name, "size": self._stated_size, "version": version}

    def check(self) -> None:
        self._checked_facts()

    def _start(self, count: int) -> bytes:
        return self.between(0, count) if self.seekable and self.size else super().start(count)

    def _checked_facts(self) -> dict[str, Any]:
        """The version now, which a listing may have told in other words."""
        if self._archive:
            self._archive.check()
            return {}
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

    def _info(self) -> Any:
        if "ftp" in self._system.protocol:  # which answers from the listing of the folder
            self._system.invalidate_cache(posixpath.dirname(self._path))
        self._system.invalidate_cache(self._path)
        return self._system.info(self._path)

    def _ask(self, call: Callable[[], Result]) -> Result:
        protocol = self._system.protocol
        alone = _ONE_AT_A_TIME & ({protocol} if isinstance(protocol, str) else set(protocol))

        def in_turn() -> Result:
            with _turns.setdefault(self._system, threading.Lock()) if alone else nullcontext():
                try:
                    return call()
                except Exception as error:
                    if alone and not (self._archive or isinstance(error, FileNotFoundError)):
                        self._reconnect()
                    raise

        return with_retries(self._url, in_turn)

    def _reconnect(self) -> None:
        options = self._system.storage_options | {"skip_instance_cache": True}
        self._system = type(self._system)(*self._system.storage_args, **options)


class _Ranges(SizedStream):
    """The bytes of a remote file, each handed on only once the version is seen to be the same."""

    def __init__(self, source: BehindUrl, size: int) -> None:
        super().__init__(size)
        self._source = source
        self._member: Any = None
        self._resources = ExitStack()

    def fill(self, view: memoryview, start: int) -> int:
        count = min(len(view), READ_AHEAD_BYTES)
        try:
            data = self._source._ask(lambda: self._fetch(start, count))
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.EINVAL):  # no such file, or no such range
                self._source.check()
            raise
        self._source.check()
        view[:count] = data
        return count

    def close(self) -> None:
        self._resources.close()
        super().close()

    def _fetch(self, start: int, count: int) -> bytes:
        system, path = self._source._system, self._source._path
        if self._source._archive:  # opened anew, it would be unpacked from its start each time
            self._member = self._member or self._resources.enter_context(system.open(path, "rb"))
            self._member.seek(start)
            data = self._member.read(count)
        elif "hf" in system.protocol:  # or it would read ahead on its own
            data = system.cat_file(path, start=start, end=start + count, cache_type="none")
        else:
            data = system.cat_file(path, start=start, end=start + count)
        if len(data) == self._size:  # from a server that ignores ranges
            data = data[start : start + count]
        if len(data) != count:
            if self._source._info()["size"] != self._size:
                raise self._source.changed("was replaced")
            raise ConnectionError(f"the server sent {len(data):,} bytes in place of {count:,}")
        return data


class OnTheWeb(BehindUrl):
    """A file on a web server. It is read in one request, since not all answer for a range."""

    def __init__(self, system: Any, path: str, info: Any) -> None:
        super().__init__(system, path, info)
        self.seekable = False
        self._expected = Expected(self.size, info.get("ETag"), info.get("Last-Modified"))

    @contextmanager
    def open(self) -> Iterator[Any]:
        with Download(self._url, self._system, self._get, self._expected, self.changed) as body:
            yield io.BufferedReader(body)

    def identity(self) -> dict[str, Any] | None:
        known = super().identity()
        query = self._url.partition("?")[2].split("&")
        if known and (naming := [part for part in query if not _SIGNING.fullmatch(part)]):
            # As a digest, since an unknown part may be a secret too.
            known["path"] += "#" + hashlib.sha256("&".join(naming).encode()).hexdigest()[:16]
        return known

    def _checked_facts(self) -> dict[str, Any]:
        """Each download is held to the first version told, and a page of links tells none."""
        if self._stated_size is None and not self._facts:
            info = self._ask(self._info)
            self._facts, self._stated_size = _version_facts(info), info["size"]
            self._expected.etag = self._expected.etag or info.get("ETag")
            self._expected.modified = info.get("Last-Modified")
            self._expected.size = info["size"]
        return self._facts

    def check(self) -> None:
        if self._facts:
            super()._checked_facts()

    async def _get(self, headers: dict[str, str]) -> Any:
        session, options = await self._system.set_session(), self._system.kwargs
        options = options | {"headers": {**options.get("headers", {}), **headers}}
        return await session.get(self._system.encode_url(self._path), **options)


class Transcoded(BehindUrl):
    """A gzip-encoded object on GCS, which is unpacked on its way and so has no size or ranges."""

    def __init__(self, system: Any, path: str, info: Any) -> None:
        super().__init__(system, path, info)
        self.size, self.seekable = None, False
        self._generation = info.get("generation")
        self._expected = Expected()

    @contextmanager
    def open(self) -> Iterator[Any]:
        self.check()
        with Download(self._url, self._system, self._get, self._expected, self.changed) as body:
            yield io.BufferedReader(body)

    async def _get(self, headers: dict[str, str]) -> Any:
        """gcsfs itself would ask for as many bytes as are stored, or hold the whole object."""
        from feedline.runtime.web import on_silence

        system, headers = self._system, {"Accept-Encoding": "gzip"}
        system.credentials.apply(headers)
        query = {"generation": self._generation}
        if payer := system.requester_pays:
            query["userProject"] = payer if isinstance(payer, str) else system.project
        query = {key: value for key, value in query.items() if value}
        url = system.url(self._path)
        return await system.session.get(url, params=query, headers=headers, timeout=on_silence())


def _version_facts(info: Any) -> dict[str, Any]:
    return {key: info[key] for key in sorted(info) if key.lower() in _VERSION_FACTS}


def _comparable(fact: Any) -> str:
    """A listing may give a time as a number, or an ETag without its quotes."""
    return str(fact.timestamp() if isinstance(fact, datetime) else fact).strip('"')
