"""The format "jsonl"."""

from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from feedline.formats.base import Bookmark, Format, Part, Piece, ScanOptions, Spread
from feedline.formats.filewise import blamed_on
from feedline.formats.jsonl.keys import Keys, KeyTally, add_keys, fit_together
from feedline.formats.jsonl.scan import JsonScan, start_of
from feedline.formats.text.driver import LinePosition, line_cuts
from feedline.runtime.errors import FormatError
from feedline.sources.files import File


@dataclass(frozen=True, kw_only=True)
class Jsonl(Format):
    """JSON Lines has one object a line, and gives a column for each key. It has no options.

    Nested keys become `parent.child`, and lists ragged columns. An absent key is a null.

    Examples:
        >>> import io, feedline as fl
        >>> fl.read(io.BytesIO(b'{"user": {"id": 7}, "items": [3, 1]}'), "jsonl")
        Dataset(1 row; user.id: int64, items: int64[*])
    """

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
        keys: Keys = {}
        find = partial(_keys_of, replace(options, skip_errors=True))
        for part, found in zip(parts, spread(partial(find, {}), parts), strict=True):
            if not fit_together(keys, found):  # the parts before decide which lines are bad
                found = find({path: KeyTally(tally.kinds) for path, tally in keys.items()}, part)
            with blamed_on(part.files[0].name):
                add_keys(keys, found)
        return replace(options, json_keys=keys)


def _scan_of(part: Part, options: ScanOptions) -> JsonScan:
    return JsonScan(part.files, options, LinePosition(offset=part.start), part.stop)


def _keys_of(options: ScanOptions, known: Keys, part: Part) -> Keys:
    scan = _scan_of(part, replace(options, json_keys=known))
    with suppress(FormatError, OSError):
        scan.find_keys()
    return scan.keys
