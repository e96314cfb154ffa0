"""Flags that take a count or a range of counts."""

import re

from feedline.runtime.errors import WrongArgument


def count_range(flag: str, text: str) -> tuple[int, int]:
    """The fewest and the most, of "8" or "5-20"."""
    found = re.fullmatch(r"(\d{1,18})(?:\s*(?:[-\N{EN DASH}:,]|\.\.)\s*(\d{1,18}))?", text.strip())
    if not found:
        raise WrongArgument(f"{flag} must be a number or a range such as 5-20, not {text!r}")
    return int(found[1]), int(found[2] or found[1])
