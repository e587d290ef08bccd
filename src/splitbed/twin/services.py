"""The services in the twin: who holds each UE's state, and what the kernel makes of that."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from typing import Literal

from splitbed.control.ownership import Owner, unit_of
from splitbed.results.records import OwnershipRecord
from splitbed.twin.timeline import Timeline
from splitbed.twin.units import PAUSED, UP, Unit, Units
from splitbed.twin.worlds import Worlds

_NOBODY = Unit("", "service", "")


class Services:
    def __init__(
        self, timeline: Timeline, units: Units, worlds: Worlds, node_number: Mapping[str, int], logged: bool
    ) -> None:
        self._timeline, self._units, self._worlds = timeline, units, worlds
        self._node_number, self._logged = node_number, logged
        self._columns = {name: column[0] for name, column in worlds.ues.items()}
        self._has_app = bool(worlds.control["has_app"][0])
        count = len(self._columns["home"])
        self.by_epoch: list[list[Owner]] = [[] for _ in range(count)]
        """Each UE's owners so far."""
        self._since_s: list[list[float]] = [[] for _ in range(count)]
        self._holder = [_NOBODY] * count
        self._forwarder = [_NOBODY] * count
        """The service that a UE has left, which passes on the results of its earlier tasks."""
        self._first_of: dict[Unit, int] = {}
        self._waiting: set[tuple[Unit, int]] = set()
        """The services at which a UE's packets wait, since it is between owners."""

    def unit(self, identity: str) -> Unit | None:
        unit = self._units.by_name.get(unit_of(identity))
        return unit if unit is not None and unit.report.identity == identity else None

    def serves(self, unit: Unit, ue: int) -> bool:
        return self._holder[ue] is unit and (unit, ue) not in self._waiting

    def is_holder(self, unit: Unit, ue: int) -> bool:
        return self._holder[ue] is unit

    def owners_since(self, ue: int, time_s: float) -> list[Owner]:
        return self.by_epoch[ue][max(bisect_right(self._since_s[ue], time_s) - 1, 0) :]

    def on_owners(self, owners: Mapping[int, Owner]) -> None:
        """The store has given these UEs new owners, which do not hold them yet."""
        for ue, owner in owners.items():
            self.by_epoch[ue].append(owner)
            self._since_s[ue].append(self._timeline.now_s)
            self._forwarder[ue], self._holder[ue] = self._holder[ue], _NOBODY
            self._columns["home"][ue], self._columns["epoch"][ue] = self._node_number[owner.node], owner.epoch
        self.refresh(owners)

    def expect(self, unit: Unit, ues: Iterable[int]) -> None:
        for ue in ues:
            self._holder[ue] = unit
            self._waiting.add((unit, ue))
        self.refresh(ues)

    def acquire(self, unit: Unit, ues: Iterable[int]) -> None:
        for ue in ues:
            self._holder[ue] = unit
        if self._has_app:
            self._share_apps()
        self._log(ues, "acquired")
        self.stop_waiting(unit, ues)

    def release(self, unit: Unit, ues: Iterable[int]) -> None:
        self._log(ues, "released")
        self.expect(unit, ues)

    def stop_waiting(self, unit: Unit, ues: Iterable[int]) -> None:
        for ue in ues:
            self._waiting.discard((unit, ue))
        self.refresh(ues)

    def refresh(self, ues: Iterable[int]) -> None:
        service, forwarder = self._columns["service"], self._columns["forwarder"]
        for ue in ues:
            service[ue] = self._health(self._holder[ue], ue)
            forwarder[ue] = self._health(self._forwarder[ue], ue)
        self._worlds.release_held()

    def _share_apps(self) -> None:
        """Each service's app goes by the number of its first UE, and stays as busy as it was."""
        app, free_s, first_of = self._columns["app"], self._columns["app_free_s"], dict[Unit, int]()
        busy_s = {unit: free_s.item(ue) for unit, ue in self._first_of.items()}
        app[:] = [first_of.setdefault(unit, ue) for ue, unit in enumerate(self._holder)]
        free_s[list(first_of.values())] = [busy_s.get(unit, 0.0) for unit in first_of]
        self._first_of = first_of

    def _health(self, unit: Unit, ue: int) -> int:
        return PAUSED if unit.health == UP and (unit, ue) in self._waiting else unit.health

    def _log(self, ues: Iterable[int], change: Literal["acquired", "released"]) -> None:
        for ue in ues if self._logged else ():
            owner = self.by_epoch[ue][-1]
            self._timeline.records.append(
                OwnershipRecord(
                    time_s=self._timeline.now_s,
                    ue=ue,
                    service=owner.service,
                    node=owner.node,
                    epoch=owner.epoch,
                    change=change,
                )
            )
