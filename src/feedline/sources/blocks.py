"""A file's text as UTF-8, in blocks of whole lines that end in LF, CRLF or CR."""

import codecs
import io
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from feedline._native.scan import PADDING
from feedline.runtime.errors import FormatError
from feedline.sources.files import File
from feedline.sources.streams import Advance, ReadAt

BLOCK_BYTES = 2 << 20
HEAD_BYTES = 256 << 10

NAME_THE_ENCODING = (
    'the text is not UTF-8. Pass its encoding, such as encoding="utf-16" or encoding="latin-1".'
)


class Block(NamedTuple):
    """A run of whole lines in `buffer[:size]`, followed by at least PADDING unused bytes."""

    buffer: bytearray
    size: int
    # The place in the text after it.
    end: int
    last: bool = False
    # It is the start of one line that passes the limit, and nothing more is read.
    too_long: bool = False
    # The file stops without a line end, so one was added.
    completed: bool = False

    def has_several_lines(self) -> bool:
        return any(self.buffer.find(end, 0, max(self.size - 2, 0)) >= 0 for end in b"\n\r")


def as_text(data: bytes | bytearray, encoding: str = "utf-8", errors: str = "strict") -> str:
    """Decodes `data` to text without a BOM, whose lines all end in LF."""
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors).read().removeprefix("\ufeff")


def head_text(file: File, encoding: str, size: int = HEAD_BYTES) -> str:
    """The file's first `size` bytes as text, in which bad bytes are replaced. Streams keep them."""
    with _decoding(file, encoding):
        return as_text(file.head(size), _encoding_of(file, encoding), "replace")


class Text:
    """An open file, to be closed. `head` is its first whole lines, whatever the block size.

    Places count the bytes of the UTF-8 text, after any BOM. Put a block's buffer into `spare` when
    it is no longer needed, and it is used again.
    """

    def __init__(self, file: File, encoding: str = "utf-8", advance: Advance | None = None) -> None:
        self.file, self._encoding, self._advance = file, encoding, advance
        self.recoded = _encoding_of(file, encoding) != "utf-8"
        self.spare: deque[bytearray] = deque()
        with ExitStack() as resources, _decoding(file, encoding):
            stream = resources.enter_context(file.open(advance))
            if self.recoded:
                stream = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")
            start = stream.read(HEAD_BYTES)
            if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 0 in start[:2]:
                raise FormatError(NAME_THE_ENCODING, file.name, 1)
            self._ended = len(start) < HEAD_BYTES
            self.close = (ExitStack() if self._ended else resources.pop_all()).close
        head = start.removeprefix(codecs.BOM_UTF8)
        self._stream, self._unread = stream, memoryview(head)
        self.bom_bytes = len(start) - len(head)
        self.head = head if self._ended else head[: _whole_lines(head, 0, len(head))] or head

    def cuts(
        self, max_line_bytes: int, start: int, stop: int | None, least: int = 0
    ) -> Iterator[Callable[[], Block]]:
        """Functions that give the `blocks`, on any thread and also after the text is closed.

        A plain local file is only cut here, so that those threads share the reading.
        """
        size, bom = max(least, BLOCK_BYTES), self.bom_bytes
        at_hand = self._ended and len(self._unread) <= size
        if not (at_hand or self.recoded) and (read_at := self.file.shared_reader()):
            limit = (self.file.size or 0) if stop is None else bom + stop
            while (after := _line_start(read_at, bom + start + size, limit)) is not None:
                if self._advance:  # the head has been counted
                    self._advance(max(after - max(bom + start, HEAD_BYTES), 0))
                yield partial(self._block, read_at, start, max(after - bom, start), after >= limit)
                if after >= limit:
                    return
                start = after - bom
        for block in self.blocks(max_line_bytes, start, stop, least):
            yield partial(Block._make, block)

    def blocks(
        self, max_line_bytes: int, start: int = 0, stop: int | None = None, least: int = 0
    ) -> Iterator[Block]:
        """The lines between two places where lines start, once, in at least one block."""
        self._skip(start)
        step = max(least, BLOCK_BYTES)
        # `buffer[:size]` is the text from `place` on: the start of a line.
        place, size, buffer = start, 0, self._buffer(0)
        while True:
            wanted = step if stop is None else min(step, stop - place - size)
            if self._ended:
                wanted = min(wanted, len(self._unread))
            if (lacking := size + wanted + 1 + PADDING - len(buffer)) > 0:
                buffer += bytes(lacking + wanted // 16)  # so that it serves for later blocks too
            count = self._read_into(memoryview(buffer)[size : size + wanted])
            whole = _whole_lines(buffer, size, size + count)
            size += count
            too_long = not whole and size > max_line_bytes + 1
            if count < step or too_long:
                yield _last_block(buffer, size, place + size, too_long)
                return
            if whole:
                rest, place, size = buffer[whole:size], place + whole, size - whole
                yield Block(buffer, whole, place)
                buffer = self._buffer(step)
                buffer[:size] = rest

    def _block(self, read_at: ReadAt, start: int, end: int, last: bool) -> Block:
        size = end - start
        buffer = self._buffer(size + 1 + PADDING)
        read_at(memoryview(buffer)[:size], self.bom_bytes + start)
        if not last and buffer[size - 1] != ord("\n"):
            raise self.file.changed("was rewritten")
        return _last_block(buffer, size, end) if last else Block(buffer, size, end)

    def _buffer(self, size: int) -> bytearray:
        """A buffer of at least `size` bytes. A new one has some more, to serve for later blocks."""
        with suppress(IndexError):  # other threads take from `spare` too
            if len(buffer := self.spare.pop()) >= size:
                return buffer
        return bytearray(size + size // 16)

    def _read_into(self, view: memoryview) -> int:
        count = min(len(view), len(self._unread))
        view[:count], self._unread = self._unread[:count], self._unread[count:]
        if count == len(view) or self._ended:
            return count
        with _decoding(self.file, self._encoding):
            return count + self._stream.readinto(view[count:])  # type: ignore[attr-defined]

    def _skip(self, count: int) -> None:
        if count > len(self._unread) and not (self._ended or self.recoded) and self.file.seekable:
            self._stream.seek(self.bom_bytes + count)
            self._unread, count = self._unread[:0], 0
        scratch = memoryview(bytearray(min(count, 1 << 20)))
        while count and (skipped := self._read_into(scratch[:count])):
            count -= skipped


def _line_start(read_at: ReadAt, place: int, limit: int) -> int | None:
    """The place after the first LF from `place` on, or `limit`. None if neither is near."""
    for count in (4 << 10, 256 << 10):
        text = bytearray(max(min(count, limit - place), 0))
        read_at(memoryview(text), place)
        if after := text.find(b"\n") + 1:
            return place + after
        if place + count >= limit:
            return limit
    return None


def _encoding_of(file: File, encoding: str) -> str:
    """A file that starts with the BOM of UTF-8 is UTF-8, whatever `encoding` the others have."""
    named = codecs.lookup(encoding).name
    return "utf-8" if named.startswith("utf-8") or file.head(3) == codecs.BOM_UTF8 else named


@contextmanager
def _decoding(file: File, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        reason = f'the text does not fit encoding="{encoding}" ({error})'
        raise FormatError(reason, file.name) from None


def _last_block(buffer: bytearray, size: int, end: int, too_long: bool = False) -> Block:
    unfinished = not buffer.endswith((b"\n", b"\r"), 0, size)
    buffer[size] = ord("\n")
    return Block(buffer, size + unfinished, end, True, too_long, unfinished)


def _whole_lines(text: bytes | bytearray, searched: int, size: int) -> int:
    """The bytes up to the last line end. A CR at the very end may be half of a CRLF."""
    feed = text.rfind(b"\n", searched, size)
    return max(feed, text.rfind(b"\r", max(feed + 1, searched - 1), max(size - 1, 0))) + 1
