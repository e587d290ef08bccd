"""Reads `Steps` from the world's series: so many edges from a start, and then as many totals."""

from typing import Any

from splitbed.twin.kernel.jit import called
from splitbed.world.steps import time_of, total_by


@called
def total_in(series: Any, start: int, count: int, time_s: float) -> float:
    return total_by(series[start : start + count], series[start + count : start + 2 * count], time_s)


@called
def time_in(series: Any, start: int, count: int, total: float) -> float:
    return time_of(series[start : start + count], series[start + count : start + 2 * count], total)
