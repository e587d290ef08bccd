"""The cell's side of a migration: whose tasks it holds, and since when."""

from collections.abc import Callable, Collection, Iterable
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
        """By migration, oldest first."""
        self._holding: dict[int, str] = {}

    def hold(self, migration: str, ues: Collection[int], now_s: float) -> None:
        self.pauses[migration] = Pause(frozenset(ues), now_s)
        self._holding.update(dict.fromkeys(ues, migration))

    def holds(self, ue: int) -> bool:
        return ue in self._holding

    def end(self, migration: str) -> Pause | None:
        pause = self.pauses.pop(migration, None)
        for ue in pause.ues if pause else ():
            if self._holding.get(ue) == migration:
                del self._holding[ue]
        return pause

    def outdated(self, may_commit: Callable[[str], bool], moved: Iterable[int], now_s: float) -> list[str]:
        """The pauses that the controller's routes show to be over, whose notice to resume was lost."""
        over = [self._holding[ue] for ue in moved if ue in self._holding]
        for migration, pause in self.pauses.items():
            if now_s - pause.since_s <= self._lag_s:
                break
            if not may_commit(migration):
                over.append(migration)
        return over
