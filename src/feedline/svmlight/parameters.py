"""Arguments, checked with the error type that scikit-learn's callers catch."""

from __future__ import annotations

from numbers import Integral
from typing import Any

from feedline.runtime.arguments import boolean


class InvalidParameter(ValueError, TypeError):
    """Both kinds of error at once, as scikit-learn's is."""


def require(holds: bool, name: str, value: Any, wanted: str) -> None:
    if not holds:
        raise InvalidParameter(f"{name} must be {wanted}, not {value!r}")


def require_flags(**flags: Any) -> None:
    for name, value in flags.items():
        boolean(name, value, InvalidParameter)


def is_count(value: Any, least: int = 0) -> bool:
    return isinstance(value, Integral) and int(value) >= least
