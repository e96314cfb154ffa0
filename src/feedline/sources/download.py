"""Files that come as the body of an HTTP response, in downloads that outlast cut connections."""

from __future__ import annotations

import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

from isal.isal_zlib import crc32

from feedline.runtime.retries import with_retries
from feedline.sources.behind_url import BehindUrl, Info
from feedline.sources.compression import decompressed
from feedline.sources.streams import STEP_BYTES, Advance, Readable, read_into, stream_of

if TYPE_CHECKING:
    from aiohttp import ClientResponse
    from fsspec import AbstractFileSystem

# The parts of a query that sign a URL for AWS, Google or Azure, and differ from link to link.
_SIGNING = re.compile(
    r"(x-amz-.*|x-goog-.*|signature|expires|policy|key-pair-id|awsaccesskeyid|googleaccessid"
    r"|token|sig|s[eprtv]|spr|sk[a-z]+)(=.*)?|",
    re.IGNORECASE,
)


class OnTheWeb(BehindUrl):
    """A file on a web server. It is read in one request, since not all answer for a range."""

    def __init__(self, system: AbstractFileSystem, path: str, info: Info) -> None:
        super().__init__(system, path, info)
        self.seekable = False
        # The size, version and checksum as they were first seen. Some servers' HEAD says size 0.
        self._seen: dict[str, object] = {"size": self.size or None}
        self._seen |= {"ETag": _bare(info.get("ETag")), "Last-Modified": info.get("Last-Modified")}

    @contextmanager
    def open(self, advance: Advance | None = None) -> Iterator[BinaryIO]:
        with closing(_Download(self)) as download:
            yield stream_of(partial(read_into, download), advance)

    def locate(self) -> tuple[str, str | None]:
        query = self._url.partition("?")[2].split("&")
        naming = "&".join(part for part in query if not _SIGNING.fullmatch(part))
        # As a digest, since an unknown part may be a secret too.
        suffix = naming and "#" + hashlib.sha256(naming.encode()).hexdigest()[:16]
        return self.name + suffix, self._version(self._facts)

    def check(self) -> None:
        if self._facts:
            super().check()

    def _confirm(self, fact: str, now: object) -> None:
        """Note a fact of the file, or raise SourceChanged if it has been seen to be otherwise."""
        if self._seen.get(fact) not in (None, now):
            raise self.changed(f"got another {fact}")
        self._seen[fact] = now

    async def _get(self, headers: dict[str, str]) -> ClientResponse:
        session, options = await self._system.set_session(), self._system.kwargs
        # Sizes and ranges count the file's own bytes only without compression on the way.
        headers = {**options.get("headers", {}), **headers, "Accept-Encoding": "identity"}
        options = options | {"headers": headers, "auto_decompress": False}
        return await session.get(self._system.encode_url(self._path), **options)


class GzipEncodedOnGcs(OnTheWeb):
    """An object with `Content-Encoding: gzip`, whose content has no known size and no ranges."""

    def __init__(self, system: AbstractFileSystem, path: str, info: Info) -> None:
        super().__init__(system, path, info)
        self.size, self._seen = None, {}

    async def _get(self, headers: dict[str, str]) -> ClientResponse:
        """Ask directly: gcsfs would ask for as many bytes as are stored, or hold the whole."""
        from feedline.runtime.web import on_silence

        system, headers = self._system, {"Accept-Encoding": "gzip"}
        system.credentials.apply(headers)
        query = {"generation": self._facts.get("generation")}
        if payer := system.requester_pays:
            query["userProject"] = payer if isinstance(payer, str) else system.project
        return await system.session.get(
            system.url(self._path),
            params={key: value for key, value in query.items() if value},
            headers=headers,
            timeout=on_silence(),
            auto_decompress=False,
        )


class _Download:
    """A file from its start. After a cut it goes on by range, or else reads past what it has."""

    def __init__(self, file: OnTheWeb) -> None:
        self._file = file
        self._body: _Body | None = None
        self._by_range = False
        self._delivered = self._crc32 = 0
        self._closed_at: int | None = None

    def read(self, count: int) -> bytes:
        data = with_retries(self._file._url, partial(self._receive, count))
        self._delivered += len(data)
        self._crc32 = crc32(data, self._crc32)
        if not data:
            self._file._confirm("size", self._delivered)
            self._file._confirm("checksum", self._crc32)
        return data

    def close(self) -> None:
        if self._body:
            self._body.close()
        self._body = None

    def _receive(self, count: int) -> bytes:
        size = self._file._seen.get("size")
        if not self._body and self._delivered == size:
            return b""
        try:
            body = self._body or self._connect()
            data = body.content.read(count)
            if not data and isinstance(size, int) and self._delivered < size:
                raise ConnectionError(
                    f"the download was cut after {self._delivered:,} of {size:,} bytes"
                )
            # Where only the closed connection marks the end, two downloads must agree on it.
            if not (data or size or body.marks_its_end) and self._closed_at != self._delivered:
                self._closed_at, self._by_range = self._delivered, False
                raise ConnectionError("the server states no size, and may have been cut off")
        except Exception:
            self.close()
            raise
        return data

    def _connect(self) -> _Body:
        """Send a request, and give its body from the first byte that is still to be delivered."""
        by_range, self._by_range = self._by_range and self._delivered > 0, False
        headers = {"Range": f"bytes={self._delivered}-"} if by_range else {}
        self._body = body = _Body(self._file, headers)
        response = body.response
        if response.status == 416:
            raise self._file.changed("was cut")
        response.raise_for_status()
        if response.status not in (200, 203, 206):
            raise OSError(f"the server answered {response.status} {response.reason}, and no file")
        start, size = 0, response.content_length
        if response.status == 206:
            told = re.match(r"bytes (\d+)-\d+/(\d+)?", response.headers.get("Content-Range", ""))
            start, size = (int(told[1]), int(told[2]) if told[2] else None) if told else (-1, None)
        encoded = body.content is not body
        if size is not None and not encoded:
            self._file._confirm("size", size)
        exact = self._confirm_version(response) and not encoded
        if start and not (exact and start == self._delivered):
            raise ConnectionError("the server sent a range that cannot be joined to what it sent")
        self._by_range = exact
        if not start:
            self._read_past_delivered(body.content)
        return body

    def _confirm_version(self, response: ClientResponse) -> bool:
        """Raise if the answer is of another version. True if the version pins every byte."""
        if etag := response.headers.get("ETag"):
            self._file._confirm("ETag", _bare(etag))
            return not etag.startswith("W/")
        modified = response.headers.get("Last-Modified")
        if modified in (None, response.headers.get("Date")):  # some servers date all things now
            return False
        self._file._confirm("Last-Modified", modified)
        return not self._file._seen.get("ETag")

    def _read_past_delivered(self, content: Readable) -> None:
        count = checksum = 0
        while count < self._delivered:
            if not (data := content.read(min(self._delivered - count, STEP_BYTES))):
                raise ConnectionError(f"the download was cut after {count:,} bytes")
            count, checksum = count + len(data), crc32(data, checksum)
        if checksum != self._crc32:
            raise self._file.changed("was rewritten")


class _Body:
    """One answer. `read` gives its bytes as they were sent, and `content` those of the file."""

    def __init__(self, file: OnTheWeb, headers: dict[str, str]) -> None:
        from fsspec.asyn import sync

        self._loop = file._system.loop
        self._run = partial(sync, self._loop)
        self._first = io.BytesIO()
        self.response: ClientResponse = self._run(self._request, file, headers)
        self.content: Readable = self
        # aiohttp's own decoding would not notice a cut.
        if self.response.headers.get("Content-Encoding", "") not in ("", "identity"):
            self.content = decompressed(stream_of(partial(read_into, self)), "gzip", file.name)

    @property
    def marks_its_end(self) -> bool:
        framing = ("Content-Length", "Transfer-Encoding")
        return self.content is not self or any(name in self.response.headers for name in framing)

    def read(self, count: int) -> bytes:
        return self._first.read(count) or self._run(self._read, count)

    def close(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self.response.close)

    async def _request(self, file: OnTheWeb, headers: dict[str, str]) -> ClientResponse:
        response = await file._get(headers)
        # aiohttp drops what it holds once it sees a cut. The next read raises the error again.
        with suppress(Exception):
            self._first = io.BytesIO(await response.content.readany())
        return response

    async def _read(self, count: int) -> bytes:
        parts = []
        try:
            while count and (part := await self.response.content.read(count)):
                parts.append(part)
                count -= len(part)
        except Exception:
            if not parts:  # else the next call raises it
                raise
        return b"".join(parts)


def _bare(etag: str | None) -> str | None:
    """An ETag without the marks that servers add to it when they compress."""
    return etag and etag.removeprefix("W/").strip('"').removesuffix("-gzip")
