"""The options that the formats with cells share."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from feedline.formats.text.lines import TextFormat
from feedline.runtime.errors import WrongArgument


@dataclass(frozen=True, kw_only=True)
class Delimited(TextFormat):
    """A text format with cells. Without `delimiter`, it is detected for each file."""

    delimiter: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.delimiter == r"\t":  # as a shell passes it
            self._set("delimiter", "\t")
        if self.delimiter is not None and not (
            isinstance(self.delimiter, str) and re.fullmatch(r'[^"\0\r\n\w.+-]+', self.delimiter)
        ):
            raise WrongArgument(
                'delimiter must be the text between two cells, such as "\\t", "|" or "::", without '
                f"quotes, line ends, letters or parts of a number, not {self.delimiter!r}"
            )


def checked_names(option: str, given: object) -> tuple[str, ...]:
    """`given` as the distinct names of columns."""
    names: tuple[object, ...] = (None,)
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        names = tuple(given)
    if not all(isinstance(name, str) and name for name in names):
        raise WrongArgument(f"{option} must be a list of column names, not {given!r}")
    if len(set(names)) < len(names):
        raise WrongArgument(f"{option} names a column twice: {list(names)}")
    return tuple(map(str, names))
