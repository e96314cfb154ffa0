"""Files of instances as the commands read them: with all their digits, and any labels."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import ClassVar

import numpy as np

from feedline.dataset import Dataset
from feedline.formats.base import Format
from feedline.formats.pointer import Pointer
from feedline.formats.ratings import Ratings
from feedline.formats.registry import resolve_format
from feedline.runtime.errors import FormatError
from feedline.sources.files import File


@dataclass(frozen=True, kw_only=True)
class _AnyTours(Pointer):
    """Pointer text whose tours may be invalid."""

    _checks_tours: ClassVar[bool] = False


def format_of(files: Sequence[File], encoding: str) -> Format:
    """As recognised. Bare numbers, which could be other things too, are points here."""
    with suppress(FormatError):
        return resolve_format(None, files, encoding)
    start = files[0].head(1024).decode(encoding, "replace")
    is_table = "," in start or ";" in start
    return Ratings(names=["x", "y"], dtype="float64") if is_table else Pointer()


def lenient(format: Format, dtype: str | None) -> Format:
    """Pointer text keeps its invalid tours, to be counted and fixed, and is float64 by default."""
    if not isinstance(format, Pointer):
        return format
    return replace(_AnyTours(**asdict(format)), dtype=dtype or "float64")


def as_instances(data: Dataset) -> Dataset:
    """A table of one city a row, as `x y` or with the columns x and y, becomes one instance."""
    names = {name.lower(): name for name in data.schema}
    if "points" not in names and all(n in names and not data.schema[names[n]].shape for n in "xy"):
        points = np.stack([data[names["x"]], data[names["y"]]], axis=1)
    elif (
        list(data.schema) == ["points"]
        and data.schema["points"].shape == (None, 2)
        and len(data) > 1
        and (data[:1000]["points"].lengths == 1).all()
        and (data["points"].lengths == 1).all()
    ):
        points = data["points"].values
    else:
        return data
    return Dataset.from_arrays({"points": points[None]})
