"""Which units are alive, going by their heartbeats. Times here are real seconds."""

import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from msgspec import Struct, field

from splitbed.control.ownership import unit_of

HEARTBEAT_S = 0.25
SILENT_AFTER_S = 2.0
"""A unit that has said nothing for this long is taken for dead."""

_DEAF_AFTER_S = 4 * HEARTBEAT_S
_FORGET_AFTER_S = 60.0


def last_beat_s(unit: str, node: str, since_start_s: float) -> float:
    """Heartbeats keep to the run's clock, so that a fault is noticed at the same moment in every run.

    A node's units beat together, and so fall silent together. Different nodes take turns.
    """
    phase_s = 0.025 + 0.05 * (zlib.crc32((node or unit).encode()) % 5)
    return since_start_s - (since_start_s - phase_s) % HEARTBEAT_S


class UnitReport(Struct):
    """What a unit says of itself in each heartbeat."""

    unit: str
    identity: str
    """Differs after each restart."""
    role: str
    node: str
    ready: bool
    regained: dict[str, int] = field(default_factory=dict)
    """How often it has got back each unit or link that it had lost touch with."""
    ues: list[int] = field(default_factory=list)
    """Whose state a service holds."""
    used: bool = False
    """A service that has left the warm pool."""
    forwarding: bool = False
    """A service that results are still to pass through, on their way to a UE's next service."""


ReportT = TypeVar("ReportT", bound=UnitReport)


class Liveness(Generic[ReportT]):
    """The controller hears its own heartbeat through Redis. While it does not, silence proves nothing."""

    def __init__(self, real_s: Callable[[], float]) -> None:
        self._real_s = real_s
        self._reports: dict[str, ReportT] = {}
        self._services_on: dict[str, dict[str, ReportT]] = defaultdict(dict)
        self._heard_s: dict[str, float] = {}
        self._echo_s = -math.inf
        self._listening_since_s = real_s()

    def hear(self, report: ReportT, heard_s: float) -> None:
        """A simulation passes infinity for a unit that goes on beating, in place of every heartbeat."""
        self._reports[report.unit], self._heard_s[report.unit] = report, heard_s
        if report.role == "service":
            self._services_on[report.node][report.unit] = report

    def hear_echo(self, heard_s: float) -> None:
        now_s = self._real_s()
        if now_s - self._echo_s > _DEAF_AFTER_S:
            self._listening_since_s = now_s
        self._echo_s = heard_s
        for report in self.reports("service"):
            if now_s - self._heard_s[report.unit] > _FORGET_AFTER_S:
                self.forget(report)

    def forget(self, service: ReportT) -> None:
        del self._reports[service.unit], self._heard_s[service.unit]
        del self._services_on[service.node][service.unit]

    def last(self, unit: str) -> ReportT | None:
        return self._reports.get(unit)

    def is_silent(self, unit: str) -> bool:
        now_s = self._real_s()
        return (
            now_s - self._heard_s.get(unit, -math.inf) > SILENT_AFTER_S
            and now_s - self._listening_since_s > SILENT_AFTER_S
            and now_s - self._echo_s < _DEAF_AFTER_S
        )

    def next_silence_in_s(self) -> float:
        """How long until another unit is taken for dead, if none is heard meanwhile."""
        now_s = self._real_s()
        last_s = (max(heard_s, self._listening_since_s) for heard_s in self._heard_s.values())
        return min(
            (in_s for at_s in last_s if (in_s := at_s + SILENT_AFTER_S - now_s) >= 0), default=math.inf
        )

    def is_dead(self, identity: str) -> bool:
        """Silent, or its unit has since restarted."""
        unit = unit_of(identity)
        last = self._reports.get(unit)
        return (last is not None and last.identity != identity) or self.is_silent(unit)

    def is_fresh(self, unit: str) -> bool:
        """Heard just now, rather than merely not yet taken for dead."""
        return self._real_s() - self._heard_s.get(unit, -math.inf) < 2 * HEARTBEAT_S

    def is_ready(self, unit: str) -> bool:
        last = self._reports.get(unit)
        return last is not None and last.ready and not self.is_silent(unit)

    def unready_workers(self, nodes: Iterable[str]) -> frozenset[str]:
        return frozenset(node for node in nodes if not self.is_ready(f"worker-{node}"))

    def reports(self, *roles: str) -> list[ReportT]:
        """The last of each unit, or of each with one of these roles."""
        return [report for report in self._reports.values() if not roles or report.role in roles]

    def living(self, *roles: str) -> list[ReportT]:
        return [report for report in self.reports(*roles) if not self.is_silent(report.unit)]

    def services_on(self, node: str) -> list[ReportT]:
        """Living or not."""
        return list(self._services_on[node].values())
