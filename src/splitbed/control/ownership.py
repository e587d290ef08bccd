"""Which service may write each UE's state, and the store that judges every change."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from msgspec import Struct

Facts = dict[str, Any]
"""What a migration's parties have noted of it: `committed`, each phase's start, `ended_s` and so on."""


class Owner(Struct, frozen=True, array_like=True):
    """The one service that may write a UE's state. Each change of owner raises the epoch."""

    service: str
    node: str
    epoch: int

    @property
    def address(self) -> str:
        return f"{self.node}/{self.service}"


def unit_of(identity: str) -> str:
    """An identity is a unit's name, then a dot and what differs after each restart."""
    return identity.partition(".")[0]


class OwnerStore(Protocol):
    """Each method is one atomic step, and may safely be repeated."""

    async def owners(self, ues: Iterable[int]) -> dict[int, Owner]:
        """Of those of these UEs that have one."""

    async def assign(self, owners: Mapping[int, Owner]) -> bool:
        """Give UEs to new owners, unless one of them has changed hands meanwhile."""

    async def commit(self, migration: str, owners: Mapping[int, Owner]) -> bool:
        """Hand the UEs to the migration's target, unless the migration was aborted first."""

    async def settle(self, migration: str) -> bool:
        """Abort the migration unless it was committed first. True if it was."""

    async def note(self, migration: str, **facts: object) -> None: ...

    async def facts(self, migration: str) -> Facts: ...

    async def forget(self, migration: str) -> None:
        """The verdict stays, so that a paused service that wakes still finds it."""


class MemoryStore:
    """An `OwnerStore` for simulations. A seeded property test holds Redis's scripts to it."""

    def __init__(self) -> None:
        self._owners: dict[int, Owner] = {}
        self._facts: dict[str, Facts] = defaultdict(dict)

    async def owners(self, ues: Iterable[int]) -> dict[int, Owner]:
        return {ue: self._owners[ue] for ue in ues if ue in self._owners}

    async def assign(self, owners: Mapping[int, Owner]) -> bool:
        for ue, owner in owners.items():
            old = self._owners.get(ue)
            if owner != old and owner.epoch != (old.epoch + 1 if old else 0):
                return False
        self._owners.update(owners)
        return True

    async def commit(self, migration: str, owners: Mapping[int, Owner]) -> bool:
        facts = self._facts[migration]
        if "committed" not in facts and await self.assign(owners):
            facts["committed"] = True
        return facts.get("committed", False)

    async def settle(self, migration: str) -> bool:
        return self._facts[migration].setdefault("committed", False)

    async def note(self, migration: str, **facts: object) -> None:
        self._facts[migration].update(facts)

    async def facts(self, migration: str) -> Facts:
        return dict(self._facts[migration])

    async def forget(self, migration: str) -> None:
        self._facts[migration] = {"committed": self._facts[migration]["committed"]}


class OwnerTable:
    """The controller's copy of the owners, by UE, by service and by node."""

    def __init__(self) -> None:
        self.by_ue: dict[int, Owner] = {}
        self.ues_of: dict[str, set[int]] = {}
        self.services_on: dict[str, set[str]] = defaultdict(set)

    def update(self, owners: Mapping[int, Owner]) -> None:
        for ue, owner in owners.items():
            if old := self.by_ue.get(ue):
                self.ues_of[old.service].remove(ue)
                if not self.ues_of[old.service]:
                    del self.ues_of[old.service]
                    self.services_on[old.node].remove(old.service)
            self.by_ue[ue] = owner
            self.ues_of.setdefault(owner.service, set()).add(ue)
            self.services_on[owner.node].add(owner.service)
