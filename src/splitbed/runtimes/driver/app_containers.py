"""What every runtime does alike for the container of `service.image` that stands beside each service."""

import time
from collections.abc import Callable

from splitbed.runtimes.driver.blueprint import APP_MEMORY_VARIABLE, APP_USER_ID, HEALTH_PORT
from splitbed.runtimes.driver.supervisor import Host
from splitbed.scenario.model import Service
from splitbed.services.base.settings import UnitSpec

# A service whose app has crashed first fails the task that did it, or that would crash the next app too.
_OUTLIVES_S = 1.0
_LOG_LINES = 10


def port_problems(service: Service) -> list[str]:
    """Where an app shares its service's network."""
    if service.image and service.port == HEALTH_PORT:
        return [f"service.port: the service beside the image listens on {HEALTH_PORT}; choose another port"]
    return []


def app_stopped(service: Service, log: str) -> str:
    last_lines = "\n".join(log.strip().splitlines()[-_LOG_LINES:]) or "(nothing)"
    return (
        f"{service.image} stopped, after saying:\n{last_lines}\nIt must keep serving port {service.port}, as "
        f"user {APP_USER_ID} with no capabilities and within {APP_MEMORY_VARIABLE}."
    )


class WithApps(Host):
    """Makes one unit of a service and its app, which `apps` knows by the service's name."""

    def __init__(
        self, units: Host, apps: Host, service: Service, monotonic_s: Callable[[], float] = time.monotonic
    ) -> None:
        self._units, self._apps, self._service, self._monotonic_s = units, apps, service, monotonic_s
        self._alone_since_s: dict[str, float] = {}
        self._app_ended_first: set[str] = set()

    def observed(self) -> dict[str, bool]:
        """A pair runs until both have ended, so that neither half is ever started beside an old one."""
        units, apps, now_s = self._units.observed(), self._apps.observed(), self._monotonic_s()
        halved = [name for name, running in apps.items() if running != units[name]]
        self._alone_since_s = {name: self._alone_since_s.get(name, now_s) for name in halved}
        for name in halved:
            if now_s - self._alone_since_s[name] > _OUTLIVES_S:
                self._alone_since_s[name] = now_s
                if units[name]:
                    self._app_ended_first.add(name)
                self.kill(name)
        return units | dict.fromkeys(halved, True)

    def start(self, unit: UnitSpec) -> None:
        self._app_ended_first.discard(unit.name)
        self._units.start(unit)
        if unit.role == "service":
            self._apps.start(unit)

    def remove(self, name: str) -> None:
        self._units.remove(name)
        self._apps.remove(name)

    def kill(self, name: str) -> None:
        """As in a pause, the service goes first, so that it never takes a fault for its app's failure."""
        self._units.kill(name)
        self._apps.kill(name)

    def pause(self, name: str) -> None:
        self._units.pause(name)
        self._apps.pause(name)

    def resume(self, name: str) -> None:
        self._units.resume(name)
        self._apps.resume(name)

    def log(self, name: str) -> str:
        if name in self._app_ended_first:
            return app_stopped(self._service, self._apps.log(name))
        return self._units.log(name)

    def grant_cpu(self, shares: dict[str, float]) -> None:
        self._units.grant_cpu(shares)
