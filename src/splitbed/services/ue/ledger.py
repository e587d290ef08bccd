"""Opens and ends tasks. Each ends once, here, whatever happens to it elsewhere."""

import asyncio
import math
from collections import deque
from typing import Any

from prometheus_client import Counter, Histogram

from splitbed.results.records import STAGES, TaskRecord
from splitbed.services.base.clock import Alarm
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import Progress
from splitbed.services.ue.task import OpenTask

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
        self.disturbed_until_s = -math.inf
        """The end of the last kill or pause and its aftermath, whose delays are not the host's."""
        self._give_up = Alarm(unit.clock, self._give_up_on_old_tasks)
        self._giving_up = False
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
        if not self._giving_up:
            self._giving_up = True
            self._give_up.set(time_s + self._unit.scenario.workload.give_up_s)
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
        for stage, mark_s in [*task.marks, ("return_ms", now_s)]:
            # Marks from other hosts keep their clocks' small errors, which must not make a stage negative.
            until_s = min(max(mark_s, since_s), now_s)
            setattr(record, stage, getattr(record, stage) + (until_s - since_s) * 1e3)
            since_s = until_s
        for stage in STAGES:
            _STAGE.labels(stage.removesuffix("_ms")).inc(getattr(record, stage) / 1e3)
        _LATENCY.observe(latency_s)
        _CUTS.labels(record.cut).inc()
        if (
            task.attempts <= 1
            and math.isfinite(task.modelled_s)
            and record.submitted_s > self.disturbed_until_s
        ):
            self._progress.host_delays.add(
                latency_s * scenario.time_scale, task.modelled_s * scenario.time_scale
            )
        self._progress.completed += 1
        self._recent.append((now_s, record.latency_ms, record.cut))
        self._end(task)

    def fail(self, task: OpenTask, reason: str) -> None:
        if task.ended.done():
            return
        task.record.reason, task.record.deadline_missed = reason, True
        self._progress.failed += 1
        self._end(task)

    def take_progress(self, drained: bool) -> Progress:
        self._progress.drained, self._progress.recent = drained, list(self._recent)
        self._recent.clear()
        return self._progress

    def _give_up_on_old_tasks(self) -> None:
        give_up_s, now_s = self._unit.scenario.workload.give_up_s, self._unit.clock.now_s()
        while self.open and (task := next(iter(self.open.values()))).record.submitted_s + give_up_s <= now_s:
            self.fail(task, "gave_up")
        self._giving_up = bool(self.open)
        if self.open:
            self._give_up.set(task.record.submitted_s + give_up_s)

    def _end(self, task: OpenTask) -> None:
        if task.on_end:
            task.on_end()
        record = task.record
        record.attempts = max(1, task.attempts)
        del self.open[record.task_id]
        _ENDED.labels(record.status, record.reason).inc()
        _MISSED.inc(record.deadline_missed)
        _ENERGY.inc(record.energy_j)
        _UPLINK.inc(record.uplink_bytes)
        self._unit.recorder.add(record)
        task.ended.set_result(None)
