"""The cell's side of a migration: whose tasks it holds, and since when."""

from collections.abc import Collection, Container, Iterable
from typing import NamedTuple

# Routes and holds take different paths, so routes sent before a migration may arrive after its hold.
_ROUTES_MAY_LAG_REAL_S = 1.0


class Pause(NamedTuple):
    ues: frozenset[int]
    since_s: float


class Holds:
    def __init__(self, time_scale: float) -> None:
        self._lag_s = _ROUTES_MAY_LAG_REAL_S / time_scale
        self.pauses: dict[str, Pause] = {}
        """By migration."""

    def hold(self, migration: str, ues: Iterable[int], now_s: float) -> None:
        self.pauses[migration] = Pause(frozenset(ues), now_s)

    def holds(self, ue: int) -> bool:
        return any(ue in pause.ues for pause in self.pauses.values())

    def outdated(self, may_commit: Container[str], moved: Collection[int], now_s: float) -> list[str]:
        """The pauses that the controller's routes show to be over, whose notice to resume was lost."""
        return [
            migration
            for migration, pause in self.pauses.items()
            if pause.ues.issubset(moved)
            or (migration not in may_commit and now_s - pause.since_s > self._lag_s)
        ]
