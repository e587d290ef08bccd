"""The source's side of a migration: copy, switch, drain.

The pause begins and ends at the cell, so that one clock measures it: the cell holds its tasks, the source
freezes and sends what is left, and the target commits in the store and tells the cell to resume. Whatever
goes wrong on the way, the store's verdict then says whether the source lets go or carries on.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

from splitbed.control.commands import Migrate
from splitbed.control.migration.precopy import needs_another_round, plan_copy
from splitbed.control.ownership import OwnerStore
from splitbed.scenario.model import Phase

DWELL_S = 1.0
"""Real seconds for which a migration lingers in a phase that a fault is to strike."""
_DRAIN_S = 5.0
"""Results that take longer are still passed on, but no longer keep their UEs from moving again."""


class GivenUp(Exception):
    """The migration cannot go on, for the reason in the message."""


class MigrationSource(ABC):
    """The steps and their timeouts. A live service and the twin each supply the way of carrying them out.

    A driver sets `held`, `resumed`, `drained` and `cancelled` as those notices arrive, and then ends `news`.
    """

    def __init__(self, order: Migrate, store: OwnerStore, time_scale: float) -> None:
        self.order, self.plan = order, plan_copy(order, time_scale)
        self._store, self._time_scale = store, time_scale
        self.held = self.resumed = self.drained = self.cancelled = self.frozen = False
        self.sent_bytes = self._rounds = 0
        self.state_bytes = 0
        """As of the last round. The driver sets it."""

    async def run(self) -> None:
        reason, id_ = "", self.order.migration
        try:
            await self._copy()
            await self._switch()
        except GivenUp as failure:
            reason = str(failure)
        switched_s = self.now_s()
        if await self._store.settle(id_):
            self.let_go()
            await self._enter("drain", switched_s)
            await self.drain(_DRAIN_S)
        else:
            await self.roll_back()
        ended_s = self.now_s()
        await self.flush()
        await self._store.note(
            id_,
            ended_s=ended_s,
            reason=reason,
            rounds=self._rounds,
            sent_bytes=self.sent_bytes,
            state_bytes=self.state_bytes,
        )

    async def until(self, condition: Callable[[], bool], peer: str) -> None:
        while not condition():
            if self.cancelled:
                raise GivenUp("cancelled")
            if not await self.news(self.plan.patience_real_s):
                raise GivenUp(f"{peer} did not answer")

    async def drain(self, longest_s: float) -> None:
        """Wait until every task that the cell had sent before it held has ended."""
        until_s = self.now_s() + longest_s
        while self.held and not self.drained and await self.news((until_s - self.now_s()) * self._time_scale):
            pass

    async def _copy(self) -> None:
        if not self.begin():
            raise GivenUp("the source does not hold these UEs")
        await self._enter("copy", self.now_s())
        while self.order.strategy == "live":
            before_bytes = self.sent_bytes
            self._rounds += 1
            await self.send_round()
            await self.until(self.all_received, "the target")
            round_bytes = self.sent_bytes - before_bytes
            if not needs_another_round(self.dirty_bytes(), round_bytes, self._rounds, self.order.rate_mbps):
                return

    async def _switch(self) -> None:
        await self._store.note(self.order.migration, switch_s=self.now_s())
        self.ask_cell_to_hold()
        await self.until(lambda: self.held, "the cell")
        await self.freeze()
        self.frozen = True
        await self._dwell("switch")
        self._rounds += 1
        await self.hand_over()
        await self.until(lambda: self.resumed, "the target")

    async def _enter(self, phase: Phase, time_s: float) -> None:
        await self._store.note(self.order.migration, **{f"{phase}_s": time_s})
        await self._dwell(phase)

    async def _dwell(self, phase: Phase) -> None:
        if self.order.dwell_in == phase:
            await self._store.note(self.order.migration, dwelling=True)
            await self.sleep(DWELL_S)

    @abstractmethod
    def now_s(self) -> float: ...

    @abstractmethod
    async def sleep(self, real_s: float) -> None: ...

    @abstractmethod
    async def news(self, within_real_s: float) -> bool:
        """Wait for any notice that concerns this migration. False if none comes."""

    @abstractmethod
    def begin(self) -> bool:
        """Count all the UEs' state as unsent. False if this service does not hold them all."""

    @abstractmethod
    def dirty_bytes(self) -> int:
        """What the target lacks."""

    @abstractmethod
    async def send_round(self) -> None:
        """Send what the target lacks, and add it to `sent_bytes`."""

    @abstractmethod
    def all_received(self) -> bool: ...

    @abstractmethod
    def ask_cell_to_hold(self) -> None: ...

    @abstractmethod
    async def freeze(self) -> None:
        """Stop writing the UEs' state. Their packets wait."""

    @abstractmethod
    async def hand_over(self) -> None:
        """Send a last round, and tell the target to take over once it has that."""

    @abstractmethod
    def let_go(self) -> None:
        """Pass the UEs' packets on to the target from now on."""

    @abstractmethod
    async def roll_back(self) -> None:
        """Serve again those of the UEs that are still this service's, and tell the cell to resume."""

    @abstractmethod
    async def flush(self) -> None:
        """Save this service's records, since an emptied source is removed as soon as it has reported."""
