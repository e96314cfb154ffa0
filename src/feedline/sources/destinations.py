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
from typing import Any, BinaryIO, cast

import pyarrow as pa

from feedline.runtime.atomic import write_whole, writing_to
from feedline.runtime.errors import DestinationExists, WrongArgument
from feedline.runtime.retries import with_retries
from feedline.runtime.urls import file_system_of, is_url, translate_errors, without_secrets


@contextmanager
def open_destination(dest: Any) -> Iterator[BinaryIO]:
    """A stream to write to. A path or URL gets all that was written, or is left as it was."""
    if isinstance(dest, str) and dest == "-":
        sys.stdout.flush()
        dest = sys.stdout.buffer
    if isinstance(dest, str | os.PathLike):
        name = os.fsdecode(dest)
        with _whole(name) as stored, _compressing(_Sink(stored), PurePath(name)) as out:
            yield cast(BinaryIO, _Sink(out))
    elif hasattr(dest, "write") and not isinstance(dest, io.TextIOBase):
        yield cast(BinaryIO, _Sink(dest))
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
        stream = dest == "-" or dest.startswith(("/dev/std", "/dev/fd/"))
        exists = not stream and os.path.isfile(os.path.expanduser(dest))
    if exists:
        raise DestinationExists(f"{without_secrets(dest)} exists. Pass --overwrite to replace it.")


def _whole(name: str) -> AbstractContextManager[Any]:
    if is_url(name):
        # A transaction belongs to its file system, so this one must be ours alone.
        system, name = file_system_of(name, skip_instance_cache=True)
        if "hf" in system.protocol:
            return _by_upload(system, name)
        if "local" not in system.protocol:
            return _in_transaction(system, name)
    name = os.path.expanduser(name)
    if os.path.isdir(name) or name.endswith(os.sep) or not name:
        raise IsADirectoryError(errno.EISDIR, "dest must name a file, not a folder", name)
    is_device_or_pipe = os.path.exists(name) and not os.path.isfile(name)
    if is_device_or_pipe or os.path.abspath(name).startswith(("/dev/std", "/dev/fd/")):
        return _appending(name)
    return write_whole(name)


@contextmanager
def _in_transaction(system: Any, path: str) -> Iterator[Any]:
    with system.transaction:
        with translate_errors(system.unstrip_protocol(path)):
            out = system.open(path, "wb")
        with out:
            yield out


@contextmanager
def _by_upload(system: Any, path: str) -> Iterator[Any]:
    """The Hugging Face Hub has no transactions, but takes a whole file in one commit."""
    with tempfile.NamedTemporaryFile(prefix="feedline-") as out:
        with writing_to(out.name):
            yield out
            out.flush()
        with_retries(system.unstrip_protocol(path), lambda: system.put_file(out.name, path))


@contextmanager
def _appending(name: str) -> Iterator[Any]:
    with writing_to(name), open(name, "ab") as out:
        yield out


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
def _zipping(out: Any, member: str) -> Iterator[Any]:
    info = zipfile.ZipInfo(member)
    info.compress_type = zipfile.ZIP_DEFLATED
    with zipfile.ZipFile(out, "w") as archive, archive.open(info, "w", force_zip64=True) as inner:
        yield inner


class _Sink(io.RawIOBase):
    """A write-only view of a stream, through which a writer can neither seek nor close it."""

    def __init__(self, out: Any) -> None:
        self._out = out
        self._written = 0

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
