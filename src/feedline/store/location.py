"""The folder of a store, on a local disk or at an fsspec URL."""

import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from feedline.runtime.atomic import sync_to_disk, write_whole, writing_to
from feedline.runtime.errors import StoreError, WrongArgument
from feedline.runtime.file_systems import file_system_of
from feedline.runtime.locks import LOCK, folder_lock
from feedline.runtime.retries import with_retries
from feedline.runtime.urls import is_web, without_secrets
from feedline.sources.download import OnTheWeb

MANIFEST = "manifest.json"

Location: TypeAlias = str | os.PathLike[str]
Result = TypeVar("Result")


class Busy(StoreError):
    """Another process holds the lock of a store's folder."""


class Folder(ABC):
    """A store's folder, with its files by bare names. `location` opens it in another process."""

    location: str

    def __str__(self) -> str:
        return without_secrets(self.location)

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """The size of each entry; nothing if the folder does not exist."""

    def names(self) -> Collection[str]:
        """The names of the entries, which may be quicker to list than their sizes."""
        return self.sizes().keys()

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

    def names(self) -> Collection[str]:
        with suppress(FileNotFoundError):
            return set(os.listdir(self.path))
        return ()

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
        with writing_to(self.path / name):
            with suppress(FileNotFoundError):  # a private store stays private
                model = (self.path / MANIFEST).stat()
                (self.path / name).touch(0o600)
                with suppress(OSError):  # not every file system has groups and modes
                    os.chown(self.path / name, -1, model.st_gid)
                    (self.path / name).chmod(model.st_mode | 0o600)
            yield self.path / name
            sync_to_disk(self.path / name)

    @contextmanager
    def local_copy(self, name: str) -> Iterator[Path]:
        yield self.path / name

    @contextmanager
    def writing(self, *, wait: bool) -> Iterator[None]:
        created = not self.path.exists()
        with folder_lock(self.path, wait=wait) as locked:
            if not locked:
                raise Busy(f"{self}: another process is writing this store. Wait until it is done.")
            try:
                yield
            finally:
                # A failed first attempt leaves no folder.
                if created and not wait and set(self.names()) <= {LOCK}:
                    self.remove(LOCK)
                    with suppress(OSError):
                        self.path.rmdir()


class RemoteFolder(Folder):
    """A store's folder at a URL. Object stores replace an object in one step, but have no locks."""

    def __init__(self, url: str) -> None:
        base, mark, query = url.partition("?") if is_web(url) else (url, "", "")
        # A token in the query goes with the request for each file.
        self._base, self._query = base.rstrip("/"), mark + query
        self._ends_in_slash = base.endswith("/")
        self._reached = False
        self.location = self._base + self._query

    def _place(self, name: str) -> tuple[Any, str]:
        """The file system and a path on it. Looked up each time: a client cannot cross a fork."""
        system, path = file_system_of(self._base)
        return system, (f"{path}/{name}" if name else path) + self._query

    def ask(self, name: str, call: Callable[[Any, str], Result]) -> Result:
        """`call(system, path)`, repeated while it fails for a passing reason."""
        system, path = self._place(name)
        result = with_retries(
            f"{self._base}/{name}", lambda: call(system, path), reached=self._reached
        )
        self._reached = True
        return result

    def is_store(
        self, listed: Callable[[Folder], bool], unlisted: Callable[[Folder], bool]
    ) -> bool:
        """What `listed` says of the folder if it can be listed, and else what `unlisted` says."""
        if is_web(self._base):  # which cannot be asked whether a URL is a folder
            return self._ends_in_slash and unlisted(self)
        if "*" in self._base:
            return False
        with suppress(PermissionError):
            return self.ask("", lambda system, path: system.isdir(path)) and listed(self)
        with suppress(PermissionError):  # without the right to list, S3 says so of what is missing
            return unlisted(self)
        return False

    def sizes(self) -> dict[str, int]:
        def listing(system: Any, path: str) -> dict[str, int]:
            return {
                entry["name"].rstrip("/").rpartition("/")[2]: entry["size"]
                for entry in system.ls(path, detail=True)
                # An empty object of the folder's own name only marks it.
                if entry["size"] or entry["name"].strip("/") != path.strip("/")
            }

        with suppress(FileNotFoundError):
            return self.ask("", listing)
        return {}

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return bytes(self.ask(name, lambda system, path: system.cat_file(path)))
        return None

    def write(self, name: str, content: bytes) -> None:
        self.ask(name, lambda system, path: system.pipe_file(path, content))

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.ask(name, lambda system, path: system.rm_file(path))

    def download(self, name: str, to: Path) -> None:
        system, path = self._place(name)
        url = f"{self._base}/{name}"
        if not is_web(url):  # its client knows the fastest way
            with writing_to(to):
                with_retries(url, lambda: system.get_file(path, str(to)))
            return
        source = OnTheWeb(system, path, with_retries(url, lambda: system.info(path)))
        with writing_to(to), source.open() as stored, to.open("wb") as out:
            shutil.copyfileobj(stored, out, 1 << 20)

    @contextmanager
    def creating(self, name: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="feedline-") as scratch:
            with writing_to(Path(scratch, name)):
                yield Path(scratch, name)
            self.ask(name, lambda system, path: system.put_file(str(Path(scratch, name)), path))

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
        raise WrongArgument(f"a store is a folder's path or URL, not {location!r}")
    path = os.fspath(location).removeprefix("file://")
    return RemoteFolder(path) if "://" in path else LocalFolder(path)
