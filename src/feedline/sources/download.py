"""The body of an HTTP response as a stream that outlasts cut connections."""

import io
import re
import zlib
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

from feedline.runtime.retries import with_retries

STEP_BYTES = 1 << 20


@dataclass
class Expected:
    """What is known of a file from earlier answers, which every later one must match."""

    size: int | None = None
    etag: str | None = None
    modified: str | None = None
    # Of a whole download. It stands in for the ETag of a server that gives none.
    crc32: int | None = None


class Download(io.RawIOBase):
    """A file from its start. After a cut it goes on by range, or else reads past what it has.

    `get(headers)` sends a request on the event loop of `system`. `changed(how)` makes the error.
    """

    def __init__(
        self,
        url: str,
        system: Any,
        get: Callable[[dict[str, str]], Coroutine[Any, Any, Any]],
        expected: Expected,
        changed: Callable[[str], Exception],
    ) -> None:
        self._url, self._loop, self._get = url, system.loop, get
        self._expected, self._changed = expected, changed
        self._response: Any = None
        self._size = expected.size or None  # some servers answer every HEAD with 0
        self._by_range = False
        self._delivered = 0
        self._crc32 = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(partial(self._next, STEP_BYTES), b""))

    def close(self) -> None:
        if self._response is not None and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._response.close)
        super().close()

    def _next(self, count: int) -> bytes:
        from fsspec.asyn import sync

        data = with_retries(self._url, partial(sync, self._loop, self._receive, count))
        self._delivered += len(data)
        if self._size is not None and self._delivered > self._size:
            raise self._changed("grew")
        if not self._expected.etag:
            self._crc32 = zlib.crc32(data, self._crc32)
            if not data:
                if self._expected.crc32 not in (None, self._crc32):
                    raise self._changed("was rewritten")
                self._expected.crc32 = self._crc32
        return data

    async def _receive(self, count: int) -> bytes:
        if self._response is None and self._delivered == self._size:
            return b""
        parts: list[bytes] = []
        try:
            if self._response is None:
                await self._connect()
            while count and (part := await self._response.content.read(count)):
                parts.append(part)
                count -= len(part)
            if not parts and self._delivered < (self._size or 0):
                raise ConnectionError(
                    f"the download was cut after {self._delivered:,} of {self._size:,} bytes"
                )
        except Exception:
            if self._response is not None:
                self._response.close()
            self._response = None
            if not parts:  # else the next call goes on after them
                raise
        return b"".join(parts)

    async def _connect(self) -> None:
        # Sizes and ranges count the file's own bytes only without compression on the way.
        headers = {"Accept-Encoding": "identity"}
        if self._by_range and self._delivered:
            headers["Range"] = f"bytes={self._delivered}-"
        self._response = response = await self._get(headers)
        if response.status == 416:
            raise self._changed("was cut")
        response.raise_for_status()
        start, size = 0, response.content_length
        if response.status == 206:
            told = re.match(r"bytes (\d+)-\d+/(\d+)?", response.headers.get("Content-Range", ""))
            if not told or int(told[1]) not in (0, self._delivered):
                self._by_range = False
                raise ConnectionError("the server sent another range than was asked for")
            start, size = int(told[1]), int(told[2]) if told[2] else None
        encoded = response.headers.get("Content-Encoding", "") not in ("", "identity")
        if size is not None and not encoded:
            if self._size not in (None, size):
                raise self._changed(f"went from {self._size:,} to {size:,} bytes")
            self._size = size
        self._by_range = self._same_version(response.headers) and not encoded
        if start and not self._by_range:
            raise ConnectionError("the server sent a range, but not its version")
        await self._skip(self._delivered - start)

    def _same_version(self, headers: Any) -> bool:
        """Raises if it is another one. False if that cannot be told."""
        if self._expected.etag and (etag := headers.get("ETag")):
            if _bare(etag) != _bare(self._expected.etag):
                raise self._changed("was replaced")
            return True
        if self._expected.etag and self._delivered:
            raise OSError("the download was cut, and the server no longer tells the version")
        now = headers.get("Last-Modified")
        if not now or now == headers.get("Date"):  # some servers date all things now
            return False
        if not (self._expected.modified or self._delivered):  # older fsspec does not tell it
            self._expected.modified = now
        if self._expected.modified not in (None, now):
            raise self._changed("was replaced")
        return self._expected.modified == now

    async def _skip(self, count: int) -> None:
        left, crc32 = count, 0
        while left:
            if not (data := await self._response.content.read(min(left, STEP_BYTES))):
                raise ConnectionError(f"the download was cut after {count - left:,} bytes")
            left, crc32 = left - len(data), zlib.crc32(data, crc32)
        if count and not self._expected.etag and crc32 != self._crc32:
            raise self._changed("was rewritten")


def _bare(etag: str) -> str:
    """Without the marks that servers add to a version when they compress it."""
    return etag.removeprefix("W/").strip('"').removesuffix("-gzip")
