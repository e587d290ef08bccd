"""The `docker` runtime: each unit is a container, on a network of the testbed's own."""

import contextlib
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from docker.types import LogConfig, Mount

from splitbed.errors import RunError
from splitbed.runtimes.docker import confinement, daemon
from splitbed.runtimes.docker.container import Container
from splitbed.runtimes.docker.host import Containers
from splitbed.runtimes.docker.source import check_source
from splitbed.runtimes.driver import blueprint as plan
from splitbed.runtimes.driver.bundling import write_bundle
from splitbed.runtimes.driver.client import ControlClient
from splitbed.runtimes.driver.cpu_quota import CPU_PERIOD_US, cpu_quota_us
from splitbed.runtimes.driver.machine import LOOPBACK, free_ports
from splitbed.runtimes.driver.servers import write_settings
from splitbed.runtimes.driver.supervisor import Supervisor
from splitbed.runtimes.driver.testbed import Options, Testbed
from splitbed.runtimes.prepare import Prepared
from splitbed.services.base.settings import UnitSpec, fixed_units

_PUBLISHED = ("controller", "ue", "prometheus")
_VOLUMES = (plan.BUNDLE, plan.SECRETS, plan.DATA)


class DockerTestbed(Testbed):
    def __init__(self, prepared: Prepared, options: Options, logs: Path) -> None:
        super().__init__(prepared, options, logs)
        self._prefix = f"splitbed-{self.id}"
        self._containers = Containers(prepared.scenario, self._container)
        self._undo = contextlib.ExitStack()

    @classmethod
    def problems(cls, options: Options) -> list[str]:
        return daemon.problems()

    def open(self) -> ControlClient:
        self._site = plan.Site("docker", str(int(self.options.endless)), agent_limits=plan.agent_limits())
        try:
            self._api = self._undo.enter_context(daemon.connect())
            daemon.remove_abandoned(self._api)
            self._lease = daemon.Lease(self.id)
            self._undo.callback(self._remove)
            self._api.create_network(self._prefix, labels=self._lease.labels)
            self._fill_volumes()
        except daemon.FAILURES as error:
            raise RunError(f"Docker could not set the testbed up: {error}") from error
        # Docker's own choice of port would change when a container restarts.
        self._ports = dict(zip(_PUBLISHED, free_ports(len(_PUBLISHED)), strict=True))
        urls = {role: f"http://{LOOPBACK}:{port}" for role, port in self._ports.items()}
        units = [UnitSpec("redis", "redis"), *fixed_units(self.prepared.scenario)]
        self.addresses["Gateway"] = urls["ue"]
        if self.options.monitoring:
            units.append(UnitSpec("prometheus", "prometheus"))
            self.addresses["Prometheus"] = urls["prometheus"]
        self._supervisor = Supervisor(self._containers, units)
        return ControlClient(urls["controller"], self.token)

    def supervise(self, client: ControlClient, started: bool) -> None:
        self._supervisor.tick(client, started)

    def memory_mb(self) -> float | None:
        return self._containers.memory_mb()

    def close(self) -> None:
        self._undo.close()

    def _remove(self) -> None:
        self._containers.close()
        self._lease.end(removed=daemon.remove_testbed(self._api, self.id))

    def _fill_volumes(self) -> None:
        """Through a container that never runs. A bind mount fails where the daemon cannot see our files."""
        for volume in _VOLUMES:
            self._api.create_volume(f"{self._prefix}-{volume}", labels=self._lease.labels)
        mounts = [Mount(f"/{volume}", f"{self._prefix}-{volume}") for volume in _VOLUMES]
        loader = self._api.create_container(
            daemon.image_for("loader"),
            name=f"{self._prefix}-loader",
            labels=self._lease.labels,
            host_config=self._api.create_host_config(mounts=mounts, network_mode="none"),
        )
        check_source(self._api, loader["Id"])
        with tempfile.TemporaryDirectory(prefix="splitbed-") as root, tempfile.TemporaryFile() as archive:
            write_bundle(self.prepared, Path(root, plan.BUNDLE), Path("/", plan.BUNDLE))
            write_settings(self._site, Path(root), self.token)
            with tarfile.open(fileobj=archive, mode="w") as tar:
                for folder in Path(root).iterdir():
                    tar.add(folder, folder.name, filter=_owned_by_units)
            archive.seek(0)
            self._api.put_archive(loader, "/", archive)
        self._api.remove_container(loader)

    def _container(self, unit: UnitSpec) -> Container:
        name = f"{self._prefix}-{unit.name}"
        return Container(self._api, name, self._settings(unit), self.logs / f"{unit.name}.log")

    def _settings(self, unit: UnitSpec) -> dict[str, Any]:
        blueprint, api = plan.blueprint(self._site, unit.role), self._api
        quota_us, limits = cpu_quota_us(self.prepared.scenario, unit), blueprint.limits
        ports = {blueprint.port: (LOOPBACK, self._ports[unit.role])} if blueprint.port else {}
        host_config = api.create_host_config(
            network_mode=self._prefix,
            dns=[confinement.NAME_SERVER],
            port_bindings=ports,
            # Without no_copy, another Redis image would give the empty data volume to its own user.
            mounts=[
                Mount(f"/{volume}", f"{self._prefix}-{volume}", read_only=not writable, no_copy=True)
                for volume, writable in blueprint.volumes.items()
            ],
            cap_drop=["ALL"],
            cap_add=blueprint.capabilities,
            security_opt=confinement.security_options(blueprint),
            cpu_period=quota_us and CPU_PERIOD_US,
            cpu_quota=quota_us,
            mem_limit=limits and limits.memory_mib * 2**20,
            memswap_limit=limits and limits.memory_mib * 2**20,
            pids_limit=limits and limits.threads,
            log_config=LogConfig(type="json-file", config=confinement.LOG_LIMITS),
        )
        about = {"splitbed.unit": unit.name, "splitbed.role": unit.role, "splitbed.node": unit.node}
        return {
            "image": daemon.image_for(unit.role),
            "entrypoint": blueprint.command[:1],
            "command": blueprint.command[1:],
            "environment": blueprint.environment and blueprint.environment | unit.environment,
            "user": confinement.USER,
            "labels": self._lease.labels | about,
            "ports": list(ports),
            "host_config": host_config,
            "networking_config": api.create_networking_config(
                {self._prefix: api.create_endpoint_config(aliases=[unit.name])}
            ),
            "use_config_proxy": False,
        }


def _owned_by_units(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = plan.USER_ID
    member.uname = member.gname = ""
    return member
