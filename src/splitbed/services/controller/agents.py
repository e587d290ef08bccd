"""Puts questions to the agent services, and swaps their agents."""

import asyncio
import itertools
from typing import Any, get_args

from prometheus_client import Counter, Histogram

from splitbed.control import fallback
from splitbed.control.checks import BadDecision, checked
from splitbed.control.fallback import Decisions, Failure
from splitbed.control.stretches import Stretch
from splitbed.errors import InputError
from splitbed.scenario.model import SLOTS, Slot
from splitbed.scenario.specs import without_folders
from splitbed.services.agent.slots import decision_from
from splitbed.services.controller.driver import LiveDriver
from splitbed.services.transport.messages import AgentChoice, Answer, Ask, Swap

_SWAP_TIMEOUT_S = 60.0

_AGENT = ("slot", "agent")
_DECISIONS = Counter("splitbed_decisions", "Decisions asked of an agent", _AGENT)
_FALLBACKS = Counter("splitbed_fallbacks", "Decisions that the safe default made instead", (*_AGENT, "cause"))
_SWAPS = Counter("splitbed_agent_swaps", "Times that an agent was swapped in", _AGENT)
_DECISION_TIME = Histogram(
    "splitbed_decision_seconds",
    "From the controller's question to its checked answer",
    ("slot",),
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1),
)


class Agents:
    def __init__(self, driver: LiveDriver) -> None:
        self._driver, self._unit = driver, driver.unit
        self.decisions = Decisions(self._unit.scenario, self._unit.profile, driver.saved.stretches)
        self._asked: dict[str, asyncio.Future[Answer | None]] = {}
        self._numbers = itertools.count()
        for slot in SLOTS:
            self._start_counters(slot)
        self.tell_workers()

    def tell_workers(self) -> None:
        spec = self.decisions.current["offload"].spec
        self._driver.run_state.workers_decide = fallback.workers_decide(spec, self._unit.scenario)

    def count_workers(self, decisions: int) -> None:
        """Those that they have made for `none`."""
        stretches = (each for each in reversed(self._driver.saved.stretches) if each.slot == "offload")
        if stretch := next(
            (s for s in stretches if fallback.workers_decide(s.spec, self._unit.scenario)), None
        ):
            stretch.decisions += decisions
            _DECISIONS.labels("offload", stretch.spec).inc(decisions)

    def on_answer(self, answer: Answer) -> None:
        if (asked := self._asked.get(answer.question)) and not asked.done():
            asked.set_result(answer)

    def decide(
        self, slot: Slot, observation: Any, request: tuple[str, int] | None = None
    ) -> asyncio.Task[Any]:
        """Ask at once. The task gives a decision that may be acted on, and gives it in time.

        With a worker's `request`, it gives None if that has its decision already.
        """
        unit, answered = self._unit, None
        if not self._driver.liveness.is_silent(f"agent-{slot}"):
            ask = Ask(self._new_question(), vars(observation), request)
            answered = self._request(slot, ask, unit.scenario.agents.timeout_ms / 1e3)
        return unit.spawn(self._settle(self.decisions.current[slot], observation, answered))

    async def swap(self, slot: Slot, choice: AgentChoice) -> None:
        driver = self._driver
        if not driver.liveness.is_ready(f"agent-{slot}"):
            raise InputError(
                f"the {slot} agent's service is not running; try again when `splitbed status` shows it"
            )
        answer = await self._request(slot, Swap(self._new_question(), choice), _SWAP_TIMEOUT_S)
        if answer is None:
            raise InputError(
                f"{choice.spec} did not load within {_SWAP_TIMEOUT_S:.0f} s; check its start-up code"
            )
        if answer.problems:
            raise InputError(*answer.problems)
        before = self.decisions.current[slot].spec
        self.decisions.swap((slot,), choice.spec, driver.now_s())
        self._start_counters(slot)
        _SWAPS.labels(slot, without_folders(choice.spec)).inc()
        self.tell_workers()
        driver.announce_run_state()
        driver.log("swap", slot, f"{without_folders(before)} -> {without_folders(choice.spec)}")
        await driver.save()

    async def _settle(
        self, stretch: Stretch, observation: Any, answered: asyncio.Future[Answer | None] | None
    ) -> Any:
        driver, asked_s = self._driver, self._driver.real_s()
        answer = await answered if answered else None
        outcome = self._outcome(stretch.slot, observation, answer) if answered else fallback.ABSENT
        if driver.run_state.phase != "starting":
            took_s, agent = driver.real_s() - asked_s, without_folders(stretch.spec)
            self.decisions.count(stretch, outcome, took_s, driver.run_state.disruptions)
            _DECISIONS.labels(stretch.slot, agent).inc()
            _DECISION_TIME.labels(stretch.slot).observe(took_s)
            if isinstance(outcome, Failure):
                _FALLBACKS.labels(stretch.slot, agent, outcome.cause).inc()
                driver.log("fallback", stretch.slot, str(outcome))
        return None if answer and answer.told_worker else self.decisions.or_default(observation, outcome)

    def _outcome(self, slot: Slot, observation: Any, answer: Answer | None) -> Any:
        scenario = self._unit.scenario
        if answer is None or answer.failure:
            return answer.failure if answer else fallback.late(scenario)
        try:
            # Checked again, since the first check ran in a process that the agent's code can alter.
            return checked(observation, decision_from(slot, answer.fields), scenario, self._unit.profile)
        except BadDecision as error:
            return Failure("invalid", str(error))

    def _new_question(self) -> str:
        return f"{self._unit.identity}/{next(self._numbers)}"

    def _request(self, slot: Slot, message: Ask | Swap, timeout_s: float) -> asyncio.Future[Answer | None]:
        """The answer, or None once the time is up."""
        self._unit.bus.send(f"agent-{slot}", message)
        loop = asyncio.get_running_loop()
        answered = self._asked[message.question] = loop.create_future()
        timer = loop.call_later(timeout_s, lambda: None if answered.done() else answered.set_result(None))

        def forget(_: object) -> None:
            timer.cancel()
            del self._asked[message.question]

        answered.add_done_callback(forget)
        return answered

    def _start_counters(self, slot: Slot) -> None:
        """A series that begins at zero lets Prometheus see its first increase."""
        agent = without_folders(self.decisions.current[slot].spec)
        _DECISIONS.labels(slot, agent)
        _SWAPS.labels(slot, agent)
        for cause in get_args(fallback.Cause):
            _FALLBACKS.labels(slot, agent, cause)
