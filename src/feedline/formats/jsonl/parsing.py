"""A block of JSON lines as Arrow arrays.

pyarrow is told every key's type, so it guesses nothing, and dates stay text. The few lines around
one that it refuses go through Python's parser, which learns new keys and explains bad lines.
"""

import json
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.json

from feedline._native.scan import count_object_lines
from feedline.columns.arrow import check_distinct, empty_batch
from feedline.columns.column import to_numpy
from feedline.columns.structs import is_list, leaf_types, leaves
from feedline.formats.jsonl import keys as json_keys
from feedline.formats.jsonl.keys import BadValue, Kind, arrow_type, learnt, paths_to
from feedline.runtime.errors import printable
from feedline.sources.blocks import NAME_THE_ENCODING

_PARTS_A_BLOCK = 64


class ParsedBlock(NamedTuple):
    """What a block holds. Its lines count from 0."""

    lines: int
    faults: list[tuple[int, str]]
    # The keys that it needs. If the parser lacked some, there are no arrays.
    keys: Kind
    arrays: dict[str, Any] | None


class BlockParser:
    """Parses blocks with the given `keys`, on any thread.

    `wanted` names the columns to read, and `stored` those to give even if no record has them.
    """

    def __init__(
        self, keys: Kind, wanted: tuple[str, ...] | None, skip: bool, stored: tuple[str, ...] = ()
    ) -> None:
        self.keys, self._wanted, self._skip = keys, wanted, skip
        self._paths = None if wanted is None else paths_to(wanted)
        kinds = list(leaf_types(arrow_type(keys)))
        if len(kinds) > json_keys.MOST_COLUMNS:
            raise ValueError(
                f"the records have more than {json_keys.MOST_COLUMNS:,} different keys. Name "
                "those that you need in columns=."
            )
        # An empty list may turn out to be one of objects, whose keys the store has.
        parents = paths_to(stored).difference(stored)
        found = [name for name, kind in kinds if not (name in parents and kind == pa.null())]
        check_distinct(found)
        self.names = list(dict.fromkeys([*found, *stored]))
        unseen = {*(wanted or ()), *stored}.difference(found)
        self._schema = pa.schema(list(arrow_type(keys, unseen)))
        self._options = pyarrow.json.ParseOptions(
            explicit_schema=self._schema,
            unexpected_field_behavior="error" if wanted is None else "ignore",
        )

    def with_keys(self, keys: Kind, stored: tuple[str, ...] = ()) -> "BlockParser":
        return BlockParser(keys, self._wanted, self._skip, stored)

    def parse(self, text: bytearray) -> ParsedBlock:
        """`text` is whole lines. Unless bad lines are skipped, it stops at the first."""
        count = count_object_lines(np.frombuffer(text, np.uint8))
        if count and (batch := self._by_arrow(text, count)) is not None:
            return ParsedBlock(count, [], self.keys, self._arrays(batch))
        lines = bytes(text).splitlines()
        records = [line for line in lines if line.strip()]
        if not count and (batch := self._lines_by_arrow(records)) is not None:
            return ParsedBlock(len(lines), [], self.keys, self._arrays(batch))
        faults: list[tuple[int, str]] = []
        parser, batches = self, []
        step = max(len(lines) // _PARTS_A_BLOCK, 16)
        for first in range(0, len(lines), step):
            part = lines[first : first + step]
            batch = parser._lines_by_arrow([line for line in part if line.strip()])
            if batch is None:
                keys, good = parser._by_python(part, first, faults)
                if keys is not parser.keys:
                    parser = parser.with_keys(keys)
                elif parser is self:
                    batch = _batch_of(good, self._schema)
            batches.append(batch)
            if faults and not self._skip:
                break
        if parser is not self:
            return ParsedBlock(len(lines), faults, parser.keys, None)
        whole = _one_batch(pa.Table.from_batches(batches, self._schema))
        return ParsedBlock(len(lines), faults, self.keys, self._arrays(whole))

    def _arrays(self, batch: Any) -> dict[str, Any]:
        # Of the places where an unseen column could be, the innermost comes last.
        arrays = dict(leaves(batch))
        return {name: arrays[name] for name in self.names} or {"": pa.nulls(batch.num_rows)}

    def _lines_by_arrow(self, records: list[bytes]) -> Any:
        if not records:
            return empty_batch(self._schema)
        if not all(line.lstrip().startswith(b"{") for line in records):
            return None
        return self._by_arrow(b"\n".join(records), len(records))

    def _by_arrow(self, text: bytes | bytearray, records: int) -> Any:
        """A record batch, or None if Python has to look at these lines."""
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1)
        try:
            table = pyarrow.json.read_json(pa.BufferReader(text), reading, self._options)
            table.validate(full=not text.isascii())
        except (pa.ArrowException, UnicodeError):
            return None
        if table.num_rows != records:
            return None
        batch = _one_batch(table)
        return None if any(_may_be_rounded(array) for _, array in leaves(batch)) else batch

    def _by_python(
        self, lines: list[bytes], first: int, faults: list[tuple[int, str]]
    ) -> tuple[Kind, list[Any]]:
        keys, good = self.keys, []
        for number, line in enumerate(lines, first):
            try:
                if line.strip():
                    record = _record_of(line)
                    keys = learnt(keys, record, self._paths)
                    good.append(record)
            except BadValue as error:
                faults.append((number, printable(str(error))))
                if not self._skip:
                    break
        return keys, good


def _one_batch(table: Any) -> Any:
    return next(iter(table.combine_chunks().to_batches()), None) or empty_batch(table.schema)


def _batch_of(records: list[Any], schema: Any) -> Any:
    return pa.RecordBatch.from_struct_array(pa.array(records, pa.struct(list(schema))))


def _may_be_rounded(array: Any) -> bool:
    """Whether it has reals so large that they may have been integers with more digits."""
    while is_list(array.type):
        array = array.values
    if not pa.types.is_floating(array.type):
        return False
    return bool((np.abs(to_numpy(array)) >= 2**53).any())


def _object_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        counts = Counter(key for key, _ in pairs)
        record |= {key: json_keys.TWICE for key, count in counts.items() if count > 1}
    return record


# Python and pandas write a missing value as NaN, in columns of text too.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_object_of, parse_constant=lambda word: None if word == "NaN" else float(word)
)


def _record_of(line: bytes) -> dict[str, Any]:
    try:
        text = line.decode().removeprefix("\ufeff")  # files that were joined keep their BOMs
        record = _DECODER.decode(text)
    except UnicodeDecodeError:
        raise BadValue(NAME_THE_ENCODING) from None
    except RecursionError:
        raise BadValue(json_keys.TOO_DEEP) from None
    except json.JSONDecodeError as error:
        found = repr(rest) if (rest := text[error.pos : error.pos + 30]) else "the line's end"
        raise BadValue(
            f"this is no JSON ({error.msg.removesuffix(' at')}: found {found} at character "
            f"{error.pos + 1}). Write one whole object a line."
        ) from None
    except ValueError:
        raise BadValue("found an integer of thousands of digits. Write it in quotes.") from None
    if not isinstance(record, dict):
        raise BadValue(f"found {text.strip()[:30]!r}. Write one object a line, in braces.")
    return record
