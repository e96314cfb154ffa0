"""Arguments, checked with the error type that scikit-learn's callers catch."""

from numbers import Integral

from feedline.runtime.errors import WrongArgument


class InvalidParameter(WrongArgument, TypeError):
    """A wrong argument, which is both a ValueError and a TypeError, as in scikit-learn."""


def require(holds: bool, name: str, value: object, wanted: str) -> None:
    if not holds:
        raise InvalidParameter(f"{name} must be {wanted}, not {value!r}")


def is_count(value: object, least: int = 0) -> bool:
    return isinstance(value, Integral) and int(value) >= least
