"""Finds a format by its name, or by the content of the files."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from feedline.formats.base import Format
from feedline.runtime.arguments import one_of
from feedline.runtime.errors import WrongArgument

if TYPE_CHECKING:
    from feedline.sources.files import File

# Each is the class `Name` of `name.py`, or of `name/format.py` if it has a folder.
_IN_FOLDERS = ("csv", "tsplib", "npz", "jsonl")
_NAMES = (
    *("libsvm", "libffm", "ipinyou", "ratings", "slots", "criteo", "csv"),
    *("pointer", "routes", "tsplib", "solomon", "orders", "npz", "parquet", "arrow", "jsonl"),
)


class _Formats(Mapping[str, type[Format]]):
    """A mapping from names to format classes, which imports each on first use."""

    def __getitem__(self, name: str) -> type[Format]:
        if name not in _NAMES:
            raise KeyError(name)
        module = f"{name}.format" if name in _IN_FOLDERS else name
        return getattr(importlib.import_module(f"feedline.formats.{module}"), name.capitalize())

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)


FORMATS: Mapping[str, type[Format]] = _Formats()


def given_format(format: str | Format) -> Format:
    """The options that a name, in any letter case, or an options object stands for."""
    if isinstance(format, Format):
        return format
    if isinstance(format, type) and issubclass(format, Format):
        call = f"fl.{format.__name__}()"
        raise WrongArgument(f"format must be a name or options: call it, as in {call}")
    name = format.lower() if isinstance(format, str) else format
    return FORMATS[one_of("format", name, FORMATS)]()


def resolve_format(
    format: str | Format | None, files: Sequence[File], encoding: str = "utf-8"
) -> Format:
    """The format that was asked for or, if none was, the one that the files' content shows."""
    if format is None:
        from feedline.formats.recognition import recognise

        format = recognise(files, encoding)
    return given_format(format)
