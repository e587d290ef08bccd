"""Gathers the tasks that reach an edge node and gets one offload decision for each batch."""

import asyncio
import itertools
from collections.abc import Callable
from typing import NamedTuple

from prometheus_client import Counter

from splitbed.control import fallback
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import CONTROLLER, Load, OffloadAnswer, OffloadRequest
from splitbed.services.transport.packets import Plan, number_of

# A decision that is older when its job comes is made again.
_FRESH_S = 0.05

_UNANSWERED = Counter("splitbed_worker_unanswered_batches", "Batches kept because the controller was silent")


class Planned(NamedTuple):
    plan: Plan
    modelled_s: float
    """The part of the wait that the batch window and the agent account for."""


class Kind(NamedTuple):
    """What the tasks of a batch have in common."""

    workload: int
    first_cut: int


class _Waiting(NamedTuple):
    planned: asyncio.Future[Planned]
    window_s: float
    task_id: str


class Batcher:
    def __init__(self, unit: Unit, load: Callable[[], Load]) -> None:
        self._unit, self._load, self._loop = unit, load, asyncio.get_running_loop()
        self._gathering: dict[Kind, list[_Waiting]] = {}
        self._closes_s = 0.0
        self._ahead: tuple[str, float, asyncio.Future[Planned]] | None = None
        self._asked: dict[int, tuple[OffloadRequest, list[_Waiting], asyncio.TimerHandle]] = {}
        self._numbers = itertools.count()
        self.own_decisions = 0

    @property
    def decides_itself(self) -> bool:
        return self._unit.run_state.workers_decide and not self._unit.run_state.disruptions.outages

    def ask_ahead(self, task_id: str, kind: Kind) -> None:
        """A tensor has found its node idle, so its decision can be made while its job is still in Celery."""
        unit = self._unit
        calm = unit.bus.connected and not unit.run_state.disruptions.outages
        if self._ahead is None and calm and not self.decides_itself:
            self._ahead = task_id, unit.clock.real_s(), self.plan(task_id, kind, idle=True)

    def plan(self, task_id: str, kind: Kind, idle: bool) -> asyncio.Future[Planned]:
        """A task that finds its node idle waits for no others."""
        clock, planned = self._unit.clock, self._loop.create_future()
        # Jobs come in their tensors' order, so if this is another's, that one's was lost.
        ahead, self._ahead = self._ahead, None
        if ahead and ahead[0] == task_id and clock.real_s() - ahead[1] < _FRESH_S:
            return ahead[2]
        if idle:
            self._ask(kind, [_Waiting(planned, 0.0, task_id)])
            return planned
        if not self._gathering:
            self._closes_s = clock.now_s() + self._unit.scenario.service.batch_window_ms / 1e3
            clock.timers.call_later(clock.real_until_s(self._closes_s), self._close_window)
        waiting = _Waiting(planned, max(0.0, self._closes_s - clock.now_s()), task_id)
        self._gathering.setdefault(kind, []).append(waiting)
        return planned

    def on_answer(self, answer: OffloadAnswer) -> None:
        if answer.number in self._asked:
            _, batch, timer = self._asked.pop(answer.number)
            timer.cancel()
            self._settle(batch, answer.plans, answer.agent_real_s)

    def ask_again(self) -> None:
        for request, _, _ in self._asked.values():
            self._unit.bus.send(CONTROLLER, request)

    def _close_window(self) -> None:
        batches, self._gathering = self._gathering, {}
        for kind, batch in batches.items():
            self._ask(kind, batch)

    def _ask(self, kind: Kind, batch: list[_Waiting]) -> None:
        unit, number = self._unit, next(self._numbers)
        if self.decides_itself:
            self.own_decisions += 1
            self._run_here(kind, batch)
            return
        if not unit.hears_controller:
            self._keep(kind, batch)
            return
        tasks = [(int(each.task_id.partition("-")[0]), number_of(each.task_id)) for each in batch]
        request = OffloadRequest(number, unit.identity, self._load(), *kind, tasks)
        unit.bus.send(CONTROLLER, request)
        patience_s = unit.scenario.agents.timeout_ms / 1e3 + fallback.CONTROLLER_GRACE_S
        timer = self._loop.call_later(patience_s, lambda: self._keep(kind, self._asked.pop(number)[1]))
        self._asked[number] = request, batch, timer

    def _keep(self, kind: Kind, batch: list[_Waiting]) -> None:
        """The safe default, which needs no observation."""
        unit = self._unit
        _UNANSWERED.inc()
        excused = fallback.is_excused("agent-offload", fallback.UNANSWERED, unit.run_state.disruptions)
        unit.log_event(
            "fallback", "offload", str(fallback.UNANSWERED_IN_FAULT if excused else fallback.UNANSWERED)
        )
        self._run_here(kind, batch)

    def _run_here(self, kind: Kind, batch: list[_Waiting]) -> None:
        unit = self._unit
        last = unit.mix.profiles[kind.workload].last
        self._settle(batch, [Plan(last, unit.settings.node, 1 / len(batch))] * len(batch), 0.0)

    def _settle(self, batch: list[_Waiting], plans: list[Plan], agent_real_s: float) -> None:
        agent_s = agent_real_s / self._unit.scenario.time_scale
        for waiting, plan in zip(batch, plans, strict=True):
            waiting.planned.set_result(Planned(plan, waiting.window_s + agent_s))
