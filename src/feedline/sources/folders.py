"""Local folders and globs, in which links neither repeat a file nor lead in circles."""

import glob
import os
from collections.abc import Iterable, Iterator
from functools import cache

from feedline.sources.names import in_natural_order, is_litter


def files_under(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    return [file for _, files in _walk(path) for file in files]


def expanded(pattern: str) -> Iterator[str]:
    """What a glob matches. The `**` of the standard library follows links without end."""
    parts = pattern.split("/")
    if "**" not in parts:
        yield from glob.iglob(pattern)
        return
    at = parts.index("**")
    for top in glob.iglob("/".join([*parts[:at], ""])) if at else [""]:
        for folder, files in _walk(top):
            if at + 1 < len(parts):
                yield from expanded(os.path.join(glob.escape(folder), "/".join(parts[at + 1 :])))
            else:
                yield from filter(None, [folder, *files])


def each_once(paths: Iterable[str]) -> list[str]:
    """`paths` in natural order. Of several that lead to one file, the most direct one is kept."""
    real_folder = cache(os.path.realpath)
    ordered = in_natural_order(set(paths))
    chosen: dict[str, str] = {}
    for path in ordered:
        folder, name = os.path.split(path.rstrip("/"))
        real = os.path.join(real_folder(folder), name)
        if os.path.islink(real):
            real = os.path.realpath(real)
        chosen[real] = min(chosen[real], path, key=_links_in) if real in chosen else path
    kept = set(chosen.values())
    return [path for path in ordered if path in kept]


def _links_in(path: str) -> int:
    parts = path.split("/")
    return sum(os.path.islink("/".join(parts[: end + 1])) for end in range(len(parts)))


def _walk(top: str) -> Iterator[tuple[str, list[str]]]:
    """Each folder once, with its files. Links are followed last, and never upwards."""
    seen = set()
    folders = [top]
    links: list[str] = []
    while folders or links:
        folder = folders.pop() if folders else links.pop(0)
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        files = []
        with os.scandir(folder or ".") as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            path = os.path.join(folder, entry.name)
            if is_litter(entry.name):
                continue
            if not entry.is_dir():
                files.append(path)
            elif not entry.is_symlink():
                folders.append(path)
            elif not f"{real}/".startswith(os.path.join(os.path.realpath(path), "")):
                links.append(path)
        yield folder, files
