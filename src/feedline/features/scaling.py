"""Numbers brought to a scale that a model trains well on. All give float32."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedline._native import features as native
from feedline.columns.column import Array, Column
from feedline.features.base import Change, StepState, ValueStep
from feedline.features.statistics import Extremes, Moments, as_reals
from feedline.runtime.errors import WrongArgument


@dataclass(frozen=True)
class Log1p(ValueStep):
    """A step that replaces each count by log(1 + count), as float32.

    A missing or negative count becomes 0.

    Args:
        column: The name of a column of numbers.
        into: The name of a new column for the result. By default the result replaces `column`.

    Examples:
        >>> from feedline.features import Pipeline
        >>> Pipeline([Log1p("n")])({"n": [1.0, -2.0, float("nan")]})["n"]
        array([0.6931472, 0.       , 0.       ], dtype=float32)
    """

    def _change(self, state: StepState) -> Change:
        def change(values: Column) -> Array:
            logs = np.empty(values.shape, np.float32)
            reals = values if values.dtype == np.float32 else as_reals(values, 1)
            native.log1p_counts(reals.ravel(), logs.reshape(-1))
            return logs

        return change


class _LinearStep(ValueStep):
    """A step that subtracts a learned shift from each field, and divides by a learned scale."""

    def _change(self, state: StepState) -> Change:
        shifts, scales = (np.array(state.numbers[key], float) for key in ("shifts", "scales"))
        count = self._field_count(state)

        def change(values: Column) -> Array:
            scaled = as_reals(values, count) - shifts
            scaled /= scales
            return np.where(np.isnan(scaled), 0, scaled.astype(np.float32)).reshape(values.shape)

        return change


@dataclass(frozen=True, kw_only=True)
class MinMax(_LinearStep):
    """A step that replaces each number by (value - minimum) / range of its field, as float32.

    What is not given is fitted on the finite values, so that the training data spans 0 to 1. Other
    data is not clipped. A missing value becomes 0, and a constant field is only shifted.

    Args:
        column: The name of a column of numbers.
        into: The name of a new column for the result. By default the result replaces `column`.
        minima: One minimum for all fields, or one for each.
        ranges: One range above 0 for all fields, or one for each.

    Examples:
        >>> from feedline.features import Pipeline
        >>> Pipeline([MinMax("n", minima=[0, -3], ranges=[20, 4])])({"n": [[5, 5]]})["n"].tolist()
        [[0.25, 2.0]]
    """

    minima: float | Sequence[float] | None = None
    ranges: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for option in "minima", "ranges":
            if (given := getattr(self, option)) is not None:
                self._set(option, finite_numbers(option, given))
        if self.ranges is not None and np.min(self.ranges) <= 0:
            raise WrongArgument(f"ranges must be above 0, not {self.ranges}")

    def _summary(self, state: StepState) -> Extremes | None:
        count = self._field_count(state)
        for option, given in ("minima", self.minima), ("ranges", self.ranges):
            if isinstance(given, tuple) and len(given) != count:
                raise ValueError(f'"{self.column}" has {count} fields, but {len(given)} {option}')
        return Extremes(count) if self.minima is None or self.ranges is None else None

    def _learn(self, state: StepState, summary: Extremes, threads: int) -> StepState:
        zeros = np.zeros(self._field_count(state))
        if self.minima is None:
            minima = np.where(np.isfinite(summary.least), summary.least, 0)
        else:
            minima = zeros + self.minima
        ranges = summary.greatest - minima if self.ranges is None else zeros + self.ranges
        return _linear(state, minima, ranges)


@dataclass(frozen=True)
class Standardize(_LinearStep):
    """A step that scales each field to mean 0 and standard deviation 1, as float32.

    The fit leaves out infinite values. A missing value becomes 0, which is the mean, and a constant
    field is only shifted.

    Args:
        column: The name of a column of numbers.
        into: The name of a new column for the result. By default the result replaces `column`.

    Examples:
        >>> import feedline as fl
        >>> from feedline.features import Pipeline
        >>> train = fl.Dataset.from_arrays({"n": [1.0, 5.0, float("nan")]})
        >>> Pipeline([Standardize("n")]).fit(train).transform(train)["n"].tolist()
        [-1.0, 1.0, 0.0]
    """

    def _summary(self, state: StepState) -> Moments:
        return Moments(self._field_count(state))

    def _learn(self, state: StepState, summary: Moments, threads: int) -> StepState:
        moments = np.array([summary.mean_and_deviation(i) for i in range(self._field_count(state))])
        return _linear(state, *moments.T)


def finite_numbers(option: str, given: object) -> float | tuple[float, ...]:
    numbers = np.asarray(given)
    if not (numbers.dtype.kind in "iuf" and numbers.ndim < 2 and np.isfinite(numbers).all()):
        raise WrongArgument(f"{option} must be finite numbers, not {given!r}")
    return tuple(map(float, numbers)) if numbers.ndim else float(numbers)


def _linear(state: StepState, shifts: Array, scales: Array) -> StepState:
    """A field that is constant, or has no values, is only shifted."""
    scales = np.where(scales > 0, scales, 1.0)
    return replace(state, numbers={"shifts": shifts.tolist(), "scales": scales.tolist()})
