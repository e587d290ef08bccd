"""The state that the controller's parts share."""

import asyncio
from collections import deque

import numpy as np

from splitbed.control.clusters import ClusterProtocol
from splitbed.control.filler import context_sizes
from splitbed.results.records import EventRecord
from splitbed.scenario.traces import load_traces
from splitbed.services.base.unit import Unit
from splitbed.services.controller.memory import MEMORY_KEY, Memory
from splitbed.services.controller.roll import Roll
from splitbed.services.network.conditions import Conditions
from splitbed.services.transport.messages import EVERYONE, Load, Routes
from splitbed.services.transport.packets import Owner
from splitbed.world import draws
from splitbed.world.coverage import Coverage, starting_cells
from splitbed.world.mobility import Motion

_RECENT_EVENTS = 50


class Situation:
    def __init__(self, unit: Unit, memory: Memory, owners: dict[int, Owner]) -> None:
        scenario, traces = unit.scenario, load_traces(unit.scenario)
        self.unit, self.scenario, self.memory, self.owners = unit, scenario, memory, owners
        self.view = unit.view = memory.view
        unit.clock.origin_wall_s = self.view.origin_wall_s
        self.roll = Roll(unit.identity)
        self.loads: dict[str, Load] = {}
        self.events: deque[EventRecord] = deque(maxlen=_RECENT_EVENTS)
        self.wake = asyncio.Event()
        """Set to have the controller act now rather than at its next tick."""
        self.cells = [edge.name for edge in scenario.edges]
        self.cell_of = {name: cell for cell, name in enumerate(self.cells)}
        self.cpus = {node.name: node.cpus for node in scenario.nodes}
        self.conditions = Conditions(scenario, traces)
        self.conditions.follow(self.view)
        self.motion = Motion(scenario, traces)
        self.coverage = Coverage(scenario)
        self.move_ues(unit.clock.now_s())
        self.starting_cells = starting_cells(scenario, self.motion.positions(0.0)).tolist()
        self.context_bytes = context_sizes(scenario.service, self.starting_cells)
        rng = np.random.default_rng([scenario.seed, draws.REPORTS])
        self.protocol = ClusterProtocol(scenario, self.starting_cells, self.context_bytes, rng)
        if memory.protocol:
            self.protocol.restore(memory.protocol)

    def now_s(self) -> float:
        return self.unit.clock.now_s()

    def move_ues(self, time_s: float) -> None:
        down = [self.cell_of[node] for node in self.view.down if node in self.cell_of]
        self.coverage.update(self.motion.positions(time_s), self.motion.present(time_s), down)

    def busy_tasks(self, node: str) -> int:
        return self.loads[node].tasks if node in self.loads else 0

    def migrating_ues(self) -> set[int]:
        return {ue for migration in self.memory.migrations for ue in migration.owners}

    def ues_by_service(self) -> dict[str, list[int]]:
        services: dict[str, list[int]] = {}
        for ue, owner in sorted(self.owners.items()):
            services.setdefault(owner.service, []).append(ue)
        return services

    def log(self, kind: str, subject: str, detail: str = "") -> None:
        event = EventRecord(time_s=self.now_s(), kind=kind, subject=subject, detail=detail)
        self.events.append(event)
        self.unit.recorder.add(event)

    async def save(self) -> None:
        self.memory.protocol = self.protocol.snapshot()
        await self.unit.store.save(MEMORY_KEY, self.memory)

    def publish_view(self) -> None:
        self.unit.bus.send(EVERYONE, self.view)

    def publish_routes(self) -> None:
        disconnected = np.flatnonzero(self.protocol.disconnected(self.now_s())).tolist()
        migrations = [migration.id for migration in self.memory.migrations]
        self.unit.bus.send("ue", Routes(self.owners, migrations, disconnected))
