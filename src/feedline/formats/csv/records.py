"""A CSV file in blocks of whole records, and those as columns of text."""

import codecs
from collections import deque
from collections.abc import Generator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from feedline._native import scan as native
from feedline.columns.column import Array, Ragged, offsets_from
from feedline.formats.text.header import Header
from feedline.formats.text.lines import LinePosition
from feedline.runtime.errors import FormatError, printable
from feedline.sources.blocks import Text


class Records(NamedTuple):
    """Whole records of one file."""

    text: bytes
    header: Header
    path: str
    start: LinePosition
    end: LinePosition


def record_blocks(
    text: Text, header: Header, place: LinePosition, limit: int
) -> Generator[Records, None, None]:
    """The records from `place` on. One that quotes a line end may lie across blocks of lines."""
    # Each column of a block costs some calls, so a wide table gets larger blocks.
    least = min(len(header.names) // 100, 16) << 20
    rest, spare = b"", deque[bytearray]()
    for block in text.blocks(limit, place.offset, spare=spare):
        lines = rest + memoryview(block.buffer)[: block.size]
        spare.append(block.buffer)
        if len(lines) < least and not block.last:
            rest = lines
            continue
        whole = native.whole_records(_as_array(lines), header.delimiter, limit)
        too_long = len(lines) - whole > limit
        if block.last and not too_long:
            whole = len(lines)  # with any quote that never closes, which is a bad record
        records, rest = lines[:whole], lines[whole:]
        count = native.count_lines(_as_array(records))
        end = LinePosition(place.file, block.end - len(rest), place.lines + count)
        if records:
            yield Records(records, header, text.file.name, place, end)
        if too_long:
            raise FormatError(
                f"the record is longer than max_line_bytes={limit}. Raise that option, unless "
                "it has a quote that never closes.",
                text.file.name,
                end.lines + 1,
            )
        place = end


class Cells:
    """Some columns of a block as Arrow text, which may not be UTF-8.

    `faults` are the records that have no row, for a wrong quote or count of cells.
    """

    def __init__(self, records: Records, names: Sequence[str]) -> None:
        self._records = records
        places = {name: place for place, name in enumerate(records.header.names)}
        self._places = {name: places[name] for name in names}
        self.decimal_comma = records.header.delimiter == ";"
        self.faults: list[FormatError] = []
        columns = self._split_as_it_is()
        if columns is None:
            text, _, faults = self._tidied
            columns = self._split(text, ",", quoted=True)
            for line, reason in faults:
                shown = printable(reason.decode(errors="backslashreplace"))
                self.faults.append(self._fault(shown, line))
        self.columns: dict[str, Any] = columns

    def fault_in(self, row: int, reason: str) -> FormatError:
        return self._fault(reason, int(self._tidied[1][row]))

    def _fault(self, reason: str, line: int) -> FormatError:
        return FormatError(reason, self._records.path, self._records.start.lines + line + 1)

    @cached_property
    def _tidied(self) -> tuple[Array, Array, list[tuple[int, bytes]]]:
        """pyarrow takes any quote, keeps blanks and rows of empty cells, and counts no lines."""
        header = self._records.header
        text = _as_array(self._records.text)
        return native.tidy_records(text, header.delimiter, len(header.names), header.cells)

    def _split_as_it_is(self) -> dict[str, Any] | None:
        """None where the text needs tidying first."""
        import pyarrow.compute as pc

        text, delimiter = self._records.text, self._records.header.delimiter
        if b'"' in text or len(delimiter.encode()) > 1 or text.startswith(codecs.BOM_UTF8):
            return None
        try:
            columns = self._split(text, delimiter, quoted=False)
        except pa.ArrowInvalid:
            return None
        if b" " in text or (delimiter != "\t" and b"\t" in text):
            columns = {name: pc.ascii_trim(cells, " \t") for name, cells in columns.items()}
        blank: Any = True
        for cells in columns.values():
            blank &= np.diff(buffers_of(cells)[0]) == 0
            if not blank.any():
                return columns
        return None

    def _split(self, text: Any, delimiter: str, *, quoted: bool) -> dict[str, Any]:
        from pyarrow import csv

        wanted = {name: str(place) for name, place in self._places.items()}
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            csv.ReadOptions(
                use_threads=False,
                block_size=len(text) + 1,
                column_names=list(map(str, range(len(self._records.header.names)))),
            ),
            csv.ParseOptions(
                delimiter=delimiter, quote_char=quoted and '"', newlines_in_values=quoted
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(wanted.values(), pa.large_string()),
                include_columns=list(wanted.values()),
            ),
        )
        columns = {name: table[place] for name, place in wanted.items()}
        return {
            n: c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for n, c in columns.items()
        }


def split_lists(cells: Any, separator: str) -> Ragged:
    """Each cell's entries, as text. An empty cell has none."""
    import pyarrow.compute as pc

    filled = np.diff(buffers_of(cells)[0]) > 0
    lists = pc.split_pattern(cells.filter(filled), separator)
    lengths = np.zeros(len(cells), np.int64)
    lengths[filled] = lists.value_lengths().to_numpy()
    return Ragged(pc.ascii_trim(lists.flatten(), " \t"), offsets_from(lengths))


def buffers_of(cells: Any) -> tuple[Array, Array]:
    """The offsets and the bytes of Arrow text."""
    _, offsets, text = cells.buffers()
    if not len(cells):
        return np.zeros(1, np.int64), _as_array(b"")
    return np.frombuffer(offsets, np.int64, len(cells) + 1, 8 * cells.offset), _as_array(
        text or b""
    )


def _as_array(text: Any) -> Array:
    return np.frombuffer(text, np.uint8)
