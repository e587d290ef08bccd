"""Opens and ends tasks. Each ends once, here, whatever happens to it elsewhere."""

import logging
import math
from collections import deque

from prometheus_client import Counter, Histogram

from splitbed.results.records import MOST_RECORDED_OUTPUT_BYTES, STAGES, TaskRecord
from splitbed.services.base.clock import Alarm
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import Progress
from splitbed.services.transport.wire import Buffer
from splitbed.services.ue.task import OpenTask
from splitbed.world.values import to_json, unpack

_MOST_RECENT = 200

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


def _note_output(task: OpenTask, packed: Buffer) -> None:
    record, output = task.record, unpack(packed)
    if type(output) is int and abs(output) < 2**63:
        record.prediction = output
    try:
        if output is not None and record.prediction is None and len(packed) <= MOST_RECORDED_OUTPUT_BYTES:
            record.output = to_json(output)
        record.score = task.score(output) if task.score else None
    except Exception:  # A user's workload may raise anything. The task has its result all the same.
        logging.getLogger(__name__).exception(
            "the output of %s could not be scored or written", record.task_id
        )


class Ledger:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self.open: dict[str, OpenTask] = {}
        self.disturbed_until_s = -math.inf
        """The end of the last kill or pause and its aftermath, whose delays are not the host's."""
        self._give_up = Alarm(unit.clock, self._give_up_on_old_tasks)
        self._give_up_s = math.inf
        self._by_workload: dict[str, dict[str, OpenTask]] = {name: {} for name in unit.mix.names}
        """Oldest first, which is the order in which they give up."""
        self._open_from = [0] * unit.scenario.ue_count
        self._counts = [0] * unit.scenario.ue_count
        self._progress = Progress()
        self._recent: deque[tuple[float, float, str, str]] = deque(maxlen=_MOST_RECENT)
        for name in unit.mix.names:
            _ENDED.labels(name, "completed", "")
            _ENDED.labels(name, "failed", "overload")
            for metric in (_SUBMITTED, _MISSED, _LATENCY):
                metric.labels(name)

    def open_from(self, ue: int) -> int:
        """The number of its oldest open task, or of its next."""
        while self._open_from[ue] < self._counts[ue] and f"{ue}-{self._open_from[ue]}" not in self.open:
            self._open_from[ue] += 1
        return self._open_from[ue]

    def begin(self, ue: int, time_s: float, name: str, label: int | None) -> OpenTask:
        task_id = f"{ue}-{self._counts[ue]}"
        self._counts[ue] += 1
        workload = self._unit.mix.names[self._unit.mix.of_ue.item(ue)]
        record = TaskRecord(
            task_id=task_id,
            ue=ue,
            workload=workload,
            image=name,
            label=label,
            submitted_s=time_s,
            status="failed",
        )
        task = self.open[task_id] = self._by_workload[workload][task_id] = OpenTask(
            record, self._unit.workload_of(ue).deadline_ms
        )
        self._give_up_by(self._gives_up_s(task))
        self._progress.submitted += 1
        _SUBMITTED.labels(workload).inc()
        return task

    def complete(self, task: OpenTask, packed_output: Buffer) -> None:
        if task.ended.done():
            return
        record, scenario, now_s = task.record, self._unit.scenario, self._unit.clock.now_s() + task.downlink_s
        latency_s = now_s - record.submitted_s
        record.status, record.latency_ms = "completed", latency_s * 1e3
        _note_output(task, packed_output)
        record.deadline_missed = record.latency_ms > task.deadline_ms
        since_s = record.submitted_s
        for stage, mark_s in [*task.marks, ("return_ms", now_s)]:
            # Marks from other hosts keep their clocks' small errors, which must not make a stage negative.
            until_s = min(max(mark_s, since_s), now_s)
            setattr(record, stage, getattr(record, stage) + (until_s - since_s) * 1e3)
            since_s = until_s
        for stage in STAGES:
            _STAGE.labels(stage.removesuffix("_ms")).inc(getattr(record, stage) / 1e3)
        _LATENCY.labels(record.workload).observe(latency_s)
        _CUTS.labels(record.workload, record.cut).inc()
        if (
            task.attempts <= 1
            and math.isfinite(task.modelled_s)
            and record.submitted_s > self.disturbed_until_s
        ):
            self._progress.host_delays.add(
                latency_s * scenario.time_scale, task.modelled_s * scenario.time_scale
            )
        self._progress.completed += 1
        self._recent.append((now_s, record.latency_ms, record.cut, record.workload))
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
        now_s, self._give_up_s = self._unit.clock.now_s(), math.inf
        for tasks in self._by_workload.values():
            while tasks and self._gives_up_s(task := next(iter(tasks.values()))) <= now_s:
                self.fail(task, "gave_up")
            if tasks:
                self._give_up_by(self._gives_up_s(task))

    def _gives_up_s(self, task: OpenTask) -> float:
        return task.record.submitted_s + self._unit.workload_of(task.record.ue).give_up_s

    def _give_up_by(self, time_s: float) -> None:
        if time_s < self._give_up_s:
            self._give_up_s = time_s
            self._give_up.set(time_s)

    def _end(self, task: OpenTask) -> None:
        if task.on_end:
            task.on_end()
        record = task.record
        record.attempts = max(1, task.attempts)
        del self.open[record.task_id], self._by_workload[record.workload][record.task_id]
        _ENDED.labels(record.workload, record.status, record.reason).inc()
        _MISSED.labels(record.workload).inc(record.deadline_missed)
        _ENERGY.inc(record.energy_j)
        _UPLINK.inc(record.uplink_bytes)
        self._unit.recorder.add(record)
        task.ended.set_result(None)
