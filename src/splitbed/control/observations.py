"""What the partition and offload agents are shown. The cluster protocol builds the migration agent's."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from splitbed.control.api import Floats, Ints, OffloadObservation, PartitionObservation
from splitbed.control.network import Conditions
from splitbed.control.reach import Reach, fixed, way_fields
from splitbed.scenario.model import Scenario
from splitbed.scenario.traces.data import Traces
from splitbed.world.coverage import Coverage
from splitbed.world.mix import Mix
from splitbed.world.radio import gain_for, traced_uplinks

# Working out every path for every task would cost more than the task.
_TRACES_HOLD_S = 0.02
_UNREACHABLE_DELAY_S = 10.0
"""What an agent is shown for a service that its UE's cell cannot reach."""


def heard_cell(coverage: Coverage, cell: Ints) -> tuple[Floats, Floats]:
    """Each UE's distance and gain to its cell, or to the nearest one if it has none."""
    if cell.min() < 0:
        cell = np.where(cell >= 0, cell, coverage.distance_m.argmin(axis=1))
    heard = np.arange(0, coverage.gain.size, coverage.gain.shape[1]) + cell
    return coverage.distance_m.take(heard), coverage.gain.take(heard)


class _Offer(NamedTuple):
    """What an edge node's batches are shown, for as long as the network stays as it is."""

    chain: tuple[str, ...]
    rate_mbps: Floats
    delay_s: Floats
    numbers: Ints
    cpus: Floats
    ways: dict[str, Any]


class Observer:
    def __init__(self, scenario: Scenario, mix: Mix, traces: Traces, conditions: Conditions) -> None:
        self._radio, self._uplinks = scenario.radio, traced_uplinks(scenario, traces)
        self._mix, self._conditions = mix, conditions
        self._cells = [edge.name for edge in scenario.edges]
        self._cell_cpus = mix.shown_cpus(self._cells)
        self._clouds = {node.name for node in scenario.nodes if node.role == "cloud"}
        self._version = -1
        # By a UE's cell and its service's: seconds a byte, and delay. NaN until asked for.
        # The last row serves the -1 of a UE without a cell.
        self._relays = np.zeros((2, len(self._cells) + 1, len(self._cells)))
        self._numbers = {node.name: number for number, node in enumerate(scenario.nodes)}
        self._offers: dict[tuple[str, frozenset[str]], _Offer] = {}
        self._refreshed_s = 0.0

    def partition(self, ues: Mapping[str, Any], home: Ints, busy_tasks: Ints) -> PartitionObservation:
        """`ues` has the fields that UEs know themselves. `busy_tasks` is at each UE's `home` cell."""
        self._refresh(float(np.max(ues["time_s"])) if self._conditions.has_traces else 0.0)
        cell = ues["cell"]
        pairs, table = cell * len(self._cells) + home, self._relays.reshape(2, -1)
        relays = table.take(pairs, axis=1)
        if (unknown := np.isnan(relays[0])).any():
            for pair in set(zip(cell[unknown].tolist(), home[unknown].tolist(), strict=True)):
                self._relays[:, *pair] = self._relay(*pair, float(np.max(ues["time_s"])))
            relays = table.take(pairs, axis=1)
        cpus, workload = np.empty(cell.shape), np.empty_like(home)
        cpus[:], workload[:] = ues.get("cpus", self._mix.ue_cpus), self._mix.of_ue
        return PartitionObservation(
            **{**self._with_uplinks(ues), "cpus": cpus},
            workload=workload,
            home=home.copy(),
            edge_cpus=self._cell_cpus[workload, home],
            edge_tasks=busy_tasks,
            relay_s_per_byte=relays[0],
            relay_delay_s=relays[1],
        )

    def _with_uplinks(self, ues: Mapping[str, Any]) -> Mapping[str, Any]:
        if not (self._uplinks or "uplink_mbps" in ues):
            return ues
        mbps = np.array(ues.get("uplink_mbps", np.zeros(ues["cell"].shape)))
        for row, time_s in zip(np.atleast_2d(mbps), np.atleast_1d(ues["time_s"]).tolist(), strict=True):
            for ue, uplink in self._uplinks.items():
                row[ue] = uplink.recent_mbps(time_s, self._radio.frame_s)
        return {
            **ues,
            "uplink_mbps": mbps,
            "gain": np.where(mbps > 0, gain_for(self._radio, mbps), ues["gain"]),
        }

    def offload(
        self,
        node: str,
        workload: int,
        first_cut: int,
        batch_size: int,
        time_s: float,
        unready: frozenset[str],
        busy_tasks: Ints,
    ) -> OffloadObservation:
        """`unready` are the nodes whose workers are not, and `busy_tasks` is by node of the scenario."""
        self._refresh(time_s)
        if (offer := self._offers.get((node, unready))) is None:
            offer = self._offers[node, unready] = self._offer(node, unready, time_s)
        cpus, busy_tasks, length = offer.cpus[workload], busy_tasks[offer.numbers], len(offer.chain)
        return OffloadObservation(
            time_s=time_s,
            first_cut=first_cut,
            batch_size=batch_size,
            chain=offer.chain,
            has_cloud=offer.chain[-1] in self._clouds,
            cpus=cpus[:length].copy(),
            busy_tasks=busy_tasks[:length].copy(),
            rate_mbps=offer.rate_mbps.copy(),
            delay_s=offer.delay_s.copy(),
            workload=workload,
            reach=Reach(cpus=cpus, busy_tasks=busy_tasks, **offer.ways),
        )

    def _offer(self, node: str, unready: frozenset[str], time_s: float) -> _Offer:
        """The chain ends before the first node whose worker is not ready."""
        conditions = self._conditions
        chain = (node, *takewhile(lambda other: other not in unready, conditions.topology.chain(node)[1:]))
        others = conditions.topology.reachable(node)
        nodes = [*chain, *(other for other in others if other not in chain and other not in unready)]
        rate_mbps, delay_s = np.array(conditions.hops(list(chain), time_s)).reshape(-1, 2).T
        return _Offer(
            chain,
            rate_mbps,
            delay_s,
            np.array([self._numbers[name] for name in nodes]),
            fixed(self._mix.shown_cpus(nodes)),
            way_fields(nodes, self._clouds.__contains__, conditions, time_s),
        )

    def _refresh(self, time_s: float) -> None:
        conditions = self._conditions
        stale = conditions.has_traces and not 0 <= time_s - self._refreshed_s < _TRACES_HOLD_S
        if stale or self._version != conditions.version:
            self._version, self._refreshed_s = conditions.version, time_s
            self._relays[:, :-1] = np.nan
            self._offers.clear()

    def _relay(self, cell: int, home: int, time_s: float) -> tuple[float, float]:
        path = self._conditions.topology.path(self._cells[cell], self._cells[home])
        if path is None:
            return 0.0, _UNREACHABLE_DELAY_S
        hops = self._conditions.hops(path, time_s)
        return sum(8e-6 / hop.rate_mbps for hop in hops), sum(hop.delay_s for hop in hops)
