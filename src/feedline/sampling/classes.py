"""The classes of a column, as `downsample` and `mix` name them."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from feedline.runtime.arguments import is_finite
from feedline.runtime.errors import WrongArgument

Class: TypeAlias = int | float | str
Shares: TypeAlias = tuple[tuple[Class, float], ...]


def checked_shares(shares: object, example: str, remedy: str) -> Shares:
    """Check `shares`, and give them one spelling and one order, as a loader's state needs."""
    if not isinstance(shares, Mapping) or not shares:
        raise WrongArgument(
            f"shares must map classes to shares, as in {example}, not be {shares!r}"
        )
    classes: list[tuple[Class, float]] = []
    for given, share in shares.items():
        value = given.item() if isinstance(given, np.generic) else given
        if not isinstance(value, int | float | str):
            raise WrongArgument(f"a class must be a number or text, not {given!r}")
        if not (is_finite(share) and 0 < float(share) <= 1):
            raise WrongArgument(
                f"the share of class {value!r} must be above 0 and at most 1, not {share!r}. "
                f"{remedy}"
            )
        # 0, 0.0 and False name one class.
        whole = not isinstance(value, str) and value % 1 == 0
        classes.append((int(value) if whole else value, float(share)))
    return tuple(sorted(classes, key=repr))


def no_such_class(column: str, value: Class, classes: Sequence[object]) -> ValueError:
    return ValueError(
        f'no row of "{column}" has the class {value!r}. Among its classes are '
        f"{', '.join(map(repr, classes[:10]))}."
    )
