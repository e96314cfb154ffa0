"""CSV files as one table, whose columns are matched by name."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing

from feedline.formats.csv.head import Layout, Stated
from feedline.formats.csv.layout import find_layout
from feedline.formats.text.driver import Start, rereadable
from feedline.formats.text.first_lines import Row, shown
from feedline.runtime.errors import FormatError
from feedline.sources.blocks import HEAD_BYTES, NAME_THE_ENCODING, Text, as_text, head_text
from feedline.sources.files import File

_SAMPLE_BYTES = 16 << 10
_BRACKETED = re.compile(r"\[[^][]*+\]|\([^()]*+\)|\{[^{}]*+\}")


class CsvFiles:
    """Files that can be read twice: a stream is copied, for as long as `copies` is open.

    `names` are the first file's, in the letter case of the `stored` columns that it is appended to.
    Those in `unnamed` were empty in its header, and are made up.
    `first` is its layout, and `sample` its first lines of records.
    """

    def __init__(
        self,
        files: Sequence[File],
        stated: Stated,
        encoding: str,
        limit: int,
        copies: ExitStack,
        stored: Collection[str] = (),
    ) -> None:
        self.files = [rereadable(file, encoding, limit, copies) for file in files]
        self._stated, self._limit, self._stored = stated, limit, stored
        self._layouts: dict[File, Layout | None] = {}
        self.names: list[str] = []
        self.unnamed: set[str] = set()
        self.first: Layout | None = None
        self.sample = b""
        self._first_records: list[Row] = []
        self._known: set[str] = set()
        for file in self.files:
            with closing(Text(file, encoding)) as text:
                if layout := self._layout_of(text):
                    self.first, self._first_path = layout, file.name
                    self.names = layout.names
                    start = _start_of(layout, text)
                    lines = text.head[start : start + _SAMPLE_BYTES]
                    self.sample = lines[: max(map(lines.rfind, (b"\n", b"\r"))) + 1]
                    break
        else:
            self.names = [name.removeprefix("*") for name in stated.names or ()]
        self._known = set(self.names)

    def column(self, name: str, where: tuple[str, int] | None = None) -> str:
        """The column that `name` means, in whatever letter case."""
        if name in self._known or not self.first:
            return name
        alike = [column for column in self.names if column.casefold() == name.casefold()]
        if len(alike) != 1:
            listed = ", ".join(map(shown, self.names[:50]))
            table = "first file" if where else "table"
            reason = f"the {table} has no column {shown(name)}, but {listed}"
            raise FormatError(reason, *where or (self._first_path, self.first.line))
        return alike[0]

    def refuse_brackets(self, name: str) -> None:
        """Raises for cells such as "[1, 2]", which would split into the texts "[1" and "2]"."""
        place = self.names.index(name)
        rows = [row for row in self._first_records if any(row.cells[place : place + 1])]
        if rows and all(_BRACKETED.fullmatch(row.cells[place]) for row in rows):
            raise FormatError(
                f"the lists in column {shown(name)} stand in brackets, which would become part of "
                "their entries. Save the table as Parquet or JSON Lines, which keep lists, or "
                "write the entries alone, as in 1|2.",
                self._first_path,
                rows[0].line,
            )

    def start(self, text: Text) -> Start | None:
        """Where a file's records start. Its layout spells names as the first file's does."""
        if (layout := self._layout_of(text)) is None:
            return None
        # Each column of a block costs some calls, so a wide table gets larger blocks.
        least = min(len(layout.names) // 100, 16) << 20
        return Start(layout, layout.skipped_lines, least_block_bytes=least)

    def _layout_of(self, text: Text) -> Layout | None:
        if text.file not in self._layouts:
            layout = _checked_layout(text, self._stated, self._limit, self.names)
            if layout:
                if not self.first:
                    self.unnamed = set(_column_names(layout)) - set(layout.names)
                    self._first_records = layout.sample
                layout = layout._replace(names=self._matched(layout, text.file.name), sample=[])
            self._layouts[text.file] = layout
        return self._layouts[text.file]

    def _matched(self, layout: Layout, path: str) -> list[str]:
        names = _column_names(layout)
        if not self.first:
            spelled = {name.casefold(): name for name in set(self._stored) - set(names)}
            return [n if n in self._stored else spelled.pop(n.casefold(), n) for n in names]
        if names != self.names:
            names = [self.column(name, (path, layout.line)) for name in names]
            if sorted(names) != sorted(self.names):
                differing = min(self._known - set(names) or names)
                reason = f"the table must have one column {shown(differing)}, as the first file"
                raise FormatError(reason, path, layout.line)
        return names


def _checked_layout(
    text: Text, stated: Stated, limit: int, known: Sequence[str] = ()
) -> Layout | None:
    """A file's layout, or None if all its cells are empty, which takes reading it to its end."""
    path = text.file.name
    # Bytes that are no UTF-8 are left for the scan to report.
    head = as_text(text.head, errors="surrogateescape")
    layout = head.strip(' \t\n,;"') and find_layout(head, path, stated, known)
    if layout:
        cut = len(text.head) + text.bom_bytes >= HEAD_BYTES and not head.endswith("\n")
        too_long = cut and layout.has_header
    else:
        blanks = b' \t,;"\r\n' + (stated.delimiter or "").encode()
        too_long = any(b.too_long or b.buffer[: b.size].strip(blanks) for b in text.blocks(limit))
    if too_long:
        reason = (
            f"no header ends in the first {HEAD_BYTES >> 10} KiB, the limit for any max_line_bytes"
        )
        raise FormatError(reason, path, 1)
    if not layout:
        return None
    names = _column_names(layout)
    try:
        "".join(names).encode()
    except UnicodeError:
        raise FormatError(NAME_THE_ENCODING, path, layout.line) from None
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise FormatError(
            f"{count} columns are named {shown(name)}. Give each its own name, in the file or "
            "with names= and header=True.",
            path,
            layout.line,
        )
    return layout


def first_layout(files: Sequence[File], stated: Stated, encoding: str) -> Layout | None:
    """The layout of the first file that has cells. This does not use up a stream."""
    for file in files:
        text = head_text(file, encoding)
        ended = len(file.head(HEAD_BYTES)) < HEAD_BYTES
        whole = text if ended else text.rpartition("\n")[0] or text
        if layout := find_layout(whole, file.name, stated):
            return layout
    return None


def _start_of(layout: Layout, text: Text) -> int:
    return Start(skip_lines=layout.skipped_lines).header_bytes(text.head)


def _column_names(layout: Layout) -> list[str]:
    return [name or f"column_{place}" for place, name in enumerate(layout.names, 1)]
