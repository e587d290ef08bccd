"""Under the `local` runtime, `service.image` runs in Docker, and each service reaches its own on loopback."""

import contextlib
from pathlib import Path

from splitbed.errors import RunError
from splitbed.runtimes.docker import app, daemon
from splitbed.runtimes.docker.container import Container
from splitbed.runtimes.docker.host import Containers
from splitbed.runtimes.driver.machine import free_ports
from splitbed.scenario.model import Scenario
from splitbed.services.base.settings import UnitSpec


class LocalApps:
    def __init__(self, scenario: Scenario, testbed_id: str, logs: Path, undo: contextlib.ExitStack) -> None:
        self._service, self._logs = scenario.service, logs
        self._image = app.image_id(self._service)
        self._ports: dict[str, int] = {}
        try:
            self._place = undo.enter_context(daemon.workspace(testbed_id))
        except daemon.FAILURES as error:
            raise RunError(f"Docker could not make a network for service.image: {error}") from error
        self.containers = undo.enter_context(contextlib.closing(Containers(scenario, self._container)))

    def environment(self, unit: UnitSpec) -> dict[str, str]:
        return {"SPLITBED_APP_PORT": str(self._port(unit))} if unit.role == "service" else {}

    def _port(self, unit: UnitSpec) -> int:
        if unit.name not in self._ports:
            # The port of an app that is starting, or is down for a moment, only seems free.
            taken = {self._ports[name] for name in self.containers.observed()}
            self._ports[unit.name] = min(set(free_ports(len(taken) + 1)) - taken)
        return self._ports[unit.name]

    def _container(self, unit: UnitSpec) -> Container:
        place, name = self._place, f"{unit.name}-app"
        settings = app.app_settings(place, self._service, self._image, host_port=self._port(unit))
        return Container(place.api, f"{place.name}-{name}", settings, self._logs / f"{name}.log")
