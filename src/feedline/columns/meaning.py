"""What a column remembers of how it was made, so that later calls cannot leak or mix its values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from feedline.columns.ids import Ids, merged_ids

UTC = "UTC"
# The zone of text or Arrow times that state none. NumPy's times cannot state one, and have None.
NO_ZONE = ""


@dataclass(frozen=True)
class Lineage:
    """Says that each row of a column was made from the earlier rows of its group.

    `by` names the groups' columns. `time` names the column that orders them, or is None for the
    data's order, which holds only while `in_order`. `lost` names a column of these that has since
    been replaced.
    """

    by: tuple[str, ...]
    time: str | None = None
    in_order: bool = True
    lost: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.by if self.time is None else (*self.by, self.time)


@dataclass(frozen=True)
class Meaning:
    """What a column is, beyond its dtype and shape. A plain column has only the defaults.

    `zone` is that of times, whose values are in UTC if there is one. `joined` says that the column
    came from the other side of a join. `linked` says that the entries of each row were made from
    one another, as histories are once their group is one row.
    """

    zone: str | None = None
    ids: Ids | None = None
    lineage: tuple[Lineage, ...] = ()
    joined: bool = False
    linked: bool = False


PLAIN = Meaning()

# For some columns of a chunk, what they mean. The others are plain.
Meanings: TypeAlias = Mapping[str, Meaning]


def merged_meaning(name: str, first: Meaning, second: Meaning) -> Meaning:
    """What the column `name` means once it holds the rows of both. Raises if they do not mix."""
    if first == second:
        return first
    return Meaning(
        zone=_merged_zone(name, first.zone, second.zone),
        ids=merged_ids(name, first.ids, second.ids),
        lineage=tuple(dict.fromkeys(first.lineage + second.lineage)),
        joined=first.joined and second.joined,
        linked=first.linked or second.linked,
    )


def zones_clash(first: str | None, second: str | None) -> bool:
    """Whether one states a zone, and the other that there is none."""
    return first is not None and second is not None and bool(first) != bool(second)


def _merged_zone(name: str, first: str | None, second: str | None) -> str | None:
    """Zoned times are all held in UTC, so two zones mix, and the first names the result."""
    if zones_clash(first, second):
        raise ValueError(
            f'"{name}" would hold times in the zone {first or second} beside times without a '
            "zone, which cannot be put in order. Give all of them a zone, or none. If those "
            "without one are UTC, put them back as a plain array: "
            f'data.with_columns({{"{name}": data["{name}"]}}).'
        )
    return second if first is None else first
