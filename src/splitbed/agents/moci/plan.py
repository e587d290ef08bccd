"""The predicted cost of each UE's cuts, with what they cost the others, if all follow a common plan.

The plan says how often each UE takes each cut. It loads the UEs, channels, links and nodes, and a full one is
dear. Each frame it moves towards the cheaper cuts, only as far as that lowers the predicted total. UEs that
each took their cheapest cut would all crowd the same link, and all leave it in the next frame.
"""

from typing import NamedTuple

import numpy as np

from splitbed.agents.chain_costs import Chains, UeCosts, latency_price, lone_edges, miss_chance, queue_price
from splitbed.agents.prediction import Prediction
from splitbed.control.api import Context, Floats, Ints, PartitionObservation
from splitbed.scenario.radio import Radio
from splitbed.world.radio import rate_bps

_NEWS = 0.3
"""The weight of the latest frame in what is remembered of the nodes' queues."""
_CROWDING = 2.5
"""A task on a shared CPU is slowed by the others, and slows them at least as much."""
_GROWTH = 2.0
"""Tasks that a node's queue gains for each further unit of load, and for each task that is there."""
_OVERLOAD_PRICE = 100.0
"""For each unit of load past 1, on a node that can pass nothing on."""
_LONG_QUEUE = 4.0
_WAIT = 0.5
"""The part of a UE's waiting tasks that a slow cut is taken to hold up."""
_ROUNDS, _FIRST_ROUNDS = 2, 8
_SHARPNESS = 12.0
_REVIVAL = 1e-3
"""Lets a cut that the plan has dropped come back."""
_STEPS = np.array([0.01, 0.03, 0.06, 0.12, 0.25, 0.5, 1.0])
_COLLIDING_BITS_PER_HZ = 2.0
_TINY = 1e-12


class Planned(NamedTuple):
    """The first six are [UE, cut], and the others by UE."""

    share: Floats
    cost: Floats
    """To all tasks together."""
    time_s: Floats
    """Of the task itself."""
    onward_s: Floats
    """From the UE's cell to the best place on the chain and back, were all idle."""
    queue_s: Floats
    """Lost to the tasks on that place."""
    link_load: Floats
    """Of the fullest link that the task would cross."""
    ue_load: Floats
    channel_load: Floats


class Planner:
    """Remembers its plan and the nodes' queues from frame to frame, and starts again if time goes back."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.ues, self.chains = UeCosts(context), Chains(context)
        self._time_s, self._version, self._share = np.inf, 0, np.zeros((0, 0))
        self.recent: tuple[np.ndarray, ...] = ()
        """Recent means: the fields of `Placed`, the time lost to the tasks there, and each node's tasks."""
        self.node_load: Floats = np.zeros(0)
        """What the recent plans have put on each node."""
        self.overload_price: Floats = np.zeros(0)
        """By node. Rates may not be as stated, so it applies only at the start and while a queue is seen."""
        self._newness = 1.0

    def __call__(self, ues: PartitionObservation, channel: Ints, alone: Prediction) -> Planned:
        """Several worlds' UEs may stand one after another, with cells of their own, if all have a backlog."""
        time_s = float(np.max(ues.time_s))
        is_first, self._time_s = time_s <= self._time_s, time_s
        self._remember(ues, is_first)
        frame = _Frame(self, ues, channel, alone, time_s)
        if is_first or not frame.rate_hz.any():
            cost = frame.cost(np.ones(frame.size))
            self._share = np.eye(cost.shape[1])[cost.argmin(axis=1)]
            self.node_load = frame.loads(self._share)[frame.nodes]
        share, loads = self._share, frame.loads(self._share)
        for _ in range(frame.rate_hz.any() * (_FIRST_ROUNDS if is_first else _ROUNDS)):
            share, loads = frame.improved(share, loads)
        planned = frame.planned(share, loads)
        self._share = share
        self.node_load = self.node_load + _NEWS * (loads[frame.nodes] - self.node_load)
        return planned

    def _remember(self, ues: PartitionObservation, is_first: bool) -> None:
        """Where a task goes depends on the queues of the moment, so the frames together give the odds."""
        network = ues.network or lone_edges(self.context, ues.edge_tasks, ues.home)
        chains, busy_tasks = self.chains, network.busy_tasks
        chains.follow(network)
        placed = chains.best(busy_tasks)
        queue_s = (placed.work_s * busy_tasks[chains.nodes][:, None]).sum(axis=-1)
        latest = (*placed, queue_s, busy_tasks)
        if is_first or self._version != chains.version:
            self._version, self.recent = chains.version, latest
        self.recent = tuple(old + _NEWS * (new - old) for old, new in zip(self.recent, latest, strict=True))
        self._newness = 1.0 if is_first else (1 - _NEWS) * self._newness
        is_last = np.zeros(len(busy_tasks))
        is_last[chains.nodes[:, 0 if chains.places == "edge" else -1]] = 1
        self.overload_price = (
            _OVERLOAD_PRICE * is_last * (self.recent[-1] / _LONG_QUEUE).clip(self._newness, 1)
        )


class _Frame:
    """One frame's queues, in one vector: the UEs, the channels of each cell, the ways and the nodes."""

    def __init__(
        self, planner: Planner, ues: PartitionObservation, channel: Ints, alone: Prediction, time_s: float
    ) -> None:
        scenario, chains, own = planner.context.scenario, planner.chains, planner.ues
        radio, cells, count = scenario.radio, len(scenario.edges), len(channel)
        rows = np.arange(count) % scenario.ue_count
        self._planner, self._weights = planner, scenario.cost
        self.rate_hz = own.rate_hz(time_s)[rows] * (ues.cell >= 0)
        self._group = ues.workload * cells + ues.home
        *by_chain, self._busy_tasks = planner.recent
        self._work_s, self._link_s, delay_s, toll, queue_s = (
            each.reshape(-1, *each.shape[2:]) for each in by_chain
        )
        self._bytes, self._deadline_s = own.bytes[rows], own.deadline_s[rows]
        self._send_s, self._busy_s = alone.send_s, alone.device_s + alone.send_s
        self._delay_s = delay_s[self._group] + 2 * ues.relay_delay_s[:, None] * own.sent[rows]
        self._queue_s = queue_s[self._group]
        self._waiting = np.maximum(ues.queued_tasks - 1, 0)[:, None] * (self.rate_hz > 0)[:, None]
        radio_j = alone.send_s * alone.power_w[:, None]
        self._toll = own.toll[rows] + toll[self._group] + np.where(own.exists[rows], 0, np.inf)
        self._radio_toll = scenario.cost.energy_weight * radio_j

        lane = (ues.cell + 1) * radio.channels + channel
        first_way = count + lane.max() + 1
        first_node = first_way + len(chains.s_per_byte)
        self.size, self.nodes = first_node + len(scenario.nodes), slice(first_node, None)
        self._lane, workloads = count + lane, len(self._work_s) // cells
        self._ways = np.tile(first_way + chains.ways, (workloads, 1))
        self._places = np.tile(first_node + chains.nodes, (workloads, 1))
        self._harshness = self._collisions(scenario.radio, ues, alone, lane)

        away = np.flatnonzero((ues.cell >= 0) & (ues.cell % cells != ues.home))
        paths = list(map(chains.path, (ues.cell[away] % cells).tolist(), ues.home[away].tolist()))
        relay_ways = np.array([way for path in paths for way in path], np.int64)
        self._relaying = away.repeat([len(path) for path in paths])
        self._relay_ways, self._relay_s_per_byte = first_way + relay_ways, chains.s_per_byte[relay_ways]

    @staticmethod
    def _collisions(radio: Radio, ues: PartitionObservation, alone: Prediction, lane: Ints) -> Floats:
        """By UE: how many seconds of its channel a second of sending takes from the others."""
        harshness = (1 - 1 / np.bincount(lane)[lane]) * (ues.uplink_mbps == 0)
        if radio.model == "shared":
            return harshness
        bits_per_hz = rate_bps(radio, ues.gain * alone.power_w) / (radio.bandwidth_mhz * 1e6)
        return harshness * np.maximum(bits_per_hz / _COLLIDING_BITS_PER_HZ, 1)

    def loads(self, share: Floats) -> Floats:
        flow_hz, (groups, cuts, _) = self.rate_hz[:, None] * share, self._work_s.shape
        at = self._group[:, None] * cuts + np.arange(cuts)
        demand_hz = np.bincount(at.ravel(), flow_hz.ravel(), groups * cuts).reshape(groups, 1, cuts)
        parts = (
            (np.arange(len(share)), (flow_hz * self._busy_s).sum(axis=1)),
            (self._lane, (flow_hz * self._send_s).sum(axis=1) * self._harshness),
            (self._relay_ways, (flow_hz * self._bytes).sum(axis=1)[self._relaying] * self._relay_s_per_byte),
            (self._ways.ravel(), (demand_hz @ self._link_s).ravel()),
            (self._places.ravel(), (demand_hz @ self._work_s).ravel()),
        )
        queues, amounts = map(np.concatenate, zip(*parts, strict=True))
        return np.bincount(queues, amounts, self.size).astype(float)

    def _prices(self, loads: Floats) -> Floats:
        """Nodes show their queues, so only a change to their load needs predicting. Links show nothing."""
        prices, busy_tasks = queue_price(loads), self._busy_tasks
        growth = (1 + busy_tasks) * _GROWTH * (loads[..., self.nodes] - self._planner.node_load)
        overload = self._planner.overload_price * np.maximum(loads[..., self.nodes] - 1, 0)
        prices[..., self.nodes] = 1 + _CROWDING * np.maximum(growth, -busy_tasks) + overload
        return prices

    def _onward_s(self, prices: Floats) -> Floats:
        on_chain_s = (
            self._link_s @ prices[self._ways][..., None] + self._work_s @ prices[self._places][..., None]
        )
        s_per_byte = np.bincount(
            self._relaying, self._relay_s_per_byte * prices[self._relay_ways], len(self._group)
        )
        return on_chain_s[self._group, :, 0] + s_per_byte[:, None] * self._bytes + self._delay_s

    def _time_s(self, prices: Floats, crowding: float) -> Floats:
        on_ue_s = self._busy_s * (prices[: len(self._group), None] + _WAIT * self._waiting)
        on_air_s = self._send_s * ((prices[self._lane] - 1) * self._harshness)[:, None]
        return on_ue_s + on_air_s + self._onward_s(prices) + crowding * self._queue_s

    def _own_s(self, prices: Floats) -> Floats:
        """A queue's price is about the square of the slowdown that a task meets itself."""
        return self._time_s(np.sqrt(np.maximum(prices, 1)), 1)

    def cost(self, prices: Floats) -> Floats:
        weights = self._weights
        cost = latency_price(weights.latency_weight) * self._time_s(prices, _CROWDING) + self._toll
        cost += self._radio_toll * np.sqrt(prices[self._lane, None])
        if weights.miss_weight:
            cost += weights.miss_weight * miss_chance(self._own_s(prices), self._deadline_s)
        return np.maximum(cost, _TINY)

    def improved(self, share: Floats, loads: Floats) -> tuple[Floats, Floats]:
        """One step of mirror descent, of the length at which the total stops falling."""
        prices = self._prices(loads)
        cost = self.cost(prices)
        wanted = (share + _REVIVAL) * (cost.min(axis=1, keepdims=True) / cost) ** _SHARPNESS
        change = wanted / wanted.sum(axis=1, keepdims=True) - share
        more = self.loads(change)
        slope = (self.rate_hz[:, None] * change * np.where(np.isfinite(cost), cost, 0)).sum()
        dearer = (self._prices(loads + _STEPS[:, None] * more) - prices) @ more
        falling = slope + latency_price(self._weights.latency_weight) * dearer <= 0
        step = _STEPS[max(falling.sum() - 1, 0)]
        return share + step * change, loads + step * more

    def planned(self, share: Floats, loads: Floats) -> Planned:
        prices, count = self._prices(loads), len(share)
        relay_load = np.zeros(count)
        np.maximum.at(relay_load, self._relaying, loads[self._relay_ways])
        chain_load = ((self._link_s > 0) * loads[self._ways][:, None]).max(axis=-1)[self._group]
        return Planned(
            share=share,
            cost=self.cost(prices),
            time_s=self._own_s(prices),
            onward_s=self._onward_s(np.ones(self.size)),
            queue_s=self._queue_s,
            link_load=np.maximum(chain_load, relay_load[:, None] * (self._bytes > 0)),
            ue_load=loads[:count],
            channel_load=loads[self._lane],
        )
