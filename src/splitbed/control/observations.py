"""What the partition and offload agents are shown. The cluster protocol builds the migration agent's."""

from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any

import numpy as np

from splitbed.control.api import Floats, Ints, OffloadObservation, PartitionObservation
from splitbed.control.network import Conditions
from splitbed.scenario.model import Scenario
from splitbed.world.coverage import Coverage
from splitbed.world.mix import Mix

_UNREACHABLE_DELAY_S = 10.0
"""What an agent is shown for a service that its UE's cell cannot reach."""


def heard_cell(coverage: Coverage, cell: Ints) -> tuple[Floats, Floats]:
    """Each UE's distance and gain to its cell, or to the nearest one if it has none."""
    if cell.min() < 0:
        cell = np.where(cell >= 0, cell, coverage.distance_m.argmin(axis=1))
    heard = np.arange(0, coverage.gain.size, coverage.gain.shape[1]) + cell
    return coverage.distance_m.take(heard), coverage.gain.take(heard)


class Observer:
    def __init__(self, scenario: Scenario, mix: Mix, conditions: Conditions) -> None:
        self._mix, self._conditions = mix, conditions
        self._cells = [edge.name for edge in scenario.edges]
        self._cell_cpus = mix.shown_cpus(self._cells)
        self._clouds = {node.name for node in scenario.nodes if node.role == "cloud"}
        self._version = -1
        # By a UE's cell and its service's: seconds a byte, and delay. NaN until asked for.
        # The last row serves the -1 of a UE without a cell.
        self._relays = np.zeros((2, len(self._cells) + 1, len(self._cells)))
        self._chains: dict[str, list[str]] = {}
        self._paths: dict[tuple[str, ...], tuple[Floats, Floats, Floats]] = {}

    def partition(self, ues: Mapping[str, Any], home: Ints, busy_tasks: Ints) -> PartitionObservation:
        """`ues` has the fields that UEs know themselves. `busy_tasks` is at each UE's `home` cell."""
        self._refresh()
        cell = ues["cell"]
        pairs, table = cell * len(self._cells) + home, self._relays.reshape(2, -1)
        relays = table.take(pairs, axis=1)
        if (unknown := np.isnan(relays[0])).any():
            for pair in set(zip(cell[unknown].tolist(), home[unknown].tolist(), strict=True)):
                self._relays[:, *pair] = self._relay(*pair, float(np.max(ues["time_s"])))
            relays = table.take(pairs, axis=1)
        cpus, workload = np.empty(cell.shape), np.empty_like(home)
        cpus[:], workload[:] = self._mix.ue_cpus, self._mix.of_ue
        return PartitionObservation(
            **ues,
            cpus=cpus,
            workload=workload,
            home=home.copy(),
            edge_cpus=self._cell_cpus[workload, home],
            edge_tasks=busy_tasks,
            relay_s_per_byte=relays[0],
            relay_delay_s=relays[1],
        )

    def offload(
        self,
        node: str,
        workload: int,
        first_cut: int,
        batch_size: int,
        time_s: float,
        is_ready: Callable[[str], bool],
        busy_tasks: Callable[[str], int],
    ) -> OffloadObservation:
        """The chain ends before the first node whose worker is not ready."""
        self._refresh()
        if node not in self._chains:
            self._chains[node] = self._conditions.topology.chain(node)[1:]
        chain = (node, *takewhile(lambda other: is_ready(f"worker-{other}"), self._chains[node]))
        if chain not in self._paths:
            rate_mbps, delay_s = np.array(self._conditions.hops(list(chain), time_s)).reshape(-1, 2).T
            self._paths[chain] = self._mix.shown_cpus(chain), rate_mbps, delay_s
        cpus, rate_mbps, delay_s = self._paths[chain]
        return OffloadObservation(
            time_s=time_s,
            first_cut=first_cut,
            batch_size=batch_size,
            chain=chain,
            has_cloud=chain[-1] in self._clouds,
            cpus=cpus[workload].copy(),
            busy_tasks=np.array([busy_tasks(name) for name in chain]),
            rate_mbps=rate_mbps.copy(),
            delay_s=delay_s.copy(),
            workload=workload,
        )

    def _refresh(self) -> None:
        conditions = self._conditions
        if self._version != conditions.version:
            self._chains.clear()
        if self._version != conditions.version or conditions.has_traces:
            self._version = conditions.version
            self._relays[:, :-1] = np.nan
            self._paths.clear()

    def _relay(self, cell: int, home: int, time_s: float) -> tuple[float, float]:
        path = self._conditions.topology.path(self._cells[cell], self._cells[home])
        if path is None:
            return 0.0, _UNREACHABLE_DELAY_S
        hops = self._conditions.hops(path, time_s)
        return sum(8e-6 / hop.rate_mbps for hop in hops), sum(hop.delay_s for hop in hops)
