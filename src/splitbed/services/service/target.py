"""The target's side of a migration: gather the pieces, then commit."""

from collections import defaultdict

from splitbed.services.base.unit import Unit
from splitbed.services.service.state import UeState
from splitbed.services.service.tenants import Tenants
from splitbed.services.transport.packets import RADIO, Handover, Piece, PieceReceived, Resume
from splitbed.services.transport.store import Entry


class MigrationTarget:
    """After a lost piece it falls silent, so the source gives up and rolls back."""

    def __init__(self, unit: Unit, tenants: Tenants) -> None:
        self._unit, self._tenants = unit, tenants
        self._fillers: dict[int, bytearray] = defaultdict(bytearray)
        self._results: dict[int, list[Entry]] = defaultdict(list)
        self._pieces = 0

    def take(self, piece: Piece, content: memoryview) -> None:
        if piece.number != self._pieces:
            return
        self._pieces += 1
        if piece.ue not in self._fillers:
            self._fillers[piece.ue] = bytearray(piece.filler_bytes)
        memoryview(self._fillers[piece.ue])[piece.offset : piece.offset + len(content)] = content
        self._results[piece.ue] += piece.results
        self._unit.send(piece.source, PieceReceived(piece.migration, piece.number))

    async def take_over(self, handover: Handover) -> None:
        if handover.pieces != self._pieces:
            return
        unit, owners = self._unit, handover.owners
        self._tenants.expect(owners)
        if not await unit.store.commit(handover.migration, owners):
            self._tenants.forward_to(owners)
            return
        for address in (f"{handover.cell}/{RADIO}", handover.source):
            unit.send(address, Resume(handover.migration, owners))
        states = {ue: UeState(owner, self._fillers[ue], self._results[ue]) for ue, owner in owners.items()}
        self._tenants.acquire(states, unit.clock.now_s())
