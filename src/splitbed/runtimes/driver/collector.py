"""Moves a testbed's records into a run folder while it runs."""

from collections import Counter

from splitbed.results.folder import RunFolder
from splitbed.results.records import EventRecord, TaskRecord, Totals
from splitbed.runtimes.driver.client import ControlClient
from splitbed.services.status import Status


class Collector:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._cursor = "0-0"
        self._tasks = 0
        self._fallbacks: Counter[str] = Counter()

    def collect(self, client: ControlClient) -> None:
        while True:
            self._cursor, records = client.records(self._cursor)
            if not records:
                return
            self._folder.add(records)
            self._tasks += sum(isinstance(record, TaskRecord) for record in records)
            # Workers fall back too, when the controller is away, so its own counts are not the whole.
            self._fallbacks.update(
                r.subject for r in records if isinstance(r, EventRecord) and r.kind == "fallback"
            )

    def totals(self, status: Status, peak_memory_mb: float | None, broken: str = "") -> Totals:
        agents = status.agents
        return Totals(
            submitted=status.submitted if status.phase == "ended" else max(status.submitted, self._tasks),
            decisions={slot: max(agent.decisions, self._fallbacks[slot]) for slot, agent in agents.items()},
            fallbacks={slot: self._fallbacks[slot] for slot in agents},
            decision_ms_p99={
                slot: p99 for slot, agent in agents.items() if (p99 := agent.decision_ms_p99) is not None
            },
            invalid_because=status.invalid_because + ([broken] if broken else []),
            interrupted=status.interrupted or status.phase != "ended",
            peak_memory_mb=peak_memory_mb,
        )
