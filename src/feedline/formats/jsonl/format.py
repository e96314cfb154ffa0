"""The format "jsonl"."""

from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from feedline.formats.arrow import ArrowTypes
from feedline.formats.base import Bookmark, Part, Piece, ScanOptions, Spread
from feedline.formats.jsonl.keys import Kind, joined
from feedline.formats.jsonl.scan import JsonScan, start_of
from feedline.formats.text.driver import LinePosition, line_cuts
from feedline.runtime.errors import FormatError
from feedline.sources.files import File


@dataclass(frozen=True, kw_only=True)
class Jsonl(ArrowTypes):
    """JSON Lines, whose columns are as Parquet's."""

    name = "jsonl"
    _scans_apart = True

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        yield from JsonScan(files, options, LinePosition(**after or {})).pieces()

    def _cuts(self, file: File, encoding: str, every: int) -> list[int]:
        return line_cuts(file, encoding, every, start_of)

    def _scan_part(self, part: Part, options: ScanOptions) -> Generator[Piece, None, int]:
        return _scan_of(part, options).pieces()

    def _shared_options(
        self, files: Sequence[File], parts: Sequence[Part], options: ScanOptions, spread: Spread
    ) -> ScanOptions:
        """Finds the keys. Bad lines are left to the scan that follows, which knows their place."""
        keys: Kind = {}
        for part, found in zip(parts, spread(partial(_keys_if_sound, options), parts), strict=True):
            if found is not None:
                with suppress(ValueError):
                    keys = joined(keys, found)
                    continue
            # The lines before this part decide which of its own are bad.
            with suppress(FormatError):
                keys = _scan_of(part, replace(options, json_keys=keys, skip_errors=True)).keys()
        return replace(options, json_keys=keys)


def _scan_of(part: Part, options: ScanOptions) -> JsonScan:
    return JsonScan(part.files, options, LinePosition(offset=part.start), part.stop)


def _keys_if_sound(options: ScanOptions, part: Part) -> Kind:
    with suppress(FormatError, OSError):
        return _scan_of(part, options).keys()
    return None
