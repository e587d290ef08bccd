"""The cells' side of the network: sends each task to its UE's service, and retries until it ends."""

import time
from dataclasses import dataclass

from prometheus_client import Counter, Histogram

from splitbed.control.rules import retry_after_s
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import Routes
from splitbed.services.transport.packets import Held, Hold, Job, Owner, Result, Resume, Task
from splitbed.services.ue.ledger import Ledger
from splitbed.services.ue.task import OpenTask
from splitbed.world.coverage import Coverage

# Routes and holds take different paths, so routes sent before a migration may arrive after its hold.
_ROUTES_MAY_LAG_S = 1.0
_MOST_UNANSWERED_BYTES = 512 * 2**20

_RETRIES = Counter("splitbed_task_retries", "Tasks sent again")
_INTERRUPTION = Histogram(
    "splitbed_migration_interruption_seconds",
    "How long a service took no work, seen from the sender",
    buckets=(0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5),
)


@dataclass
class _Pause:
    ues: set[int]
    since_s: float
    since_wall_s: float


class Sender:
    def __init__(self, unit: Unit, ledger: Ledger, coverage: Coverage) -> None:
        self._unit, self._ledger, self._coverage = unit, ledger, coverage
        self._cells = [edge.name for edge in unit.scenario.edges]
        self.owners: dict[int, Owner] = {}
        self._unanswered: dict[str, OpenTask] = {}
        self._unanswered_bytes = 0
        self._pauses: dict[str, _Pause] = {}

    def submit(self, task: OpenTask) -> None:
        if self._unanswered_bytes > _MOST_UNANSWERED_BYTES:
            self._ledger.fail(task, "overload")
            return
        self._unanswered[task.record.task_id] = task
        self._unanswered_bytes += len(task.tensor)
        task.ended.add_done_callback(lambda _: self._forget(task))
        task.retry_s = 0.0
        self._send_if_due(task)

    def send_due(self) -> None:
        for task in self._unanswered.values():
            self._send_if_due(task)

    def retry_all(self) -> None:
        for task in self._unanswered.values():
            task.retry_s = 0.0
        self.send_due()

    def on_result(self, result: Result) -> None:
        job, task = result.job, self._unanswered.get(result.job.task_id)
        if task is None or task.ended.done():
            return
        if result.prediction is None or result.recorded_by is None:
            # Only the latest attempt may fail a task: an earlier one may yet be recorded.
            if job.attempt == task.attempts:
                self._ledger.fail(task, result.reason)
            return
        record, task.marks, task.late_s = task.record, job.marks, job.late_s
        record.service, record.epoch, record.seq = (
            result.recorded_by.service,
            result.recorded_by.epoch,
            result.seq,
        )
        if plan := job.plan:
            record.second_cut = self._unit.profile.names[plan.second_cut]
            record.node = plan.node if task.cut < plan.second_cut else plan.cloud
        self._ledger.complete(task, result.prediction)

    def on_hold(self, hold: Hold, cell: str) -> None:
        pause = self._pauses[hold.migration] = _Pause(
            set(hold.ues), self._unit.clock.now_s(), time.monotonic()
        )
        sent = [
            id_ for id_, task in self._unanswered.items() if task.record.ue in pause.ues and task.attempts
        ]
        self._unit.send(hold.source, Held(hold.migration, sent), via=cell)

    def on_resume(self, resume: Resume) -> None:
        self._learn(resume.owners)
        self._end_pause(resume.migration)

    def on_routes(self, routes: Routes) -> None:
        """Also ends the pauses whose notice to resume was lost."""
        moved = self._learn(routes.owners)
        for migration, pause in list(self._pauses.items()):
            over = (
                migration not in routes.migrations
                and time.monotonic() - pause.since_wall_s > _ROUTES_MAY_LAG_S
            )
            if over or pause.ues <= moved:
                self._end_pause(migration)

    def _learn(self, owners: dict[int, Owner]) -> set[int]:
        newer = {
            ue for ue, owner in owners.items() if ue not in self.owners or owner.epoch > self.owners[ue].epoch
        }
        self.owners.update((ue, owners[ue]) for ue in newer)
        return newer

    def _end_pause(self, migration: str) -> None:
        if pause := self._pauses.pop(migration, None):
            paused_s = self._unit.clock.now_s() - pause.since_s
            self.send_due()
            _INTERRUPTION.observe(paused_s)
            self._unit.spawn(self._unit.store.note(migration, interruption_ms=paused_s * 1e3))

    def _send_if_due(self, task: OpenTask) -> None:
        record, now_s = task.record, self._unit.clock.now_s()
        if (
            task.retry_s > now_s
            or task.ended.done()
            or any(record.ue in p.ues for p in self._pauses.values())
        ):
            return
        task.attempts += 1
        marks, cell = task.marks, record.cell
        if task.attempts > 1:
            _RETRIES.inc()
            marks = [*marks, ("retry_ms", now_s)]
            if (attached := self._coverage.cell[record.ue]) >= 0:
                cell = self._cells[attached]
        task.retry_s = now_s + retry_after_s(self._ledger.usual_latency_s[record.ue], task.attempts)
        job = Job(record.task_id, record.ue, task.attempts, cell, task.cut, marks, task.late_s)
        self._unit.send(self.owners[record.ue].address, Task(job), task.tensor, via=cell)

    def _forget(self, task: OpenTask) -> None:
        del self._unanswered[task.record.task_id]
        self._unanswered_bytes -= len(task.tensor)
