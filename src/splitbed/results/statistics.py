"""Confidence intervals over independent runs, such as one value a seed."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


@dataclass(frozen=True)
class Interval:
    """A mean and its interval. With fewer than two values, low and high are NaN."""

    mean: float
    low: float
    high: float
    count: int

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def times(self, factor: float) -> "Interval":
        low, high = (self.low, self.high) if factor > 0 else (self.high, self.low)
        return Interval(factor * self.mean, factor * low, factor * high, self.count)


NO_VALUES = Interval(math.nan, math.nan, math.nan, 0)


def mean_interval(values: ArrayLike, confidence: float = 0.95) -> Interval:
    """Student's t interval of the mean. NaNs stand for missing runs and are left out."""
    array = np.asarray(values, dtype=float)
    array = array[~np.isnan(array)]
    count = len(array)
    mean = float(array.mean()) if count else math.nan
    if count < 2:
        return Interval(mean, math.nan, math.nan, count)
    half_width = float(stdtrit(count - 1, (1 + confidence) / 2) * array.std(ddof=1)) / math.sqrt(count)
    return Interval(mean, mean - half_width, mean + half_width, count)


def paired_difference(values: ArrayLike, baseline: ArrayLike, confidence: float = 0.95) -> Interval:
    """The interval of values - baseline, where both hold the same seeds in the same order.

    Pairing removes the variation that the seed causes in both. A pair with a NaN is left out.
    """
    first, second = np.asarray(values, dtype=float), np.asarray(baseline, dtype=float)
    if first.shape != second.shape:
        raise ValueError(f"cannot pair {first.size} values with {second.size}")
    # Rounding error can have the same sign in every pair, and would then look like a finding.
    return mean_interval(
        np.where(np.isclose(first, second, rtol=1e-12, atol=0), 0, first - second), confidence
    )


def paired_gain_percent(values: ArrayLike, baseline: ArrayLike, confidence: float = 0.95) -> Interval:
    """How far values lie below the baseline, in percent of its mean over the same pairs.

    This is the paired difference and its interval on another scale, so both exclude zero or neither does.
    A mean of each seed's own ratio would be ruled by the seeds whose baseline is near zero.
    A baseline whose mean is zero gives NaN.
    """
    saved = paired_difference(baseline, values, confidence)
    paired = np.where(np.isnan(np.asarray(values, dtype=float)), math.nan, np.asarray(baseline, dtype=float))
    size = abs(mean_interval(paired).mean)
    return saved.times(100 / size if size else math.nan)
