"""CSV files as one table: their headers, matched by name, and their records."""

import tempfile
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing

from feedline.formats.csv.records import Records, record_blocks
from feedline.formats.text.delimited import Delimited
from feedline.formats.text.first_lines import Row, lines_of, shown
from feedline.formats.text.header import Header, find_header
from feedline.formats.text.lines import LinePosition, Start
from feedline.runtime.errors import FormatError
from feedline.sources.blocks import HEAD_BYTES, NAME_THE_ENCODING, Text
from feedline.sources.files import File, Stream, resolve


class CsvFiles:
    """Files that can be read twice: a stream is copied, for as long as `copies` is open.

    `names` are the first header's. Those in `unnamed` were empty there, and are made up.
    """

    def __init__(
        self, files: Sequence[File], format: Delimited, encoding: str, copies: ExitStack
    ) -> None:
        self._files = [
            (_copied(file, encoding, format.max_line_bytes, copies), "utf-8")
            if isinstance(file, Stream)
            else (file, encoding)
            for file in files
        ]
        self._format = format
        self._headers: dict[File, Header | None] = {}
        self.names: list[str] = []
        self._known: set[str] = set()
        self.unnamed: set[str] = set()
        for file, its_encoding in self._files:
            with closing(Text(file, its_encoding)) as text:
                if header := self._header_of(text):
                    self.names = _column_names(header)
                    self._known = set(self.names)
                    self.unnamed = self._known - set(header.names)
                    self._first = file.name, header.line
                    break

    def column(self, name: str, where: tuple[str, int] | None = None) -> str:
        """The column that `name` means, in whatever letter case."""
        if name in self._known or not self.names:
            return name
        alike = [column for column in self.names if column.casefold() == name.casefold()]
        if len(alike) != 1:
            listed = ", ".join(map(shown, self.names[:50]))
            header = "first file's header" if where else "header"
            reason = f"the {header} has no column {shown(name)}, but {listed}"
            raise FormatError(reason, *where or self._first)
        return alike[0]

    def blocks(
        self, first: LinePosition, advance: Callable[[int], None]
    ) -> Generator[Records, None, None]:
        """The records from `first` on. Their headers spell each name as the first header does."""
        for number, (file, encoding) in enumerate(self._files[first.file :], first.file):
            with closing(Text(file, encoding, advance)) as text:
                if (header := self._header_of(text)) is None:
                    continue
                header = self._like_the_first(header, file.name)
                start = Start(skip_lines=header.skipped_lines)
                place = LinePosition(number, start.header_bytes(text.head), start.skip_lines)
                if number == first.file and first.offset:
                    place = first
                yield from record_blocks(text, header, place, self._format.max_line_bytes)

    def _like_the_first(self, header: Header, path: str) -> Header:
        names = _column_names(header)
        if names != self.names:
            names = [self.column(name, (path, header.line)) for name in names]
            if sorted(names) != sorted(self.names):
                differing = min(self._known - set(names) or names)
                reason = f"the header must have one column {shown(differing)}, as the first file's"
                raise FormatError(reason, path, header.line)
        return header._replace(above=[Row(header.line, names)])

    def _header_of(self, text: Text) -> Header | None:
        if text.file not in self._headers:
            self._headers[text.file] = _checked_header(text, self._format)
        return self._headers[text.file]


def _checked_header(text: Text, format: Delimited) -> Header | None:
    """None for a file of empty cells, which is then read to its end."""
    lines, path = lines_of(text.head), text.file.name
    first = next((n for n, line in enumerate(lines) if line.strip(' \t,;"')), None)
    if first is None:
        too_long = any(
            block.too_long or block.buffer[: block.size].strip(b' \t,;"\r\n')
            for block in text.blocks(format.max_line_bytes)
        )
    else:
        ended = text.head.endswith((b"\n", b"\r"))
        too_long = len(text.head) + text.bom_bytes >= HEAD_BYTES and not ended
    if too_long:
        reason = (
            f"no header ends in the first {HEAD_BYTES >> 10} KiB, the limit for any max_line_bytes"
        )
        raise FormatError(reason, path, 1)
    if first is None:
        return None
    header = find_header(lines, path, format.delimiter)
    if not header.names:
        raise FormatError(
            f"expected a header of column names, found {shown(lines[first])}. Add one, or "
            "read a table of numbers with fl.Ratings(names=[...]).",
            path,
            first + 1,
        )
    names = _column_names(header)
    try:
        "".join(names).encode()
    except UnicodeError:
        raise FormatError(NAME_THE_ENCODING, path, header.line) from None
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        reason = f"{count} columns are named {shown(name)}. Give each its own name."
        raise FormatError(reason, path, header.line)
    return header._replace(lines=())  # one is kept for each file


def _column_names(header: Header) -> list[str]:
    return [name or f"column_{place}" for place, name in enumerate(header.names, 1)]


def _copied(stream: Stream, encoding: str, limit: int, copies: ExitStack) -> File:
    """The stream in UTF-8, up to the start of any line that is too long."""
    copy = copies.enter_context(tempfile.NamedTemporaryFile(prefix="feedline-"))  # noqa: SIM115
    with closing(Text(stream, encoding)) as text:
        for block in text.blocks(limit):
            copy.write(memoryview(block.buffer)[: block.size])
    copy.flush()
    [file] = resolve(copy.name)
    file.name = stream.name
    return file
