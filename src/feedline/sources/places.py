"""The files that a path, folder, glob or URL names."""

from __future__ import annotations

import errno
import glob
import os
import stat
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from feedline.runtime.file_systems import file_system_of
from feedline.runtime.retries import with_retries
from feedline.runtime.urls import is_url, is_web, without_secrets
from feedline.sources.behind_url import BehindUrl, InArchive, Info
from feedline.sources.compression import MAGIC_BYTES, decompressed, packing_of
from feedline.sources.download import GzipEncodedOnGcs, OnTheWeb
from feedline.sources.folders import each_once, expanded, files_under
from feedline.sources.names import data_files
from feedline.sources.on_disk import OnDisk
from feedline.sources.stored import ByteSource, Pipe
from feedline.sources.streams import read_through
from feedline.sources.table_formats import refuse_table_formats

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
    return each_once(data_files(expanded(path), path))


def _on_this_machine(text: str) -> list[ByteSource]:
    path = os.path.expanduser(text)
    paths = data_files((file for match in matches_of(path) for file in files_under(match)), path)
    if paths != [path]:
        refuse_table_formats(map(os.path.abspath, paths), os.listdir, "")
    return [_on_disk_or_pipe(file) for file in each_once(paths)]


def _on_disk_or_pipe(path: str) -> ByteSource:
    facts = os.stat(path)
    if stat.S_ISREG(facts.st_mode):
        return OnDisk(path, facts)
    return Pipe(path, lambda: open(path, "rb"))


def _behind_url(url: str) -> list[ByteSource]:
    # In tar://train.txt::all.tar, the first part says nothing about which archive is meant.
    outer = url.partition("://")[2].partition("::")[2]
    if outer and url.startswith("tar://"):
        _check_packed(byte_sources_of(outer)[0])
    system, path = file_system_of(url)
    if "local" in system.protocol:
        return _on_this_machine(path)
    archive = byte_sources_of(outer)[0] if outer and not system.async_impl else None
    found = with_retries(url, partial(_on_file_system, system, path), reached=False)
    names = data_files(found, path)
    if names != [path] and not is_web(path):
        listing = partial(system.ls, detail=False)
        scheme = system.unstrip_protocol("")
        refuse_table_formats(names, lambda at: with_retries(url, partial(listing, at)), scheme)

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


def _check_packed(archive: ByteSource) -> None:
    """The checksum of a compressed tar stands at its end, where no member's reader gets."""
    if packing := packing_of(archive.head(MAGIC_BYTES)):
        with archive.open() as stored:
            read_through(decompressed(stored, packing, archive.name))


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
