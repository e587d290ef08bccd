"""The tasks' Prometheus metrics. They are updated in bulk, since each update takes a lock."""

import collections
from collections.abc import Iterable
from operator import attrgetter

from prometheus_client import Counter, Histogram

from splitbed.results.records import STAGES, TaskRecord

_SUBMITTED = Counter("splitbed_tasks_submitted", "Tasks that arrived at UEs", ("workload",))
_ENDED = Counter("splitbed_tasks", "Tasks that ended", ("workload", "status", "reason"))
_MISSED = Counter(
    "splitbed_deadline_misses", "Tasks that ended after their deadline or failed", ("workload",)
)
_STAGE = Counter("splitbed_stage_seconds", "Time of completed tasks in each stage", ("stage",))
_CUTS = Counter("splitbed_cuts", "Completed tasks by first cut", ("workload", "cut"))
_ENERGY = Counter("splitbed_energy_joules", "Modelled energy of the UEs")
_UPLINK = Counter("splitbed_uplink_bytes", "Bytes sent over the radio")
_LATENCY = Histogram(
    "splitbed_task_latency_seconds",
    "From scheduled arrival to result",
    ("workload",),
    buckets=[round(0.005 * 2 ** (step / 2), 4) for step in range(26)],
)


class TaskMetrics:
    def __init__(self, workloads: Iterable[str]) -> None:
        self.submitted = collections.Counter[str]()
        self.ended: list[TaskRecord] = []
        # A series that begins at zero lets Prometheus see its first increase.
        for name in workloads:
            _ENDED.labels(name, "completed", "")
            _ENDED.labels(name, "failed", "overload")
            for metric in (_SUBMITTED, _MISSED):
                metric.labels(name)
        self._latency = {name: _LATENCY.labels(name) for name in workloads}

    def publish(self) -> None:
        ended, self.ended = self.ended, []
        completed = [record for record in ended if record.status == "completed"]
        for name, count in self.submitted.items():
            _SUBMITTED.labels(name).inc(count)
        self.submitted.clear()
        for metric, labels in (
            (_ENDED, map(attrgetter("workload", "status", "reason"), ended)),
            (_MISSED, ((record.workload,) for record in ended if record.deadline_missed)),
            (_CUTS, map(attrgetter("workload", "cut"), completed)),
        ):
            for each, count in collections.Counter(labels).items():
                metric.labels(*each).inc(count)
        for stage in STAGES if completed else ():
            _STAGE.labels(stage.removesuffix("_ms")).inc(sum(map(attrgetter(stage), completed)) / 1e3)
        for record in completed:
            self._latency[record.workload].observe((record.latency_ms or 0.0) / 1e3)
        _ENERGY.inc(sum(record.energy_j for record in ended))
        _UPLINK.inc(sum(record.uplink_bytes for record in ended))
