"""What a layout is given, and how a batch's outputs are put together."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeAlias

from feedline.chunks import Chunk
from feedline.columns import Array, Column, Int64Array
from feedline.errors import UnknownColumn


class Columns(dict[str, Column]):
    """The gathered columns of one batch. They own their memory, so a layout may keep it.

    `rows` has each row's position in the dataset, for messages. `valid` is False for the rows
    that `tail="pad"` filled in, and None under another tail.
    """

    __slots__ = ("rows", "valid")

    def __init__(self, columns: Chunk, rows: Int64Array, valid: Array | None = None) -> None:
        super().__init__(columns)
        self.rows = rows
        self.valid = valid

    def __missing__(self, name: str) -> NoReturn:
        raise UnknownColumn(name, self)


Layout: TypeAlias = Callable[[Columns], Any]
Outputs: TypeAlias = Mapping[str, str | Layout]
