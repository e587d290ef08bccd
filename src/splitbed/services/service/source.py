"""A migration's source, with real state and real packets."""

import asyncio
from collections.abc import Iterator

from splitbed.control.commands import Cancel, Migrate
from splitbed.control.filler import PAGE_BYTES
from splitbed.control.migration.source import MigrationSource
from splitbed.services.base.unit import Unit
from splitbed.services.service.state import UeState
from splitbed.services.service.tenants import Tenants
from splitbed.services.transport.messages import Drained
from splitbed.services.transport.packets import RADIO, Handover, Held, Hold, Piece, PieceReceived, Resume

_MOST_PIECE_RESULTS = 512


def page_runs(pages: set[int], most: int) -> Iterator[range]:
    """The pages in order, as runs of neighbours."""
    run = range(0)
    for page in sorted(pages):
        if run and (page != run.stop or len(run) == most):
            yield run
            run = range(0)
        run = range(run.start if run else page, page + 1)
    if run:
        yield run


class LiveSource(MigrationSource):
    def __init__(self, unit: Unit, tenants: Tenants, order: Migrate) -> None:
        super().__init__(order, unit.store, unit.scenario.time_scale)
        self._unit, self._tenants, self._id = unit, tenants, order.migration
        self._own_address = f"{unit.settings.node}/{unit.identity}"
        self._target = next(iter(order.owners.values())).address
        self._states: dict[int, UeState] = {}
        self._dirty: dict[int, set[int]] = {}
        self._results_sent = dict.fromkeys(order.owners, 0)
        self._pieces_sent = self._pieces_received = 0
        self._news = asyncio.Event()

    def hear(self, notice: PieceReceived | Held | Resume | Drained | Cancel) -> None:
        match notice:
            case PieceReceived():
                self._pieces_received = notice.number + 1
            case Held():
                self.held = True
                self.drained |= notice.drained
            case Drained():
                self.drained = True
            case Cancel():
                self.cancelled = True
            case Resume():
                self.resumed = True
        self._news.set()

    def now_s(self) -> float:
        return self._unit.clock.now_s()

    async def sleep(self, real_s: float) -> None:
        await asyncio.sleep(real_s)

    async def news(self, within_real_s: float) -> bool:
        self._news.clear()
        try:
            async with asyncio.timeout(within_real_s):
                return await self._news.wait()
        except TimeoutError:
            return False

    def begin(self) -> bool:
        served = self._tenants.served
        if not all(ue in served for ue in self.order.owners):
            return False
        self._states = {ue: served[ue] for ue in self.order.owners}
        self._dirty = {ue: state.track_pages() for ue, state in self._states.items()}
        return True

    def dirty_bytes(self) -> int:
        return sum(map(len, self._dirty.values())) * PAGE_BYTES

    async def send_round(self) -> None:
        for ue, state in self._states.items():
            for run in page_runs(self._dirty[ue], self.plan.piece_pages):
                await self._send_piece(ue, state, run)
            while self._results_sent[ue] < len(state.results):
                await self._send_piece(ue, state, range(0))

    def all_received(self) -> bool:
        return self._pieces_received == self._pieces_sent

    def ask_cell_to_hold(self) -> None:
        self._unit.send(
            f"{self.order.cell}/{RADIO}", Hold(self._id, self._own_address, list(self.order.owners))
        )

    async def freeze(self) -> None:
        async with self._tenants.writing:
            self._tenants.release(self._states)

    async def hand_over(self) -> None:
        await self.send_round()
        handover = Handover(
            self._id, self._own_address, self.order.cell, self._pieces_sent, self.order.owners
        )
        self._unit.send(self._target, handover, yields=True)  # Or it would overtake the pieces.

    def let_go(self) -> None:
        self._tenants.forward_to(self.order.owners)

    async def roll_back(self) -> None:
        # A source that was paused for long has been replaced, and must not serve again.
        checked_s, owners = self.now_s(), await self._unit.store.owners(self._states)
        kept = {ue: state for ue, state in self._states.items() if owners[ue] == state.owner}
        if self.frozen:
            self._tenants.acquire(kept, checked_s)
            self._tenants.forward_to({ue: owners[ue] for ue in self._states if ue not in kept})
        self._unit.send(f"{self.order.cell}/{RADIO}", Resume(self._id, {ue: owners[ue] for ue in kept}))

    async def flush(self) -> None:
        await self._unit.recorder.flush()

    async def _send_piece(self, ue: int, state: UeState, pages: range) -> None:
        await self.until(lambda: self._pieces_sent - self._pieces_received < self.plan.window, "the target")
        self._dirty[ue].difference_update(pages)
        offset = pages.start * PAGE_BYTES
        content = memoryview(state.filler)[offset : pages.stop * PAGE_BYTES]
        results = state.results[self._results_sent[ue] : self._results_sent[ue] + _MOST_PIECE_RESULTS]
        piece = Piece(self._id, self._own_address, self._pieces_sent, ue, len(state.filler), offset, results)
        self._unit.send(self._target, piece, content, yields=True)
        self._results_sent[ue] += len(results)
        self._pieces_sent += 1
        self.sent_bytes += len(content)
