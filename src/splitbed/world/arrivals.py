"""When each UE's tasks arrive. The seed and the UE fix them, so all agents and runtimes see the same."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import numpy as np

from splitbed.scenario.model import Scenario
from splitbed.scenario.workload import Workload
from splitbed.world import draws

KINDS = ("poisson", "periodic", "per_slot", "backlog", "external")
POISSON, PERIODIC, PER_SLOT, BACKLOG, EXTERNAL = range(len(KINDS))
_BLOCK = 64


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


def arrivals(scenario: Scenario, ue: int, image_count: int) -> Iterator[tuple[float, int]]:
    """One UE's tasks as (time_s, image index). It ends only under `backlog` and `external` arrivals."""
    workload = scenario.workload_of(ue)
    kind = KINDS.index(workload.arrivals)
    if kind == EXTERNAL:
        return iter(())
    tasks = _endless(scenario, workload, ue, image_count)
    return islice(tasks, int(backlog_sizes(scenario, scenario.seed)[ue])) if kind == BACKLOG else tasks


def _endless(scenario: Scenario, workload: Workload, ue: int, images: int) -> Iterator[tuple[float, int]]:
    key, kind = draws.ue_keys(scenario.seed, np.array([ue])), KINDS.index(workload.arrivals)
    rate_hz, slot_s = workload.rate_hz, scenario.clustering.slot_s
    time_s = 0.0
    for first in count(0, _BLOCK):
        numbers = np.arange(first, first + _BLOCK)
        gaps = draws.uniform(key, draws.GAP, numbers).tolist()
        picked = image_index(key, numbers, images, workload.in_order).tolist()
        for number, draw, image in zip(numbers.tolist(), gaps, picked, strict=True):
            time_s += float(gap_s(kind, rate_hz, slot_s, number, draw))
            yield time_s, image


def image_index(key: Any, number: Any, image_count: Any, in_order: Any) -> Any:
    """Frames in order start again after the last. Of numbers or of arrays."""
    drawn = np.int64(draws.uniform(key, draws.IMAGE, number) * image_count)
    return in_order * (number % image_count) + (1 - in_order) * drawn
