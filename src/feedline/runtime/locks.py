"""The lock that keeps two processes from writing one local folder."""

import errno
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from feedline.runtime.threads import pause

LOCK = ".writing.lock"


@contextmanager
def folder_lock(folder: Path, *, wait: bool) -> Iterator[bool]:
    """Make `folder` and lock it. Gives False if another has the lock, unless told to `wait`.

    The holder may rename or remove the folder. Those who wait then lock a new one.
    """
    while True:
        with ExitStack() as held:
            locked = _try_to_lock(folder, held)
            if locked or (locked is False and not wait):
                yield locked
                return
        pause(0.05)


def _try_to_lock(folder: Path, held: ExitStack) -> bool | None:
    """Whether the lock was taken, or None if the folder went away and it must be tried again."""
    import filelock

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        if folder.is_file() or folder.is_symlink() or not folder.parent.is_dir():
            raise
        return None
    try:
        opened = os.open(folder, os.O_RDONLY)  # while it is open, no other gets its number
        held.callback(os.close, opened)
        lock = filelock.FileLock(folder / LOCK, thread_local=False)
        lock.acquire(blocking=False)
        held.callback(lock.release)
        return os.path.samestat(os.fstat(opened), folder.stat()) or None
    except filelock.Timeout:
        return False
    except (FileNotFoundError, FileExistsError):
        return None
    except (NotImplementedError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOLCK, errno.ENOTSUP):
            raise
        raise OSError(
            errno.ENOLCK,
            "This file system has no locks, which keep two writers apart. Mount Lustre with "
            "-o flock, or NFS with its lock service, or write to another disk",
            str(folder),
        ) from None
