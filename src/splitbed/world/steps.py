"""A rate that changes in steps and loops. The twin compiles the two functions as they are."""

from functools import cached_property
from typing import Any

import numpy as np

from splitbed.scenario.traces.data import Floats

# A time this close before a change counts as after it, so stepping from change to change always advances.
_SNAP_S = 1e-7


def total_by(edges_s: Any, totals: Any, time_s: float) -> float:
    """The rate's integral from 0. `totals` has it at each edge of the first lap."""
    laps, within_s = divmod(time_s, edges_s[-1])
    step = min(np.searchsorted(edges_s, within_s, "right"), len(edges_s) - 1)
    part = (within_s - edges_s[step - 1]) / (edges_s[step] - edges_s[step - 1])
    return laps * totals[-1] + totals[step - 1] + part * (totals[step] - totals[step - 1])


def time_of(edges_s: Any, totals: Any, total: float) -> float:
    """When the integral reaches this amount, which is above 0."""
    laps, rest = divmod(total, totals[-1])
    if rest == 0:
        laps, rest = laps - 1, totals[-1]
    step = np.searchsorted(totals, rest, "left")
    part = (rest - totals[step - 1]) / (totals[step] - totals[step - 1])
    return laps * edges_s[-1] + edges_s[step - 1] + part * (edges_s[step] - edges_s[step - 1])


class Steps:
    """values[i] holds from edges_s[i] to edges_s[i + 1]. The first edge is 0."""

    def __init__(self, edges_s: Floats, values: Floats) -> None:
        self.edges_s, self.values = edges_s, values

    @cached_property
    def totals(self) -> Floats:
        return np.append(0.0, np.cumsum(np.diff(self.edges_s) * self.values))

    @property
    def mean(self) -> float:
        return float(self.totals[-1] / self.edges_s[-1])

    def at(self, time_s: float) -> float:
        within_s = (max(time_s, 0.0) + _SNAP_S) % self.edges_s.item(-1)
        return self.values.item(self.edges_s.searchsorted(within_s, "right") - 1)

    def total_by(self, time_s: float) -> float:
        return float(total_by(self.edges_s, self.totals, time_s))

    def time_of(self, total: float) -> float:
        return float(time_of(self.edges_s, self.totals, total))

    def finish_s(self, start_s: float, amount: float) -> float:
        return max(start_s, self.time_of(self.total_by(start_s) + amount)) if amount > 0 else start_s
