"""Which UEs a service serves, and what becomes of packets for those it does not."""

import asyncio
import math
from collections.abc import Iterable, Mapping
from typing import Literal

from splitbed.control.ownership import Owner
from splitbed.results.records import OwnershipRecord
from splitbed.services.base.unit import Unit
from splitbed.services.service.state import UeState
from splitbed.services.transport.packets import RADIO, Result, Task
from splitbed.services.transport.wire import Buffer


class Tenants:
    """A UE is served, or in between owners (its packets wait), or gone (its packets follow it)."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self.served: dict[int, UeState] = {}
        self.writing = asyncio.Lock()
        """Held while a result is recorded, so that no state changes hands halfway through one."""
        self._waiting: dict[int, list[tuple[Task | Result, Buffer]]] = {}
        self._gone_to: dict[int, str] = {}

    def expect(self, ues: Iterable[int]) -> None:
        for ue in ues:
            self._waiting.setdefault(ue, [])

    def is_expected(self, ue: int) -> bool:
        return ue in self._waiting

    def acquire(self, states: Mapping[int, UeState], time_s: float) -> None:
        for ue, state in states.items():
            self.served[ue] = state
            self._gone_to.pop(ue, None)
            self._log(ue, state, "acquired", time_s)
            self._replay(ue)

    def release(self, ues: Iterable[int]) -> None:
        states = {ue: self.served.pop(ue) for ue in ues if ue in self.served}
        self.expect(states)
        for ue, state in states.items():
            self._log(ue, state, "released", self._unit.clock.now_s())

    def forward_to(self, owners: Mapping[int, Owner]) -> None:
        """Stop waiting for these UEs: they belong to others."""
        for ue, owner in owners.items():
            if owner.service != self._unit.identity:
                self._gone_to[ue] = owner.address
            self._replay(ue)

    def divert(self, packet: Task | Result, payload: Buffer) -> None:
        """Deal with a packet for a UE that is not served here."""
        trip, unit = packet.trip, self._unit
        if (waiting := self._waiting.get(trip.ue)) is not None:
            trip.modelled_s = math.inf
            if isinstance(packet, Result) or len(waiting) < unit.workload_of(trip.ue).queue_limit:
                waiting.append((packet, payload))
            else:
                unit.send(f"{trip.cell}/{RADIO}", Result(packet.task_id, trip, reason="overload"))
        elif address := self._gone_to.get(trip.ue):
            unit.send(address, packet, payload)

    def _replay(self, ue: int) -> None:
        for packet, payload in self._waiting.pop(ue, []):
            self._unit.on_packet(packet, memoryview(payload), self._unit.settings.node)

    def _log(self, ue: int, state: UeState, change: Literal["acquired", "released"], time_s: float) -> None:
        owner = state.owner
        self._unit.recorder.add(
            OwnershipRecord(
                time_s=time_s,
                ue=ue,
                service=owner.service,
                node=owner.node,
                epoch=owner.epoch,
                change=change,
                state_digest=state.pages.digest,
            )
        )
