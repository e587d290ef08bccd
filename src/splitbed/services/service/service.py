"""Tasks pass through on their way to the node's worker, and results on their way back."""

import asyncio
import contextlib

from prometheus_client import Counter, Gauge

from splitbed.control import filler
from splitbed.results.records import StateRecord
from splitbed.services.base.unit import Unit
from splitbed.services.service.arrival import Arrival
from splitbed.services.service.departure import Departure
from splitbed.services.service.holdings import Holdings
from splitbed.services.service.state import UeState
from splitbed.services.transport.jobs import send_job
from splitbed.services.transport.messages import Adopt, Cancel, Heartbeat, Message, Migrate, Retire, View
from splitbed.services.transport.packets import (
    RADIO,
    WORKER,
    Handover,
    Held,
    Job,
    Owner,
    Packet,
    Piece,
    PieceReceived,
    Result,
    Resume,
    Task,
    Tensor,
)  # fmt: skip

_MOST_UNRECORDED = 65_536
_RECORDED = Counter("splitbed_service_results", "Results recorded")
_DUPLICATES = Counter("splitbed_service_duplicates", "Retries of tasks that were already recorded")
_STATE = Gauge("splitbed_service_state_bytes", "Context held")


class Service(Unit):
    """It starts empty, in its node's warm pool."""

    role = "service"

    async def start(self) -> None:
        self._address = f"{self.settings.node}/{self.identity}"
        self._rewrite_bytes = round(self.scenario.service.rewrite_kb * 1000)
        self._holdings = Holdings(self)
        self._unrecorded: asyncio.Queue[Result] = asyncio.Queue(_MOST_UNRECORDED)
        self._departures: dict[str, Departure | None] = {}
        self._arrivals: dict[str, Arrival] = {}
        self._used = False
        _STATE.set_function(lambda: sum(len(state.context) for state in list(self._holdings.served.values())))
        filler.replay(0, 0, 1, ["warm-up"], 1)  # Imports numpy's random generators before a task needs them.
        self.attach(self.settings.node, self.identity)
        self.spawn(self._record_forever())

    def describe(self, heartbeat: Heartbeat) -> None:
        heartbeat.ues, heartbeat.used = list(self._holdings.served), self._used

    def on_view(self, before: View) -> None:
        if self.view.phase == "closing" and before.phase != "closing":
            for ue, state in self._holdings.served.items():
                self.recorder.add(
                    StateRecord(
                        ue=ue,
                        service=self.identity,
                        epoch=state.owner.epoch,
                        task_ids=" ".join(entry[0] for entry in state.results),
                        context_bytes=len(state.context),
                        context_digest=filler.digest(state.context),
                    )
                )

    def on_message(self, message: Message) -> None:
        match message:
            case Adopt():
                self._adopt(message)
            case Migrate() if message.migration not in self._departures:
                departure = self._departures[message.migration] = Departure(self, self._holdings, message)
                self.spawn(self._depart(message.migration, departure))
            case Cancel():
                self._arrivals.pop(message.migration, None)
                if cancelled := self._departures.get(message.migration):
                    cancelled.cancel()
            case Retire():
                self.exit()

    def on_packet(self, packet: Packet, payload: memoryview, node: str) -> None:
        match packet:
            case Task():
                self._dispatch(packet, payload)
            case Result():
                with contextlib.suppress(asyncio.QueueFull):
                    self._unrecorded.put_nowait(packet)
            case Piece():
                self._used = True
                if packet.number == 0:
                    self._arrivals[packet.migration] = Arrival(self, self._holdings)
                if arrival := self._arrivals.get(packet.migration):
                    arrival.take(packet, payload)
            case Handover():
                self._used = True
                arrival = self._arrivals.pop(packet.migration, None) or Arrival(self, self._holdings)
                self.spawn(arrival.take_over(packet))
            case PieceReceived() | Held() | Resume():
                if departure := self._departures.get(packet.migration):
                    departure.on_packet(packet)

    async def _depart(self, migration: str, departure: Departure) -> None:
        await departure.run()
        self._departures[migration] = None  # Only the id stays, so that a repeated order is ignored.

    def _dispatch(self, task: Task, tensor: memoryview) -> None:
        job, state = task.job, self._holdings.served.get(task.job.ue)
        if state is None:
            self._holdings.divert(task, tensor)
            return
        job.marks.append(("relay_ms", self.clock.now_s()))
        if job.task_id in state.seq_of:
            _DUPLICATES.inc()
            self._answer(job, state)
            return
        job.service = self._address
        send_job(self.bus, self.settings.node, job)
        self.send(f"{self.settings.node}/{WORKER}", Tensor.of(job), tensor)

    async def _record_forever(self) -> None:
        while True:
            result = await self._unrecorded.get()
            async with self._holdings.writing:
                await self._record(result)

    async def _record(self, result: Result) -> None:
        job, state = result.job, self._holdings.served.get(result.job.ue)
        if state is None:
            self._holdings.divert(result, b"")
        elif result.prediction is None:
            self._holdings.unanswered.discard(job.task_id)
            self.send(f"{job.cell}/{RADIO}", result)
        elif job.task_id in state.seq_of:
            _DUPLICATES.inc()
            self._answer(job, state)
        # The journal comes first: a result that a UE has seen survives this process.
        elif await self.store.journal(
            job.ue, len(state.results), entry := (job.task_id, result.prediction, state.owner)
        ):
            state.record(entry)
            self._answer(job, state)
            state.rewrite_context(job.task_id, self._rewrite_bytes)
            _RECORDED.inc()
        else:
            # Taken for dead and replaced.
            self._holdings.release([job.ue])

    def _answer(self, job: Job, state: UeState) -> None:
        seq = state.seq_of[job.task_id]
        _, prediction, recorded_by = state.results[seq]
        self._holdings.unanswered.discard(job.task_id)
        self.send(f"{job.cell}/{RADIO}", Result(job, prediction, "", recorded_by, seq))

    def _adopt(self, order: Adopt) -> None:
        holdings = self._holdings
        owners = {
            ue: owner
            for ue, owner in order.owners.items()
            if ue not in holdings.served and not holdings.is_expected(ue)
        }
        self._used = True
        holdings.expect(owners)
        self.spawn(self._rebuild(owners, order.context_bytes))

    async def _rebuild(self, owners: dict[int, Owner], context_bytes: dict[int, int]) -> None:
        states = {}
        for ue, owner in owners.items():
            results = await self.store.read_journal(ue)
            task_ids = [entry[0] for entry in results]
            content = await asyncio.to_thread(
                filler.replay, self.scenario.seed, ue, context_bytes[ue], task_ids, self._rewrite_bytes
            )
            states[ue] = UeState(owner, content, results)
        checked_s, current = self.clock.now_s(), await self.store.owners()
        self._holdings.acquire(
            {ue: state for ue, state in states.items() if current[ue] == state.owner}, checked_s
        )
        self._holdings.forward_to({ue: current[ue] for ue in owners})
        self.beat()
