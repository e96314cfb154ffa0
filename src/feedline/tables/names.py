"""Checks of the arguments that name a table's columns."""

from collections.abc import Iterable

from feedline.runtime.errors import WrongArgument, printable
from feedline.tables.base import Table


def column_names(table: Table, given: str | Iterable[str], purpose: str) -> tuple[str, ...]:
    """The columns that `given` names. It is one name, or a list of at least one."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    if not (names := table.known(given if several else [given])):  # type: ignore[list-item]
        raise WrongArgument(f"{purpose} needs the name of at least one column")
    return names


def check_new_names(table: Table, names: Iterable[str], purpose: str) -> None:
    for name in names:
        if name in table.schema:
            raise ValueError(
                f'{purpose} would add "{printable(name)}", but there is such a column already. '
                "Pass another prefix=, or leave one of them out with select."
            )


def checked_prefix(prefix: object) -> str:
    if not isinstance(prefix, str):
        raise WrongArgument(f"prefix must be text, not {prefix!r}")
    return prefix


def as_argument(names: Iterable[str]) -> str:
    """`names` as a user would pass them: one in quotes, or several in a list."""
    quoted = [f'"{printable(name)}"' for name in names]
    return quoted[0] if len(quoted) == 1 else f"[{', '.join(quoted)}]"
