"""The errors that feedline raises, and users' text made safe for messages.

One rule picks the type. A mistake that shows in the call alone is a `WrongArgument`. A file that
cannot be read is a `FormatError`, and a store that cannot be opened a `StoreError`. Data that does
not suit the call is a plain `ValueError`.
"""

from collections.abc import Iterable

from feedline.runtime.urls import without_secrets


def printable(text: str) -> str:
    """`text` with escapes for whatever a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class FormatError(ValueError):
    """A FormatError reports a malformed record, or a file that is not of the format asked for.

    It is a `ValueError`, and has its arguments as attributes.

    Args:
        reason: What was found, and what to do.
        path: The file's name. A URL loses its password and other secrets.
        line: The line, from 1, or None where no line is to blame.

    Examples:
        >>> print(FormatError('expected a number after "17:", found "abc"', "train.libsvm", 1832))
        train.libsvm:1832: expected a number after "17:", found "abc"
    """

    def __init__(self, reason: str, path: str, line: int | None = None) -> None:
        path = without_secrets(path)
        super().__init__(f"{path}: {reason}" if line is None else f"{path}:{line}: {reason}")
        self.reason = reason
        self.path = path
        self.line = line

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.reason, self.path, self.line)


class StoreError(Exception):
    """A StoreError reports a store that is damaged, unfinished, or of a newer feedline."""


class UnknownColumn(KeyError, ValueError):
    """A name that is no column. It can be caught as a KeyError or as a ValueError."""

    def __init__(self, name: object, columns: Iterable[str]) -> None:
        super().__init__(name, list(columns))

    def __str__(self) -> str:
        name, columns = self.args
        listed = ", ".join(f'"{column}"' for column in columns) or "none"
        return printable(f'there is no column "{name}". The columns are: {listed}.')


class NoSuchRow(IndexError, ValueError):
    """A row number out of range. It can be caught as an IndexError or as a ValueError."""


class DestinationExists(FileExistsError, ValueError):
    """A destination that would be lost if it were written."""


class WrongArgument(ValueError):
    """An argument that is wrong whatever the data. The command exits with 2 for it."""


class SourceChanged(FormatError, OSError):
    """A file that is no longer what it was when the reading began."""
