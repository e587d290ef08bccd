"""The target's side of a migration: gather the pieces, then commit."""

from collections import defaultdict

from splitbed.apps.pages import Pages
from splitbed.services.base.unit import Unit
from splitbed.services.service.runner import AppRunner
from splitbed.services.service.state import UeState
from splitbed.services.service.tenants import Tenants
from splitbed.services.transport.packets import RADIO, Handover, Piece, PieceReceived, Resume, decode_pages


class MigrationTarget:
    """After a lost piece it falls silent, so the source gives up and rolls back."""

    def __init__(self, unit: Unit, tenants: Tenants, runner: AppRunner) -> None:
        self._unit, self._tenants, self._runner = unit, tenants, runner
        self._pages: dict[int, Pages] = defaultdict(Pages)
        self._pieces = 0

    def take(self, piece: Piece, content: memoryview) -> None:
        if piece.number != self._pieces:
            return
        self._pieces += 1
        self._pages[piece.ue].apply(decode_pages(content))
        self._unit.send(piece.source, PieceReceived(piece.migration, piece.number))

    async def take_over(self, handover: Handover) -> None:
        if handover.pieces != self._pieces:
            return
        unit, owners = self._unit, handover.owners
        self._tenants.expect(owners)
        if not (
            await self._runner.receive(self._pages) and await unit.store.commit(handover.migration, owners)
        ):
            self._tenants.forward_to(owners)
            await self._runner.drop(owners)
            return
        for address in (f"{handover.cell}/{RADIO}", handover.source):
            unit.send(address, Resume(handover.migration, owners))
        states = {ue: UeState(owner, self._pages[ue]) for ue, owner in owners.items()}
        self._tenants.acquire(states, unit.clock.now_s())
