"""What a column of ids remembers, and which ids may stand in one column."""

from __future__ import annotations

from dataclasses import dataclass

# A Vocabulary keeps the ids below this one for padding, missing and unknown.
FIRST_ID = 3
# Starts the hash that the numbers of `with_sessions` have in place of a fit's.
SESSIONS = "sessions-"


@dataclass(frozen=True)
class Ids:
    """The fit that made a column's ids.

    `fits` holds a hash of the first fit and one of each update. `fields` gives the name and size
    of each field. `reserved` says that each field keeps its ids below `FIRST_ID` for padding,
    missing and unknown. With `shared`, the ids of each field follow those of the field before.
    """

    fits: tuple[str, ...]
    fields: tuple[tuple[str, int], ...] = ()
    reserved: bool = False
    shared: bool = False

    @property
    def of_pipeline(self) -> bool:
        return not any(fit.startswith(SESSIONS) for fit in self.fits)

    @property
    def size(self) -> int:
        """All ids are below this."""
        sizes = [size for _, size in self.fields]
        return sum(sizes) if self.shared else max(sizes, default=0)


def merged_ids(name: str, first: Ids | None, second: Ids | None) -> Ids | None:
    """The ids of the column `name` once it holds both. Raises if they come from unrelated fits."""
    if first is None or second is None:
        return first or second
    earlier, later = sorted((first, second), key=lambda ids: len(ids.fits))
    if earlier.fits[-1] in later.fits:
        return later
    if not earlier.of_pipeline:
        raise ValueError(
            f'"{name}" would hold sessions that were numbered apart, so one number would mean two '
            "sessions. Leave it out with select, and call with_sessions on all rows together."
        )
    raise ValueError(
        f'"{name}" would hold the ids of two fits, so one id would mean two things. Transform '
        "all rows with one pipeline, or with updates of it."
    )
