"""Gathers the tasks that reach an edge node and gets one offload decision for each batch."""

import asyncio
import itertools
import time
from collections.abc import Callable

from prometheus_client import Counter

from splitbed.control.rules import SILENT_AFTER_S
from splitbed.services.base.timers import timers
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import CONTROLLER, Load, OffloadAnswer, OffloadRequest
from splitbed.services.transport.packets import Plan

# The controller answers for a late agent, so the worker waits a little longer than it does.
_CONTROLLER_GRACE_S = 0.25
_UNANSWERED = Counter("splitbed_worker_unanswered_batches", "Batches kept because the controller was silent")


class Batcher:
    def __init__(self, unit: Unit, load: Callable[[], Load]) -> None:
        self._unit, self._load = unit, load
        self._gathering: dict[int, list[asyncio.Future[Plan]]] = {}
        self._asked: dict[int, asyncio.Future[list[Plan]]] = {}
        self._numbers = itertools.count()

    async def plan(self, first_cut: int, idle: bool) -> Plan:
        if idle:
            return (await self._decide(first_cut, 1))[0]
        if not self._gathering:
            scenario = self._unit.scenario
            window_s = scenario.service.batch_window_ms / 1e3 * scenario.time_scale
            timers().call_later(window_s, self._close_window)
        planned: asyncio.Future[Plan] = asyncio.Future()
        self._gathering.setdefault(first_cut, []).append(planned)
        return await planned

    def on_answer(self, answer: OffloadAnswer) -> None:
        if (asked := self._asked.get(answer.number)) and not asked.done():
            asked.set_result(answer.plans)

    def _close_window(self) -> None:
        batches, self._gathering = self._gathering, {}
        for first_cut, batch in batches.items():
            self._unit.spawn(self._decide_for(first_cut, batch))

    async def _decide_for(self, first_cut: int, batch: list[asyncio.Future[Plan]]) -> None:
        for planned, plan in zip(batch, await self._decide(first_cut, len(batch)), strict=True):
            planned.set_result(plan)

    async def _decide(self, first_cut: int, size: int) -> list[Plan]:
        unit, number = self._unit, next(self._numbers)
        if time.monotonic() - unit.view_age_from_s < SILENT_AFTER_S:
            self._asked[number] = asyncio.Future()
            unit.bus.send(CONTROLLER, OffloadRequest(number, unit.identity, self._load(), first_cut, size))
            try:
                async with asyncio.timeout(unit.scenario.agents.timeout_ms / 1e3 + _CONTROLLER_GRACE_S):
                    return await self._asked[number]
            except TimeoutError:
                pass
            finally:
                del self._asked[number]
        _UNANSWERED.inc()
        unit.log_event("fallback", "offload", "the controller did not answer")
        return [Plan(unit.profile.last, unit.settings.node)] * size
