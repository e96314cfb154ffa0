"""A file's text as UTF-8, in blocks of whole lines that end in LF, CRLF or CR."""

import codecs
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, NamedTuple

from feedline._native.scan import PADDING
from feedline.runtime.errors import FormatError
from feedline.sources.files import File
from feedline.sources.stored import ReadAt

BLOCK_BYTES = 2 << 20
HEAD_BYTES = 256 << 10
# How far a line end is looked for, at first and at most, to cut a file there.
_SEARCHED_BYTES = (4 << 10, 256 << 10)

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


class Cut(NamedTuple):
    """A block that may not have been read yet. Any thread may call `read`."""

    read: Callable[[], Block]
    end: int
    last: bool


class Text:
    """An open file, to be closed. `head` is its first whole lines, whatever the block size.

    Places count the bytes of the UTF-8 text, after any BOM.
    """

    def __init__(
        self, file: File, encoding: str = "utf-8", advance: Callable[[int], None] | None = None
    ) -> None:
        self.file = file
        self._advance = advance
        with ExitStack() as resources:
            self._stream: Any = resources.enter_context(file.open(advance))
            self.recoded = codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig")
            if self.recoded:
                self._stream = _Recoded(self._stream, encoding, file.name)
            start = self._stream.read(HEAD_BYTES)
            if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 0 in start[:2]:
                raise FormatError(NAME_THE_ENCODING, file.name, 1)
            self._ended = len(start) < HEAD_BYTES
            self._unread = memoryview(start.removeprefix(codecs.BOM_UTF8))
            self.bom_bytes = len(start) - len(self._unread)
            self.head = bytes(self._unread)
            if not self._ended:
                self.head = self.head[: _whole_lines(self.head, 0, len(self.head))] or self.head
            self.close = (ExitStack() if self._ended else resources.pop_all()).close

    def cuts(
        self,
        max_line_bytes: int,
        start: int,
        stop: int | None,
        spare: deque[bytearray],
        least: int = 0,
    ) -> Iterator[Cut]:
        """As `blocks`, but a plain local file is only cut here, so that workers can read it.

        Each cut may be read after the text is closed.
        """
        size, bom = max(least, BLOCK_BYTES), self.bom_bytes
        at_hand = self._ended and len(self._unread) <= size
        if not (at_hand or self.recoded) and (read_at := self.file.shared_reader()):
            limit = (self.file.size or 0) - bom
            limit = limit if stop is None else min(stop, limit)
            while (after := _line_start(read_at, bom + start + size, bom + limit)) is not None:
                end = max(after - bom, start)
                if self._advance:  # the head has been counted
                    self._advance(max(after - max(bom + start, HEAD_BYTES), 0))
                last = end >= limit
                yield Cut(partial(self._block, read_at, start, end, last, spare), end, last)
                if last:
                    return
                start = end
        for block in self.blocks(max_line_bytes, start, stop, spare, least):
            yield Cut(partial(Block._make, block), block.end, block.last)

    def blocks(
        self,
        max_line_bytes: int,
        start: int = 0,
        stop: int | None = None,
        spare: deque[bytearray] | None = None,
        least: int = 0,
    ) -> Iterator[Block]:
        """The lines between two places where lines start, once, in at least one block.

        Put a block's buffer into `spare` when it is no longer needed, and it is used again.
        """
        self._skip(start)
        step = max(least, BLOCK_BYTES)
        # `buffer[:size]` is the text from `place` on: the start of a line.
        place, size, buffer = start, 0, _taken(spare, 0)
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
                buffer = _taken(spare, step)
                buffer[:size] = rest

    def _block(
        self, read_at: ReadAt, start: int, end: int, last: bool, spare: deque[bytearray]
    ) -> Block:
        size = end - start
        buffer = _taken(spare, size + 1 + PADDING)
        read_at(memoryview(buffer)[:size], self.bom_bytes + start)
        if last:
            return _last_block(buffer, size, end)
        if buffer[size - 1] != ord("\n"):
            raise self.file.changed("was rewritten")
        return Block(buffer, size, end)

    def _read_into(self, view: memoryview) -> int:
        count = min(len(view), len(self._unread))
        view[:count], self._unread = self._unread[:count], self._unread[count:]
        if count == len(view) or self._ended:
            return count
        return count + self._stream.readinto(view[count:])

    def _skip(self, count: int) -> None:
        if count > len(self._unread) and not (self._ended or self.recoded) and self.file.seekable:
            self._stream.seek(self.bom_bytes + count)
            self._unread = self._unread[:0]
            return
        scratch = memoryview(bytearray(min(count, 1 << 20)))
        while count and (skipped := self._read_into(scratch[:count])):
            count -= skipped


def _taken(spare: deque[bytearray] | None, size: int) -> bytearray:
    """A buffer of at least `size` bytes. A new one has some more, to serve for later blocks."""
    with suppress(IndexError):  # other threads take from `spare` too
        if spare is not None and len(buffer := spare.pop()) >= size:
            return buffer
    return bytearray(size + size // 16)


def _last_block(buffer: bytearray, size: int, end: int, too_long: bool = False) -> Block:
    unfinished = not buffer.endswith((b"\n", b"\r"), 0, size)
    buffer[size] = ord("\n")
    return Block(buffer, size + unfinished, end, True, too_long, unfinished)


def _line_start(read_at: ReadAt, place: int, limit: int) -> int | None:
    """The place after the first LF from `place` on, or `limit`. None if neither is near."""
    for count in _SEARCHED_BYTES:
        text = bytearray(max(min(count, limit - place), 0))
        read_at(memoryview(text), place)
        if after := text.find(b"\n") + 1:
            return place + after
        if place + count >= limit:
            return limit
    return None


def _whole_lines(text: bytes | bytearray, searched: int, size: int) -> int:
    """The bytes up to the last line end. A CR at the very end may be half of a CRLF."""
    feed = text.rfind(b"\n", searched, size)
    return max(feed, text.rfind(b"\r", max(feed + 1, searched - 1), max(size - 1, 0))) + 1


class _Recoded:
    """A stream in another encoding, as UTF-8."""

    def __init__(self, stream: Any, encoding: str, name: str) -> None:
        self._texts = codecs.iterdecode(iter(partial(stream.read, HEAD_BYTES), b""), encoding)
        self._ready = bytearray()
        self._encoding = encoding
        self._name = name

    def read(self, count: int) -> bytes:
        try:
            while len(self._ready) < count and (text := next(self._texts, None)):
                self._ready += text.encode()
        except UnicodeError as error:
            reason = f'the text does not fit encoding="{self._encoding}" ({error})'
            raise FormatError(reason, self._name) from None
        taken = bytes(self._ready[:count])
        del self._ready[:count]
        return taken

    def readinto(self, view: memoryview) -> int:
        taken = self.read(len(view))
        view[: len(taken)] = taken
        return len(taken)
