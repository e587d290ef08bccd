"""The network as it is now: the scenario's links under the faults in force."""

from itertools import pairwise
from typing import NamedTuple

from splitbed.control.rules import LEAST_SHOWN_MBPS
from splitbed.scenario.model import Scenario
from splitbed.scenario.topology import Topology
from splitbed.scenario.traces.data import Traces
from splitbed.services.transport.messages import LinkFault, View
from splitbed.world.links import LinkRates


class Hop(NamedTuple):
    rate_mbps: float
    delay_s: float


class Conditions:
    def __init__(self, scenario: Scenario, traces: Traces) -> None:
        self._scenario = scenario
        self._rates = LinkRates(scenario, traces)
        self._index = {frozenset(link.between): index for index, link in enumerate(scenario.links)}
        self._faults: dict[frozenset[str], LinkFault] = {}
        self._missing: tuple[list[tuple[str, str]], list[str]] = [], []
        self.topology = Topology(scenario)

    def follow(self, view: View) -> None:
        self._faults = {frozenset(fault.between): fault for fault in view.link_faults if not fault.cut}
        missing = [fault.between for fault in view.link_faults if fault.cut], list(view.down)
        if missing != self._missing:
            self._missing, self.topology = missing, Topology(self._scenario, *missing)

    def steady_rate_mbps(self, a: str, b: str) -> float | None:
        """None if the link follows a trace or is not limited."""
        fault = self._faults.get(frozenset((a, b)))
        return (fault and fault.rate_mbps) or self.topology.link(a, b).rate_mbps

    def delay_s(self, a: str, b: str) -> float:
        fault = self._faults.get(frozenset((a, b)))
        if fault is not None and fault.delay_ms is not None:
            return fault.delay_ms / 1e3
        return self.topology.link(a, b).delay_ms / 1e3

    def serialised_s(self, a: str, b: str, start_s: float, size_bytes: int) -> float:
        if rate_mbps := self.steady_rate_mbps(a, b):
            return start_s + size_bytes * 8e-6 / rate_mbps
        return self._rates.finish_s(self._index[frozenset((a, b))], start_s, size_bytes)

    def hop(self, a: str, b: str, time_s: float) -> Hop:
        rate_mbps = self.steady_rate_mbps(a, b) or self._rates.rate_mbps(
            self._index[frozenset((a, b))], time_s
        )
        return Hop(max(rate_mbps, LEAST_SHOWN_MBPS), self.delay_s(a, b))

    def hops(self, path: list[str], time_s: float) -> list[Hop]:
        return [self.hop(a, b, time_s) for a, b in pairwise(path)]
