"""One loop compares what should be with what is, and acts on the difference."""

import asyncio
import contextlib
import time
from collections import deque

import msgspec

from splitbed.scenario.model import SLOTS
from splitbed.services.base.unit import Unit
from splitbed.services.base.web import serve_api
from splitbed.services.controller.agents import Agents
from splitbed.services.controller.endpoints import control_api
from splitbed.services.controller.faults import Faults
from splitbed.services.controller.lifecycle import Lifecycle
from splitbed.services.controller.memory import MEMORY_KEY, Memory
from splitbed.services.controller.migrations import Migrations
from splitbed.services.controller.overview import Overview
from splitbed.services.controller.placement import Placement
from splitbed.services.controller.situation import Situation
from splitbed.services.controller.steering import Steering
from splitbed.services.status import AgentStatus
from splitbed.services.transport.jobs import queue_name
from splitbed.services.transport.messages import (
    Answer,
    Heartbeat,
    Load,
    Message,
    OffloadRequest,
    Progress,
    UeReport,
    View,
)

_TICK_S = 0.1
_MIGRATING_TICK_S = 0.02
_REPEAT_S = 0.5
# After something is back, its neighbours need a moment to reconnect before a retry can get through.
_RECONNECT_S = 0.3


class Controller(Unit):
    role = "controller"

    async def start(self) -> None:
        memory = await self.store.load(MEMORY_KEY, Memory) or Memory(
            view=View(),
            agents={slot: AgentStatus(getattr(self.scenario.agents, slot)) for slot in SLOTS},
            faults=[fault.model_dump(exclude_none=True) for fault in self.scenario.faults],
        )
        self._situation = situation = Situation(self, memory, await self.store.owners())
        self._agents = Agents(situation)
        self._steering = Steering(situation, self._agents)
        self._placement = Placement(situation)
        self._faults = Faults(situation)
        self._migrations = Migrations(situation, self._placement, self._faults)
        self._lifecycle = Lifecycle(situation, self._placement)
        self._overview = Overview(situation, self._agents, self._migrations, self._lifecycle)
        self._health_seen: object = None
        self._retries_due_s: deque[float] = deque()
        serve_api(
            self,
            control_api(
                situation, self._overview, self._agents, self._migrations, self._faults, self._lifecycle
            ),
        )
        self.spawn(self._reconcile_forever())
        self.spawn(self._run_slots())

    def on_message(self, message: Message) -> None:
        match message:
            case Heartbeat():
                self._situation.roll.hear(message)
                self._lifecycle.count_timer(message)
            case Load():
                self._situation.loads[message.node] = message
                self._overview.note_load(message)
            case OffloadRequest():
                self._situation.loads[message.load.node] = message.load
                self.spawn(self._steering.offload(message))
            case UeReport():
                self.spawn(self._steering.partition(message))
            case Answer():
                self._agents.on_answer(message)
            case Progress():
                self._lifecycle.progress = message
                self._overview.recent.extend(message.recent)

    async def _run_slots(self) -> None:
        while self.view.origin_wall_s is None:
            await asyncio.sleep(_TICK_S)
        await self.clock.every(self.scenario.clustering.slot_s, self._steering.run_slot)

    async def _reconcile_forever(self) -> None:
        situation = self._situation
        published, repeat_s = b"", 0.0
        while True:
            await self._reconcile()
            view = msgspec.msgpack.encode(self.view)
            if view != published or time.monotonic() > repeat_s:
                published, repeat_s = view, time.monotonic() + _REPEAT_S
                await situation.save()
                situation.publish_view()
                situation.publish_routes()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_MIGRATING_TICK_S if situation.memory.requests else _TICK_S):
                    await situation.wake.wait()
            situation.wake.clear()

    async def _reconcile(self) -> None:
        if self.view.phase in ("starting", "running", "draining"):
            await self._migrations.reconcile()
            await self._placement.reconcile()
            await self._faults.reconcile()
            self._tell_protocol_of_placement()
            await self._survey_network()
        self._lifecycle.advance()

    def _tell_protocol_of_placement(self) -> None:
        """Commands and recoveries move services without the cluster protocol."""
        situation = self._situation
        moving = {ue for request in situation.memory.requests for ue in request.ues}
        home = situation.protocol.home.tolist()
        moved: dict[int, list[int]] = {}
        for ue, owner in situation.owners.items():
            if ue not in moving and home[ue] != (cell := situation.cell_of[owner.node]):
                moved.setdefault(cell, []).append(ue)
        for cell, ues in moved.items():
            situation.protocol.place(ues, cell)

    async def _survey_network(self) -> None:
        situation, view, roll = self._situation, self.view, self._situation.roll
        view.addresses |= {beat.node: beat.address for beat in roll.living("net") if beat.address}
        if view.phase == "starting":
            return
        view.down = [node for node in situation.cpus if roll.is_silent(f"net-{node}")]
        working = {beat.identity for beat in roll.living("net", "worker") if beat.ready}
        cuts = [fault for fault in view.link_faults if fault.cut]
        health = working, cuts, roll.listening_since_s, set(self._placement.rebuilding)
        situation.conditions.follow(view)
        if health != self._health_seen:
            if self._health_seen is not None or situation.now_s() > 0:
                self._retries_due_s.append(time.monotonic() + _RECONNECT_S)
            self._health_seen = health
        while self._retries_due_s and self._retries_due_s[0] < time.monotonic():
            self._retries_due_s.popleft()
            view.recoveries += 1
        for node in situation.cpus:
            if roll.is_silent(f"worker-{node}"):
                situation.loads.pop(node, None)
                await self.store.delete(queue_name(node))  # Nobody takes these jobs, and UEs will retry.
