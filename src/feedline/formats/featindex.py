"""The `featindex.txt` of the iPinYou data: one `field:value`, a tab and an id a line."""

from __future__ import annotations

import warnings
from contextlib import closing

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from feedline.columns.column import Int64Array
from feedline.runtime.errors import FormatError
from feedline.sources.blocks import NAME_THE_ENCODING, Text, as_text
from feedline.sources.files import resolve

_MAX_LINE_BYTES = 4 << 20
# The value may hold anything, separators too, so the id follows the last separator.
_LINE = r'^"?(?P<field>[^:]*?)(?P<value>:.*)?"?[{0}] *"?(?P<id>[0-9]+)"?(?P<rest>[^{0}]*)$'


def read_featindex(path: object, encoding: str) -> tuple[list[str], Int64Array, Int64Array]:
    """Gives the fields' names in order of appearance, each id's field, and the sorted ids."""
    name, text = _text_of(path, encoding)
    lines = pc.utf8_trim(pc.split_pattern(pa.array([text], pa.large_string()), "\n").values, " \t")
    numbers = 1 + np.flatnonzero(pc.match_substring_regex(lines, r'[^ \t,;"]'))
    lines = lines.take(numbers - 1)
    if not len(lines):
        raise FormatError("expected a featindex, found an empty file", name)
    separator = next((mark for mark in "\t;," if mark in lines[0].as_py()), " ")
    cells = pc.extract_regex(pc.utf8_rtrim(lines, f" {separator}"), _LINE.format(separator))

    def refuse(wrong: npt.ArrayLike, reason: str) -> None:
        if len(found := np.flatnonzero(wrong)):
            shown = lines[found[0]].as_py()[:80]
            raise FormatError(f"{reason}, found {shown!r}", name, int(numbers[found[0]]))

    refuse(cells.is_null(), 'expected "field:value", a tab and an id, with no title or header')
    fields, values, digits, rests = cells.flatten()
    bare = np.asarray(pc.equal(values, ""))
    is_bias = (np.cumsum(bare) == 1) & ((numbers == numbers[0]) | np.asarray(pc.equal(digits, "0")))
    refuse(bare & ~is_bias, 'expected "field:value": only the bias has no colon')
    rests = pc.replace_substring_regex(rests, r"^[.,]0*", "")  # as a spreadsheet writes 42.0
    refuse(pc.match_substring_regex(rests, r"\d"), "expected a whole id, and no digit after it")
    refuse(pc.greater(pc.utf8_length(digits), 18), "expected an id of at most 18 digits")
    ids = digits.cast(pa.int64()).to_numpy()
    order = np.argsort(ids, kind="stable")
    repeated = np.zeros(len(ids), bool)
    repeated[order[1:]] = np.diff(ids[order]) == 0
    refuse(repeated, "expected each id once, but an earlier line has this one too")
    if len(trailing := np.flatnonzero(pc.not_equal(rests, ""))):
        others = f", and the like on {len(trailing) - 1} more lines" if len(trailing) > 1 else ""
        warnings.warn(
            f"{name}:{numbers[trailing[0]]}: ignored {rests[trailing[0]].as_py()[:80]!r} after "
            f"the id{others}",
            stacklevel=3,
        )
    owners = pc.utf8_trim(fields, " ").dictionary_encode()
    return (
        owners.dictionary.to_pylist(),
        owners.indices.to_numpy().astype(np.int64)[order],
        ids[order],
    )


def _text_of(path: object, encoding: str) -> tuple[str, str]:
    """The name and the whole text of the one file that `path` names."""
    file, *others = resolve(path, None)
    if others:
        raise ValueError(f"a featindex is one file, but {path} names {1 + len(others)}")
    parts: list[str] = []
    with closing(Text(file, encoding)) as text:
        for block in text.blocks(_MAX_LINE_BYTES):
            if block.too_long:
                reason = "expected a featindex, found a line of megabytes"
                raise FormatError(reason, file.name, "".join(parts).count("\n") + 1)
            try:
                parts.append(as_text(block.buffer[: block.size]))
            except UnicodeError:
                raise FormatError(NAME_THE_ENCODING, file.name) from None
    return file.name, "".join(parts)
