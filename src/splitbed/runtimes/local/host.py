"""A testbed's processes, as the supervisor sees them."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from splitbed.runtimes.driver.blueprint import Blueprint
from splitbed.runtimes.driver.machine import find_program
from splitbed.runtimes.driver.orphans import signal_all
from splitbed.runtimes.driver.supervisor import Host
from splitbed.services.base.settings import Role, UnitSpec

# The group may hold a stopped process when it is orphaned, which makes the kernel send SIGHUP. If the pipe
# closes without a line, its owner was killed, and the watchdogs need a moment to end what their agents began.
_LEADER = """
trap "" HUP TERM
read _ || { kill -TERM 0; kill -CONT 0; sleep 2; }
rm -rf -- "$0"
kill -KILL 0
"""
# Finding a process's children means reading all of /proc.
_SEARCH_EVERY_S = 5.0


class Processes(Host):
    """All units share a process group, which Ctrl-C does not reach.

    Its leader waits on a pipe from this process, and then removes `work` and kills the group. So nothing
    survives even SIGKILL.
    """

    def __init__(self, work: Path, logs: Path, blueprint: Callable[[Role], Blueprint]) -> None:
        self._work, self._logs, self._blueprint = work, logs, blueprint
        self.more_environment: Callable[[UnitSpec], dict[str, str]] = lambda _: {}
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._watched: set[str] = set()
        """The units whose process is a watchdog."""
        self._agents: list[psutil.Process] = []
        self._searched_s = 0.0
        self._leader = subprocess.Popen(["sh", "-c", _LEADER, work], stdin=subprocess.PIPE, process_group=0)

    def observed(self) -> dict[str, bool]:
        return {name: process.poll() is None for name, process in self._processes.items()}

    def start(self, unit: UnitSpec) -> None:
        blueprint = self._blueprint(unit.role)
        if blueprint.limits:
            self._watched.add(unit.name)
        environment = blueprint.environment | unit.environment | self.more_environment(unit)
        with (self._logs / f"{unit.name}.log").open("ab") as log:
            self._processes[unit.name] = subprocess.Popen(
                blueprint.command,
                executable=find_program(blueprint.command[0]),
                env=os.environ | environment | {"TMPDIR": str(self._work)},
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
            for number in (signal.SIGTERM, signal.SIGCONT) if name in self._watched else (signal.SIGKILL,):
                process.send_signal(number)
            process.wait()

    def pause(self, name: str) -> None:
        self._signal(name, signal.SIGSTOP)

    def resume(self, name: str) -> None:
        self._signal(name, signal.SIGCONT)

    def log(self, name: str) -> str:
        return (self._logs / f"{name}.log").read_text(errors="replace")

    def grant_cpu(self, shares: dict[str, float]) -> None:
        """Processes have no CPU limit to change."""

    def memory_mb(self) -> float:
        """Resident sets, so pages that processes share count once for each."""
        if time.monotonic() - self._searched_s > _SEARCH_EVERY_S:
            self._searched_s = time.monotonic()
            self._agents = [child for name in self._watched for child in self._below_watchdog(name)]
        total_bytes = psutil.Process().memory_info().rss
        for pid in [unit.pid for unit in self._processes.values()] + [agent.pid for agent in self._agents]:
            with contextlib.suppress(psutil.Error):
                total_bytes += psutil.Process(pid).memory_info().rss
        return total_bytes / 1e6

    def close(self) -> None:
        for name in reversed(list(self._processes)):
            self.remove(name)
        self._leader.communicate(b"\n")

    def _signal(self, name: str, number: int) -> None:
        if process := self._processes.get(name):
            process.send_signal(number)
        signal_all(self._below_watchdog(name), number)

    def _below_watchdog(self, name: str) -> list[psutil.Process]:
        if name in self._watched and (process := self._processes.get(name)) and process.poll() is None:
            return psutil.Process(process.pid).children(recursive=True)
        return []
