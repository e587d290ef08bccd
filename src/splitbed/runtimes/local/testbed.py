"""The `local` runtime: each unit is a process on loopback. It needs no Docker and no root."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import yaml

from splitbed.runtimes.driver.bundling import write_bundle
from splitbed.runtimes.driver.client import ControlClient
from splitbed.runtimes.driver.servers import REDIS_OPTIONS, prometheus_config
from splitbed.runtimes.driver.supervisor import Host, Supervisor
from splitbed.runtimes.driver.testbed import Options, Testbed
from splitbed.services.base.settings import ONE_THREAD, UnitSpec, fixed_units

_LOOPBACK = "127.0.0.1"
# Below those that the kernel hands out, which another unit could be given before the owner has started.
_PORTS = range(20_000, 30_000)


def find_program(name: str) -> str | None:
    """A conda environment keeps its programs beside Python, whether or not it is activated."""
    return shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))


def free_ports(count: int) -> list[int]:
    ports: set[int] = set()
    while len(ports) < count:
        with contextlib.suppress(OSError), socket.create_server((_LOOPBACK, secrets.choice(_PORTS))) as probe:
            ports.add(probe.getsockname()[1])
    return list(ports)


class Processes(Host):
    """All units share a process group, which Ctrl-C does not reach.

    Its leader waits on a pipe from this process and then kills the group, so nothing survives even SIGKILL.
    """

    def __init__(self, work: Path, logs: Path) -> None:
        self.environment: dict[str, str] = {}
        self.commands: dict[str, list[str]] = {}
        self.api_ports: dict[str, int] = {}
        self._logs = logs
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        # The group may hold a stopped process when it is orphaned, which makes the kernel send SIGHUP.
        guard = 'trap "" HUP; read _; rm -rf -- "$0"; kill -KILL 0'
        self._leader = subprocess.Popen(["sh", "-c", guard, work], stdin=subprocess.PIPE, process_group=0)

    def observed(self) -> dict[str, bool]:
        return {name: process.poll() is None for name, process in self._processes.items()}

    def start(self, unit: UnitSpec) -> None:
        # -P keeps files in the working directory from hiding the modules that units import.
        command = self.commands.get(unit.role) or [sys.executable, "-P", "-m", "splitbed.services", unit.role]
        port = {"SPLITBED_API_PORT": str(self.api_ports.get(unit.role, 0))}
        with (self._logs / f"{unit.name}.log").open("ab") as log:
            self._processes[unit.name] = subprocess.Popen(
                command,
                env=os.environ | self.environment | unit.environment | port,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._leader.pid,
            )

    def remove(self, name: str) -> None:
        self.kill(name)
        self._processes.pop(name, None)

    def kill(self, name: str) -> None:
        if process := self._processes.get(name):
            process.kill()
            process.wait()

    def pause(self, name: str) -> None:
        if process := self._processes.get(name):
            process.send_signal(signal.SIGSTOP)

    def resume(self, name: str) -> None:
        if process := self._processes.get(name):
            process.send_signal(signal.SIGCONT)

    def log(self, name: str) -> str:
        return (self._logs / f"{name}.log").read_text(errors="replace")

    def grant_cpu(self, shares: dict[str, float]) -> None:
        """Processes have no CPU limit to change."""

    def memory_mb(self) -> float:
        """Resident sets, so pages that processes share count once for each."""
        total_bytes = psutil.Process().memory_info().rss
        for process in self._processes.values():
            with contextlib.suppress(psutil.Error):
                total_bytes += psutil.Process(process.pid).memory_info().rss
        return total_bytes / 1e6

    def close(self) -> None:
        for name in reversed(list(self._processes)):
            self.remove(name)
        self._leader.communicate()


class LocalTestbed(Testbed):
    _processes: Processes | None = None

    @classmethod
    def problems(cls, options: Options) -> list[str]:
        if sys.platform != "linux":
            return ["the local runtime needs Linux's timers. Use --runtime docker or --runtime twin."]
        if find_program("redis-server"):
            return []
        return ["redis-server is not installed. Use your package manager, or `make setup` in a checkout."]

    def open(self) -> ControlClient:
        work = Path(tempfile.mkdtemp(prefix="splitbed-"))
        self._processes = processes = Processes(work, self.logs)
        write_bundle(self.prepared, work / "bundle")
        redis_port, api_port, gateway_port, prometheus_port = free_ports(4)
        password = secrets.token_hex(24)
        processes.api_ports = {"controller": api_port, "ue": gateway_port}
        processes.environment = ONE_THREAD | {
            "SPLITBED_RUNTIME": "local",
            "SPLITBED_BUNDLE": str(work / "bundle"),
            "SPLITBED_REDIS_HOST": _LOOPBACK,
            "SPLITBED_REDIS_PORT": str(redis_port),
            "SPLITBED_REDIS_PASSWORD": password,
            "SPLITBED_TOKEN": self.token,
            "SPLITBED_ENDLESS": str(int(self.options.endless)),
            "TMPDIR": str(work),
        }
        # In a file, because anyone can read a command line.
        (work / "redis.conf").write_text(f"requirepass {password}\nbind {_LOOPBACK}\nport {redis_port}\n")
        redis = [str(find_program("redis-server")), str(work / "redis.conf"), "--dir", str(work)]
        processes.commands["redis"] = [*redis, *REDIS_OPTIONS]
        units = [UnitSpec("redis", "redis"), *fixed_units(self.prepared.scenario)]
        self.addresses["Gateway"] = f"http://{_LOOPBACK}:{gateway_port}"
        if self.options.monitoring and (prometheus := find_program("prometheus")):
            (work / "prometheus.yml").write_text(yaml.safe_dump(prometheus_config(f"{_LOOPBACK}:{api_port}")))
            processes.commands["prometheus"] = [
                prometheus,
                f"--config.file={work / 'prometheus.yml'}",
                f"--storage.tsdb.path={work / 'prometheus'}",
                f"--web.listen-address={_LOOPBACK}:{prometheus_port}",
                "--log.level=warn",
            ]
            units.append(UnitSpec("prometheus", "prometheus"))
            self.addresses["Prometheus"] = f"http://{_LOOPBACK}:{prometheus_port}"
        self._supervisor = Supervisor(processes, units)
        return ControlClient(f"http://{_LOOPBACK}:{api_port}", self.token)

    def supervise(self, client: ControlClient, started: bool) -> None:
        self._supervisor.tick(client, started)

    def memory_mb(self) -> float | None:
        return self._processes.memory_mb() if self._processes else None

    def close(self) -> None:
        if self._processes:
            self._processes.close()
