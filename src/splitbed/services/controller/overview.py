"""The run as the control API, the console and Prometheus see it."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from splitbed.services.base.settings import UnitSpec, fixed_units
from splitbed.services.controller.agents import Agents
from splitbed.services.controller.lifecycle import Lifecycle
from splitbed.services.controller.migrations import Migrations
from splitbed.services.controller.situation import Situation
from splitbed.services.status import ServiceStatus, Status, UnitStatus
from splitbed.services.transport.messages import Load

_RECENT_TASKS = 300


class Overview(Collector):
    def __init__(
        self, situation: Situation, agents: Agents, migrations: Migrations, lifecycle: Lifecycle
    ) -> None:
        self._situation, self._agents = situation, agents
        self._migrations, self._lifecycle = migrations, lifecycle
        self._fixed = fixed_units(situation.scenario)
        self.recent: deque[tuple[float, float, str]] = deque(maxlen=_RECENT_TASKS)
        self._peak_shares: dict[str, float] = {}
        REGISTRY.register(self)

    def note_load(self, load: Load) -> None:
        self._peak_shares[load.node] = max(load.share, self._peak_shares.get(load.node, 0.0))

    def take_cpu_shares(self) -> dict[str, float]:
        peaks = self._peak_shares
        self._peak_shares = {node: load.share for node, load in self._situation.loads.items()}
        return peaks

    def wanted_services(self) -> list[UnitSpec]:
        return [UnitSpec(name, "service", node) for name, node in self._situation.memory.wanted.items()]

    def status(self) -> Status:
        situation, memory, progress = self._situation, self._situation.memory, self._lifecycle.progress
        settings, emulator = situation.unit.settings, situation.roll.last("ue")
        return Status(
            name=situation.scenario.name,
            runtime=settings.runtime,
            phase=situation.view.phase,
            time_s=situation.now_s(),
            duration_s=None if settings.endless else situation.scenario.duration_s,
            interrupted=situation.view.interrupted,
            submitted=progress.submitted,
            completed=progress.completed,
            failed=progress.failed,
            recent=list(self.recent),
            agents=self._agents.statuses(),
            units=self._units(),
            services=self._services(),
            migrations_completed=memory.migrations_completed,
            migrations_failed=memory.migrations_failed,
            migrations=list(self._migrations.recent),
            moving=[(migration.source.node, migration.target) for migration in memory.migrations],
            events=list(situation.events),
            invalid_because=self._lifecycle.invalid_because(),
            gateway=emulator.address if emulator else None,
        )

    def map(self) -> dict[str, Any]:
        """Where everything is now."""
        situation, scenario, time_s = self._situation, self._situation.scenario, self._situation.now_s()
        positions, present = situation.motion.positions(time_s).tolist(), situation.motion.present(time_s)
        cells = [*situation.cells, None]
        return {
            "nodes": [
                node.model_dump()
                | {"down": node.name in situation.view.down, "tasks": situation.busy_tasks(node.name)}
                for node in scenario.nodes
            ],
            "links": [link.between for link in scenario.links],
            "link_faults": situation.view.link_faults,
            "ues": [
                {"ue": ue, "position_m": position, "cell": cells[situation.coverage.cell[ue]]}
                for ue, position in enumerate(positions)
                if present[ue]
            ],
            "clusters": [cluster._asdict() for cluster in situation.protocol.clusters()],
        }

    def scrape_targets(self) -> list[dict[str, Any]]:
        """In the form of Prometheus's HTTP service discovery."""
        return [
            {
                "targets": [f"{beat.health.host}:{beat.health.port}"],
                "labels": {"unit": beat.unit, "role": beat.role, "node": beat.node},
            }
            for beat in self._situation.roll.living()
        ]

    def describe(self) -> Iterator[GaugeMetricFamily]:
        return iter(())

    def collect(self) -> Iterator[GaugeMetricFamily]:
        hosted = GaugeMetricFamily("splitbed_service_ues", "UEs in each service", labels=["service", "edge"])
        for service in self._services():
            hosted.add_metric([service.id, service.node], len(service.ues))
        ready = GaugeMetricFamily(
            "splitbed_unit_ready", "Whether each lasting unit is ready", labels=["name"]
        )
        for unit in self._fixed:
            ready.add_metric([unit.name], self._situation.roll.is_ready(unit.name))
        valid = not self._lifecycle.invalid_because()
        yield from (
            hosted,
            ready,
            GaugeMetricFamily("splitbed_run_valid", "Whether the host keeps up", valid),
        )

    def _services(self) -> list[ServiceStatus]:
        situation = self._situation
        return [
            ServiceStatus(id_, situation.owners[ues[0]].node, ues)
            for id_, ues in situation.ues_by_service().items()
        ]

    def _units(self) -> list[UnitStatus]:
        roll = self._situation.roll
        if self._situation.unit.settings.supervised:
            services = self.wanted_services()
        else:
            services = [UnitSpec(beat.unit, "service", beat.node) for beat in roll.living("service")]
        statuses = []
        for unit in self._fixed + services:
            status = UnitStatus(
                unit.name, unit.role, unit.node, "ready" if roll.is_ready(unit.name) else "starting"
            )
            if roll.last(unit.name) and roll.is_silent(unit.name):
                status.state = "silent"
            statuses.append(status)
        return statuses
