"""What each UE sends, and how often: as its workload says, unless an option says otherwise."""

import random
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import count, cycle
from pathlib import Path
from typing import NamedTuple

from splitbed.dnn.datasets.imageset import Item
from splitbed.dnn.datasets.inputs import run_items
from splitbed.scenario.load import load_scenario
from splitbed.scenario.model import Scenario
from splitbed.scenario.workload import Workload
from splitbed.services.base.bundle import SCENARIO_FILE, read_bundle

_read = lru_cache(128)(Path.read_bytes)


class Traffic(NamedTuple):
    """One workload, in a form that the master can send to its workers."""

    name: str
    """Empty if there is no other."""
    inputs: str
    """A Workload as JSON."""
    rate_hz: float
    """In real time."""


def _read_scenario(source: str) -> Scenario:
    if (Path(source) / SCENARIO_FILE).is_file():
        # A bundle's workloads are resolved already, and Locust's pod is given none of its other files.
        return read_bundle(Path(source))[0]
    from splitbed.dnn.workload import with_its_kind

    scenario = load_scenario(source)
    return scenario.with_workloads([with_its_kind(each) for each in scenario.named_workloads.values()])


def traffic_of_ues(source: str, images: str) -> list[Traffic]:
    """One for each UE of the scenario. With no scenario, a single one."""
    given = Workload(images=Path(images).expanduser().absolute()) if images else None
    if not source:
        workload = given or Workload()
        of_ues = [Traffic("", workload.model_dump_json(), workload.rate_hz)]
    else:
        scenario = _read_scenario(source)
        named, several = scenario.named_workloads, len(scenario.workloads) > 1
        by_number = [
            Traffic(
                name if several else "", (given or each).model_dump_json(), each.rate_hz / scenario.time_scale
            )
            for name, each in named.items()
        ]
        groups = zip(scenario.ues, scenario.workloads_of_groups, strict=True)
        of_ues = [traffic for group, number in groups for traffic in [by_number[number]] * group.count]
    for traffic in set(of_ues):
        _items(traffic.inputs)  # So that bad inputs are named before any load is sent.
    return of_ues


@cache
def _items(inputs: str) -> tuple[list[Item], bool]:
    workload = Workload.model_validate_json(inputs)
    return run_items(workload), workload.in_order


def inputs_of(traffic: Traffic, rng: random.Random) -> Iterator[tuple[str, bytes]]:
    """Names and contents, without end."""
    items, in_order = _items(traffic.inputs)
    chosen = cycle(items) if in_order else (rng.choice(items) for _ in count())
    return ((item.name, _read(item.path)) for item in chosen)
