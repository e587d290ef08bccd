"""The twin's store: the rules of Redis's scripts, and its absence under a fault."""

from collections.abc import Callable, Mapping

from splitbed.control.disruptions import BROKER
from splitbed.control.ownership import MemoryStore, Owner
from splitbed.twin.timeline import Timeline
from splitbed.twin.units import Units

_LAST_FACTS = frozenset(("interruption_ms", "ended_s"))


class TwinStore(MemoryStore):
    """The controller acts only while Redis is up, so only services ever wait here.

    Args:
        on_news: Called with a migration whose facts the controller would act on at its next look.
    """

    def __init__(
        self,
        timeline: Timeline,
        units: Units,
        on_owners: Callable[[Mapping[int, Owner]], None],
        on_news: Callable[[str], None],
    ) -> None:
        super().__init__()
        self._timeline, self._units, self._on_owners, self._on_news = timeline, units, on_owners, on_news

    async def assign(self, owners: Mapping[int, Owner]) -> bool:
        if assigned := await super().assign(owners):
            self._on_owners(owners)
        return assigned

    async def commit(self, migration: str, owners: Mapping[int, Owner]) -> bool:
        if not self._units.is_up(BROKER):
            await self.reached()
        return await super().commit(migration, owners)

    async def settle(self, migration: str) -> bool:
        if not self._units.is_up(BROKER):
            await self.reached()
        return await super().settle(migration)

    async def note(self, migration: str, **facts: object) -> None:
        if not self._units.is_up(BROKER):
            await self.reached()
        (known := self._facts[migration]).update(facts)
        if "dwelling" in facts or ("ended_s" in known and not _LAST_FACTS.isdisjoint(facts)):
            self._on_news(migration)

    async def reached(self) -> None:
        await self._timeline.until(lambda: self._units.is_up(BROKER))
