"""Runs agents in a process of their own, where they can hang or crash without harming the run.

There is one such service for each slot. An object that several slots share runs in that of the first.
"""

import asyncio
import contextlib
import logging
import math
import os
import sys
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any, cast
from weakref import WeakValueDictionary

from splitbed.agents.hosted import Hosted
from splitbed.control import fallback
from splitbed.control.checks import safe_default
from splitbed.control.fallback import Failure, consult
from splitbed.control.feedback import Account
from splitbed.control.plain import observation_from
from splitbed.control.sharing import EXTERNAL, Slots, name_of, sharing, specs_of
from splitbed.errors import InputError
from splitbed.plugins.loading import describe_failure
from splitbed.scenario.model import Slot
from splitbed.services.agent.folders import Folders
from splitbed.services.agent.learning import LearningQueue
from splitbed.services.agent.running import RunningAgent
from splitbed.services.agent.slots import SwappedIn, agent_key, plans_of
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import (
    CONTROLLER,
    AgentChoice,
    AgentReport,
    Answer,
    Ask,
    Heartbeat,
    Message,
    OffloadAnswer,
    Overruled,
    RunState,
    Settle,
    Swap,
)

_HUNG_AFTER_TIMEOUTS = 20
# Real seconds.
_METRICS_EVERY_S = 1.0
_FILES_EVERY_S = 5.0


class AgentHost(Unit):
    role = "agent"

    async def load(self) -> None:
        own = cast(Slot, self.settings.unit.removeprefix("agent-"))
        self._timeout_s = self.scenario.agents.timeout_ms / 1e3
        self._agents: dict[Slot, RunningAgent] = {}
        self._accounts: WeakValueDictionary[str, Account] = WeakValueDictionary()
        """Of the open questions of agents that learn."""
        self._last_settle: Settle | None = None
        self._last_reports: list[AgentReport] = []
        self._closing, self._closed = asyncio.Event(), False
        self._folders = Folders(self)
        await self._folders.load(own)
        specs = specs_of(self.scenario)
        first = {
            s: SwappedIn(slots, AgentChoice(spec)) for slots, spec in sharing(specs).items() for s in slots
        }
        now = {slot: await self.store.load(agent_key(slot), SwappedIn) or first[slot] for slot in specs}
        for slot, chosen in now.items():
            if chosen.slots[0] == own and chosen.choice.spec != EXTERNAL and slot not in self._agents:
                serves = [each for each in chosen.slots if now[each] == chosen]
                hosted, thread = self._make(chosen.slots, chosen.choice), self.system.thread(gives_way=False)
                self._install(RunningAgent(self, hosted, chosen.choice.spec, serves, thread))

    async def start(self) -> None:
        self.spawn(self._keep_results())

    def describe(self, heartbeat: Heartbeat) -> None:
        heartbeat.learns = [slot for slot, agent in self._agents.items() if agent.hosted.learner]
        heartbeat.closed &= self._closed
        heartbeat.saves = self._folders.saves
        if self.bus.connected and self.hears_controller:
            reports = [report for agent in self._objects() for report in agent.take_reports()]
            heartbeat.agent_reports, self._last_reports = self._last_reports + reports, []

    def on_run_state(self, before: RunState) -> None:
        for slot in list(self._agents):
            if before.agent_units.get(slot) == self.settings.unit != self.run_state.agent_units.get(slot):
                self._release(slot)
        if self.run_state.phase == "closing":
            self._closing.set()

    def on_message(self, message: Message) -> None:
        match message:
            case Ask() if not self._closing.is_set():
                self._answer(message)
            case Overruled() if account := self._accounts.get(message.question):
                self._overrule(account)
            case Settle():
                self._settle(message)
            case Swap():
                self.spawn(self._swap(message))

    @cached_property
    def _queue(self) -> LearningQueue:
        return LearningQueue(self)

    def _objects(self) -> list[RunningAgent]:
        return list(dict.fromkeys(self._agents.values()))

    def _learners(self) -> list[RunningAgent]:
        return [agent for agent in self._objects() if agent.hosted.learner]

    def _answer(self, ask: Ask) -> None:
        if (agent := self._agents.get(ask.slot)) is None:
            self.bus.send(CONTROLLER, Answer(ask.question, failure=fallback.ABSENT))
            return
        asked_s, observation = self.clock.real_s(), observation_from(ask.slot, ask.fields)
        if agent.hosted.learner:
            self._accounts[ask.question] = agent.feedback[ask.slot].ask(ask.slot, observation, ask.batch)
        if ask.overruled:
            self._send(ask, asked_s, None)
        elif ask.slot == "offload" and agent.is_built_in and not agent.deciding:
            # A built-in agent never hangs, and a task waits for this slot's.
            self._send(ask, asked_s, self._decide(agent, observation, asked_s))
        else:
            agent.deciding += 1
            deciding = agent.thread.run(self._decide, agent, observation, asked_s)
            watchdog = asyncio.get_running_loop().call_later(_HUNG_AFTER_TIMEOUTS * self._timeout_s, _restart)

            def send(_: object) -> None:
                agent.deciding -= 1
                self._send(ask, asked_s, deciding.result())
                watchdog.cancel()

            deciding.add_done_callback(send)

    def _send(self, ask: Ask, asked_s: float, outcome: Any) -> None:
        took_s, decided = self.clock.real_s() - asked_s, not (outcome is None or isinstance(outcome, Failure))
        if decided:
            if request := ask.request if took_s < self._timeout_s else None:
                plans = plans_of(outcome, ask.fields["reach"]["nodes"])
                self.bus.send(request[0], OffloadAnswer(request[1], plans, took_s))
            self.bus.send(CONTROLLER, Answer(ask.question, vars(outcome), told_worker=request is not None))
        elif outcome is not None:
            self.bus.send(CONTROLLER, Answer(ask.question, failure=outcome))
        if account := self._accounts.get(ask.question):
            if decided and not account.fallback:
                account.decision = outcome
            else:
                self._overrule(account)

    def _decide(self, agent: RunningAgent, observation: Any, asked_s: float) -> Any:
        """None for a question that has waited too long to be worth an answer."""
        if self.clock.real_s() - asked_s > self._timeout_s:
            return None
        return consult(agent.hosted.agent.decide, observation, self.scenario, self.profile, describe_failure)

    def _overrule(self, account: Account) -> None:
        """It teaches nothing, but stays open for the tasks that would otherwise be charged to another."""
        account.fallback = "overruled"
        account.decision = account.decision or safe_default(account.observation, self.scenario, self.profile)

    def _settle(self, settle: Settle) -> None:
        last, self._last_settle = self._last_settle, settle
        if last and (settle.controller, settle.number) != (last.controller, last.number + 1):
            # Some news was lost, so what is open would seem cheaper than it was.
            for account in list(self._accounts.values()):
                self._overrule(account)
        for agent in self._learners():
            agent.settle(settle.news, self._queue)

    async def _keep_results(self) -> None:
        """Records the metrics and saves the folders, now and then and once all has been learned."""
        files_due_s = 0.0
        while not self._closing.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _METRICS_EVERY_S)
            for agent in self._objects():
                agent.record_metrics(self.clock.now_s())
            if self.clock.real_s() >= files_due_s and not self._closing.is_set():
                files_due_s = self.clock.real_s() + _FILES_EVERY_S
                await self._save_files(at_any_time=False)
        if learners := self._learners():
            for agent in learners:
                agent.settle(None, self._queue)
            await self._queue.finish()
        await self._save_files(at_any_time=True)
        for agent in self._objects():
            agent.record_metrics(math.inf)
        await self.recorder.flush()
        self._closed = True
        self.beat()

    async def _save_files(self, at_any_time: bool) -> None:
        if self._folders.in_use:
            async with self._queue.paused() if self._learners() else contextlib.nullcontext(True) as paused:
                changed = await self._folders.read() if paused or at_any_time else {}
            await self._folders.save(changed)

    async def _swap(self, swap: Swap) -> None:
        """The old agents go on deciding while the new one loads, and stay if that fails."""
        thread = self.system.thread(gives_way=False)
        try:
            hosted = await thread.run(self._make, swap.slots, swap.choice)
        except InputError as error:
            thread.close()
            self.bus.send(CONTROLLER, Answer(swap.question, problems=error.problems))
            return
        await self.store.save_all(
            {agent_key(slot): SwappedIn(swap.slots, swap.choice) for slot in swap.slots}
        )
        self._install(RunningAgent(self, hosted, swap.choice.spec, swap.slots, thread))
        self.beat()  # The controller sends news only to those that it knows to learn.
        self.bus.send(CONTROLLER, Answer(swap.question))

    def _install(self, agent: RunningAgent) -> None:
        if not self._learners():
            self._last_settle = None
        for slot in agent.feedback:
            self._release(slot)
            self._agents[slot] = agent

    def _release(self, slot: Slot) -> None:
        """The outcomes that are still open in this slot are not learned from."""
        if agent := self._agents.pop(slot, None):
            del agent.feedback[slot]
            if not agent.feedback:
                self._last_reports += agent.take_reports()
                agent.end()

    def _make(self, slots: Slots, choice: AgentChoice) -> Hosted:
        parts = choice.spec.split(":")
        try:
            root = Path(tempfile.mkdtemp(prefix="agent-") if choice.files else "")
            for path, content in choice.files.items():
                copy = root / os.path.normpath(f"/{path}").lstrip("/")
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
                parts = [str(copy) if part == path else part for part in parts]
            folder = self._folders.by_name[name_of(slots)]
            return Hosted.make(slots, ":".join(parts), self.scenario, self.profile, folder, self.clock.now_s)
        except (OSError, ValueError) as error:
            raise InputError(
                f"the agent's files cannot be used; each needs a file's name ({error})"
            ) from error


def _restart() -> None:
    """A thread cannot be stopped, and a hung one may be spinning. Starting afresh frees the core."""
    logging.getLogger(__name__).error("the agent hangs, so its service restarts")
    os.execv(sys.executable, sys.orig_argv)
