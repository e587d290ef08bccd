"""The network as it is now: the scenario's links under the faults in force, and the routes over them."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from splitbed.control.disruptions import Disruptions, LinkFault
from splitbed.scenario.model import Scenario
from splitbed.scenario.topology import Topology
from splitbed.scenario.traces.data import Traces
from splitbed.world.links import LinkRates

# A trace may stand at zero, and agents divide by the rates that they are shown.
_LEAST_SHOWN_MBPS = 0.01
# Nodes hear of a change at slightly different times, so a packet may still meet the routes before it.
_ROUTES_LINGER_S = 1.0


class Hop(NamedTuple):
    rate_mbps: float
    delay_s: float


@dataclass(frozen=True)
class _Graph:
    """Equal for scenarios with the same nodes and links, so that the episodes of a training share routes."""

    key: tuple[object, ...]
    scenario: Scenario = field(compare=False)


@lru_cache(maxsize=16)
def _topology(graph: _Graph, cut: frozenset[tuple[str, str]], down: frozenset[str]) -> Topology:
    return Topology(graph.scenario, cut, down)


class Conditions:
    def __init__(self, scenario: Scenario, traces: Traces) -> None:
        self._graph = _Graph((*scenario.nodes, *scenario.links), scenario)
        self._remember_s = scenario.give_up_s + _ROUTES_LINGER_S
        self.rates = LinkRates(scenario, traces)
        self.has_traces = any(link.trace for link in scenario.links)
        self._index = {
            ends: index
            for index, link in enumerate(scenario.links)
            for ends in (link.between, link.between[::-1])
        }
        self._links = scenario.links
        self._degraded: dict[int, LinkFault] = {}
        self._followed: tuple[list[LinkFault], list[str]] = [], []
        self.topology = _topology(self._graph, frozenset(), frozenset())
        self._earlier: list[tuple[float, Topology]] = []
        """Each with the time at which it was replaced."""
        self.version = 0
        """Rises with each change, for those who keep what they have worked out."""

    def follow(self, disruptions: Disruptions, now_s: float) -> bool:
        """Returns whether anything changed."""
        faults, down = disruptions.link_faults, disruptions.down
        if (faults, down) == self._followed:
            return False
        self._followed = list(faults), list(down)
        self._degraded = {self._index[fault.between]: fault for fault in faults if not fault.cut}
        self._earlier = [past for past in self._earlier if past[0] > now_s - self._remember_s]
        self._earlier.append((now_s, self.topology))
        self.topology = _topology(self._graph, frozenset(f.between for f in faults if f.cut), frozenset(down))
        self.version += 1
        return True

    def topologies_since(self, time_s: float) -> tuple[Topology, ...]:
        """All that a packet sent at that time may have been routed by, in order."""
        earlier = (topology for until_s, topology in self._earlier if until_s > time_s - _ROUTES_LINGER_S)
        return (*earlier, self.topology)

    def steady_rate_mbps(self, a: str, b: str) -> float | None:
        """None if the link follows a trace or is not limited."""
        index = self._index[a, b]
        fault = self._degraded.get(index)
        return (fault and fault.rate_mbps) or self._links[index].rate_mbps

    def delay_s(self, a: str, b: str) -> float:
        index = self._index[a, b]
        fault = self._degraded.get(index)
        if fault is not None and fault.delay_ms is not None:
            return fault.delay_ms / 1e3
        return self._links[index].delay_ms / 1e3

    def serialised_s(self, a: str, b: str, start_s: float, size_bytes: float) -> float:
        if rate_mbps := self.steady_rate_mbps(a, b):
            return start_s + size_bytes * 8e-6 / rate_mbps
        return self.rates.finish_s(self._index[a, b], start_s, size_bytes)

    def hop(self, a: str, b: str, time_s: float) -> Hop:
        rate_mbps = self.steady_rate_mbps(a, b) or self.rates.rate_mbps(self._index[a, b], time_s)
        return Hop(max(rate_mbps, _LEAST_SHOWN_MBPS), self.delay_s(a, b))

    def hops(self, path: list[str], time_s: float) -> list[Hop]:
        return [self.hop(a, b, time_s) for a, b in pairwise(path)]

    def path_delay_s(self, source: str, target: str) -> float:
        """One way. Infinite if there is no route."""
        path = self.topology.path(source, target)
        return math.inf if path is None else sum((self.delay_s(a, b) for a, b in pairwise(path)), 0.0)
