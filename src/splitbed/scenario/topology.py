"""Routes through a scenario's graph of nodes."""

from collections.abc import Collection
from heapq import heappop, heappush
from itertools import count, pairwise

from splitbed.scenario.model import Link, Scenario

# Makes the route with fewer hops win among routes of equal delay.
_HOP_COST_MS = 1e-3


class Topology:
    """Least-delay routes, leaving out the links in `cut` and the nodes in `down`."""

    def __init__(
        self, scenario: Scenario, cut: Collection[tuple[str, str]] = (), down: Collection[str] = ()
    ) -> None:
        self._clouds = [node.name for node in scenario.nodes if node.role == "cloud"]
        self._links = {frozenset(link.between): link for link in scenario.links}
        self._neighbours: dict[str, dict[str, float]] = {node.name: {} for node in scenario.nodes}
        gone = set(map(frozenset, cut))
        for ends, link in self._links.items():
            if ends not in gone and ends.isdisjoint(down):
                a, b = link.between
                self._neighbours[a][b] = self._neighbours[b][a] = link.delay_ms + _HOP_COST_MS
        self._searched: dict[str, tuple[dict[str, float], dict[str, list[str]]]] = {}

    def _from(self, source: str) -> tuple[dict[str, float], dict[str, list[str]]]:
        """Dijkstra's search. Importing networkx for it would take 20 MB in every unit."""
        if source not in self._searched:
            delays_ms, paths = self._searched[source] = dict[str, float](), dict[str, list[str]]()
            fringe, order = [(0.0, 0, [source])], count(1)
            while fringe:
                delay_ms, _, path = heappop(fringe)
                if path[-1] not in paths:
                    delays_ms[path[-1]], paths[path[-1]] = delay_ms, path
                    for node, hop_ms in self._neighbours[path[-1]].items():
                        if node not in paths:
                            heappush(fringe, (delay_ms + hop_ms, next(order), [*path, node]))
        return self._searched[source]

    def path(self, source: str, target: str) -> list[str] | None:
        """The nodes from source to target, both included, or None if there is no way."""
        return self._from(source)[1].get(target)

    def reachable(self, source: str) -> list[str]:
        """Nearest first, itself included."""
        return list(self._from(source)[0])

    def is_up(self, a: str, b: str) -> bool:
        return b in self._neighbours[a]

    def link(self, a: str, b: str) -> Link:
        return self._links[frozenset((a, b))]

    def links_along(self, path: list[str]) -> list[Link]:
        return [self.link(a, b) for a, b in pairwise(path)]

    def chain(self, edge: str) -> list[str]:
        """The path from an edge node to its nearest cloud, or the node alone if it reaches none."""
        delays, paths = self._from(edge)
        clouds = [cloud for cloud in self._clouds if cloud in paths]
        return paths[min(clouds, key=delays.__getitem__)] if clouds else [edge]
