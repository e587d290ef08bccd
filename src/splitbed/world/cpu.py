"""A node's CPU, shared among the jobs on it."""

from collections.abc import Hashable
from dataclasses import dataclass
from math import inf
from typing import Generic, TypeVar

JobT = TypeVar("JobT", bound=Hashable)


def job_speed(cpus: float, share: float, total_share: float) -> float:
    """Core-seconds of work a second. Shares that add up to more than 1 are scaled down together."""
    return cpus * share / max(1.0, total_share)


@dataclass
class _Running:
    share: float
    due: float
    """The value of the CPU's work counter at which the job ends."""


class SharedCpu(Generic[JobT]):
    """Processor sharing. One counter of the work given to a whole share serves every job."""

    def __init__(self, cpus: float) -> None:
        self._cpus = cpus
        self._running: dict[JobT, _Running] = {}
        self._finished: list[tuple[JobT, float]] = []
        self._now_s = -inf
        self._work_s = 0.0

    def __len__(self) -> int:
        """Jobs that `advance` has not yet returned."""
        return len(self._running) + len(self._finished)

    def add(self, now_s: float, job: JobT, work_s: float, share: float = 1.0) -> None:
        self._run_to(now_s)
        self._running[job] = _Running(share, self._work_s + work_s / share)

    def set_cpus(self, now_s: float, cpus: float) -> None:
        self._run_to(now_s)
        self._cpus = cpus

    def stall(self, from_s: float, until_s: float) -> None:
        """No job advances between these times."""
        self._run_to(from_s)
        self._now_s = max(self._now_s, until_s)

    def next_finish_s(self) -> float:
        """Infinite when there is no job."""
        return self._finished[0][1] if self._finished else self._next_end_s()

    def advance(self, now_s: float) -> list[tuple[JobT, float]]:
        """The jobs that have ended by now, each with the time it did, in that order."""
        self._run_to(now_s)
        finished, self._finished = self._finished, []
        return finished

    def _speed(self) -> float:
        return job_speed(self._cpus, 1.0, sum(job.share for job in self._running.values()))

    def _next_end_s(self) -> float:
        if not self._running:
            return inf
        due = min(job.due for job in self._running.values())
        return self._now_s + max(0.0, due - self._work_s) / self._speed()

    def _run_to(self, now_s: float) -> None:
        while self._running and (end_s := self._next_end_s()) <= now_s:
            job = min(self._running, key=lambda job: self._running[job].due)
            self._now_s, self._work_s = end_s, self._running.pop(job).due
            self._finished.append((job, end_s))
        if now_s > self._now_s:
            self._work_s = self._work_s + (now_s - self._now_s) * self._speed() if self._running else 0.0
            self._now_s = now_s
