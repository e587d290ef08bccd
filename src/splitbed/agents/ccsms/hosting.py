"""What a task costs at an edge node that is sent so many tasks a second.

The node takes tasks until its queue makes it dearer than the next place, which takes the rest. That place is
further along the chain, or else the UE itself. The queue is then M/M/1 with a limit.
"""

from typing import NamedTuple

import numpy as np

from splitbed.agents.chain_costs import Chains, UeCosts, latency_price, queue_price
from splitbed.control.api import Context, Floats, Ints
from splitbed.world.radio import MIN_RATE_BPS, rate_bps

_MOST_QUEUED = 24
_NEWS = 0.2
"""The weight of the latest decision in what is remembered of the nodes' queues."""


class Hosted(NamedTuple):
    """Arrays have the shape of the rates that were asked about."""

    time_s: Floats
    """All but the relay from the UE's cell to the node."""
    toll: Floats
    """What it costs besides time."""
    node_load: Floats
    size_bytes: float
    """At the cut that the UE is expected to take."""


class _Spill(NamedTuple):
    """Where tasks go that an edge node does not take. Arrays are by cell."""

    time_s: Floats
    link_s: Floats
    """[cell, way], besides `time_s`."""
    toll: Floats


class Hosting:
    def __init__(self, context: Context, ues: UeCosts, chains: Chains) -> None:
        self._context, self._ues, self._chains = context, ues, chains
        self._per_s = latency_price(context.scenario.cost.latency_weight)
        self._idle, self._usual_tasks = np.zeros((2, len(context.scenario.nodes)))

    def note(self, busy_tasks: Ints) -> None:
        self._usual_tasks += _NEWS * (busy_tasks - self._usual_tasks)

    def __call__(self, ue: int, signal_dbm: float, cells: list[int], rate_hz: Floats) -> Hosted:
        """For tasks like this UE's. `rate_hz` is [..., cell]."""
        context, ues, chains = self._context, self._ues, self._chains
        workload = context.mix.of_ue.item(ue)
        last = context.profile.last_cuts.item(workload)
        uplink_bps = max(rate_bps(context.scenario.radio, 10 ** (signal_dbm / 10 - 3)), MIN_RATE_BPS)
        ue_s, ue_toll = ues.device_s[ue] + ues.bytes[ue] * 8 / uplink_bps, ues.toll[ue]
        idle = chains.best(self._idle)
        costs = self._per_s * (ue_s + idle.time_s[workload, cells]) + ue_toll + idle.toll[workload, cells]
        cut = int(costs[:, :last].min(axis=0).argmin())

        at, edge = (workload, cells, cut), chains.best(self._idle, "edge")
        edge_s, edge_toll = edge.work_s[at][:, 0], edge.toll[at]
        spill = self._spill(at, ue_s[last] - ue_s[cut], ue_toll[last] - ue_toll[cut])
        worth_s = spill.time_s + spill.link_s.sum(axis=-1) + (spill.toll - edge_toll) / self._per_s
        room = (worth_s // np.maximum(edge_s, 1e-9)).clip(0, _MOST_QUEUED)
        load = rate_hz * edge_s
        slowdown, spilled = limited_queue(load, room)
        link_load = (rate_hz * spilled)[..., None] * spill.link_s
        spill_s = spill.time_s + (spill.link_s * np.sqrt(queue_price(link_load))).sum(axis=-1)
        return Hosted(
            time_s=ue_s[cut] + edge_s * slowdown + spilled * spill_s,
            toll=ue_toll[cut] + edge_toll + spilled * (spill.toll - edge_toll),
            node_load=load,
            size_bytes=float(ues.bytes[ue, cut]),
        )

    def _spill(self, at: tuple[int, list[int], int], local_s: float, local_toll: float) -> _Spill:
        chains, busy_tasks = self._chains, self._usual_tasks
        beyond = chains.best(busy_tasks, "edge" if chains.places == "edge" else "beyond")
        work_s, link_s, toll = beyond.work_s[at], beyond.send_s[at], beyond.toll[at]
        time_s = (work_s * (1 + busy_tasks[chains.nodes[at[1]]])).sum(axis=-1) + beyond.delay_s[at]
        is_dearer = self._per_s * (time_s + link_s.sum(axis=-1) - local_s) + toll > local_toll
        is_local = is_dearer | (work_s[:, 0] > 0)
        return _Spill(
            np.where(is_local, local_s, time_s),
            link_s * ~is_local[:, None],
            np.where(is_local, local_toll, toll),
        )


def limited_queue(load: Floats, room: Floats) -> tuple[Floats, Floats]:
    """An arrival's mean time in service times, as 0 if it finds no room, and the chance of that."""
    ahead, room = np.arange(_MOST_QUEUED + 1), room[..., None]
    odds = load.clip(1e-6, 1e3)[..., None] ** ahead * (ahead <= room)
    odds /= odds.sum(axis=-1, keepdims=True)
    return (odds * (ahead < room)) @ (ahead + 1), (odds * (ahead == room)).sum(axis=-1)
