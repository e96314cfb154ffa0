"""The keys of partition folders, such as `day=3`, as columns."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

import pyarrow as pa

from feedline.columns.arrow import from_arrow_array
from feedline.columns.chunks import Chunk, Schema
from feedline.sources.files import File

_FOLDER = re.compile(r"(?<![^/])([^/=]+)=([^/]*)(?=/)")
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,19}")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def found_keys(files: Sequence[File]) -> tuple[str, ...]:
    """The keys that differ between the files, or whose folders the user did not spell out."""
    values: dict[str, set[str]] = {}
    unspelled = set()
    for file in files:
        keys, spelled = _keys_in(file.name), _keys_in(f"{file.found_by}/")
        for key, value in keys.items():
            values.setdefault(key, set()).add(value)
        unspelled |= {key for key, _ in keys.items() - spelled.items()}
    return tuple(key for key in values if key in unspelled or len(values[key]) > 1)


def partition_values(
    files: Sequence[File], wanted: Iterable[str], stored: Schema | None
) -> dict[str, Chunk]:
    """For each file's name, one row of those `wanted` keys that any file's folders have.

    A key is int64 if all its values are whole numbers, and else, or if `stored` says so, text.
    It is a null for a file that lacks it.
    """
    found = {file.name: _keys_in(file.name) for file in files}
    rows: dict[str, Chunk] = {}
    for key in wanted:
        if not any(key in keys for keys in found.values()):
            continue
        texts = {path: keys.get(key, _NULL) for path, keys in found.items()}
        array = pa.array([None if text == _NULL else text for text in texts.values()], pa.string())
        spellings = set(texts.values()) - {_NULL}
        as_text = stored is not None and key in stored and stored[key].text
        numbers = {int(text) for text in spellings if _WHOLE_NUMBER.fullmatch(text)}
        if sum(-(2**63) <= n < 2**63 for n in numbers) == len(spellings) and not as_text:
            array = array.cast(pa.int64())
        column = from_arrow_array(key, array)
        for number, path in enumerate(texts):
            rows.setdefault(path, {})[key] = column.take([number])
    return rows


def _keys_in(path: str) -> dict[str, str]:
    return {unquote(key): unquote(value) for key, value in _FOLDER.findall(path)}
