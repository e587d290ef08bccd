"""Moves a testbed's records into a run folder while it runs."""

import copy
from array import array
from collections import defaultdict

from splitbed.control.fallback import UNANSWERED, UNANSWERED_IN_FAULT
from splitbed.control.stretches import problems_of
from splitbed.results.folder import RunFolder
from splitbed.results.records import EffectRecord, EventRecord, Record, StateRecord, TaskRecord, Totals
from splitbed.results.totals import totals_of
from splitbed.runtimes.driver.client import ControlClient
from splitbed.services.status import Status
from splitbed.services.transport.packets import number_of

_WORKERS_OWN = str(UNANSWERED), str(UNANSWERED_IN_FAULT)


class Collector:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._cursor = "0-0"
        self._tasks = 0
        self._agent_files = ""
        self._took_effect: dict[int, array[int]] = defaultdict(lambda: array("I"))
        """The numbers of each UE's tasks, in the order that they did."""
        self._unanswered: list[EventRecord] = []

    def collect(self, client: ControlClient) -> None:
        while True:
            self._cursor, records = client.records(self._cursor)
            if not records:
                return
            self._list_effects(records)
            self._folder.add(records)
            self._tasks += sum(isinstance(record, TaskRecord) for record in records)
            self._unanswered += [
                r for r in records if isinstance(r, EventRecord) and r.detail in _WORKERS_OWN
            ]

    def collect_files(self, client: ControlClient, status: Status) -> None:
        """Each time that they have been saved, so that a run that breaks off has the last."""
        if status.agent_files != self._agent_files or status.phase == "ended":
            self._folder.keep_agent_files(client.agent_files())
            self._agent_files = status.agent_files

    def _list_effects(self, records: list[Record]) -> None:
        for record in records:
            if isinstance(record, EffectRecord):
                self._took_effect[record.ue].append(number_of(record.task_id))
            elif isinstance(record, StateRecord):
                record.task_ids = " ".join(f"{record.ue}-{number}" for number in self._took_effect[record.ue])

    def totals(self, status: Status, peak_memory_mb: float | None, broken: str = "") -> Totals:
        # Workers fall back too, when the controller is away, so its own counts are not the whole.
        stretches = copy.deepcopy(status.stretches)
        for event in self._unanswered:
            stretch = [s for s in stretches if s.slot == "offload" and s.from_s <= event.time_s][-1]
            stretch.count_fallback(event.detail, excused=event.detail == str(UNANSWERED_IN_FAULT))
        outdated = problems_of(status.stretches)
        return totals_of(
            stretches,
            submitted=status.submitted if status.phase == "ended" else max(status.submitted, self._tasks),
            invalid_because=[p for p in [*status.invalid_because, broken] if p and p not in outdated],
            interrupted=status.interrupted or status.phase != "ended",
            length_s=status.length_s,
            peak_memory_mb=peak_memory_mb,
        )
