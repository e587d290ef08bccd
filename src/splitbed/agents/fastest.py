"""The offload agent that looks beyond the chain."""

import functools
from collections import defaultdict
from itertools import pairwise

import numpy as np

from splitbed.control.api import Context, Floats, OffloadAgent, OffloadDecision, OffloadObservation
from splitbed.control.reach import Reach
from splitbed.world.profile import Profile


class FastestAgent(OffloadAgent):
    """Sends each task where it is predicted to end first: any node, any cloud, or a node and then a cloud.

    An observation does not show what is still on the links, so it remembers what it has sent itself.
    """

    handles_several_workloads = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._times = functools.lru_cache(256)(self._times_of)
        self._link_free_s: dict[tuple[str, ...], float] = defaultdict(float)
        self._arrivals_s: dict[str, list[float]] = defaultdict(list)

    def decide(self, observation: OffloadObservation) -> OffloadDecision:
        reach, first, now_s = observation.reach, observation.first_cut, observation.time_s
        profile = self.context.profile.workloads[observation.workload]
        if first == profile.last:
            return OffloadDecision(first)
        front_s, back_s = self._times(reach.nodes, observation.workload, first)
        size_bytes, tasks = profile.bytes[first:], reach.busy_tasks + self._on_their_way(reach, now_s)
        cuts, clouds, places = slice(None), slice(None), []
        for _ in range(observation.batch_size):
            costs_s = self._costs_s(reach, now_s, size_bytes, front_s, back_s, tasks)
            # The first task settles the batch's cut and cloud.
            allowed_s = np.full_like(costs_s, np.inf)
            allowed_s[clouds, :, cuts] = costs_s[clouds, :, cuts]
            number, place, cut = map(int, np.unravel_index(allowed_s.argmin(), allowed_s.shape))
            cuts, clouds = slice(cut, cut + 1), slice(number, number + 1)
            cloud = int(reach.clouds[number]) if first + cut < profile.last else None
            places.append(place)
            target = cloud if cut == 0 and cloud is not None else place
            tasks[target] += 1
            self._note_sent(reach, target, size_bytes[0], now_s)
            if cloud is not None and cut:
                tasks[cloud] += 1
                self._note_sent(reach, cloud, size_bytes[cut], now_s)
        return OffloadDecision(first + cut, np.array(places), cloud=cloud)

    def _costs_s(
        self, reach: Reach, now_s: float, size_bytes: Floats, front_s: Floats, back_s: Floats, tasks: Floats
    ) -> Floats:
        """[cloud, node, cut], from the first cut on. Without a cloud, one row."""
        queued_s = np.array([self._queued_s(path, now_s) for path in reach.paths])
        there_s = queued_s + size_bytes[0] * reach.s_per_byte + 2 * reach.delay_s
        # Tasks share a node, so one more is slowed by the others, and slows them as much.
        slowdown = (1 + 2 * tasks) / reach.cpus
        on_node_s = there_s[:, None] + front_s * slowdown[:, None]
        on_node_s[reach.is_cloud] = np.inf
        costs_s = np.full((max(len(reach.clouds), 1), *front_s.shape), np.inf)
        for number, cloud in enumerate(reach.clouds):
            # The result comes straight back from the cloud.
            onward_s = reach.cloud_delay_s[number] + reach.delay_s[cloud] - reach.delay_s + queued_s[cloud]
            sent_s = onward_s[:, None] + np.outer(reach.cloud_s_per_byte[number], size_bytes)
            costs_s[number] = on_node_s + sent_s + back_s[cloud] * slowdown[cloud]
            costs_s[number, 1:, 0] = np.inf
        costs_s[:, :, -1] = on_node_s[:, -1]
        return costs_s

    def _times_of(self, nodes: tuple[str, ...], workload: int, first: int) -> tuple[Floats, Floats]:
        """[node, cut]: the work up to each cut, and that from it to the end."""
        own: list[Profile] = [self.context.mix.as_shown(node, workload) for node in nodes]
        cuts = range(first, own[0].last + 1)
        front_s = np.array([[each.work_s(first, cut) * (cut > first) for cut in cuts] for each in own])
        return front_s, np.array([[each.work_s(cut, each.last) for cut in cuts] for each in own])

    def _on_their_way(self, reach: Reach, now_s: float) -> Floats:
        for node in list(self._arrivals_s):
            self._arrivals_s[node] = [at_s for at_s in self._arrivals_s[node] if at_s > now_s]
            if not self._arrivals_s[node]:
                del self._arrivals_s[node]
        return np.array([len(self._arrivals_s.get(node, ())) for node in reach.nodes], float)

    def _queued_s(self, path: tuple[str, ...], now_s: float) -> float:
        return max([now_s, *(self._link_free_s.get(link, 0.0) for link in pairwise(path))]) - now_s

    def _note_sent(self, reach: Reach, place: int, size_bytes: float, now_s: float) -> None:
        path, node = reach.paths[place], reach.nodes[place]
        way_s = self._queued_s(path, now_s) + size_bytes * reach.s_per_byte[place] + reach.delay_s[place]
        self._arrivals_s[node].append(now_s + way_s)
        # The path narrows at the link into the first of its nodes that is reached no faster.
        narrow = [
            reach.narrowest_mbps[reach.nodes.index(hop)] if hop in reach.nodes else np.inf for hop in path
        ]
        if (at := narrow.index(reach.narrowest_mbps[place])) > 0:
            link = path[at - 1 : at + 1]
            self._link_free_s[link] = max(self._link_free_s[link], now_s) + size_bytes * 8e-6 / narrow[at]
