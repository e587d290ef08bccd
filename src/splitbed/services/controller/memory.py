"""All that a restarted controller needs, saved in the store as one value. Owners are kept apart from it."""

from itertools import pairwise
from typing import Any

from msgspec import Struct, field

from splitbed.results.records import MigrationRecord
from splitbed.scenario.model import Phase, Strategy
from splitbed.services.status import AgentStatus
from splitbed.services.transport.messages import View
from splitbed.services.transport.packets import Owner

MEMORY_KEY = "controller"


class Request(Struct):
    """A wish to have these UEs served on a node. It takes one migration for each service that holds some."""

    id: int
    ues: list[int]
    target: str
    strategy: Strategy
    move: int | None = None
    """The cluster protocol's id for it. None for a user's command."""
    begun: bool = False


class Migration(Struct):
    id: str
    request: int
    owners: dict[int, Owner]
    """As they were when it began."""
    target: str
    strategy: Strategy
    by_command: bool
    started_s: float
    target_service: str = ""
    dwell_in: Phase | None = None
    fault: dict[str, Any] | None = None
    """To strike when it reaches `dwell_in`."""

    @property
    def source(self) -> Owner:
        return next(iter(self.owners.values()))

    def as_record(self, facts: dict[str, Any], state_bytes: int, now_s: float) -> MigrationRecord:
        begins_s = {"prepare": self.started_s} | {
            phase: facts[f"{phase}_s"] for phase in ("copy", "switch", "drain") if f"{phase}_s" in facts
        }
        spans = pairwise([*begins_s.values(), facts.get("ended_s", now_s)])
        phases_ms = {
            f"{phase}_ms": (end - begin) * 1e3 for phase, (begin, end) in zip(begins_s, spans, strict=True)
        }
        return MigrationRecord(
            started_s=self.started_s,
            source=self.source.node,
            target=self.target,
            strategy=self.strategy,
            status="completed" if facts["committed"] else "failed",
            interruption_ms=facts.get("interruption_ms"),
            migration_id=self.id,
            reason="" if facts["committed"] else facts.get("trouble") or facts.get("reason", ""),
            cause="command" if self.by_command else "agent",
            ues=" ".join(map(str, self.owners)),
            source_service=self.source.service,
            target_service=self.target_service,
            state_bytes=state_bytes,
            sent_bytes=facts.get("sent_bytes", 0),
            rounds=facts.get("rounds", 0),
            **phases_ms,
        )


class Memory(Struct):
    view: View
    agents: dict[str, AgentStatus]
    faults: list[dict[str, Any]]
    """Still to come."""
    serial: int = 0
    wanted: dict[str, str] = field(default_factory=dict)
    """The service units that the runtime should keep running, and their nodes."""
    shared: set[str] = field(default_factory=set)
    """Services that lone UEs may join."""
    requests: list[Request] = field(default_factory=list)
    migrations: list[Migration] = field(default_factory=list)
    migrations_completed: int = 0
    migrations_failed: int = 0
    emulator: str = ""
    """The identity of the UE emulator that began the run."""
    timers: int = 0
    late_timers: int = 0
    broken: list[str] = field(default_factory=list)
    protocol: bytes = b""

    def next_serial(self) -> int:
        self.serial += 1
        return self.serial
