"""The `local` runtime: each unit is a process on loopback. It needs no Docker and no root."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from splitbed.runtimes.driver.blueprint import BUNDLE, DATA, Site, agent_limits, blueprint
from splitbed.runtimes.driver.bundling import write_bundle
from splitbed.runtimes.driver.client import ControlClient
from splitbed.runtimes.driver.machine import (
    LOOPBACK,
    allow_open_files,
    find_program,
    free_ports,
    program_problems,
)
from splitbed.runtimes.driver.servers import write_settings
from splitbed.runtimes.driver.supervisor import Supervisor
from splitbed.runtimes.driver.testbed import Options, Testbed
from splitbed.runtimes.local.host import Processes
from splitbed.services.base.settings import Role, UnitSpec, fixed_units

_LEAST_REDIS = (6, 2)
_LISTENERS: tuple[Role, ...] = ("redis", "controller", "ue", "prometheus")


class LocalTestbed(Testbed):
    _processes: Processes | None = None

    @classmethod
    def problems(cls, options: Options) -> list[str]:
        if sys.platform != "linux":
            return ["the local runtime needs Linux's timers. Use --runtime docker or --runtime twin."]
        remedy = "Get it from your package manager or from conda-forge, or use --runtime docker."
        return program_problems("redis-server", "--version", _LEAST_REDIS, remedy)

    def open(self) -> ControlClient:
        allow_open_files()
        site = Site(
            "local",
            endless=str(int(self.options.endless)),
            agent_limits=agent_limits(),
            root=Path(tempfile.mkdtemp(prefix="splitbed-")),
            python=sys.executable,
            bind_host=LOOPBACK,
            redis_host=LOOPBACK,
            ports=dict(zip(_LISTENERS, free_ports(len(_LISTENERS)), strict=True)),
            health_port=0,
            tc=False,
            cgroups=False,
        )
        self._processes = Processes(site.root, self.logs, partial(blueprint, site))
        write_bundle(self.prepared, site.root / BUNDLE)
        write_settings(site, site.root, self.token, LOOPBACK)
        (site.root / DATA).mkdir()
        urls = {role: f"http://{LOOPBACK}:{port}" for role, port in site.ports.items()}
        units = [UnitSpec("redis", "redis"), *fixed_units(self.prepared.scenario)]
        self.addresses["Gateway"] = urls["ue"]
        if self.options.monitoring and find_program("prometheus"):
            units.append(UnitSpec("prometheus", "prometheus"))
            self.addresses["Prometheus"] = urls["prometheus"]
        self._supervisor = Supervisor(self._processes, units)
        return ControlClient(urls["controller"], self.token)

    def supervise(self, client: ControlClient, started: bool) -> None:
        self._supervisor.tick(client, started)

    def memory_mb(self) -> float | None:
        return self._processes.memory_mb() if self._processes else None

    def close(self) -> None:
        if self._processes:
            self._processes.close()
