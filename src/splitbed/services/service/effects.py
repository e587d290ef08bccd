"""Applies each task's output to its UE's state exactly once, and answers the UE."""

import asyncio
import base64
import contextlib

import msgspec
from prometheus_client import Counter

from splitbed.apps.api import AppTask
from splitbed.apps.calls import Outcome
from splitbed.apps.journal import to_entries
from splitbed.results.records import MOST_RECORDED_OUTPUT_BYTES, EffectRecord
from splitbed.services.base.unit import Unit
from splitbed.services.service.runner import AppRunner
from splitbed.services.service.state import Answer, UeState
from splitbed.services.service.tenants import Tenants
from splitbed.services.transport.packets import RADIO, Result, number_of
from splitbed.services.transport.store import JournalWrite
from splitbed.world.values import pack, unpack

_MOST_WAITING = 65_536
_MOST_UNJOURNALLED = 32

_RECORDED = Counter("splitbed_service_results", "Results recorded")
_DUPLICATES = Counter("splitbed_service_duplicates", "Retries of tasks that were already recorded")


class Effects:
    def __init__(self, unit: Unit, tenants: Tenants, runner: AppRunner) -> None:
        self._unit, self._tenants, self._runner = unit, tenants, runner
        self._has_app = unit.scenario.service.has_app
        self._waiting: asyncio.Queue[tuple[Result, bytes, float]] = asyncio.Queue(_MOST_WAITING)
        self._app_free_s = 0.0
        self._unjournalled: list[tuple[JournalWrite, Result, Answer]] = []
        """While there are any, this holds `Tenants.writing`."""

    def add(self, result: Result, output: bytes) -> None:
        """Without an output or a reason, it only asks for an answer that was given before."""
        with contextlib.suppress(asyncio.QueueFull):
            self._waiting.put_nowait((result, output, self._unit.clock.now_s()))

    async def apply_forever(self) -> None:
        while True:
            await self._apply(*await self._waiting.get())
            # The default app takes no time, so the results that wait go to the journal together.
            if self._has_app or self._waiting.empty() or len(self._unjournalled) >= _MOST_UNJOURNALLED:
                await self._journal()

    async def _apply(self, result: Result, output: bytes, arrived_s: float) -> None:
        unit, trip, number = self._unit, result.trip, number_of(result.task_id)
        if (state := self._tenants.served.get(trip.ue)) is None:
            self._tenants.divert(result, output)
        elif answer := state.answer(number):
            _DUPLICATES.inc()
            await self._journal()
            if self._tenants.served.get(trip.ue) is state:
                self._send(result, answer)
            else:
                self.add(result, output)
        elif result.reason:
            unit.send(f"{trip.cell}/{RADIO}", result)
        # A task that its UE has given up must not take effect, nor keep the app from those that wait.
        elif output and number >= state.open_from and not self._is_overdue(result):
            workload = unit.mix.names[unit.mix.of_ue[trip.ue]]
            task = AppTask(trip.ue, number, trip.submitted_s, workload, trip.input, unpack(output))
            outcome = await self._run(state, task, result, arrived_s)
            if outcome.reason:
                result.reason = outcome.reason
                unit.send(f"{trip.cell}/{RADIO}", result)
                return
            if not self._unjournalled:
                await self._tenants.writing.acquire()
            if self._tenants.served.get(trip.ue) is not state:
                self.add(result, output)  # The UE has left meanwhile, without these changes.
            elif unit.run_state.phase not in ("closing", "ended"):
                self._commit(state, task, result, output, outcome)
            if not self._unjournalled:
                self._tenants.writing.release()

    def _is_overdue(self, result: Result) -> bool:
        workload = self._unit.workload_of(result.trip.ue)
        return self._has_app and self._unit.clock.now_s() > result.trip.submitted_s + workload.give_up_s

    async def _run(self, state: UeState, task: AppTask, result: Result, arrived_s: float) -> Outcome:
        """A user's app takes its real time on this host, slowed by `time_scale` if the run is paced."""
        scenario, clock, trip = self._unit.scenario, self._unit.clock, result.trip
        began_s, outcome = clock.now_s(), await self._runner.handle(state.pages, task)
        if self._has_app:
            took_s = outcome.took_s if scenario.pace else outcome.took_s / scenario.time_scale
            if scenario.pace and scenario.time_scale > 1 and not outcome.reason:
                await clock.sleep_until(began_s + took_s)
            self._app_free_s = max(arrived_s, self._app_free_s) + took_s
            trip.modelled_s += self._app_free_s - arrived_s
            trip.marks += [("return_ms", arrived_s), ("app_ms", clock.now_s())]
        return outcome

    def _commit(self, state: UeState, task: AppTask, result: Result, output: bytes, outcome: Outcome) -> None:
        owner, before = state.owner, state.pages.digest
        answer = Answer(output, outcome.result.encode(), owner, state.effects)
        outcome.apply_to(state.pages)
        entries = outcome.entries + to_entries(state.record(task.number, answer, result.trip.open_from))
        given = [task.submitted_s, task.workload, task.input, output]
        replayable = self._has_app and len(output) <= MOST_RECORDED_OUTPUT_BYTES
        record = EffectRecord(
            ue=task.ue,
            seq=answer.seq,
            task_id=result.task_id,
            service=owner.service,
            epoch=owner.epoch,
            state_before=before,
            state_after=state.pages.digest,
            state_bytes=state.pages.size_bytes,
            result=outcome.result,
            packed_task=base64.b64encode(pack(given)).decode() if replayable else "",
        )
        write = JournalWrite(task.ue, owner, answer.seq, entries, msgspec.msgpack.encode(record))
        self._unjournalled.append((write, result, answer))

    async def _journal(self) -> None:
        """It comes before the answers: a result that a UE has seen survives this process."""
        if not (applied := self._unjournalled):
            return
        self._unjournalled = []
        accepted = await self._unit.store.journal([write for write, _, _ in applied])
        for (write, result, answer), is_owner in zip(applied, accepted, strict=True):
            if is_owner:
                self._send(result, answer)
            else:
                self._tenants.release([write.ue])  # Taken for dead and replaced.
        _RECORDED.inc(sum(accepted))
        self._tenants.writing.release()

    def _send(self, result: Result, answer: Answer) -> None:
        result.reason, result.recorded_by, result.seq = "", answer.recorded_by, answer.seq
        result.output_bytes = len(answer.output)
        self._unit.send(f"{result.trip.cell}/{RADIO}", result, answer.output + answer.result)
