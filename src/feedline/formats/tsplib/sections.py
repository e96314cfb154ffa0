"""The syntax of a TSPLIB file: lines of `KEYWORD : value`, and sections of numbers."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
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

_KEYWORD = re.compile(rb"[ \t]*([A-Za-z_]++(?: [A-Za-z_]++){1,2}(?=[ \t]*:)|[A-Za-z_]*)[ \t]*:?")
_WORD = re.compile(rb"[A-Za-z][A-Za-z_]+")  # not the e of an exponent
# Limits on routes that no column holds. Passing over them would make other routes lawful.
OTHER_LIMITS = ("MAX_DISTANCE", "MAX_DURATION", "VEHICLES_MAX_DISTANCE", "VEHICLES_MAX_DURATION")
_AMOUNTS = ("DIMENSION", "CAPACITY", "DISTANCE", "SERVICE_TIME", *OTHER_LIMITS)
_SETTINGS = ("TYPE", "EDGE_WEIGHT_TYPE", "EDGE_WEIGHT_FORMAT", *_AMOUNTS)
_NOTES = ("NAME", "COMMENT", "NODE_COORD_TYPE", "DISPLAY_DATA_TYPE", "VEHICLES")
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
        for text in _texts(file, options, max_line_bytes):
            self._take(text.encode())

    def error(self, reason: str, line: int | None = None) -> FormatError:
        return FormatError(reason, self.path, line)

    def choice(self, keyword: str, choices: Collection[str]) -> str:
        """The value of a setting, which must be one of `choices`."""
        word, line = self.settings.get(keyword, (None, None))
        if word is None or word not in choices:
            found = "it is missing" if word is None else f'it is "{word}"'
            raise self.error(f"{keyword} must be one of {', '.join(choices)}, but {found}", line)
        return word

    def section(self, name: str) -> Section:
        if name not in self.sections:
            raise self.error(f"{name} is missing")
        return self.sections[name]

    def numbers(self, name: str, count: int, nodes: int) -> Array:
        """A section's numbers, which must be `count`. So a false DIMENSION allocates nothing."""
        section = self.section(name)
        if len(numbers := section.numbers()) != count:
            reason = f"{name} holds {len(numbers)} numbers, but DIMENSION {nodes} calls for {count}"
            raise self.error(reason, section.line)
        return numbers

    def by_node(self, name: str, nodes: int, width: int) -> Array:
        """A section of a node's number and `width` values a line, as float64 [nodes, width]."""
        rows = self.numbers(name, (width + 1) * nodes, nodes).reshape(nodes, width + 1)
        first = 0 if rows[:, 0].min() == 0 else 1
        self.check_each_once(name, rows[:, 0], range(first, first + nodes))
        return np.ascontiguousarray(rows[np.argsort(rows[:, 0]), 1:], np.float64)

    def check_each_once(self, name: str, found: Array, wanted: range) -> None:
        missing = np.setdiff1d(np.arange(wanted.start, wanted.stop), found)
        if len(missing) or len(found) != len(wanted):
            fault = f"lacks city {missing[0]}" if len(missing) else f"has {len(found)} cities"
            rule = f"must hold each of the cities {wanted[0]} to {wanted[-1]} once"
            raise self.error(f"{name} {rule}, but {fault}", self.sections[name].line)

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
        keyword, end = found[1].decode().upper().replace(" ", "_"), text.index(b"\n", at) + 1
        if keyword.endswith("_SECTION"):
            if self._ended or keyword in self.sections:
                raise self.error(f"found one {keyword} too many. {_ONE_INSTANCE}", self._line)
            self._section, self.sections[keyword] = keyword, Section(self._line)
            return found.end()
        if keyword in _SETTINGS and not self._ended:
            value = re.match(rb"[ \t]*(\d+(?:[, ]\d+)+|[\w.+-]*)", text[found.end() : end])
            assert value
            setting = Setting(value[1].decode().upper(), self._line)
            # A title that happens to start with a keyword has no colon.
            is_title = keyword in self.settings or (keyword in _AMOUNTS and value[1][:1].isalpha())
            if found[0].endswith(b":") or not is_title:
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
        if (numbers := finite_numbers(text)) is not None:
            return numbers
        lines = text.split(b"\n")
        bad = _first_bad(lines)
        tokens = lines[bad].split()
        token = tokens[_first_bad(tokens)][:40].decode(errors="replace")
        hint = ". Write a point, not a comma." if re.fullmatch(r"-?\d+,\d+", token) else ""
        reason = f'expected a number in {self._section}, found "{repr(token)[1:-1]}"{hint}'
        raise self.error(reason, self._line + bad)


def numbered_lines(file: File, options: ScanOptions, max_line_bytes: int) -> list[tuple[int, str]]:
    """A file's lines without the blanks around them, each after its number from 1."""
    lines = "".join(_texts(file, options, max_line_bytes)).split("\n")
    return list(enumerate(map(str.strip, lines), 1))


def _texts(file: File, options: ScanOptions, max_line_bytes: int) -> Iterator[str]:
    """A file's text in parts of whole lines."""
    line = 1
    with closing(Text(file, options.encoding, options.advance)) as text:
        for block in text.blocks(max_line_bytes):
            if block.too_long:
                reason = f"this line is longer than {max_line_bytes} bytes. Raise max_line_bytes."
                raise FormatError(reason, file.name, line)
            yield (part := as_text(block.buffer[: block.size], errors="replace"))
            line += part.count("\n")


def finite_numbers(text: bytes) -> Array | None:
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
        range(len(texts)), True, key=lambda i: finite_numbers(b" ".join(texts[: i + 1])) is None
    )
