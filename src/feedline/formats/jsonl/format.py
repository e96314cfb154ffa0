"""The format "jsonl"."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass

from feedline.formats.arrow import ArrowTypes
from feedline.formats.base import Bookmark, Piece, ScanOptions
from feedline.formats.jsonl.scan import JsonPlace, JsonScan
from feedline.sources.files import File


@dataclass(frozen=True, kw_only=True)
class Jsonl(ArrowTypes):
    """JSON Lines, whose columns are as Parquet's."""

    name = "jsonl"

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        return JsonScan(files, options, JsonPlace(*after or ())).pieces()
