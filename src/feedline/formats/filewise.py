"""Formats whose files are read one after another, by a reader that sees the whole file."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from feedline.columns.chunks import Chunk, chunk_rows
from feedline.formats.base import Bookmark, Format, Piece, ScanOptions
from feedline.runtime.errors import FormatError
from feedline.sources.files import File


@dataclass(frozen=True, kw_only=True)
class Filewise(Format):
    """A format that reads each file as a whole. A subclass implements `_pieces`."""

    def _pieces(self, file: File, options: ScanOptions) -> Generator[Piece, None, None]:
        """At least one piece of a file that is not empty, cut at the same rows every time."""
        raise NotImplementedError

    def _nothing(self) -> Chunk:
        """The columns of an empty file."""
        return {}

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        first, done = after or (0, 0)
        found = after is not None
        # Writers leave the types of an empty part to chance, so it counts only where all are empty.
        empty = None
        for index in range(first, len(files)):
            for count, piece in self._pieces_past(files[index], options, done):
                if chunk_rows(piece.chunk) or piece.skipped:
                    found = True
                    yield piece._replace(bookmark=[index, count])
                else:
                    empty = empty or piece
            done = 0
        if not found:
            yield empty or Piece(self._nothing(), files[0].name)

    def _pieces_past(
        self, file: File, options: ScanOptions, done: int
    ) -> Iterator[tuple[int, Piece]]:
        if not file.head(1):
            return
        with closing(self._pieces(file, options)) as pieces:
            try:
                yield from islice(enumerate(pieces, 1), done, None)
            except FormatError:
                raise
            except ValueError as error:
                raise FormatError(str(error), file.name) from None
