"""The data files of "Pointer Networks" (Vinyals et al. 2015), downloaded once into the cache."""

import re
import sys
from pathlib import Path

from feedline.runtime.arguments import one_of
from feedline.runtime.atomic import PARTIAL_SUFFIX, write_whole
from feedline.runtime.cache_folder import cache_folder
from feedline.runtime.errors import FormatError, WrongArgument
from feedline.runtime.extras import import_extra
from feedline.runtime.locks import folder_lock
from feedline.sources.compression import open_zip
from feedline.sources.files import resolve
from feedline.sources.names import data_members, listed
from feedline.sources.streams import read_through

DRIVE_IDS = {
    "tsp5_train.zip": "0B2fg8yPGn2TCSW1pNTJMXzFPYTg",
    "tsp10_train.zip": "0B2fg8yPGn2TCbHowM0hfOTJCNkU",
    "tsp5-20_train.zip": "0B2fg8yPGn2TCTWNxX21jTDBGeXc",
    "tsp50_train.zip": "0B2fg8yPGn2TCaVQxSl9ab29QajA",
    "tsp20_test.txt": "0B2fg8yPGn2TCdF9TUU5DZVNCNjQ",
    "tsp40_test.txt": "0B2fg8yPGn2TCcjFrYk85SGFVNlU",
    "tsp50_test.txt.zip": "0B2fg8yPGn2TCUVlCQmQtelpZTTQ",
}
_URL = "https://drive.google.com/uc?id={}"
_SILENCE_SECONDS = 60

# The file for one number of cities. The archive for 5 to 20 has a member for each of those.
_FILES = {
    "train": {5: "tsp5_train.zip", 10: "tsp10_train.zip", 50: "tsp50_train.zip"},
    "test": {
        5: "tsp5_train.zip",
        10: "tsp10_train.zip",
        20: "tsp20_test.txt",
        40: "tsp40_test.txt",
        50: "tsp50_test.txt.zip",
    },
}
_MIXED = "tsp5-20_train.zip"


def fetch(name: str) -> Path:
    """Download a data file of "Pointer Networks" (Vinyals et al. 2015) into the cache, once.

    It needs the "download" extra. The files lie on Google Drive, which may refuse one after many
    downloads, and no checksums are published. The live links are untested: the tests use a local
    server. After `feedline cache clear`, call it again.

    An archive may hold test files beside the training ones. The labels for 20 cities and more come
    from heuristics and can be over 10% too long, which `feedline tsp audit` measures.

    Args:
        name: "tsp5_train.zip", "tsp10_train.zip", "tsp5-20_train.zip", "tsp50_train.zip",
            "tsp20_test.txt", "tsp40_test.txt" or "tsp50_test.txt.zip".

    Returns:
        The file's path in the cache.

    Raises:
        ConnectionError: The connection was cut, a web page came in place of the file, or a zip
            failed its own checksums. Nothing is left behind. The message gives the link, and the
            path at which to save the file by hand.

    Examples:
        >>> import feedline as fl
        >>> train = fl.read(fl.fetch("tsp5_train.zip"), member="tsp5.txt")  # doctest: +SKIP
    """
    path = cached_path(name)
    if not path.exists():
        with folder_lock(path.parent, wait=True):
            if not path.exists():
                _download(name, path)
    return path


def cached_path(name: str) -> Path:
    return cache_folder() / "published" / one_of("name", name, DRIVE_IDS)


def published_tours(cities: int | tuple[int, int], split: str) -> tuple[Path, list[str] | None]:
    """The fetched file with that split for n or (fewest, most) cities, and its members to read."""
    fewest, most = cities if isinstance(cities, tuple | list) else (cities, cities)
    name = _FILES[one_of("split", split, _FILES)].get(most) if fewest == most else None
    if name is None and not (split == "train" and 5 <= fewest <= most <= 20):
        raise WrongArgument(
            f"no {split} set is published for {cities} cities. There are train sets for 50 and "
            "for any numbers from 5 to 20, and test sets for 5, 10, 20, 40 and 50."
        )
    path = fetch(name or _MIXED)
    if path.suffix != ".zip":
        return path, None
    members = _members(path)
    chosen = [m for m in members if ("test" in Path(m).name.lower()) == (split == "test")]
    if name is None:
        sizes = {m: int(("0", *re.findall(r"[0-9]+", Path(m).name))[-1]) for m in chosen}
        chosen = [member for member in chosen if fewest <= sizes[member] <= most]
        complete = sorted(sizes[member] for member in chosen) == list(range(fewest, most + 1))
    else:
        complete = len(chosen) == 1
    if not complete:
        raise FormatError(
            f"cannot tell which of {listed(members)} is the {split} set for {cities} cities. "
            "Read the file with fl.read and member=.",
            str(path),
        )
    return path, chosen


def _members(path: Path) -> list[str]:
    with path.open("rb") as stored, open_zip(stored, str(path)) as archive:
        return data_members(archive.namelist())


def _download(name: str, path: Path) -> None:
    gdown = import_extra("gdown", "download")
    for killed in path.parent.glob(f".{name}.*{PARTIAL_SUFFIX}"):
        killed.unlink()
    url = _URL.format(DRIVE_IDS[name])
    try:
        with write_whole(path) as out:
            quiet = not (sys.stderr and sys.stderr.isatty())
            gdown.download(url, out, quiet=quiet, use_cookies=False, timeout=_SILENCE_SECONDS)
            out.flush()
            _check_complete(Path(out.name), zipped=path.suffix == ".zip")
    except (gdown.exceptions.DownloadError, OSError, FormatError) as error:
        if getattr(error, "errno", None):  # the disk's fault, not the network's
            raise
        reason = error.reason if isinstance(error, FormatError) else str(error)
        raise ConnectionError(
            f"could not download {name}: {' '.join(reason.split()).rstrip('.')}. Try again later, "
            f"or open {url} in a browser and save the file as {path}"
        ) from error


def _check_complete(path: Path, *, zipped: bool) -> None:
    """Check the content itself, since no checksums are published."""
    with path.open("rb") as received:
        if b"<html" in received.read(512).lower():  # which is how Drive refuses
            raise ConnectionError("the server sent a web page in its place")
    if zipped:
        for member in resolve(path, _members(path) or None):
            with member.open() as stream:
                read_through(stream)
        return
    points, _, tour = path.read_bytes().rstrip().rpartition(b"\n")[2].partition(b"output")
    if not 0 < len(points.split()) <= 2 * len(tour.split()):
        raise ConnectionError("what the server sent does not end with a whole tour")
