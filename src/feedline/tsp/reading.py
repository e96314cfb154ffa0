"""How the tsp commands read files: in float64, and without refusing invalid tours."""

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
    """The recognised format of `files`. Bare numbers that fit no format are taken for points."""
    with suppress(FormatError):
        return resolve_format(None, files, encoding)
    start = files[0].head(1024).decode(encoding, "replace")
    is_table = "," in start or ";" in start
    return Ratings(names=["x", "y"], dtype="float64") if is_table else Pointer()


def lenient(format: Format, dtype: str | None) -> Format:
    """Make a pointer format keep invalid tours for the audit, and read float64 by default."""
    if not isinstance(format, Pointer):
        return format
    return replace(_AnyTours(**asdict(format)), dtype=dtype or "float64")


def as_instances(data: Dataset) -> Dataset:
    """Turn a table of one city a row (`x y`) into one instance. Other data is left as it is."""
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
