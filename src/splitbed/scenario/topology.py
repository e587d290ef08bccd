"""Routes through a scenario's graph of nodes."""

from collections.abc import Collection
from itertools import pairwise

import networkx as nx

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
        self._graph = nx.Graph()
        self._graph.add_nodes_from(node.name for node in scenario.nodes)
        for link in scenario.links:
            self._graph.add_edge(*link.between, weight=link.delay_ms + _HOP_COST_MS)
        self._graph.remove_edges_from(cut)
        self._graph.remove_edges_from(list(self._graph.edges(down)))
        self._searched: dict[str, tuple[dict[str, float], dict[str, list[str]]]] = {}

    def _from(self, source: str) -> tuple[dict[str, float], dict[str, list[str]]]:
        if source not in self._searched:
            self._searched[source] = nx.single_source_dijkstra(self._graph, source)
        return self._searched[source]

    def path(self, source: str, target: str) -> list[str] | None:
        """The nodes from source to target, both included, or None if there is no way."""
        return self._from(source)[1].get(target)

    def reachable(self, source: str) -> list[str]:
        """Nearest first, itself included."""
        return list(self._from(source)[0])

    def link(self, a: str, b: str) -> Link:
        return self._links[frozenset((a, b))]

    def links_along(self, path: list[str]) -> list[Link]:
        return [self.link(a, b) for a, b in pairwise(path)]

    def chain(self, edge: str) -> list[str]:
        """The path from an edge node to its nearest cloud, or the node alone if it reaches none."""
        delays, paths = self._from(edge)
        clouds = [cloud for cloud in self._clouds if cloud in paths]
        return paths[min(clouds, key=delays.__getitem__)] if clouds else [edge]
