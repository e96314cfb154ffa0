"""Compressed streams and zip archives, told by their first bytes and unpacked as they are read."""

from __future__ import annotations

import bz2
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import pyarrow as pa
from isal import igzip, isal_zlib

from feedline.runtime.errors import FormatError

MAGIC_BYTES = 10
_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90|.{0,5}\Z)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a frame, or a skippable one
    "zip": rb"PK\x03\x04|PK\x05\x06",
}
_STEP = 1 << 18
_GUNZIP_STEP = 1 << 20
_OF_CODECS = (OSError, igzip.BadGzipFile)
_DAMAGE: tuple[type[Exception], ...] = (
    *(OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException),
    cast(type[Exception], isal_zlib.error),
)
if sys.version_info >= (3, 14):  # whose zip files may hold zstd
    from compression.zstd import ZstdError

    _DAMAGE += (ZstdError,)


def packing_of(start: bytes) -> str | None:
    """How a file that begins with these `MAGIC_BYTES` is packed, if it is."""
    return next((kind for kind, magic in _MAGIC.items() if re.match(magic, start, re.S)), None)


class FunctionStream(io.RawIOBase):
    """A raw stream that reads by calling a `readinto` function."""

    def __init__(self, fill: Callable[[Any], int]) -> None:
        self._fill = fill

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._fill(buffer)


@contextmanager
def damage_reported(name: str, kind: str) -> Iterator[None]:
    """Turn what the codecs raise into a FormatError. The system's own errors pass."""
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, OSError) and (error.errno or type(error) not in _OF_CODECS):
            raise
        if "too much memory for decoding" in str(error):
            raise FormatError(
                "this zstd file was made with --long, and needs a window of more than 128 MB. "
                "Pipe it through `zstd -dc --long=31`, and read standard input.",
                name,
            ) from None
        raise FormatError(
            f"this {kind} file is cut off or damaged ({str(error).strip() or 'it ends early'}). "
            "Copy or download it again.",
            name,
        ) from None


def decompressed(stored: Any, kind: str, name: str) -> io.BufferedReader[Any]:
    """The content of one or more compressed streams, one after another."""
    if kind == "gzip":
        return _checked(_Gunzipped(stored), kind, name)
    # Arrow lacks xz, and stumbles between some bzip2 streams.
    codecs = {"bz2": bz2.BZ2Decompressor, "xz": lzma.LZMADecompressor}
    if kind in codecs:
        return _checked(_JoinedStreams(stored, codecs[kind]), kind, name)
    return _checked(pa.CompressedInputStream(pa.PythonFile(stored, "r"), kind), kind, name)


def open_zip(stored: Any, name: str) -> zipfile.ZipFile:
    with damage_reported(name, "zip"):
        try:
            return zipfile.ZipFile(stored)
        except (NotImplementedError, ValueError) as error:
            raise zipfile.BadZipFile(error) from None


def unzipped(archive: zipfile.ZipFile, member: str, name: str) -> io.BufferedReader[Any]:
    with damage_reported(name, "zip"):
        if archive.getinfo(member).header_offset < 0:
            raise zipfile.BadZipFile("a member starts before the file does")
        try:
            return _checked(archive.open(member), "zip", name)
        except UnicodeDecodeError as error:
            raise zipfile.BadZipFile(error) from None
        except RuntimeError as error:  # a password, or a method such as Deflate64
            raise FormatError(f"cannot unpack {member} ({error}). Unzip it first.", name) from None


def _checked(stream: Any, kind: str, name: str) -> io.BufferedReader[Any]:
    def fill(buffer: Any) -> int:
        with damage_reported(name, kind):
            return stream.readinto(buffer)

    return io.BufferedReader(FunctionStream(fill))


class _Gunzipped:
    """Unpacks gzip through ISA-L, which is twice as fast as zlib."""

    def __init__(self, stored: Any) -> None:
        self._content = igzip.IGzipFile(fileobj=stored, mode="rb")

    def readinto(self, buffer: Any) -> int:
        # Its own `readinto` would hold the GIL while it copies.
        content = np.frombuffer(self._content.read(min(len(buffer), _GUNZIP_STEP)), np.uint8)
        np.frombuffer(buffer, np.uint8, len(content))[:] = content
        return len(content)


class _JoinedStreams:
    """Unpacks joined and padded streams. `bz2.open` and `lzma.open` stop silently at a bad one."""

    def __init__(self, stored: Any, new_codec: Callable[[], Any]) -> None:
        self._stored = stored
        self._new_codec = new_codec
        self._codec = new_codec()

    def readinto(self, buffer: Any) -> int:
        while True:
            data = b""
            if self._codec.eof:
                data = self._codec.unused_data
                while not (data := data.lstrip(b"\0")):
                    if not (data := self._stored.read(_STEP)):
                        return 0
                self._codec = self._new_codec()
            elif self._codec.needs_input and not (data := self._stored.read(_STEP)):
                raise EOFError("it ends early")
            if content := self._codec.decompress(data, len(buffer)):
                buffer[: len(content)] = content
                return len(content)
