"""The files that a path, folder, glob or URL names."""

from __future__ import annotations

import errno
import glob
import os
import stat
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from feedline.runtime.retries import with_retries
from feedline.runtime.urls import file_system_of, is_url, is_web, without_secrets
from feedline.sources.behind_url import BehindUrl, InArchive, Info
from feedline.sources.download import GzipEncodedOnGcs, OnTheWeb
from feedline.sources.folders import each_once, expanded, files_under
from feedline.sources.names import in_natural_order, is_litter, without_side_files
from feedline.sources.on_disk import OnDisk
from feedline.sources.stored import ByteSource, Pipe

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem


def byte_sources_of(text: str) -> list[ByteSource]:
    """The files of a path, folder, glob or URL. A name that exists is never taken for a glob."""
    found = _behind_url(text) if is_url(text) else _on_this_machine(text)
    if not found:
        raise FileNotFoundError(errno.ENOENT, "Found no file to read in", without_secrets(text))
    return found


def matches_of(text: str) -> list[str]:
    """The files and folders that a local glob matches, and any other name as it is."""
    path = os.path.expanduser(text)
    if is_url(path) or os.path.lexists(path) or not glob.has_magic(path):
        return [path]
    return each_once(match for match in expanded(path) if not _litter_in(match, path))


def _on_this_machine(path: str) -> list[ByteSource]:
    paths = [file for match in matches_of(path) for file in files_under(match)]
    return [_on_disk_or_pipe(file) for file in each_once(without_side_files(paths))]


def _litter_in(match: str, pattern: str) -> bool:
    """Whether a wildcard matched litter. The folders that the pattern spells out do not count."""
    spelled = set(pattern.split("/"))
    return any(is_litter(part) for part in match.split("/") if part not in spelled)


def _on_disk_or_pipe(path: str) -> ByteSource:
    facts = os.stat(path)
    if stat.S_ISREG(facts.st_mode):
        return OnDisk(path, facts)
    return Pipe(path, lambda: open(path, "rb"))


def _behind_url(url: str) -> list[ByteSource]:
    system, path = file_system_of(url)
    if "local" in system.protocol:
        return _on_this_machine(path)
    # In tar://train.txt::all.tar, the first part says nothing about which archive is meant.
    outer = url.partition("://")[2].partition("::")[2]
    archive = byte_sources_of(outer)[0] if outer and not system.async_impl else None
    found = with_retries(url, partial(_on_file_system, system, path), reached=False)
    names = in_natural_order(without_side_files(n for n in found if not _litter_in(n, path)))

    def source_at(name: str, info: Info) -> ByteSource:
        if archive:
            return InArchive(system, name, info, archive)
        if is_web(name):  # a page of links tells neither sizes nor versions
            told = info if name == path else with_retries(name, partial(system.info, name))
            return OnTheWeb(system, name, told)
        if "gs" in system.protocol and info.get("contentEncoding") == "gzip":
            return GzipEncodedOnGcs(system, name, info)
        return BehindUrl(system, name, info)

    return [source_at(name, found[name]) for name in names]


def _on_file_system(system: AbstractFileSystem, path: str) -> dict[str, Info]:
    """What the file system says of each file that `path` names."""
    is_pattern = "*" in path.partition("?")[0] if is_web(path) else glob.has_magic(path)
    try:
        matches = {path: system.info(path)}
    except (FileNotFoundError, PermissionError):
        if not is_pattern:
            raise
        matches = system.glob(path, detail=True)
    found: dict[str, Info] = {}
    for match, info in matches.items():
        if info["type"] == "directory":
            found |= system.find(match, detail=True)
        else:
            found |= _hidden_by(system, match, info) or {match: info}
    return {name: info for name, info in found.items() if not name.endswith("/") or is_web(name)}


def _hidden_by(system: AbstractFileSystem, path: str, info: Info) -> dict[str, Info]:
    """The files below `path`, if it is an empty object with which some tool marked a folder."""
    if info.get("size") != 0 or is_web(path) or not system.async_impl:
        return {}
    system.invalidate_cache()
    with suppress(FileNotFoundError, PermissionError):
        found = system.find(path, detail=True)
        return {name: facts for name, facts in found.items() if name.startswith(f"{path}/")}
    return {}
