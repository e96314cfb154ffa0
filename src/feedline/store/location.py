"""The folder of a store, on a local disk or at an fsspec URL."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from feedline.runtime.atomic import write_whole
from feedline.runtime.errors import StoreError
from feedline.runtime.urls import file_system_of, reaching, without_secrets

Location: TypeAlias = str | os.PathLike[str]

LOCK = ".writing.lock"


class Folder(ABC):
    """A store's folder, with its files by bare names. `location` opens it in another process."""

    location: str

    def __str__(self) -> str:
        return without_secrets(self.location)

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """The size of each entry; nothing if the folder does not exist."""

    @abstractmethod
    def read(self, name: str) -> bytes | None: ...

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """Replace the file in one step."""

    @abstractmethod
    def remove(self, name: str) -> None: ...

    @abstractmethod
    def creating(self, name: str) -> AbstractContextManager[Path]:
        """A local path to write, which is safely stored as `name` when the block ends."""

    @abstractmethod
    def local_copy(self, name: str) -> AbstractContextManager[Path]: ...

    @abstractmethod
    def writing(self, *, wait: bool) -> AbstractContextManager[None]:
        """Keep other writers out, where the file system can."""


class LocalFolder(Folder):
    """A store's folder on a disk."""

    def __init__(self, path: Location) -> None:
        self.path = Path(os.path.abspath(os.path.expanduser(path)))
        self.location = str(self.path)

    def sizes(self) -> dict[str, int]:
        sizes = {}
        with suppress(FileNotFoundError), os.scandir(self.path) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):  # a writer may be tidying up
                    sizes[entry.name] = entry.stat().st_size
        return sizes

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.path / name).read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        with write_whole(self.path / name) as out:
            out.write(content)

    def remove(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    @contextmanager
    def creating(self, name: str) -> Iterator[Path]:
        yield self.path / name
        with (self.path / name).open("rb") as written:
            os.fsync(written.fileno())

    @contextmanager
    def local_copy(self, name: str) -> Iterator[Path]:
        yield self.path / name

    @contextmanager
    def writing(self, *, wait: bool) -> Iterator[None]:
        import filelock

        created = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / LOCK, thread_local=False)
        try:
            lock.acquire(blocking=wait)
        except filelock.Timeout:
            raise StoreError(
                f"{self.location}: another process is writing this store. Wait until it is done."
            ) from None
        try:
            yield
        finally:
            # A failed first attempt leaves no folder, unless others may be waiting for its lock.
            if created and not wait and set(self.sizes()) <= {LOCK}:
                self.remove(LOCK)
                with suppress(OSError):
                    self.path.rmdir()
            lock.release()


class RemoteFolder(Folder):
    """A store's folder at a URL. Object stores replace an object in one step, but have no locks."""

    def __init__(self, url: str) -> None:
        self.location = url.rstrip("/")

    @contextmanager
    def at(self, name: str = "") -> Iterator[tuple[Any, str]]:
        """The file system and a path on it. Looked up each time: a client cannot cross a fork."""
        system, path = file_system_of(self.location)
        with reaching(f"{self.location}/{name}"):
            yield system, f"{path}/{name}" if name else path

    def sizes(self) -> dict[str, int]:
        entries = []
        with suppress(FileNotFoundError), self.at() as (system, path):
            entries = system.ls(path, detail=True)
        return {entry["name"].rstrip("/").rpartition("/")[2]: entry["size"] for entry in entries}

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError), self.at(name) as (system, path):
            return bytes(system.cat_file(path))
        return None

    def write(self, name: str, content: bytes) -> None:
        with self.at(name) as (system, path):
            system.pipe_file(path, content)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self.at(name) as (system, path):
            system.rm_file(path)

    def download(self, name: str, to: Path) -> None:
        with self.at(name) as (system, path):
            system.get_file(path, str(to))

    @contextmanager
    def creating(self, name: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="feedline-") as scratch:
            yield Path(scratch, name)
            with self.at(name) as (system, path):
                system.put_file(str(Path(scratch, name)), path)

    @contextmanager
    def local_copy(self, name: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="feedline-") as scratch:
            self.download(name, Path(scratch, name))
            yield Path(scratch, name)

    @contextmanager
    def writing(self, *, wait: bool) -> Iterator[None]:
        yield


def folder_at(location: Location) -> Folder:
    if not isinstance(location, str | os.PathLike) or not os.fspath(location):
        raise ValueError(f"a store is a folder's path or URL, not {location!r}")
    path = os.fspath(location).removeprefix("file://")
    return RemoteFolder(path) if "://" in path else LocalFolder(path)
