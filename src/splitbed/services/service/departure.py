"""The source's side of a migration: copy, switch, drain.

The pause begins and ends at the sender, so that one clock measures it: the cell holds its tasks, the source
freezes and sends what is left, and the target commits in Redis and tells the cell to resume. Whatever goes
wrong on the way, the verdict in Redis then says whether the source lets go or carries on.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from splitbed.control.filler import PAGE_BYTES
from splitbed.control.precopy import needs_another_round, piece_pages
from splitbed.control.rules import SILENT_AFTER_S
from splitbed.scenario.model import Phase
from splitbed.services.base.unit import Unit
from splitbed.services.service.holdings import Holdings
from splitbed.services.service.state import UeState
from splitbed.services.transport.messages import DWELL_S, Migrate
from splitbed.services.transport.packets import RADIO, Handover, Held, Hold, Piece, PieceReceived, Resume

# A task waits behind at most this much of the copy.
_PIECES_PER_QUEUE = 4
_MOST_PIECE_RESULTS = 512
_DRAIN_S = 5.0
_DRAIN_POLL_S = 0.005


class _Failed(Exception):
    pass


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


class Departure:
    def __init__(self, unit: Unit, holdings: Holdings, order: Migrate) -> None:
        self._unit, self._holdings, self._order = unit, holdings, order
        self._id = order.migration
        self._own_address = f"{unit.settings.node}/{unit.identity}"
        self._target = next(iter(order.owners.values())).address
        self._states: dict[int, UeState] = {}
        self._frozen = False
        self._awaited: set[str] = set()
        self._results_sent = dict.fromkeys(order.owners, 0)
        self._pieces_sent = self._pieces_received = self._sent_bytes = self._rounds = 0
        self._held = self._resumed = self._cancelled = False
        self._news = asyncio.Event()

        self._piece_pages = piece_pages(order.rate_mbps)
        piece_s = self._piece_pages * PAGE_BYTES * 8e-6 / order.rate_mbps
        self._window = _PIECES_PER_QUEUE + order.hops + int(order.round_trip_s / piece_s)
        self._patience_s = SILENT_AFTER_S + 8 * self._window * piece_s * unit.scenario.time_scale

    def on_packet(self, packet: PieceReceived | Held | Resume) -> None:
        match packet:
            case PieceReceived():
                self._pieces_received = packet.number + 1
            case Held():
                self._held = True
                recorded = [state.seq_of for state in self._states.values()]
                self._awaited = {id_ for id_ in packet.unanswered if not any(id_ in ids for ids in recorded)}
                self._holdings.unanswered |= self._awaited
            case Resume():
                self._resumed = True
        self._news.set()

    def cancel(self) -> None:
        self._cancelled = True
        self._news.set()

    async def run(self) -> None:
        store, reason = self._unit.store, ""
        try:
            await self._copy()
            await self._switch()
        except _Failed as failure:
            reason = str(failure)
        switched_s = self._unit.clock.now_s()
        if await store.settle(self._id):
            self._holdings.forward_to(self._order.owners)
            await self._enter("drain", switched_s)
            await self._drain()
        else:
            await self._roll_back()
        self._holdings.unanswered -= self._awaited
        ended_s = self._unit.clock.now_s()
        # An emptied source is removed as soon as it has reported.
        await self._unit.recorder.flush()
        await store.note(
            self._id, ended_s=ended_s, reason=reason, rounds=self._rounds, sent_bytes=self._sent_bytes
        )

    async def _copy(self) -> None:
        served = self._holdings.served
        if not all(ue in served for ue in self._order.owners):
            raise _Failed("the source does not hold these UEs")
        self._states = {ue: served[ue] for ue in self._order.owners}
        for state in self._states.values():
            state.dirty_pages = set(range(-(-len(state.context) // PAGE_BYTES)))
        await self._enter("copy", self._unit.clock.now_s())
        while self._order.strategy == "live":
            round_bytes = await self._send_round()
            await self._until(lambda: self._pieces_received == self._pieces_sent, "the target")
            dirty_bytes = sum(len(state.dirty_pages) for state in self._states.values()) * PAGE_BYTES
            if not needs_another_round(dirty_bytes, round_bytes, self._rounds, self._order.rate_mbps):
                return

    async def _switch(self) -> None:
        order, unit = self._order, self._unit
        await unit.store.note(self._id, switch_s=unit.clock.now_s())
        unit.send(f"{order.cell}/{RADIO}", Hold(self._id, self._own_address, list(order.owners)))
        await self._until(lambda: self._held, "the cell")
        async with self._holdings.writing:
            self._holdings.release(self._states)
            self._frozen = True
        await self._dwell("switch")
        # No task needs the link now, so the pause is as short as the link allows.
        self._window *= _PIECES_PER_QUEUE
        await self._send_round()
        unit.send(
            self._target, Handover(self._id, self._own_address, order.cell, self._pieces_sent, order.owners)
        )
        await self._until(lambda: self._resumed, "the target")

    async def _drain(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_S * self._unit.scenario.time_scale):
                while self._holdings.unanswered & self._awaited:
                    await asyncio.sleep(_DRAIN_POLL_S)

    async def _roll_back(self) -> None:
        # A source that was paused for long has been replaced, and must not serve again.
        checked_s, owners = self._unit.clock.now_s(), await self._unit.store.owners()
        kept = {ue: state for ue, state in self._states.items() if owners[ue] == state.owner}
        if self._frozen:
            self._holdings.acquire(kept, checked_s)
            self._holdings.forward_to({ue: owners[ue] for ue in self._states if ue not in kept})
        self._unit.send(f"{self._order.cell}/{RADIO}", Resume(self._id, {ue: owners[ue] for ue in kept}))

    async def _send_round(self) -> int:
        """Send what the target lacks, and return its size."""
        before_bytes = self._sent_bytes
        self._rounds += 1
        for ue, state in self._states.items():
            for run in page_runs(state.dirty_pages, self._piece_pages):
                await self._send_piece(ue, state, run)
            while self._results_sent[ue] < len(state.results):
                await self._send_piece(ue, state, range(0))
        return self._sent_bytes - before_bytes

    async def _send_piece(self, ue: int, state: UeState, pages: range) -> None:
        await self._until(lambda: self._pieces_sent - self._pieces_received < self._window, "the target")
        state.dirty_pages.difference_update(pages)
        offset = pages.start * PAGE_BYTES
        content = memoryview(state.context)[offset : pages.stop * PAGE_BYTES]
        results = state.results[self._results_sent[ue] : self._results_sent[ue] + _MOST_PIECE_RESULTS]
        piece = Piece(self._id, self._own_address, self._pieces_sent, ue, len(state.context), offset, results)
        self._unit.send(self._target, piece, content)
        self._results_sent[ue] += len(results)
        self._pieces_sent += 1
        self._sent_bytes += len(content)

    async def _until(self, condition: Callable[[], bool], peer: str) -> None:
        while not condition():
            if self._cancelled:
                raise _Failed("cancelled")
            self._news.clear()
            try:
                async with asyncio.timeout(self._patience_s):
                    await self._news.wait()
            except TimeoutError:
                raise _Failed(f"{peer} did not answer") from None

    async def _enter(self, phase: Phase, time_s: float) -> None:
        await self._unit.store.note(self._id, **{f"{phase}_s": time_s})
        await self._dwell(phase)

    async def _dwell(self, phase: Phase) -> None:
        if self._order.dwell_in == phase:
            await self._unit.store.note(self._id, dwelling=True)
            await asyncio.sleep(DWELL_S)
