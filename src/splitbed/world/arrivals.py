"""When each UE's tasks arrive. The seed and the UE fix them, so all agents and runtimes see the same."""

import math
from collections.abc import Callable, Iterator
from itertools import accumulate, count, islice
from typing import Any

import numpy as np

from splitbed.errors import InputError
from splitbed.scenario.demand import LEVELS
from splitbed.scenario.model import Scenario
from splitbed.scenario.traces.data import Traces
from splitbed.scenario.workload import Workload
from splitbed.world import draws
from splitbed.world.steps import Steps

KINDS = ("poisson", "periodic", "per_slot", "backlog", "external")
POISSON, PERIODIC, PER_SLOT, BACKLOG, EXTERNAL = range(len(KINDS))
MAX_RATE_STEPS = 5_000_000
_BLOCK = 64
_SHAPE_STEPS = 240


def gap_s(kind: int, rate_hz: float, slot_s: float, number: int, draw: Any) -> Any:
    """Time from a UE's last arrival to arrival `number`, given a uniform draw."""
    if kind == POISSON:
        return -np.log(draw) / rate_hz
    if kind == PERIODIC:
        # A random phase keeps the UEs from all sending at the same instant.
        return (draw if number == 0 else 1.0) / rate_hz
    if kind == PER_SLOT:
        chance = rate_hz * slot_s
        empty_slots = np.floor(np.log(draw) / np.log1p(-chance)) if chance < 1 else 0.0
        return (empty_slots + min(number, 1)) * slot_s
    return 0.0 if kind == BACKLOG else np.inf


def backlog_sizes(scenario: Scenario, seed: int) -> Any:
    """How many tasks each UE starts with, if its arrivals are `backlog`."""
    means = scenario.of_each_ue("backlog_tasks")
    drawn = np.random.default_rng([seed, draws.BACKLOG]).poisson(means)
    return np.where(scenario.of_each_ue("backlog_exact"), means, drawn)


def rate_factors(workload: Workload, duration_s: float) -> Steps | None:
    """What multiplies `rate_hz` over time, or None if nothing does. It loops in a run that goes on."""
    if not workload.varies:
        return None
    curve, period_s = workload.curve, workload.period_s or duration_s
    phases = (np.arange(_SHAPE_STEPS) + 0.5) / _SHAPE_STEPS
    levels = np.array([LEVELS[curve](phase) for phase in phases] if isinstance(curve, str) else curve)
    shape = Steps(np.linspace(0, period_s, len(levels) + 1), levels)
    if not workload.bursts:
        return shape
    laps = math.ceil(duration_s / period_s)
    end_s, steady = laps * period_s, curve == "steady"
    repeats = sum(end_s / (burst.every_s or end_s) for burst in workload.bursts)
    if (not steady) * laps * len(levels) + 2 * repeats > MAX_RATE_STEPS:
        raise InputError(f"the rate changes over {MAX_RATE_STEPS:,} times; lengthen period_s or every_s")
    starts_s = [np.arange(burst.at_s, end_s, burst.every_s or end_s) for burst in workload.bursts]
    ends_s = [starts + burst.for_s for starts, burst in zip(starts_s, workload.bursts, strict=True)]
    curve_s = np.linspace(0, end_s, 2 if steady else laps * len(levels) + 1)
    edges_s = np.unique(np.concatenate([curve_s, *starts_s, *ends_s]).clip(max=end_s))
    middles_s = (edges_s[:-1] + edges_s[1:]) / 2
    factors = levels[(middles_s % period_s / period_s * len(levels)).astype(int).clip(max=len(levels) - 1)]
    for burst, starts, ends in zip(workload.bursts, starts_s, ends_s, strict=True):
        factors[starts.searchsorted(middles_s) > ends.searchsorted(middles_s)] *= burst.factor
    return Steps(edges_s, factors)


class Arrivals:
    """A rate that varies bends time: gaps are drawn at `rate_hz`, and shrink where the factor is high."""

    def __init__(self, scenario: Scenario, traces: Traces) -> None:
        self._scenario, self._recorded_s = scenario, traces.arrivals_s
        self._workloads = list(scenario.named_workloads.values())
        self._of_ue = np.repeat(scenario.workloads_of_groups, [group.count for group in scenario.ues])
        self._factors = [rate_factors(workload, scenario.duration_s) for workload in self._workloads]
        self._backlogs = backlog_sizes(scenario, scenario.seed)

    def of_ue(self, ue: int, image_count: int) -> Iterator[tuple[float, int]]:
        """Its tasks as (time_s, image index). Only drawn arrivals at a rate never end."""
        key, in_order = (
            draws.ue_keys(self._scenario.seed, np.array([ue])),
            self._workloads[self._of_ue[ue]].in_order,
        )
        images = _in_blocks(lambda numbers: image_index(key, numbers, image_count, in_order))
        return zip(self._times_s(ue, key), images, strict=False)

    def _times_s(self, ue: int, key: Any) -> Iterator[float]:
        workload, factors = self._workloads[self._of_ue[ue]], self._factors[self._of_ue[ue]]
        kind = KINDS.index(workload.arrivals)
        if kind == EXTERNAL or (factors and not factors.mean):
            return iter(())
        if ue in self._recorded_s:
            return map(float, self._recorded_s[ue])
        gaps = enumerate(_in_blocks(lambda numbers: draws.uniform(key, draws.GAP, numbers)))
        slot_s = self._scenario.clustering.slot_s
        times_s = accumulate(
            float(gap_s(kind, workload.rate_hz, slot_s, number, draw)) for number, draw in gaps
        )
        if kind == BACKLOG:
            return islice(times_s, int(self._backlogs[ue]))
        return map(factors.time_of, times_s) if factors else times_s


def _in_blocks(of_numbers: Callable[[Any], Any]) -> Iterator[Any]:
    for first in count(0, _BLOCK):
        yield from of_numbers(np.arange(first, first + _BLOCK)).tolist()


def image_index(key: Any, number: Any, image_count: Any, in_order: Any) -> Any:
    """Frames in order start again after the last. Of numbers or of arrays."""
    drawn = np.int64(draws.uniform(key, draws.IMAGE, number) * image_count)
    return in_order * (number % image_count) + (1 - in_order) * drawn
