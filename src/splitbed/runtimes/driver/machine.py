"""What the runtimes need of the machine that starts them: programs, ports and open files."""

import contextlib
import os
import re
import resource
import secrets
import shutil
import socket
import subprocess
import sys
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


def allow_open_files() -> int:
    """Each task that Locust has in flight is a connection, and a shell allows only 256 or 1,024 files.

    Raises the limit of this process and those that it starts, and returns how many it may count on.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed
