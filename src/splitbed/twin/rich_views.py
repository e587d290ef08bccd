"""Views that also show the network: the paths behind the edge, backlogs and copy times."""

from typing import Any

import numpy as np
from gymnasium import spaces

from splitbed.control.api import (
    MigrationObservation,
    OffloadDecision,
    OffloadObservation,
    PartitionObservation,
)
from splitbed.control.network_state import NetworkState, Routes
from splitbed.scenario.model import Scenario
from splitbed.twin.views import (
    Features,
    MigrationView,
    PartitionView,
    batch_amounts,
    squashed,
    unit_box,
    whole_model_s,
)
from splitbed.world.mix import Mix
from splitbed.world.profile import Profile


class RichPartitionView(PartitionView):
    """Adds to each UE's row the quickest other server and the quickest cloud behind its service's node."""

    def __init__(self, scenario: Scenario, profile: Profile) -> None:
        super().__init__(scenario, profile)
        self._routes = Routes(scenario, Mix(scenario, profile))
        self.ue_observation_space = unit_box(17)
        self.observation_space = unit_box(scenario.ue_count, 17)

    def encode(self, seen: PartitionObservation) -> Features:
        behind = np.full((len(seen.cell), 6), np.inf)
        behind[:, ::3] = 0
        if seen.network is not None:
            for home, workload in set(zip(seen.home.tolist(), seen.workload.tolist(), strict=True)):
                ues = (seen.home == home) & (seen.workload == workload)
                behind[ues] = self._behind(seen.network, home, workload)
        behind[:, [1, 2, 4, 5]] *= seen.cpus[:, None]
        return np.concatenate([super().encode(seen), squashed(behind)], axis=1)

    def _behind(self, network: NetworkState, home: int, workload: int) -> list[float]:
        reach, amounts = self._routes.reach(network, home, workload), []
        travel = (reach.s_per_byte * self._input_bytes[workload] + 2 * reach.delay_s) / self._local_s[
            workload
        ]
        compute = (1 + reach.busy_tasks) / reach.cpus
        for kind in (~reach.is_cloud, reach.is_cloud):
            if len(places := 1 + np.flatnonzero(kind[1:])):
                best = places[(travel + compute)[places].argmin()]
                amounts += [1.0, travel[best], compute[best]]
            else:
                amounts += [0.0, np.inf, np.inf]
        return amounts


class RichOffloadView:
    """The batch, then each node of the scenario. The action is a second cut, a server and a cloud.

    Servers are the nodes that are no cloud. One out of reach counts as the edge node, and a cloud out of
    reach as the first in reach. Without any, the server runs all layers. Tasks take equal shares.
    """

    def __init__(self, scenario: Scenario, profile: Profile) -> None:
        self._profile = profile
        self._numbers = {node.name: number for number, node in enumerate(scenario.nodes)}
        self._servers = [node.name for node in scenario.nodes if node.role != "cloud"]
        self._clouds = [node.name for node in scenario.nodes if node.role == "cloud"]
        choices = [profile.last_cuts.max() + 1, len(self._servers), max(len(self._clouds), 1)]
        self.action_space = spaces.MultiDiscrete(choices)
        self.observation_space = unit_box(5 + 6 * len(self._numbers))

    def encode(self, seen: OffloadObservation) -> Features:
        profile, reach = self._profile.workloads[seen.workload], seen.reach
        unit_s = whole_model_s(profile)
        size_bytes, work_s = profile.cuts[seen.first_cut].bytes, profile.work_s(seen.first_cut, profile.last)
        batch = [*batch_amounts(seen, profile), seen.workload]
        in_reach = [
            np.ones(len(reach.nodes)),
            np.arange(len(reach.nodes)) == 0,
            reach.cpus,
            reach.busy_tasks,
            (1 + reach.busy_tasks) / reach.cpus * work_s / unit_s,
            (reach.s_per_byte * size_bytes + 2 * reach.delay_s) / unit_s,
        ]
        nodes = np.zeros((len(self._numbers), len(in_reach)))
        nodes[[self._numbers[name] for name in reach.nodes]] = np.transpose(in_reach)
        return squashed(np.concatenate([batch, nodes.ravel()]))

    def decode(self, action: Any, seen: OffloadObservation) -> OffloadDecision:
        cut, server, cloud = map(int, action)
        reach, last = seen.reach, self._profile.workloads[seen.workload].last
        node = self._servers[server] if self._servers[server] in reach.nodes else 0
        if not len(clouds := reach.clouds):
            return OffloadDecision(last, node)
        chosen = self._clouds[cloud] if self._clouds[cloud] in reach.nodes else clouds.item(0)
        return OffloadDecision(min(max(cut, seen.first_cut), last), node, cloud=chosen)


class RichMigrationView(MigrationView):
    """Adds why the cluster is asked and the time left, and each cell's path, backlog and copy time."""

    def __init__(self, scenario: Scenario, profile: Profile) -> None:
        super().__init__(scenario, profile)
        self._duration_s = scenario.duration_s
        self._input_bytes = [max(each.cuts[0].bytes, 1) for each in profile.workloads]
        self.observation_space = unit_box(7 + 14 * len(self._range_m))

    def encode(self, seen: MigrationObservation) -> Features:
        plain = super().encode(seen)
        cluster = [seen.cause == "timer", seen.cause == "load", (self._duration_s - seen.time_s) / 30]
        earlier_m = seen.recent_positions_m[0] if seen.recent_positions_m else seen.position_m
        input_bytes = max(self._input_bytes[each] for each in seen.workloads or (0,))
        by_cell: list[Any] = [
            seen.relay_s_per_byte * input_bytes / self._unit_s,
            seen.backlog_s / self._unit_s,
            seen.copy_s / 5,
            [max(len(path) - 1, 0) for path in seen.paths or [()] * len(self._range_m)],
            np.hypot(*(self._sites_m - earlier_m).T) / self._range_m,
        ]
        cells = np.concatenate([plain[4:].reshape(-1, 9), squashed(np.transpose(by_cell))], axis=1)
        return np.concatenate([plain[:4], squashed(cluster), cells.ravel()])
