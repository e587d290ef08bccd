"""What a live runtime must provide."""

import pkgutil
import secrets
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from splitbed.runtimes.driver.client import ControlClient
from splitbed.runtimes.prepare import Prepared
from splitbed.scenario.model import Scenario

_TESTBEDS = {
    "local": "splitbed.runtimes.local.testbed:LocalTestbed",
    "docker": "splitbed.runtimes.docker.testbed:DockerTestbed",
    "k8s": "splitbed.runtimes.kubernetes.testbed:KubernetesTestbed",
}
LIVE_RUNTIMES = tuple(_TESTBEDS)


@dataclass(frozen=True)
class Options:
    context: str | None = None
    """The kube context to use."""
    endless: bool = False
    """Run until stopped, whatever duration_s says."""
    monitoring: bool = True
    """Start Prometheus too."""


class Testbed(ABC):
    """One run's units on one runtime. `close` is always called, however far `open` got."""

    __test__ = False

    def __init__(self, prepared: Prepared, options: Options, logs: Path) -> None:
        self.prepared, self.options, self.logs = prepared, options, logs
        self.id = secrets.token_hex(3)
        self.token = secrets.token_urlsafe(24)
        self.addresses: dict[str, str] = {}
        """What a user may open or send to, by name: Prometheus, Grafana, Gateway.

        For an add-on that could not start, the text says why.
        """

    @classmethod
    @abstractmethod
    def problems(cls, options: Options) -> list[str]:
        """What this host lacks for the runtime, each with its remedy."""

    @classmethod
    def scenario_problems(cls, scenario: Scenario) -> list[str]:
        """What keeps it from running this scenario, as far as that shows before anything is made."""
        return []

    @abstractmethod
    def open(self) -> ControlClient:
        """Start the units, and return a client for the controller, which may not answer yet."""

    @abstractmethod
    def supervise(self, client: ControlClient, started: bool) -> None:
        """Called about ten times a second. Raises `RunError` if the run cannot go on."""

    @abstractmethod
    def memory_mb(self) -> float | None:
        """What all units hold together now, if the runtime can tell."""

    @abstractmethod
    def close(self) -> None:
        """Leave each unit's log in `logs`, and nothing else behind."""


def testbed_class(runtime: str) -> type[Testbed]:
    return pkgutil.resolve_name(_TESTBEDS[runtime])
