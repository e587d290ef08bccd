"""Learns how fast each node really is, from how long tasks took there."""

from collections import defaultdict, deque

_TASKS = 12
_LEAST_TASKS = 4


class SpeedMeter:
    def __init__(self) -> None:
        self._visits: dict[int, deque[tuple[float, float, float]]] = defaultdict(lambda: deque(maxlen=_TASKS))

    def slowness(self, node: int, stated_s: float, start_s: float, took_s: float) -> float | None:
        """Real over stated time, with this task counted. None until a few have been.

        Tasks share a node, so a task's own time gives only a bound. But a node that has tasks works at full
        speed, so its busy time between the first task's end and the last's went into the work of the rest.
        """
        visits = self._visits[node]
        visits.append((start_s, start_s + took_s, stated_s))
        if len(visits) < _LEAST_TASKS:
            return None
        first = min(visits, key=lambda visit: visit[1])
        busy_s, until_s = 0.0, first[1]
        for from_s, to_s, _ in sorted(visits):
            busy_s += max(to_s - max(from_s, until_s), 0.0)
            until_s = max(until_s, to_s)
        bound = min((to_s - from_s) / work_s for from_s, to_s, work_s in visits)
        measured = busy_s / (sum(work_s for *_, work_s in visits) - first[2])
        # Under a deep backlog tasks end in bunches, which would look like a node faster than it ever was.
        return min(max(measured, 1.0), bound)
