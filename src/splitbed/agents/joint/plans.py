"""Every way to finish a task from its service's node, as rows that the resources' prices multiply."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from splitbed.control.api import Context, Floats, Ints
from splitbed.control.cost import TaskPrices, weighted
from splitbed.control.reach import Reach

_MOST_NODES, _MOST_CLOUDS = 12, 3
# What the framework takes, in real seconds: a hop and back, and a job's way to another node.
HOP_S, _JOB_S = 0.0004, 0.001


class Plan(NamedTuple):
    second_cut: int
    node: int
    cloud: int | None
    """Both are places in the reach."""
    steps: list[tuple[int, float]]
    """Each resource in turn, with the work on it."""


class Table(NamedTuple):
    """The plans for one first cut. Columns are the reach's `resources`, and then its `ways`."""

    plans: list[Plan]
    rows: Floats
    """Work on each resource, and how often each way is crossed."""
    fixed_s: Floats
    fixed_cost: Floats
    """Of errors and of the nodes' energy."""
    group: Ints
    """Plans of one group can serve tasks of one batch."""


class Plans:
    """For one workload and one set of routes. Only the nearest nodes and clouds are weighed."""

    def __init__(self, context: Context, prices: TaskPrices, reach: Reach, workload: int) -> None:
        self._context, self._prices, self._workload = context, prices, workload
        self._names, self._paths, routes = reach.nodes, reach.paths, context.routes
        self._profile = context.profile.workloads[workload]
        self.nodes = np.array([routes.number[name] for name in reach.nodes])
        self._workers = np.flatnonzero(~reach.is_cloud)[:_MOST_NODES].tolist()
        self._clouds = reach.clouds[:_MOST_CLOUDS].tolist()
        places = self._workers + self._clouds
        self.ways = np.array(sorted({way for place in places for way in self._ways(reach.paths[place])}), int)
        self.resources = np.append(self.nodes[places], self.ways + len(routes.names))
        self._column = {resource: column for column, resource in enumerate(self.resources.tolist())}
        place_of = {name: place for place, name in enumerate(reach.nodes)}
        last_hops = [
            (routes.way[path[-2], path[-1]], place, place_of[path[-2]])
            for place in places
            if len(path := reach.paths[place]) > 1 and path[-2] in place_of
        ]
        self.last_hops = np.array(last_hops, int).reshape(-1, 3).T
        """A way into a node, that node's place, and the place of the one before it."""
        self.tables = [self._table(first) for first in range(self._profile.last)]
        self.whole = Table([], *(np.concatenate(part) for part in list(zip(*self.tables, strict=True))[1:]))
        self.starts = np.cumsum([0, *(len(table.plans) for table in self.tables[:-1])])
        """Of each first cut's rows in `whole`."""

    def _ways(self, path: tuple[str, ...]) -> list[int]:
        return [self._context.routes.way[ends] for ends in pairwise(path)]

    def _table(self, first: int) -> Table:
        last = self._profile.last
        choices = [(last, node, None) for node in self._workers] + [
            (first, 0, cloud) for cloud in self._clouds
        ]
        # A second cut pays only where it makes the task smaller, and on a node that lies on the way.
        smaller = [
            cut for cut in range(first + 1, last) if self._profile.bytes[cut] < self._profile.bytes[first]
        ]
        choices += [
            (cut, node, cloud)
            for cloud in self._clouds
            for node in self._workers
            if self._names[node] in self._paths[cloud]
            for cut in smaller
        ]
        plans = [Plan(cut, node, cloud, self._steps(first, cut, node, cloud)) for cut, node, cloud in choices]
        rows, nodes = (
            np.zeros((len(plans), len(self.resources) + len(self.ways))),
            len(self._context.routes.names),
        )
        for row, plan in zip(rows, plans, strict=True):
            for resource, work in plan.steps:
                row[column := self._column[resource]] += work
                if resource >= nodes:
                    row[column + len(self.ways)] = 1
        hops = rows[:, len(self.resources) :].sum(axis=1)
        fixed_s = (HOP_S * hops + _JOB_S * (hops > 0)) / self._context.scenario.time_scale
        group = np.array([(plan.cloud or 0) * (last + 1) + plan.second_cut for plan in plans])
        return Table(plans, rows, fixed_s, np.array([self._fixed_cost(first, plan) for plan in plans]), group)

    def _steps(self, first: int, second: int, node: int, cloud: int | None) -> list[tuple[int, float]]:
        steps, passed = list[tuple[int, float]](), 0
        for place, start, stop in ((node, first, second), (cloud, second, self._profile.last)):
            if place is not None and start < stop:
                ways, number = self._ways(self._paths[place]), self.nodes.item(place)
                offset, size_bytes = len(self._context.routes.names), self._profile.bytes.item(start)
                steps += [(offset + way, size_bytes) for way in ways[passed:]]
                work_s = self._profile.on(self._names[place]).work_s(start, stop)
                steps.append((number, work_s / self._context.scenario.nodes[number].cpus))
                passed = len(ways)
        return steps

    def _fixed_cost(self, first: int, plan: Plan) -> float:
        weights, prices = self._context.scenario.cost, self._prices
        if not weights.has_further_weights:
            return 0.0
        agreement, names = prices.agreement[self._workload], self._names
        errors = 1 - agreement[first] * (agreement[plan.second_cut] if plan.second_cut > first else 1)
        energy_j = prices.server_energy_j(
            self._workload, first, plan.second_cut, names[plan.node], names[plan.cloud or 0]
        )
        return weighted(weights, 0.0, 0.0, errors, 0.0, energy_j)
