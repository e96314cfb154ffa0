"""What audits of tours and of routes both report."""

from dataclasses import dataclass

import numpy as np

from feedline.columns.column import Array, Int64Array


@dataclass(frozen=True, repr=False, eq=False)
class LabelGaps:
    """The length of each row's label and its gap to the best known, or NaN for an invalid label."""

    lengths: Array
    gaps: Array

    @property
    def invalid(self) -> Int64Array:
        """The rows whose label misses or repeats a stop, or breaks a constraint."""
        return np.flatnonzero(np.isnan(self.lengths))

    @property
    def mean_gap(self) -> float:
        """The mean gap of the valid labels."""
        valid = self.gaps[~np.isnan(self.gaps)]
        return float(valid.mean()) if len(valid) else np.nan

    @property
    def worst_gap(self) -> float:
        """The largest gap of the valid labels."""
        return float(np.fmax.reduce(self.gaps, initial=np.nan))
