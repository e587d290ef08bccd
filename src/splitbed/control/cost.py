"""The cost of tasks: what agents minimise, environments charge and results report.

A task costs `latency_weight * seconds + energy_weight * joules`. Its seconds are its latency or, if it failed
for whatever reason, its `give_up_s`. No completed task takes longer, so dropping one saves no time.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from splitbed.control.api import Floats, Ints
from splitbed.scenario.model import Cost, Scenario


class Span(Protocol):
    """What some tasks did in a span of time, which they need not have begun or ended in."""

    @property
    def task_s(self) -> Floats:
        """Open tasks, summed over the span."""

    @property
    def failed(self) -> Ints: ...

    @property
    def failed_s(self) -> Floats:
        """How long those that failed in the span had been open, in it or before."""

    @property
    def energy_j(self) -> Floats: ...


def weighted(weights: Cost, time_s: Any, energy_j: Any) -> Any:
    """Of numbers or of arrays."""
    return weights.latency_weight * time_s + weights.energy_weight * energy_j


def charged_s(scenario: Scenario, ue: ArrayLike, latency_s: ArrayLike) -> Floats:
    """The seconds of each ended task. The latency of one that failed is NaN."""
    latency_s = np.asarray(latency_s, dtype=float)
    return np.where(
        np.isnan(latency_s), np.take(scenario.of_each_ue("give_up_s"), np.asarray(ue, int)), latency_s
    )


def task_costs(scenario: Scenario, ue: ArrayLike, latency_s: ArrayLike, energy_j: ArrayLike) -> Floats:
    return weighted(scenario.cost, charged_s(scenario, ue, latency_s), np.asarray(energy_j))


def span_cost(scenario: Scenario, span: Span) -> Floats:
    """Over a whole run the spans add up to `task_costs`.

    A task pays for its time as that passes, so one that fails pays only the rest of `give_up_s`.
    """
    give_up_s = scenario.of_each_ue("give_up_s") if scenario.workloads else scenario.workload.give_up_s
    time_s = span.task_s + span.failed * give_up_s - span.failed_s
    return weighted(scenario.cost, time_s, span.energy_j)
