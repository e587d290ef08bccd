"""Tasks arrive on schedule however slow the system is, and UEs never wait for the controller."""

import asyncio
import heapq
import itertools
import math
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np
from prometheus_client import Gauge

from splitbed.control.liveness import HEARTBEAT_S
from splitbed.control.network import Conditions
from splitbed.control.observations import heard_cell
from splitbed.results.records import POSITION_EVERY_S, PositionRecord, TaskRecord
from splitbed.scenario.traces import load_traces
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import (
    CONTROLLER,
    Address,
    Detour,
    Heartbeat,
    Message,
    Partition,
    Routes,
    RunState,
    UeReport,
)
from splitbed.services.transport.packets import RADIO, Hold, Packet, Result, Resume
from splitbed.services.ue.devices import Devices
from splitbed.services.ue.gateway import gateway
from splitbed.services.ue.ledger import Ledger
from splitbed.services.ue.sender import Sender
from splitbed.services.ue.uplink import Uplink
from splitbed.world.arrivals import Arrivals
from splitbed.world.coverage import Coverage
from splitbed.world.mobility import Motion

_CACHED_IMAGES = 128
_GRACE_REAL_S = 2.0
"""What tasks under way get to finish after an interruption."""

_QUEUED = Gauge("splitbed_ue_queued_tasks", "Tasks waiting at UEs")
_OPEN = Gauge("splitbed_open_tasks", "Tasks that have arrived and not ended")


class Emulator(Unit):
    role = "ue"

    async def load(self) -> None:
        self._thread = self.system.thread(gives_way=self.scenario.pace)
        used = {
            number: self.mix.workloads[number] for number in sorted(set(self.scenario.workloads_of_groups))
        }
        self._engines = {n: await self._thread.run(self.system.engine, each) for n, each in used.items()}
        self._samples = {number: self.system.samples(workload) for number, workload in used.items()}
        self._sample_image = lru_cache(_CACHED_IMAGES * len(used))(self._load_sample)
        for number, samples in self._samples.items():
            await asyncio.gather(
                *(self._sample_image(number, i) for i in range(len(samples[:_CACHED_IMAGES])))
            )
        traces = load_traces(self.scenario)
        self._motion, self._conditions = Motion(self.scenario, traces), Conditions(self.scenario, traces)
        self._coverage, self._arrivals = Coverage(self.scenario), Arrivals(self.scenario, traces)
        self._cells = [edge.name for edge in self.scenario.edges]
        self._move(0.0)
        self._uplink = Uplink(self.scenario, traces, self._coverage, self.clock)
        self._ledger = Ledger(self)
        self._sender = Sender(self, self._ledger, self._coverage, self._conditions)
        self._devices = Devices(self, self._engines, self._thread, self._uplink, self._ledger, self._sender)
        self._decided = False
        self._routines: list[asyncio.Task[None]] = []
        self._arriving: asyncio.Task[None] | None = None
        _QUEUED.set_function(lambda: self._devices.queued_tasks)
        _OPEN.set_function(lambda: len(self._ledger.open))

    async def start(self) -> None:
        for cell in self._cells:
            self.attach(cell, RADIO)
        port = self.system.serve_api(lambda: gateway(self.settings.token, self._submit_image), self.spawn)
        self._gateway = Address(self.host, port)
        self.spawn(self._report_progress_forever())

    @property
    def ready(self) -> bool:
        return super().ready and self._decided and len(self._sender.owners) == self.scenario.ue_count

    def describe(self, heartbeat: Heartbeat) -> None:
        heartbeat.address = self._gateway

    def on_run_state(self, before: RunState) -> None:
        if before.origin_s is None and self.run_state.origin_s is not None and self._decided:
            self._arriving = self.spawn(self._submit_arrivals())
            self._routines = [
                self.spawn(self.clock.every(self.scenario.clustering.slot_s, self._tick)),
                self.spawn(self.clock.every(self.scenario.radio.frame_s, self._report)),
                self.spawn(self.clock.every(POSITION_EVERY_S, self._record_positions)),
            ]
        if self.run_state.phase == "closing":
            for routine in self._routines:
                routine.cancel()
        if self.run_state.stop_s is not None and before.stop_s is None and self._arriving:
            self._arriving.cancel()
        if self.run_state.interrupted and not before.interrupted:
            asyncio.get_running_loop().call_later(_GRACE_REAL_S, self._abandon_tasks)
        disruptions = self.run_state.disruptions
        if disruptions.outages or before.disruptions.outages:
            self._ledger.disturbed_until_s = math.inf if disruptions.outages else self.clock.now_s()
        if self._conditions.follow(disruptions, self.clock.now_s()):
            self._tick(self.clock.now_s())
        self._sender.on_losses(disruptions.losses)

    def on_message(self, message: Message) -> None:
        if isinstance(message, Partition):
            self._devices.apply(**message.fields)
            self._decided = True
        elif isinstance(message, Detour):
            self._sender.on_detour(message)
        elif isinstance(message, Routes):
            self._sender.on_routes(message)
            self._uplink.disconnect(message.disconnected)

    def on_packet(self, packet: Packet, payload: memoryview, node: str) -> None:
        match packet:
            case Result():
                self._sender.on_result(packet, payload)
            case Hold():
                self._sender.on_hold(packet, node)
            case Resume():
                self._sender.on_resume(packet)

    def _load_sample(self, workload: int, index: int) -> asyncio.Future[Any]:
        path = self._samples[workload][index].path
        return self._thread.run(lambda: self._engines[workload].load(path.read_bytes()))

    def _schedule(self) -> Iterator[tuple[float, int, int]]:
        def of_ue(ue: int) -> Iterator[tuple[float, int, int]]:
            images = len(self._samples[self.mix.of_ue.item(ue)])
            return ((time_s, ue, image) for time_s, image in self._arrivals.of_ue(ue, images))

        end_s = math.inf if self.settings.endless else self.scenario.duration_s
        merged = heapq.merge(*map(of_ue, range(self.scenario.ue_count)))
        return itertools.takewhile(lambda arrival: arrival[0] < end_s, merged)

    async def _submit_arrivals(self) -> None:
        for time_s, ue, index in self._schedule():
            # Decoding starts ahead of the arrival: a camera delivers pixels, not files.
            workload = self.mix.of_ue.item(ue)
            image, sample = self._sample_image(workload, index), self._samples[workload][index]
            await self.clock.sleep_until(time_s)
            if self._motion.present(time_s)[ue]:
                task = self._ledger.begin(ue, time_s, image, sample.name, sample.label)
                task.score = partial(self._engines[workload].score, sample=sample)
                self._devices.enqueue(task)

    async def _submit_image(self, ue: int, content: bytes, name: str, label: int | None) -> TaskRecord | None:
        """None when the run is not taking tasks."""
        ue %= self.scenario.ue_count
        image = self._thread.run(self._engines[self.mix.of_ue.item(ue)].load, content)
        await image
        if self.run_state.phase != "running":
            return None
        task = self._ledger.begin(ue, self.clock.now_s(), image, name, label)
        self._devices.enqueue(task)
        await asyncio.shield(task.ended)
        return task.record

    def _move(self, time_s: float) -> None:
        down = [cell for cell, name in enumerate(self._cells) if name in self.run_state.disruptions.down]
        self._coverage.update(self._motion.positions(time_s), self._motion.present(time_s), down, time_s)

    def _tick(self, time_s: float) -> None:
        self._move(time_s)
        self._uplink.refresh()

    def _report(self, time_s: float) -> None:
        cell = self._uplink.cells()
        distance_m, gain = heard_cell(self._coverage, cell)
        radio = {"cell": cell, "distance_m": distance_m, "gain": gain}
        self.bus.send(CONTROLLER, UeReport({"time_s": time_s, **radio, **self._devices.observe()}))

    def _record_positions(self, time_s: float) -> None:
        positions, names = self._motion.positions(time_s).tolist(), [*self._cells, ""]
        for ue in np.flatnonzero(self._motion.present(time_s)).tolist():
            (x_m, y_m), cell = positions[ue], names[self._coverage.cell[ue]]
            self.recorder.add(PositionRecord(time_s=time_s, ue=ue, x_m=x_m, y_m=y_m, cell=cell))

    async def _report_progress_forever(self) -> None:
        while True:
            if not self._decided:
                self._report(0.0)
            arrived = self._arriving is not None and self._arriving.done()
            drained = self.run_state.phase != "running" and arrived and not self._ledger.open
            self.bus.send(CONTROLLER, self._ledger.take_progress(drained))
            await asyncio.sleep(HEARTBEAT_S)

    def _abandon_tasks(self) -> None:
        for task in list(self._ledger.open.values()):
            self._ledger.fail(task, "interrupted")
