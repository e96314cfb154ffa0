"""Local files that appear whole or not at all."""

import errno
import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PARTIAL_SUFFIX = ".partial"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EACCES)


@contextmanager
def write_whole(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write under a hidden name beside `path`, and rename once the bytes are on disk."""
    final = Path(os.path.realpath(path))
    final.parent.mkdir(parents=True, exist_ok=True)
    partial = final.with_name(f".{final.name[:100]}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        with writing_to(path), partial.open("xb") as out:
            with suppress(OSError):  # a private file stays private
                shutil.copymode(final, partial)
            yield out
            out.flush()
            _sync(out.fileno())
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)
    try:
        sync_to_disk(final.parent)
    except OSError as error:  # Some network and FUSE mounts cannot do this for a folder.
        if error.errno not in _UNSUPPORTED:
            raise


def sync_to_disk(path: Path) -> None:
    """Return once this file or folder would outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with writing_to(path):  # NFS tells of a full disk only now
            _sync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def writing_to(path: str | os.PathLike[str]) -> Iterator[None]:
    """Add `path` to the error of a full disk, which comes without the name of the file."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM or error.filename is not None:
            raise
        raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from None


def _sync(descriptor: int) -> None:
    if hasattr(fcntl, "F_FULLFSYNC"):  # On macOS, fsync leaves the bytes in the drive's cache.
        with suppress(OSError):  # not every file system there has it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)
