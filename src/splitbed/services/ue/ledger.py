"""Opens and ends tasks. Each ends once, here, whatever happens to it elsewhere."""

import asyncio
from collections import deque
from typing import Any

from prometheus_client import Counter, Histogram

from splitbed.control.rules import smoothed_latency_s
from splitbed.results.records import STAGES, TaskRecord
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import Progress
from splitbed.services.ue.task import OpenTask

# A task counts as delayed by the host when the delay passes both of these.
_NOTICEABLE_WALL_S = 0.010
_NOTICEABLE_PART = 0.10
_MOST_RECENT = 200

_SUBMITTED = Counter("splitbed_tasks_submitted", "Tasks that arrived at UEs")
_ENDED = Counter("splitbed_tasks", "Tasks that ended", ("status", "reason"))
_MISSED = Counter("splitbed_deadline_misses", "Tasks that ended after their deadline or failed")
_STAGE = Counter("splitbed_stage_seconds", "Time of completed tasks in each stage", ("stage",))
_CUTS = Counter("splitbed_cuts", "Completed tasks by first cut", ("cut",))
_ENERGY = Counter("splitbed_energy_joules", "Modelled energy of the UEs")
_UPLINK = Counter("splitbed_uplink_bytes", "Bytes sent over the radio")
_LATENCY = Histogram(
    "splitbed_task_latency_seconds",
    "From scheduled arrival to result",
    buckets=[round(0.005 * 2 ** (step / 2), 4) for step in range(26)],
)


class Ledger:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self.open: dict[str, OpenTask] = {}
        """Oldest first."""
        self.usual_latency_s = [0.0] * unit.scenario.ue_count
        self._counts = [0] * unit.scenario.ue_count
        self._progress = Progress()
        self._recent: deque[tuple[float, float, str]] = deque(maxlen=_MOST_RECENT)
        _ENDED.labels("completed", "")
        _ENDED.labels("failed", "overload")

    def begin(
        self, ue: int, time_s: float, image: asyncio.Future[Any], name: str, label: int | None
    ) -> OpenTask:
        task_id = f"{ue}-{self._counts[ue]}"
        self._counts[ue] += 1
        record = TaskRecord(
            task_id=task_id, ue=ue, image=name, label=label, submitted_s=time_s, status="failed"
        )
        task = self.open[task_id] = OpenTask(record, image)
        self._progress.submitted += 1
        _SUBMITTED.inc()
        return task

    def complete(self, task: OpenTask, prediction: int) -> None:
        if task.ended.done():
            return
        record, scenario, now_s = task.record, self._unit.scenario, self._unit.clock.now_s()
        latency_s = now_s - record.submitted_s
        record.status, record.prediction, record.latency_ms = "completed", prediction, latency_s * 1e3
        record.deadline_missed = record.latency_ms > scenario.workload.deadline_ms
        since_s = record.submitted_s
        for stage, until_s in [*task.marks, ("return_ms", now_s)]:
            setattr(record, stage, getattr(record, stage) + (until_s - since_s) * 1e3)
            since_s = until_s
        for stage in STAGES:
            _STAGE.labels(stage.removesuffix("_ms")).inc(max(0.0, getattr(record, stage) / 1e3))
        _LATENCY.observe(latency_s)
        _CUTS.labels(record.cut).inc()
        noticeable_s = max(_NOTICEABLE_WALL_S / scenario.time_scale, _NOTICEABLE_PART * latency_s)
        self._progress.delayed_by_host += task.late_s > noticeable_s
        self._progress.completed += 1
        self._recent.append((now_s, record.latency_ms, record.cut))
        self.usual_latency_s[record.ue] = smoothed_latency_s(self.usual_latency_s[record.ue], latency_s)
        self._end(task)

    def fail(self, task: OpenTask, reason: str) -> None:
        if task.ended.done():
            return
        task.record.reason, task.record.deadline_missed = reason, True
        self._progress.failed += 1
        self._end(task)

    def give_up_on_old_tasks(self) -> None:
        oldest_s = self._unit.clock.now_s() - self._unit.scenario.workload.give_up_s
        while self.open and (task := next(iter(self.open.values()))).record.submitted_s < oldest_s:
            self.fail(task, "gave_up")

    def take_progress(self, drained: bool) -> Progress:
        self._progress.drained, self._progress.recent = drained, list(self._recent)
        self._recent.clear()
        return self._progress

    def _end(self, task: OpenTask) -> None:
        record = task.record
        record.attempts = max(1, task.attempts)
        del self.open[record.task_id]
        _ENDED.labels(record.status, record.reason).inc()
        _MISSED.inc(record.deadline_missed)
        _ENERGY.inc(record.energy_j)
        _UPLINK.inc(record.uplink_bytes)
        self._unit.recorder.add(record)
        task.ended.set_result(None)
