"""The syntax of a TSPLIB file: lines of `KEYWORD : value`, and sections of numbers."""

import re
from bisect import bisect_left
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from feedline.columns.column import Array
from feedline.formats.base import ScanOptions
from feedline.runtime.errors import FormatError
from feedline.sources.blocks import Text, as_text
from feedline.sources.files import File

_KEYWORD = re.compile(rb"[ \t]*([A-Za-z_]*)[ \t]*:?")
_WORD = re.compile(rb"[A-Za-z][A-Za-z_]+")  # not the e of an exponent
_SETTINGS = ("TYPE", "DIMENSION", "EDGE_WEIGHT_TYPE", "EDGE_WEIGHT_FORMAT")
_NOTES = ("NAME", "COMMENT", "NODE_COORD_TYPE", "DISPLAY_DATA_TYPE", "CAPACITY")
_ONE_INSTANCE = "A file holds one instance."


class Setting(NamedTuple):
    """The value of one `KEYWORD : value` line, and its line number."""

    word: str  # the value's first word, in capitals
    line: int


@dataclass
class Section:
    """The numbers under one `..._SECTION` keyword, and the line on which it starts."""

    line: int
    parts: list[Array] = field(default_factory=list)

    def numbers(self) -> Array:
        """The section's numbers: int64 if each was written as an integer, and else float64."""
        self.parts[:] = [np.concatenate([np.empty(0, np.int64), *self.parts])]
        return self.parts[0]


class Document:
    """One file's settings and sections. Other lines outside a section are passed over."""

    def __init__(self, file: File, options: ScanOptions, max_line_bytes: int) -> None:
        self.path = file.name
        self.settings: dict[str, Setting] = {}
        self.sections: dict[str, Section] = {}
        self.blank = True
        self._section: str | None = None
        self._ended = False
        self._line = 1
        with closing(Text(file, options.encoding, options.advance)) as text:
            for block in text.blocks(max_line_bytes):
                if block.too_long:
                    reason = f"this line is longer than {max_line_bytes} bytes"
                    raise self.error(f"{reason}. Raise max_line_bytes.", self._line)
                self._take(as_text(block.buffer[: block.size], errors="replace").encode())

    def error(self, reason: str, line: int | None = None) -> FormatError:
        return FormatError(reason, self.path, line)

    def _take(self, text: bytes) -> None:
        self.blank = self.blank and not text.strip()
        at = 0
        while at < len(text):
            end = self._take_numbers(text, at) if self._section else self._take_line(text, at)
            self._line += text.count(b"\n", at, end)
            at = end

    def _take_line(self, text: bytes, at: int) -> int:
        found = _KEYWORD.match(text, at)
        assert found
        keyword, end = found[1].decode().upper(), text.index(b"\n", at) + 1
        if keyword.endswith("_SECTION"):
            if self._ended or keyword in self.sections:
                raise self.error(f"found one {keyword} too many. {_ONE_INSTANCE}", self._line)
            self._section, self.sections[keyword] = keyword, Section(self._line)
            return found.end()
        if keyword in _SETTINGS and not self._ended:
            value = re.match(rb"[ \t]*([\w.+-]*)", text[found.end() : end])
            assert value
            setting = Setting(value[1].decode().upper(), self._line)
            # A title that happens to start with a keyword has no colon.
            if found[0].endswith(b":") or keyword not in self.settings:
                self.settings[keyword] = setting
        self._ended = self._ended or keyword == "EOF"
        return end

    def _take_numbers(self, text: bytes, at: int) -> int:
        assert self._section
        word = _WORD.search(text, at)
        end = word.start() if word else len(text)
        keyword = word[0].decode().upper() if word else "EOF"
        if not (keyword.endswith("_SECTION") or keyword in ("EOF", *_SETTINGS, *_NOTES)):
            end = text.index(b"\n", end)  # for `_parsed` to report
        if self._section != "DISPLAY_DATA_SECTION":
            self.sections[self._section].parts.append(self._parsed(text[at:end]))
        if word:
            self._section = None
        return end

    def _parsed(self, text: bytes) -> Array:
        if (numbers := _finite_numbers(text)) is not None:
            return numbers
        lines = text.split(b"\n")
        bad = _first_bad(lines)
        tokens = lines[bad].split()
        token = tokens[_first_bad(tokens)][:40].decode(errors="replace")
        hint = ". Write a point, not a comma." if re.fullmatch(r"-?\d+,\d+", token) else ""
        reason = f'expected a number in {self._section}, found "{repr(token)[1:-1]}"{hint}'
        raise self.error(reason, self._line + bad)


def _finite_numbers(text: bytes) -> Array | None:
    """The numbers between the blanks of `text`, or None if it holds anything else."""
    import pyarrow.compute as pc

    if not (text := text.strip()):
        return np.empty(0, np.int64)
    if not text.isascii() or b"x" in text or b"X" in text:  # Arrow would take 0x10 for 16
        return None
    tokens = pc.ascii_split_whitespace(pa.array([text], pa.large_string())).flatten()
    for kind in (pa.float64(),) if b"." in text else (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            numbers = tokens.cast(kind).to_numpy()
            return numbers if np.isfinite(numbers).all() else None
    return None


def _first_bad(texts: list[bytes]) -> int:
    """The index of the first text that holds anything but numbers."""
    return bisect_left(
        range(len(texts)), True, key=lambda i: _finite_numbers(b" ".join(texts[: i + 1])) is None
    )
