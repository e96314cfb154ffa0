"""Checks of the arguments that many public functions share."""

import math
import numbers
from collections.abc import Collection
from contextlib import suppress

import numpy as np

from feedline.runtime.errors import WrongArgument


def whole_number(name: str, value: object, *, least: int = 0, most: int | None = None) -> int:
    """`value` as an int, or a WrongArgument that gives the valid range."""
    if (
        isinstance(value, numbers.Integral)
        and not isinstance(value, bool)
        and least <= int(value)
        and (most is None or int(value) <= most)
    ):
        return int(value)
    valid = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise WrongArgument(f"{name} must be a whole number {valid}, not {value!r}")


def is_finite(number: object) -> bool:
    with suppress(OverflowError):  # NumPy counts a span of time among the integers.
        is_real = isinstance(number, numbers.Real) and not isinstance(number, np.timedelta64)
        return is_real and math.isfinite(number)  # type: ignore[arg-type]
    return False


def boolean(name: str, value: object, error: type[ValueError] = WrongArgument) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise error(f"{name} must be True or False, not {value!r}")
    return bool(value)


def checked_seed(seed: object) -> int:
    return whole_number("seed", seed, most=2**64 - 1)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    listed = ", ".join(f'"{choice}"' for choice in choices)
    raise WrongArgument(f"{name} must be one of {listed}, not {value!r}")
