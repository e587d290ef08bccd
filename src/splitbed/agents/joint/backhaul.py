"""All that lies behind the cells: where a batch should run, and what that usually costs from each node."""

from typing import Any

import numpy as np

from splitbed.agents.joint.loads import Loads, Visits
from splitbed.agents.joint.plans import HOP_S, Plans
from splitbed.control.api import Context, Floats, OffloadDecision, OffloadObservation
from splitbed.control.cost import TaskPrices
from splitbed.control.network_state import NetworkState
from splitbed.control.reach import Reach
from splitbed.scenario.model import Cost

_MOST_KEPT = 4096
_NO_ROUTE_S = 10.0


def time_cost(weights: Cost, spread: float, time_s: Any, deadline_s: Any) -> Any:
    """Time also brings misses nearer, for the task and for those that it delays."""
    return (weights.latency_weight + weights.miss_weight * spread / deadline_s) * time_s


def miss_cost(weights: Cost, latency_s: Floats, deadline_s: Any) -> Any:
    """A prediction is only near, so the step at the deadline is a slope."""
    return weights.miss_weight and weights.miss_weight * np.clip(1.5 * latency_s / deadline_s - 0.9, 0, 1)


class Backhaul:
    def __init__(self, context: Context, loads: Loads) -> None:
        self._context, self._loads, self._weights = context, loads, context.scenario.cost
        self._prices = TaskPrices(context.scenario, context.profile)
        self._deadlines_s = [workload.deadline_ms / 1e3 for workload in context.mix.workloads]
        self._plans: dict[tuple[object, ...], Plans] = {}
        self._travel_s = np.zeros(loads.nodes)
        self.network: NetworkState | None = None
        self._usual: dict[tuple[int, int], Floats] = {}
        self._relays: dict[tuple[int, int], tuple[list[int], float, float]] = {}

    def begin_frame(self, now_s: float, network: NetworkState) -> None:
        self._loads.begin_frame(now_s, self._context.scenario.radio.frame_s, network)
        self.network, self._usual, self._relays = network, {}, {}

    def offload(self, seen: OffloadObservation) -> tuple[OffloadDecision, list[Visits]]:
        """Each task takes the plan that adds least. The first settles the second cut and the cloud."""
        loads, reach, deadline_s = self._loads, seen.reach, self._deadlines_s[seen.workload]
        plans = self._plans_of(reach, seen.workload)
        table, (ways, into, before) = plans.tables[seen.first_cut], plans.last_hops
        loads.unit_s[ways + loads.nodes] = reach.s_per_byte[into] - reach.s_per_byte[before]
        loads.advance(seen.time_s, plans.nodes, reach.busy_tasks)
        size_bytes = self._context.profile.workloads[seen.workload].bytes[seen.first_cut]
        self._travel_s[plans.nodes] = reach.delay_s + size_bytes * reach.s_per_byte
        fixed_cost, nodes, visits = table.fixed_cost, list[int](), list[Visits]()
        for _ in range(seen.batch_size):
            time_s = table.rows @ self._columns(plans, *loads.stretch(self._travel_s)) + table.fixed_s
            cost = time_cost(self._weights, loads.corrections.deadline, time_s, deadline_s) + fixed_cost
            plan = table.plans[best := (cost + miss_cost(self._weights, time_s, deadline_s)).argmin()]
            if not nodes and seen.batch_size > 1:
                fixed_cost = np.where(table.group == table.group[best], fixed_cost, np.inf)
            nodes.append(plan.node)
            visits.append(loads.place(plan.steps))
        return OffloadDecision(plan.second_cut, np.array(nodes), cloud=plan.cloud), visits

    def usual(self, home: int, workload: int) -> Floats:
        """[2, first cut]: the cost from this cell's node on, and its time."""
        if (home, workload) not in self._usual:
            loads, profile = self._loads, self._context.profile.workloads[workload]
            assert self.network is not None
            plans = self._plans_of(self._context.routes.reach(self.network, home, workload), workload)
            whole, found = plans.whole, np.zeros((2, self._context.profile.last_cuts.max() + 1))
            time_s = whole.rows @ self._columns(plans, loads.usual, loads.usual_wait_s) + whole.fixed_s
            # Every task passes the worker beside its service.
            time_s += _NO_ROUTE_S * (not self.network.ready[plans.nodes[0]])
            cost = time_cost(self._weights, loads.corrections.deadline, time_s, self._deadlines_s[workload])
            found[0, : profile.last] = np.minimum.reduceat(cost + whole.fixed_cost, plans.starts)
            found[1, : profile.last] = np.minimum.reduceat(time_s, plans.starts)
            self._usual[home, workload] = found
        return self._usual[home, workload]

    def relay(self, cell: int, home: int) -> tuple[list[int], float, float]:
        """From a cell to a service's node: the ways, and the usual seconds for a byte and a round trip."""
        if (cell, home) not in self._relays:
            loads, routes = self._loads, self._context.routes
            assert self.network is not None
            ways = routes.ways(self.network, routes.cell_nodes[cell], routes.cell_nodes[home])
            resources = [loads.nodes + way for way in ways or ()]
            s_per_byte = sum(loads.unit_s.item(each) * loads.usual.item(each) for each in resources)
            trip_s = sum(loads.usual_wait_s.item(way) + loads.delay_s.item(way) + HOP_S for way in ways or ())
            self._relays[cell, home] = resources, s_per_byte, _NO_ROUTE_S if ways is None else trip_s
        return self._relays[cell, home]

    def _columns(self, plans: Plans, stretch: Floats, wait_s: Floats) -> Floats:
        loads = self._loads
        return np.concatenate(
            ((stretch * loads.unit_s)[plans.resources], (wait_s + loads.delay_s)[plans.ways])
        )

    def _plans_of(self, reach: Reach, workload: int) -> Plans:
        if (plans := self._plans.get(key := (reach.paths, workload))) is None:
            if len(self._plans) == _MOST_KEPT:
                self._plans.clear()
            plans = self._plans[key] = Plans(self._context, self._prices, reach, workload)
        return plans
