"""The keys of partition folders, such as `day=3`, as columns."""

import re
from collections import Counter
from collections.abc import Sequence
from urllib.parse import unquote

import pyarrow as pa

from feedline.columns.arrow import from_arrow_array
from feedline.columns.chunks import Chunk, Schema
from feedline.sources.files import File

_FOLDER = re.compile(r"(?<![^/])([^/=]+)=([^/]*)(?=/)")
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def varying_keys(files: Sequence[File]) -> set[str]:
    """The keys that tell some of the files from others."""
    folders = {pair for file in files for pair in _keys_of(file).items()}
    return {key for key, count in Counter(key for key, _ in folders).items() if count > 1}


def partition_values(
    files: Sequence[File], wanted: Sequence[str], stored: Schema | None
) -> dict[str, Chunk]:
    """For each file's name, one row of those `wanted` keys that its folders have.

    A key is int64 if all its values are whole numbers, and else, or if `stored` says so, text.
    """
    found = {file.name: _keys_of(file) for file in files}
    rows: dict[str, Chunk] = {}
    for key in wanted:
        texts = {path: keys[key] for path, keys in found.items() if key in keys}
        if not texts:
            continue
        array = pa.array([None if text == _NULL else text for text in texts.values()], pa.string())
        spellings = set(texts.values()) - {_NULL}
        as_text = stored is not None and key in stored and stored[key].text
        numbers = {int(text) for text in spellings if _WHOLE_NUMBER.fullmatch(text)}
        if len(numbers) == len(spellings) and not as_text:
            array = array.cast(pa.int64())
        column = from_arrow_array(key, array)
        for number, path in enumerate(texts):
            rows.setdefault(path, {})[key] = column.take([number])
    return rows


def _keys_of(file: File) -> dict[str, str]:
    return {unquote(key): unquote(value) for key, value in _FOLDER.findall(file.name)}
