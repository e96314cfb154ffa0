"""Formats whose files are read one after another, by a reader that sees the whole file."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice

from feedline.columns.chunks import Chunk, chunk_rows
from feedline.formats.base import Bookmark, Format, Piece, ScanOptions
from feedline.runtime.errors import FormatError, UnknownColumn
from feedline.sources.files import File


@dataclass(frozen=True, kw_only=True)
class Filewise(Format):
    """A format that reads each file as a whole. A subclass implements `_pieces`."""

    _scans_apart = True

    def _pieces(self, file: File, options: ScanOptions) -> Generator[Piece, None, None]:
        """Yields at least one piece, cut at the same rows every time. The file is not empty."""
        raise NotImplementedError

    def _nothing(self) -> Chunk:
        """The columns of an empty file."""
        return {}

    def _scan(
        self, files: Sequence[File], options: ScanOptions, after: Bookmark = None
    ) -> Generator[Piece, None, None]:
        found = after is not None
        # Writers leave the types of an empty part to chance, so it counts only where all are empty.
        empty = None
        with closing(self._numbered(files, options, *after or (0, 0))) as pieces:
            for piece in pieces:
                if chunk_rows(piece.chunk) or piece.skipped:
                    found = True
                    yield piece
                else:
                    empty = empty or piece._replace(bookmark=None)
        if not found:
            yield empty or Piece(self._nothing(), files[0].name)

    def _numbered(
        self, files: Sequence[File], options: ScanOptions, first: int, done: int
    ) -> Generator[Piece, None, None]:
        """The pieces from the file numbered `first` on, without its first `done` pieces."""
        for index, file in enumerate(files[first:], first):
            if file.head(1):
                with closing(self._pieces(file, options)) as pieces, blamed_on(file.name):
                    for count, piece in islice(enumerate(pieces, 1), done, None):
                        yield piece._replace(bookmark=[index, count])
            done = 0


@contextmanager
def blamed_on(path: str) -> Iterator[None]:
    """Give a ValueError about a file's content the name of the file."""
    try:
        yield
    except (FormatError, UnknownColumn):
        raise
    except ValueError as error:
        raise FormatError(str(error), path) from None
