"""Compressed streams and zip archives, told by their first bytes and unpacked as they are read."""

import bz2
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, cast

import pyarrow as pa
from isal import igzip, isal_zlib

from feedline.runtime.errors import FormatError
from feedline.sources.streams import STEP_BYTES, Readable, read_into, stream_of

MAGIC_BYTES = 10
_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90|.{0,5}\Z)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a frame, or a skippable one
    "zip": rb"PK\x03\x04|PK\x05\x06",
}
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
        if isinstance(error, pa.ArrowNotImplementedError) or "limit" in str(error):
            raise FormatError(
                f"pyarrow cannot read this {kind} file ({str(error).strip()}). Write it again "
                "without that. If no program reads it, copy or download it again.",
                name,
            ) from None
        raise FormatError(
            f"this {kind} file is cut off or damaged ({str(error).strip() or 'it ends early'}). "
            "Copy or download it again.",
            name,
        ) from None


def decompressed(stored: Readable, kind: str, name: str) -> io.BufferedReader:
    """The content of one or more compressed streams, one after another."""
    if kind == "gzip":  # ISA-L is twice as fast as zlib
        return _checked(igzip.IGzipFile(fileobj=stored, mode="rb"), kind, name)
    if kind == "zstd":
        frames = pa.CompressedInputStream(pa.PythonFile(stored, "r"), kind)
        return _checked(io.BufferedReader(frames), kind, name)
    codec = bz2.BZ2Decompressor if kind == "bz2" else lzma.LZMADecompressor
    return _checked(_JoinedStreams(stored, codec), kind, name)


def open_zip(stored: IO[bytes], name: str) -> zipfile.ZipFile:
    with damage_reported(name, "zip"):
        try:
            return zipfile.ZipFile(stored)
        except (NotImplementedError, ValueError) as error:
            raise zipfile.BadZipFile(error) from None


def unzipped(archive: zipfile.ZipFile, member: str, name: str) -> io.BufferedReader:
    with damage_reported(name, "zip"):
        if archive.getinfo(member).header_offset < 0:
            raise zipfile.BadZipFile("a member starts before the file does")
        try:
            return _checked(archive.open(member), "zip", name)
        except UnicodeDecodeError as error:
            raise zipfile.BadZipFile(error) from None
        except RuntimeError as error:  # a password, or a method such as Deflate64
            raise FormatError(f"cannot unpack {member} ({error}). Unzip it first.", name) from None


def _checked(content: Readable, kind: str, name: str) -> io.BufferedReader:
    def fill(view: memoryview) -> int:
        with damage_reported(name, kind):
            return read_into(content, view)

    return stream_of(fill)


class _JoinedStreams:
    """Unpacks joined and padded streams. `bz2.open` and `lzma.open` stop silently at a bad one."""

    def __init__(
        self, stored: Readable, new_codec: Callable[[], bz2.BZ2Decompressor | lzma.LZMADecompressor]
    ) -> None:
        self._stored, self._new_codec, self._codec = stored, new_codec, new_codec()

    def read(self, count: int) -> bytes:
        while True:
            data = b""
            if self._codec.eof:
                data = self._codec.unused_data
                while not (data := data.lstrip(b"\0")):
                    if not (data := self._stored.read(STEP_BYTES)):
                        return b""
                self._codec = self._new_codec()
            elif self._codec.needs_input and not (data := self._stored.read(STEP_BYTES)):
                raise EOFError("it ends early")
            if content := self._codec.decompress(data, count):
                return content
