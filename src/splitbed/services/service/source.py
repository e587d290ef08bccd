"""A migration's source, with real state and real packets."""

import asyncio

import msgspec

from splitbed.apps.pages import Pages, Place
from splitbed.control.commands import Cancel, Migrate
from splitbed.control.migration.source import MigrationSource
from splitbed.control.state_sizes import PAGE_BYTES
from splitbed.services.base.unit import Unit
from splitbed.services.service.state import UeState
from splitbed.services.service.tenants import Tenants
from splitbed.services.transport.messages import Drained
from splitbed.services.transport.packets import RADIO, Handover, Held, Hold, Piece, PieceReceived, Resume

# Beside its key and content.
_PLACE_BYTES = 8


class LiveSource(MigrationSource):
    def __init__(self, unit: Unit, tenants: Tenants, order: Migrate) -> None:
        super().__init__(order, unit.store, unit.scenario.time_scale)
        self._unit, self._tenants, self._id = unit, tenants, order.migration
        self._own_address = f"{unit.settings.node}/{unit.identity}"
        self._target = next(iter(order.owners.values())).address
        self._states: dict[int, UeState] = {}
        self._dirty: dict[int, set[Place]] = {}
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
        self._dirty = {ue: state.pages.track() for ue, state in self._states.items()}
        return True

    def dirty_bytes(self) -> int:
        return sum(len(self._states[ue].pages.get(*at)) for ue, dirty in self._dirty.items() for at in dirty)

    async def send_round(self) -> None:
        self.state_bytes = sum(state.pages.size_bytes for state in self._states.values())
        for ue, state in self._states.items():
            places = sorted(self._dirty[ue])
            while places:
                await self._send_piece(ue, state.pages, places)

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
        for state in self._states.values():
            state.pages.stop_tracking()
        # A source that was paused for long has been replaced, and must not serve again.
        checked_s, owners = self.now_s(), await self._unit.store.owners(self._states)
        kept = {ue: state for ue, state in self._states.items() if owners[ue] == state.owner}
        if self.frozen:
            self._tenants.acquire(kept, checked_s)
            self._tenants.forward_to({ue: owners[ue] for ue in self._states if ue not in kept})
        self._unit.send(f"{self.order.cell}/{RADIO}", Resume(self._id, {ue: owners[ue] for ue in kept}))

    async def flush(self) -> None:
        await self._unit.recorder.flush()

    async def _send_piece(self, ue: int, pages: Pages, places: list[Place]) -> None:
        """Takes as many of the places as fit, from the end of the list."""
        await self.until(lambda: self._pieces_sent - self._pieces_received < self.plan.window, "the target")
        changes, room_bytes = [], self.plan.piece_pages * PAGE_BYTES
        while places and room_bytes > 0:
            self._dirty[ue].discard(place := places.pop())
            changes.append((*place, content := pages.get(*place)))
            room_bytes -= len(content) + len(place[0]) + _PLACE_BYTES
        payload = msgspec.msgpack.encode(changes)
        self._unit.send(
            self._target, Piece(self._id, self._own_address, self._pieces_sent, ue), payload, yields=True
        )
        self._pieces_sent += 1
        self.sent_bytes += len(payload)
