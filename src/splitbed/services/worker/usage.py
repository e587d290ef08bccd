"""How much of its node a worker uses, for the agents, Prometheus and nodes.csv."""

from prometheus_client import Counter

from splitbed.results.records import NodeRecord
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import Load

_BUSY = Counter(
    "splitbed_worker_busy_seconds", "Time for which the whole node was used, parts counting in part"
)


class Usage:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._shares: list[float] = []
        self._since_s = self._busy_s = 0.0

    def add(self, share: float) -> None:
        self._count()
        self._shares.append(share)

    def remove(self, share: float) -> None:
        self._count()
        self._shares.remove(share)

    def load(self) -> Load:
        return Load(self._unit.settings.node, len(self._shares), min(1.0, sum(self._shares)))

    def record(self, time_s: float) -> None:
        self._count()
        if self._busy_s:
            self._unit.recorder.add(
                NodeRecord(time_s=time_s, node=self._unit.settings.node, busy_s=self._busy_s)
            )
            _BUSY.inc(self._busy_s)
            self._busy_s = 0.0

    def _count(self) -> None:
        now_s = self._unit.clock.now_s()
        # Unpaced, a task takes all of the worker, whatever its share.
        used = min(1.0, sum(self._shares)) if self._unit.scenario.pace else bool(self._shares)
        self._busy_s += used * (now_s - self._since_s)
        self._since_s = now_s
