"""How busy the cores are that this process may run on."""

import os
from pathlib import Path

_IDLE, _WAITING, _STOLEN = 3, 4, 7


class CpuMeter:
    """Reads Linux's own counters, since importing psutil would slow the start of every unit."""

    def __init__(self) -> None:
        self._cores = {f"cpu{core}" for core in os.sched_getaffinity(0)}
        self._before = self._ticks()

    def busy(self) -> float:
        """The part of their time since the last call. What a hypervisor took away counts as busy."""
        (idle_before, all_before), (idle, all_) = self._before, self._ticks()
        self._before = idle, all_
        return 1 - (idle - idle_before) / (all_ - all_before) if all_ > all_before else 0.0

    def _ticks(self) -> tuple[int, int]:
        lines = (line.split() for line in Path("/proc/stat").read_text().splitlines() if line[:3] == "cpu")
        rows = [list(map(int, counts[: _STOLEN + 1])) for name, *counts in lines if name in self._cores]
        return sum(row[_IDLE] + row[_WAITING] for row in rows), sum(map(sum, rows))
