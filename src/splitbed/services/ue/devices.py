"""Each UE works through its queue one task at a time: compute up to the cut, then transmit."""

import asyncio
import logging
from collections import deque
from typing import Any

import numpy as np

from splitbed.control.api import Floats, Ints
from splitbed.dnn.engine import Engine
from splitbed.services.base.threads import SideThread
from splitbed.services.base.unit import Unit
from splitbed.services.ue.ledger import Ledger
from splitbed.services.ue.sender import Sender
from splitbed.services.ue.task import OpenTask
from splitbed.services.ue.uplink import Uplink
from splitbed.world.energy import compute_energy_j


class Devices:
    def __init__(
        self, unit: Unit, engine: Engine, thread: SideThread, uplink: Uplink, ledger: Ledger, sender: Sender
    ) -> None:
        self._unit, self._engine, self._thread = unit, engine, thread
        self._uplink, self._ledger, self._sender = uplink, ledger, sender
        scenario, count = unit.scenario, unit.scenario.ue_count
        sizes = [group.count for group in scenario.ues]
        self._cpus = np.repeat([group.cpus for group in scenario.ues], sizes).astype(np.float64)
        self._compute_power_w = np.repeat([group.compute_power_w for group in scenario.ues], sizes).astype(
            np.float64
        )
        self._cut = np.full(count, unit.profile.last)
        self._channel = np.arange(count) % scenario.radio.channels
        self._power_w = np.full(count, scenario.radio.max_power_w, dtype=np.float64)
        self._queues: list[deque[OpenTask]] = [deque() for _ in range(count)]
        self._computed_s = np.zeros(count)
        self._cell_names = [edge.name for edge in scenario.edges]

    def apply(self, cut: Ints, channel: Ints, power_w: Floats) -> None:
        """A new power applies at once; a new cut and channel from each UE's next task."""
        self._cut[:], self._channel[:], self._power_w[:] = cut, channel, power_w
        self._uplink.set_power(self._power_w)

    def observe(self) -> dict[str, Any]:
        return {
            "cpus": self._cpus,
            "compute_power_w": self._compute_power_w,
            "queued_tasks": np.array([len(queue) for queue in self._queues]),
            "compute_left_s": np.maximum(0.0, self._computed_s - self._unit.clock.now_s()),
            "bits_left": self._uplink.bits_left(),
            "cut": self._cut,
            "channel": self._channel,
            "power_w": self._power_w,
        }

    @property
    def queued_tasks(self) -> int:
        return sum(map(len, self._queues))

    def enqueue(self, task: OpenTask) -> None:
        queue = self._queues[task.record.ue]
        if len(queue) >= self._unit.scenario.workload.queue_limit:
            self._ledger.fail(task, "overload")
            return
        queue.append(task)
        if len(queue) == 1:
            self._unit.spawn(self._work_through(queue))

    async def _work_through(self, queue: deque[OpenTask]) -> None:
        free_s = 0.0
        while queue:
            if not (task := queue[0]).ended.done():
                # From the planned time, so that late timers do not pile up along a busy queue.
                free_s = await self._serve(task, max(free_s, task.record.submitted_s))
            queue.popleft()

    async def _serve(self, task: OpenTask, start_s: float) -> float:
        """Returns the time at which the UE is free again."""
        ue, last = task.record.ue, self._unit.profile.last
        task.marks.append(("ue_queue_ms", start_s))
        cut, channel, done_s = int(self._cut[ue]), int(self._channel[ue]), 0.0
        if self._uplink.covers(ue):
            start_s, output = await self._compute(task, cut, start_s, done_s)
            if not isinstance(output, bytes):
                return start_s
            start_s, delivered = await self._transmit(task, output, channel)
            if delivered or task.ended.done():
                return start_s
            done_s = self._unit.profile.cuts[cut].time_s
        task.record.reason = "no_coverage"
        return (await self._compute(task, last, start_s, done_s))[0]

    async def _compute(
        self, task: OpenTask, cut: int, start_s: float, done_s: float
    ) -> tuple[float, bytes | None]:
        """Run up to the cut, with `done_s` of that already done. Gives the tensor unless the task ended."""
        unit, ue = self._unit, task.record.ue
        task.cut, task.record.cut = cut, unit.profile.names[cut]
        end_s = self._computed_s[ue] = start_s + max(0.0, unit.profile.device_work_s(cut) - done_s) / float(
            self._cpus[ue]
        )
        try:
            output = await self._thread.run(self._engine.front, await task.image, cut)
        except Exception:  # A user's model may raise anything. That fails the task, not the UE.
            logging.getLogger(__name__).exception("inference failed on %s", task.record.image)
            self._ledger.fail(task, "error")
            return unit.clock.now_s(), None
        if unit.scenario.pace:
            await unit.clock.sleep_until(end_s)
            task.late_s += unit.clock.now_s() - end_s
        else:
            end_s = unit.clock.now_s()
        task.marks.append(("ue_compute_ms", unit.clock.now_s()))
        task.record.energy_j += compute_energy_j(
            unit.profile, cut, float(self._compute_power_w[ue]), end_s - start_s
        )
        if isinstance(output, int):
            self._ledger.complete(task, output)
        return end_s, None if isinstance(output, int) or task.ended.done() else output

    async def _transmit(self, task: OpenTask, tensor: bytes, channel: int) -> tuple[float, bool]:
        record, clock = task.record, self._unit.clock
        if not self._uplink.covers(record.ue):
            return clock.now_s(), False
        record.cell = self._cell_names[self._uplink.cell(record.ue)]
        ending = self._uplink.transmit(record.ue, len(tensor), channel, float(self._power_w[record.ue]))
        either: list[asyncio.Future[Any]] = [ending, task.ended]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        self._uplink.cancel(record.ue)
        sent, delivered = ending.result()
        if task.ended.done():
            return sent.finished_s, False
        record.energy_j += sent.energy_j
        task.marks.append(("radio_ms", clock.now_s()))
        task.late_s += clock.now_s() - sent.finished_s
        if delivered:
            if (cell := self._uplink.cell(record.ue)) >= 0:
                record.cell = self._cell_names[cell]
            record.uplink_bytes, task.tensor = len(tensor), tensor
            self._sender.submit(task)
        return sent.finished_s, delivered
