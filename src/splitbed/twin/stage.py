"""What the parts of one run share: its world in the kernel, its agenda and its log."""

import heapq
import math
from collections.abc import Callable
from itertools import count
from typing import Any

from splitbed.control.api import Ints
from splitbed.control.rules import SILENT_AFTER_S
from splitbed.results.records import EventRecord, Record
from splitbed.scenario.model import Scenario
from splitbed.twin.kernel import state
from splitbed.twin.overheads import Overheads
from splitbed.twin.routes import routes_of
from splitbed.twin.worlds import Worlds


class Stage:
    """`ues`, `nodes` and `links` map a field's name to its array, which may be written to."""

    def __init__(self, scenario: Scenario, engine: Worlds, overheads: Overheads) -> None:
        self.scenario = scenario
        self.overheads = overheads.in_scenario_time(scenario.time_scale)
        self.silence_s = SILENT_AFTER_S / scenario.time_scale
        self.engine = engine
        self.control = engine.control
        self.ues, self.nodes, self.links = (
            {name: column[0] for name, column in columns.items()}
            for columns in (engine.ues, engine.nodes, engine.links)
        )
        self.cell_nodes: Ints = engine.worlds.cell_nodes
        self.names = [node.name for node in scenario.nodes]
        self.routes = routes_of(scenario)
        cpu_0 = self.control["cpu_0"][0]
        self.busy_tasks: Ints = engine.line_lengths[0, cpu_0 : cpu_0 + len(self.names)]
        """On each node's CPU."""
        self.records: list[Record] = []
        """All but the tasks', until the run's driver takes them."""
        self._agenda: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()

    @property
    def now_s(self) -> float:
        return self.control["now_s"].item(0)

    def order(self, orders: Any) -> None:
        self.engine.order(0, orders)

    def log(self, kind: str, subject: str, detail: str = "") -> None:
        self.records.append(EventRecord(time_s=self.now_s, kind=kind, subject=subject, detail=detail))

    def after(self, delay_s: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._agenda, (self.now_s + delay_s, next(self._order), action))

    @property
    def next_action_s(self) -> float:
        return self._agenda[0][0] if self._agenda else math.inf

    def take_action(self) -> None:
        heapq.heappop(self._agenda)[2]()

    def post(self, token: int, source: int, target: int, size_bytes: float, piece_bytes: float) -> None:
        """Send bytes between two nodes. The kernel takes one such order each time it runs."""
        control = self.control
        control["post_token"][0], control["post_from"][0], control["post_to"][0] = token, source, target
        control["post_bytes"][0], control["post_piece_bytes"][0] = size_bytes, piece_bytes
        self.order(state.POST)

    def slowest_bps(self, source: int, target: int) -> float:
        """Of the links on the route between two nodes."""
        slowest_bps = math.inf
        while (link := self.routes.next_link[source, target]) >= 0:
            slowest_bps, source = min(slowest_bps, self.links["rate_bps"][link]), self.links["to"][link]
        return slowest_bps
