"""Tasks pass through on their way to the node's worker, and results on their way back."""

import asyncio
import contextlib

from prometheus_client import Counter, Gauge

from splitbed.control import filler
from splitbed.control.commands import Adopt, Cancel, Migrate, Retire
from splitbed.control.ownership import Owner
from splitbed.results.records import StateRecord
from splitbed.services.base.unit import Unit
from splitbed.services.service.source import LiveSource
from splitbed.services.service.state import UeState
from splitbed.services.service.target import MigrationTarget
from splitbed.services.service.tenants import Tenants
from splitbed.services.transport.jobs import send_job
from splitbed.services.transport.messages import Drained, Heartbeat, Message, RunState
from splitbed.services.transport.packets import (
    RADIO,
    WORKER,
    Handover,
    Held,
    Job,
    Packet,
    Piece,
    PieceReceived,
    Result,
    Resume,
    Task,
)  # fmt: skip

_MOST_UNRECORDED = 65_536
_RECORDED = Counter("splitbed_service_results", "Results recorded")
_DUPLICATES = Counter("splitbed_service_duplicates", "Retries of tasks that were already recorded")
_STATE = Gauge("splitbed_service_state_bytes", "Filler held")


class Service(Unit):
    """Holds the state of some UEs. It starts empty in a warm pool, until it adopts or is handed some."""

    role = "service"

    async def load(self) -> None:
        self._address = f"{self.settings.node}/{self.identity}"
        self._rewrite_bytes = round(self.scenario.service.rewrite_kb * 1000)
        self._tenants = Tenants(self)
        self._unrecorded: asyncio.Queue[Result] = asyncio.Queue(_MOST_UNRECORDED)
        self._sources: dict[str, LiveSource | None] = {}
        self._targets: dict[str, MigrationTarget] = {}
        self._used = False
        _STATE.set_function(lambda: sum(len(state.filler) for state in list(self._tenants.served.values())))
        filler.replay(0, 0, 1, ["warm-up"], 1)  # Imports numpy's random generators before a task needs them.

    async def start(self) -> None:
        self.attach(self.settings.node, self.identity)
        self.spawn(self._record_forever())

    def describe(self, heartbeat: Heartbeat) -> None:
        heartbeat.ues, heartbeat.used = list(self._tenants.served), self._used
        heartbeat.forwarding = any(self._sources.values())

    def on_run_state(self, before: RunState) -> None:
        if self.run_state.phase == "closing" and before.phase != "closing":
            for ue, state in self._tenants.served.items():
                self.recorder.add(
                    StateRecord(
                        ue=ue,
                        service=self.identity,
                        epoch=state.owner.epoch,
                        task_ids=" ".join(entry[0] for entry in state.results),
                        context_bytes=len(state.filler),
                        context_digest=filler.digest(state.filler),
                    )
                )

    def on_message(self, message: Message) -> None:
        match message:
            case Adopt():
                self._adopt(message)
            case Migrate() if message.migration not in self._sources:
                source = self._sources[message.migration] = LiveSource(self, self._tenants, message)
                self.spawn(self._depart(message.migration, source))
            case Cancel() | Drained():
                self._targets.pop(message.migration, None)
                if under_way := self._sources.get(message.migration):
                    under_way.hear(message)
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
                    self._targets[packet.migration] = MigrationTarget(self, self._tenants)
                if target := self._targets.get(packet.migration):
                    target.take(packet, payload)
            case Handover():
                self._used = True
                target = self._targets.pop(packet.migration, None) or MigrationTarget(self, self._tenants)
                self.spawn(target.take_over(packet))
            case PieceReceived() | Held() | Resume():
                if source := self._sources.get(packet.migration):
                    source.hear(packet)

    async def _depart(self, migration: str, source: LiveSource) -> None:
        await source.run()
        await source.drain(self.scenario.workload.give_up_s)
        self._sources[migration] = None  # Only the id stays, so that a repeated order is ignored.

    def _dispatch(self, task: Task, tensor: memoryview) -> None:
        trip, state = task.trip, self._tenants.served.get(task.trip.ue)
        if state is None:
            self._tenants.divert(task, tensor)
            return
        trip.marks.append(("relay_ms", self.clock.now_s()))
        if task.task_id in state.seq_of:
            _DUPLICATES.inc()
            self._answer(Result(task.task_id, trip), state)
            return
        trip.service, trip.epoch = self._address, state.owner.epoch
        send_job(self.bus, self.settings.node, Job(task.task_id, task.attempt, task.cut))
        self.send(f"{self.settings.node}/{WORKER}", task, tensor)

    async def _record_forever(self) -> None:
        while True:
            result = await self._unrecorded.get()
            async with self._tenants.writing:
                await self._record(result)

    async def _record(self, result: Result) -> None:
        ue, task_id = result.trip.ue, result.task_id
        if (state := self._tenants.served.get(ue)) is None:
            self._tenants.divert(result, b"")
        elif task_id in state.seq_of:
            _DUPLICATES.inc()
            self._answer(result, state)
        elif result.prediction is None:
            self._answer(result, state)
        # The journal comes first: a result that a UE has seen survives this process.
        elif await self.store.journal(
            ue, len(state.results), entry := (task_id, result.prediction, state.owner)
        ):
            state.record(entry)
            self._answer(result, state)
            state.rewrite_filler(task_id, self._rewrite_bytes)
            _RECORDED.inc()
        else:
            # Taken for dead and replaced.
            self._tenants.release([ue])

    def _answer(self, result: Result, state: UeState) -> None:
        """With what the state holds of this task, if anything."""
        if (seq := state.seq_of.get(result.task_id)) is not None:
            _, result.prediction, result.recorded_by = state.results[seq]
            result.seq = seq
        self.send(f"{result.trip.cell}/{RADIO}", result)

    def _adopt(self, order: Adopt) -> None:
        tenants = self._tenants
        owners = {
            ue: owner
            for ue, owner in order.owners.items()
            if ue not in tenants.served and not tenants.is_expected(ue)
        }
        self._used = True
        tenants.expect(owners)
        self.spawn(self._rebuild(owners, order.state_bytes))

    async def _rebuild(self, owners: dict[int, Owner], state_bytes: dict[int, int]) -> None:
        states, thread = {}, self.system.thread(gives_way=False)
        for ue, owner in owners.items():
            results = await self.store.read_journal(ue)
            task_ids = [entry[0] for entry in results]
            content = await thread.run(
                filler.replay, self.scenario.seed, ue, state_bytes[ue], task_ids, self._rewrite_bytes
            )
            states[ue] = UeState(owner, content, results)
        thread.close()
        checked_s, current = self.clock.now_s(), await self.store.owners(owners)
        self._tenants.acquire(
            {ue: state for ue, state in states.items() if current[ue] == state.owner}, checked_s
        )
        self._tenants.forward_to({ue: current[ue] for ue in owners})
        self.beat()
