"""Accuracy with its uncertainty."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Z_95 = 1.96


@dataclass(frozen=True)
class Estimate:
    """A share of the images, with its 95 % interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{100 * self.value:.1f} ({100 * self.low:.1f} to {100 * self.high:.1f})"


def share(hits: NDArray[Any]) -> Estimate:
    """Wilson's interval. For scores between 0 and 1 it errs on the wide side."""
    count, value = len(hits), float(hits.mean())
    centre = (value + Z_95**2 / (2 * count)) / (1 + Z_95**2 / count)
    half = Z_95 * math.sqrt(value * (1 - value) / count + Z_95**2 / (4 * count**2)) / (1 + Z_95**2 / count)
    return Estimate(value, max(centre - half, 0), min(centre + half, 1))


def loss(before: NDArray[Any], after: NDArray[Any]) -> Estimate:
    """Accuracy lost on the same images, with the paired interval of Agresti and Min (2005)."""
    fall = np.subtract(before, after, dtype=float)
    broken, mended = float(fall.clip(0).sum()), float((-fall).clip(0).sum())
    count = len(before) + 2
    half = Z_95 * math.sqrt(broken + mended + 1 - (broken - mended) ** 2 / count) / count
    centre = (broken - mended) / count
    return Estimate((broken - mended) / len(before), centre - half, centre + half)
