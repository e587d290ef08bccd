"""A testbed's containers, as the supervisor sees them."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from splitbed.runtimes.docker.container import Container
from splitbed.runtimes.driver.cpu_quota import cpu_quota_us
from splitbed.runtimes.driver.supervisor import Host
from splitbed.scenario.model import Scenario
from splitbed.services.base.settings import UnitSpec

# Each update runs runc, which takes CPU from the testbed. So one worker is updated at a time.
_GRANT_EVERY_S = 1.0
_MEASURE_EVERY_S = 15.0


class Containers(Host):
    def __init__(self, scenario: Scenario, make: Callable[[UnitSpec], Container]) -> None:
        self._scenario, self._make = scenario, make
        self._containers: dict[str, Container] = {}
        self._removals: list[Future[None]] = []
        self._quotas_us: dict[UnitSpec, int | None] = {}
        """Of the workers, the one whose turn is next first."""
        self._peak_shares: dict[str, float] = {}
        self._granted_s = self._measured_s = time.monotonic()
        self._meter = ThreadPoolExecutor(1)
        self._memory_mb: float | None = None

    def __getitem__(self, name: str) -> Container:
        return self._containers[name]

    def observed(self) -> dict[str, bool]:
        return {name: container.running for name, container in self._containers.items()}

    def start(self, unit: UnitSpec) -> None:
        if unit.name not in self._containers:
            self._containers[unit.name] = self._make(unit)
            if unit.role == "worker":
                self._quotas_us[unit] = cpu_quota_us(self._scenario, unit)
        self._containers[unit.name].start()

    def remove(self, name: str) -> None:
        if container := self._containers.pop(name, None):
            self._removals = [removal for removal in self._removals if not removal.done()]
            self._removals.append(container.remove())

    def kill(self, name: str) -> None:
        if container := self._containers.get(name):
            container.kill()

    def pause(self, name: str) -> None:
        if container := self._containers.get(name):
            container.pause()

    def resume(self, name: str) -> None:
        if container := self._containers.get(name):
            container.resume()

    def log(self, name: str) -> str:
        return self._containers[name].log()

    def grant_cpu(self, shares: dict[str, float]) -> None:
        for node, share in shares.items():
            self._peak_shares[node] = max(share, self._peak_shares.get(node, 0.0))
        if time.monotonic() - self._granted_s < _GRANT_EVERY_S:
            return
        self._granted_s = time.monotonic()
        for worker in list(self._quotas_us):
            quota_us = cpu_quota_us(self._scenario, worker, self._peak_shares.pop(worker.node, 0.0))
            before_us = self._quotas_us.pop(worker)
            self._quotas_us[worker] = quota_us
            if quota_us is not None and quota_us != before_us:
                self._containers[worker.name].limit_cpu(quota_us)
                return

    def memory_mb(self) -> float | None:
        """The latest reading. Taking one is too slow to wait for."""
        if time.monotonic() - self._measured_s > _MEASURE_EVERY_S:
            self._measured_s = time.monotonic()
            self._meter.submit(self._measure, list(self._containers.values()))
        return self._memory_mb

    def _measure(self, containers: list[Container]) -> None:
        self._memory_mb = sum(container.memory_bytes() for container in containers) / 1e6 or None

    def close(self) -> None:
        self._meter.shutdown(cancel_futures=True)
        for name in reversed(list(self._containers)):
            self.remove(name)
        wait(self._removals)
