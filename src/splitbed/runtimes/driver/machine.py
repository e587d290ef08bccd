"""What the runtimes need of the machine that starts them: programs, ports, cores and open files."""

import contextlib
import math
import os
import re
import resource
import secrets
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

LOOPBACK = "127.0.0.1"
# Below those that the kernel hands out, which another unit could be given before the owner has started.
_PORTS = range(20_000, 30_000)
# The most that macOS grants.
_OPEN_FILES = 10_240


def find_program(name: str) -> str | None:
    """A conda environment keeps its programs beside Python, whether or not it is activated."""
    return shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))


def program_problems(name: str, version_option: str, least: tuple[int, int], remedy: str) -> list[str]:
    """Whether a program is missing, broken or too old."""
    if not (program := find_program(name)):
        return [f"{name} is not installed. {remedy}"]
    try:
        done = subprocess.run([program, version_option], capture_output=True, text=True, errors="replace")
    except OSError as error:
        return [f"{program} does not run ({error.strerror}). {remedy}"]
    if not (found := re.search(r"v=?(\d+)\.(\d+)", done.stdout)):
        return [f"{program} does not tell its version ({(done.stderr or done.stdout).strip()}). {remedy}"]
    if (int(found[1]), int(found[2])) < least:
        needed = f"{least[0]}.{least[1]} or later is needed"
        return [f"{program} is version {found[1]}.{found[2]}, and {needed}. {remedy}"]
    return []


def free_ports(count: int) -> list[int]:
    ports: set[int] = set()
    while len(ports) < count:
        with contextlib.suppress(OSError), socket.create_server((LOOPBACK, secrets.choice(_PORTS))) as probe:
            ports.add(probe.getsockname()[1])
    return list(ports)


def usable_cores(root: Path = Path("/")) -> int:
    """Whole ones, and at least one. A container sees all of the host's, whatever its CPU limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, math.floor(min([cores, *_cpu_limits(root)])))


def _cpu_limits(root: Path) -> Iterator[float]:
    """In cores, of this process's cgroup and each above it. A container may see its own as the topmost."""
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 2 has one hierarchy, with no controllers in its line.
        top, names = ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]) if controllers else ("", ["cpu.max"])
        for group in (own := Path(path.lstrip("/")), *own.parents):
            folder = root / "sys/fs/cgroup" / top / group
            with contextlib.suppress(OSError):
                quota_us, period_us = " ".join((folder / name).read_text() for name in names).split()
                if quota_us.isdecimal():
                    yield int(quota_us) / int(period_us)


def allow_open_files() -> int:
    """Each task that Locust has in flight is a connection, and a shell allows only 256 or 1,024 files.

    Raises the limit of this process and those that it starts, and returns how many it may count on.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed
