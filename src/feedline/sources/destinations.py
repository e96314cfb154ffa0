"""Where a writer's bytes go: a path, a URL or a stream, compressed as its name says."""

import bz2
import errno
import gzip
import io
import lzma
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import PurePath
from typing import IO, Any, BinaryIO, cast

import pyarrow as pa

from feedline.runtime.atomic import write_whole, writing_to
from feedline.runtime.errors import DestinationExists, WrongArgument
from feedline.runtime.file_systems import file_system_of, translate_errors
from feedline.runtime.retries import with_retries
from feedline.runtime.urls import is_url, without_secrets


@contextmanager
def open_destination(dest: object) -> Iterator[BinaryIO]:
    """A stream to write to. A path or URL gets all that was written, or is left as it was."""
    if isinstance(dest, str) and dest == "-":
        sys.stdout.flush()
        dest = sys.stdout.buffer
    if isinstance(dest, str | os.PathLike):
        name = os.fsdecode(dest)
        with (
            _whole(name) as stored,
            _compressing(_Sink(stored), PurePath(name)) as out,
        ):
            yield cast(BinaryIO, _Sink(out))
    elif hasattr(dest, "write") and not isinstance(dest, io.TextIOBase):
        yield cast(BinaryIO, _Sink(cast(BinaryIO, dest)))
        if hasattr(dest, "flush"):
            dest.flush()
    else:
        raise WrongArgument(
            f'dest must be a path, a URL, "-" or a file opened with mode "wb", not {dest!r}'
        )


def refuse_existing(dest: str) -> None:
    """Raises DestinationExists if `dest` is a file. Commands call this without --overwrite."""
    if is_url(dest):
        system, path = file_system_of(dest)
        with translate_errors(dest):
            exists = system.exists(path)
    else:
        exists = dest != "-" and os.path.isfile(os.path.expanduser(dest)) and not _is_device(dest)
    if exists:
        raise DestinationExists(f"{without_secrets(dest)} exists. Pass --overwrite to replace it.")


@contextmanager
def _whole(url: str) -> Iterator[IO[bytes]]:
    """A stream whose bytes take the place of the file at a path or URL if the block succeeds."""
    # A transaction belongs to its file system, so this one must be ours alone.
    system, path = file_system_of(url, skip_instance_cache=True) if is_url(url) else (None, url)
    if system is None or "local" in system.protocol:
        path = os.path.expanduser(path)
        if os.path.isdir(path) or path.endswith(os.sep) or not path:
            raise IsADirectoryError(errno.EISDIR, "dest must name a file, not a folder", path)
        with writing_to(path), open(path, "ab") if _is_device(path) else write_whole(path) as out:
            yield out
    elif "hf" in system.protocol:  # The Hub has no transactions, but takes a file in one commit.
        with tempfile.NamedTemporaryFile(prefix="feedline-") as copy, writing_to(copy.name):
            yield copy
            copy.flush()
            with_retries(url, lambda: system.put_file(copy.name, path))
    else:
        with system.transaction:
            with translate_errors(url):
                remote = system.open(path, "wb")
            with remote:
                yield remote


def _is_device(path: str) -> bool:
    """Whether `path` is a device, a pipe or an open stream, which is written and not replaced."""
    is_special = os.path.exists(path) and not os.path.isfile(path)
    return is_special or os.path.abspath(path).startswith(("/dev/std", "/dev/fd/"))


def _compressing(out: Any, name: PurePath) -> AbstractContextManager[Any]:
    match name.suffix.lower():
        case ".gz":  # without a name or a time, so that equal rows give equal files
            return gzip.GzipFile("", "wb", 6, out, mtime=0)
        case ".bz2":
            return bz2.BZ2File(out, "wb")
        case ".xz":
            return lzma.LZMAFile(out, "wb")
        case ".zst":
            return pa.CompressedOutputStream(out, "zstd")
        case ".zip":
            return _zipping(out, name.stem.lstrip("."))
    return nullcontext(out)


@contextmanager
def _zipping(out: BinaryIO, member: str) -> Iterator[IO[bytes]]:
    info = zipfile.ZipInfo(member)
    info.compress_type = zipfile.ZIP_DEFLATED
    with zipfile.ZipFile(out, "w") as archive, archive.open(info, "w", force_zip64=True) as inner:
        yield inner


class _Sink(io.RawIOBase):
    """A write-only view of a stream, through which a writer can neither seek nor close it."""

    def __init__(self, out: IO[bytes]) -> None:
        self._out, self._written = out, 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._written

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        size = rest.nbytes
        rest = rest.cast("B") if size else memoryview(b"")
        while rest:
            count = self._out.write(rest)  # an unbuffered file may take a part only
            rest = rest[len(rest) if count is None else count :]
        self._written += size
        return size
