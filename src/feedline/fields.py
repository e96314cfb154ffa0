"""Which ids belong to which field."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import accumulate

import numpy as np

from feedline.columns.column import Int64Array
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument


class Fields:
    """A Fields divides the ids into named fields, each a range that follows the one before.

    Args:
        sizes: A mapping from each field's name to its number of ids. The fields of a list of sizes
            are named "0", "1" and so on.

    Examples:
        >>> fields = Fields({"weekday": 7, "hour": 24})
        >>> fields.names, fields.sizes, fields.offsets, fields.width
        (('weekday', 'hour'), (7, 24), (0, 7), 31)
    """

    def __init__(self, sizes: Mapping[str, int] | Iterable[int]) -> None:
        if not isinstance(sizes, Iterable) or isinstance(sizes, str):
            raise WrongArgument(
                f"sizes must be a list of sizes or a mapping of names to them, not {sizes!r}. "
                "For a file, use Fields.from_featindex."
            )
        named = sizes if isinstance(sizes, Mapping) else {str(i): n for i, n in enumerate(sizes)}
        if not named or not all(isinstance(name, str) for name in named):
            raise WrongArgument(
                f"there must be at least one field, named by text, not {list(named)}"
            )
        self._names = tuple(named)
        self._sizes = tuple(whole_number(f'the size of field "{n}"', named[n]) for n in named)
        self._offsets = (0, *accumulate(self._sizes[:-1]))
        whole_number("the sum of the sizes", self.width, most=2**63 - 1)
        # Each run of consecutive ids of one field: first id, length, field, first id within it.
        runs = [self._offsets, self._sizes, range(len(named)), [0] * len(named)]
        self._runs: Int64Array = np.array(runs, np.int64).T.ravel()

    @staticmethod
    def from_featindex(path: object, *, encoding: str = "utf-8") -> Fields:
        r"""Read iPinYou's `featindex.txt`, which has `field:value`, a tab and an id on each line.

        Fields come in order of first appearance. Their ids need not be contiguous: an id's place is
        its rank among the ids of its field. One line without a colon, the bias `truncate`, is a
        field of its own. A remark after an id is ignored with a warning.

        Args:
            path: The file's path or URL.
            encoding: The encoding of its text.

        Returns:
            The file's fields.

        Examples:
            >>> import pathlib, tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     path = pathlib.Path(folder, "featindex.txt")
            ...     _ = path.write_text("truncate\t0\nhour:9\t1\ncity:2\t2\nhour:17\t3\n")
            ...     Fields.from_featindex(path)
            Fields({'truncate': 1, 'hour': 2, 'city': 1})
        """
        from feedline.formats.featindex import read_featindex

        names, owners, ids = read_featindex(path, encoding)
        fields = Fields(dict(zip(names, np.bincount(owners).tolist(), strict=True)))
        places = np.empty_like(ids)
        places[np.argsort(owners, kind="stable")] = np.arange(len(ids))
        places -= np.array(fields.offsets)[owners]
        firsts = np.flatnonzero(np.r_[True, (np.diff(ids) != 1) | (np.diff(owners) != 0)])
        lengths = np.diff(firsts, append=len(ids))
        fields._runs = np.stack([ids[firsts], lengths, owners[firsts], places[firsts]], 1).ravel()
        return fields

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each field."""
        return self._names

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of ids of each field."""
        return self._sizes

    @property
    def offsets(self) -> tuple[int, ...]:
        """For each field, the sum of the sizes before it: where it starts in one shared table."""
        return self._offsets

    @property
    def width(self) -> int:
        """The sum of the sizes."""
        return self._offsets[-1] + self._sizes[-1]

    def __len__(self) -> int:
        return len(self._names)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Fields):
            return NotImplemented
        return self._names == other._names and np.array_equal(self._runs, other._runs)

    def __hash__(self) -> int:
        return hash((self._names, self._sizes))

    def __repr__(self) -> str:
        return f"Fields({dict(zip(self._names, self._sizes, strict=True))})"


class PositionalFields(Fields):
    """The fields of a column [rows, fields] whose ids count from 0 in each field."""
