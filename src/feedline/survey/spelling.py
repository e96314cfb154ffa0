"""Values and figures as short text for people. An estimate has "~" in front."""

import numpy as np
import pyarrow as pa

from feedline.columns.column import Column, Int64Array, take_column
from feedline.runtime.errors import printable
from feedline.survey.columns import plain_values
from feedline.survey.comparing import Share
from feedline.survey.counting import MOST_LETTERS, Frequencies

MOST_SHOWN_LETTERS = 24


def shortened(text: str, letters: int = MOST_LETTERS) -> str:
    return text if len(text) <= letters else f"{text[:letters]}..."


def spelled(values: Column) -> list[str]:
    """Each value, with text in quotes and cut short, and with no ".0" after a whole number."""
    if isinstance(values, pa.Array):
        return [f'"{printable(shortened(text, MOST_SHOWN_LETTERS))}"' for text in values.tolist()]
    if values.dtype.kind == "M":
        return [str(time) for time in np.datetime_as_string(values, "auto")]
    return [str(value).removesuffix(".0") for value in plain_values(values)]


def spelled_at(field: Frequencies, places: Int64Array) -> list[str]:
    return spelled(take_column(field.values, places))


def spelled_count(count: int, exact: bool) -> str:
    return f"{count:,}" if exact else f"~{float(f'{count:.3g}'):,.0f}"


def spelled_percent(percent: float, exact: bool) -> str:
    """A few is never rounded to none, nor nearly all to all."""
    figure = "<0.1" if 0 < percent < 0.1 else ">99.9" if 99.9 < percent < 100 else f"{percent:.1f}"
    return f"{'' if exact else '~'}{figure.removesuffix('.0')}%"


def spelled_share(share: Share) -> str:
    entries, percent, exact = share
    return f"{spelled_count(entries, exact)} ({spelled_percent(percent, exact)})"
