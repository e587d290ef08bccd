"""Tasks pass through on their way to the node's worker, and their outputs come back to the app."""

from prometheus_client import Gauge

from splitbed.apps.pages import Pages
from splitbed.control.commands import Adopt, Cancel, Migrate, Retire
from splitbed.results.records import StateRecord
from splitbed.services.base.unit import Unit
from splitbed.services.service.adoption import Adoption
from splitbed.services.service.effects import Effects
from splitbed.services.service.runner import AppRunner
from splitbed.services.service.source import LiveSource
from splitbed.services.service.target import MigrationTarget
from splitbed.services.service.tenants import Tenants
from splitbed.services.transport.jobs import JobSender
from splitbed.services.transport.messages import Drained, Heartbeat, Message, RunState
from splitbed.services.transport.packets import (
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
    number_of,
)

_STATE = Gauge("splitbed_service_state_bytes", "State held for the app")


class Service(Unit):
    """Holds the state of some UEs. It starts empty in a warm pool, until it adopts or is handed some."""

    role = "service"

    async def load(self) -> None:
        self._address = f"{self.settings.node}/{self.identity}"
        self._tenants, self._runner = Tenants(self), AppRunner(self)
        self._effects = Effects(self, self._tenants, self._runner)
        self._adoption = Adoption(self, self._tenants, self._runner)
        self._sources: dict[str, LiveSource | None] = {}
        self._targets: dict[str, MigrationTarget] = {}
        self._used, self._jobs = False, JobSender(self.bus)
        _STATE.set_function(
            lambda: sum(state.pages.size_bytes for state in list(self._tenants.served.values()))
        )
        await self._runner.load()

    async def start(self) -> None:
        self.attach(self.settings.node, self.identity)
        self.spawn(self._effects.apply_forever())

    def describe(self, heartbeat: Heartbeat) -> None:
        heartbeat.ues, heartbeat.used = list(self._tenants.served), self._used
        heartbeat.forwarding = any(self._sources.values())
        if self.scenario.service.has_app:
            heartbeat.state_bytes = {ue: state.pages.size_bytes for ue, state in self._tenants.served.items()}

    def on_run_state(self, before: RunState) -> None:
        if self.run_state.phase == "closing" and before.phase != "closing":
            for ue, state in self._tenants.served.items():
                self.recorder.add(
                    StateRecord(
                        ue=ue,
                        service=self.identity,
                        epoch=state.owner.epoch,
                        context_bytes=state.pages.size_bytes,
                        # Afresh, from the bytes that are really there.
                        context_digest=Pages(state.pages).digest,
                        effects=state.effects,
                    )
                )

    def on_message(self, message: Message) -> None:
        match message:
            case Adopt():
                self._used = True
                self._adoption.begin(message)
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
                self._effects.add(packet, bytes(payload))
            case Piece():
                self._used = True
                if packet.number == 0:
                    self._targets[packet.migration] = self._new_target()
                if target := self._targets.get(packet.migration):
                    target.take(packet, payload)
            case Handover():
                self._used = True
                self.spawn(
                    (self._targets.pop(packet.migration, None) or self._new_target()).take_over(packet)
                )
            case PieceReceived() | Held() | Resume():
                if source := self._sources.get(packet.migration):
                    source.hear(packet)

    def _new_target(self) -> MigrationTarget:
        return MigrationTarget(self, self._tenants, self._runner)

    async def _depart(self, migration: str, source: LiveSource) -> None:
        await source.run()
        tenants = self._tenants
        gone = [ue for ue in source.order.owners if ue not in tenants.served and not tenants.is_expected(ue)]
        await self._runner.drop(gone)
        await source.drain(self.scenario.give_up_s)
        self._sources[migration] = None  # Only the id stays, so that a repeated order is ignored.

    def _dispatch(self, task: Task, tensor: memoryview) -> None:
        trip, state = task.trip, self._tenants.served.get(task.trip.ue)
        if state is None:
            self._tenants.divert(task, tensor)
            return
        trip.marks.append(("relay_ms", self.clock.now_s()))
        trip.service, trip.epoch = self._address, state.owner.epoch
        if state.answer(number_of(task.task_id)):
            self._effects.add(Result(task.task_id, trip), b"")
        elif task.cut == self.profile_of(trip.ue).last:
            self._effects.add(Result(task.task_id, trip), bytes(tensor))
        else:
            self._jobs.send(self.settings.node, Job(task.task_id, task.attempt, task.cut))
            self.send(f"{self.settings.node}/{WORKER}", task, tensor)
