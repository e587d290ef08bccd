"""Runs an agent's unit within limits on its log, processes and memory, and leaves nothing of it behind.

One runs beside each agent, so it imports little.
"""

import argparse
import contextlib
import ctypes
import os
import resource
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from splitbed.runtimes.driver.orphans import descendants, leaving_no_process

_PR_SET_PDEATHSIG = 1
_CHECK_EVERY_S = 0.1
# Finding the processes means reading all of /proc.
_SEARCH_EVERY_S = 1.0
_BLOCK_BYTES = 2**20


class _Log:
    """Passes output on until the log is full. A log that is a file may hold earlier starts already."""

    def __init__(self, most_mb: float) -> None:
        self._most_mb = most_mb
        self._room_bytes = round(most_mb * 1e6) - os.fstat(sys.stdout.fileno()).st_size

    def write(self, output: bytes) -> None:
        if self._room_bytes <= 0:
            return
        sys.stdout.buffer.write(output[: self._room_bytes])
        sys.stdout.buffer.flush()
        self._room_bytes -= len(output)
        if self._room_bytes <= 0:
            _say(f"the log has reached its limit of {self._most_mb:g} MB, so further output is dropped")


def _say(text: str) -> None:
    print(f"\nsplitbed: {text}", flush=True)


def _total(processes: list[psutil.Process], measure: Callable[[psutil.Process], int]) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += measure(process)
    return total


def _holds_over(processes: list[psutil.Process], most_bytes: int) -> bool:
    """Resident sets are quick to read, but count the pages that forks share once for each."""
    return (
        _total(processes, lambda process: process.memory_info().rss) > most_bytes
        and _total(processes, lambda process: process.memory_full_info().pss) > most_bytes
    )


def _restrain(more_threads: int) -> None:
    """In the child. The kernel can count only a user's threads, so the limit is on top of the host's now."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    most = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2]) + more_threads
    soft, hard = resource.getrlimit(resource.RLIMIT_NPROC)
    if soft == resource.RLIM_INFINITY or most < soft:
        resource.setrlimit(resource.RLIMIT_NPROC, (most, hard))


def _reap(child: int) -> int | None:
    """Collects all that have exited, and gives the child's exit code if it is among them."""
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                return os.waitstatus_to_exitcode(ended[1])
    return None


def _watch(options: argparse.Namespace, stop_orders: list[int]) -> int:
    log = _Log(options.log_mb)
    output, inlet = os.pipe()
    child = subprocess.Popen(
        options.command, stdout=inlet, stderr=inlet, preexec_fn=lambda: _restrain(options.threads)
    )
    processes: list[psutil.Process] = []
    checked_s = searched_s = 0.0
    while not stop_orders:
        code = _reap(child.pid)
        if select.select([output], [], [], _CHECK_EVERY_S)[0]:
            log.write(os.read(output, _BLOCK_BYTES))
        if code == -signal.SIGKILL:
            _say("the agent was killed, as happens when it exceeds its memory limit")
        if code is not None:
            return code if code >= 0 else 128 - code
        if time.monotonic() - checked_s < _CHECK_EVERY_S:
            continue
        checked_s = time.monotonic()
        if checked_s - searched_s > _SEARCH_EVERY_S:
            searched_s, processes = checked_s, descendants()
        if len(processes) > options.processes:
            _say(f"the agent was stopped for exceeding its limit of {options.processes} processes")
            return 1
        if options.memory_mib and _holds_over(processes, options.memory_mib * 2**20):
            _say(f"the agent was stopped for exceeding its limit of {options.memory_mib} MiB of memory")
            return 1
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--log-mb", type=float, required=True)
    parser.add_argument("--memory-mib", type=int)
    parser.add_argument("command", nargs="+")
    stop_orders: list[int] = []
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: stop_orders.append(number))
    with leaving_no_process():
        return _watch(parser.parse_args(), stop_orders)


if __name__ == "__main__":
    sys.exit(main())
