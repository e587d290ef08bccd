"""Puts questions to the agent services, checks their answers and falls back on the safe default."""

import asyncio
import itertools
import time
from collections import deque
from typing import Any

import numpy as np
from prometheus_client import Counter, Histogram

from splitbed.control.api import Observation
from splitbed.control.checks import BadDecision, checked, safe_default
from splitbed.errors import InputError
from splitbed.scenario.model import SLOTS, Slot
from splitbed.scenario.specs import without_folders
from splitbed.services.agent.slots import decision_from
from splitbed.services.controller.situation import Situation
from splitbed.services.status import AgentStatus
from splitbed.services.transport.messages import AgentChoice, Answer, Ask, Swap

_SWAP_TIMEOUT_S = 60.0
_TIMED_DECISIONS = 10_000
_MOST_DETAIL = 500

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
    def __init__(self, situation: Situation) -> None:
        self._situation, self._unit = situation, situation.unit
        self._statuses = situation.memory.agents
        self._asked: dict[str, asyncio.Future[Answer]] = {}
        self._numbers = itertools.count()
        self._times_ms: dict[str, deque[float]] = {slot: deque(maxlen=_TIMED_DECISIONS) for slot in SLOTS}
        for slot in SLOTS:
            self._start_counters(slot)

    def statuses(self) -> dict[str, AgentStatus]:
        for slot, times_ms in self._times_ms.items():
            if times_ms:
                self._statuses[slot].decision_ms_p99 = float(np.percentile(times_ms, 99))
        return self._statuses

    def on_answer(self, answer: Answer) -> None:
        if (asked := self._asked.get(answer.question)) and not asked.done():
            asked.set_result(answer)

    async def decide(self, slot: Slot, observation: Any) -> Any:
        """Always gives a decision that may be acted on, and gives it in time."""
        scenario, profile, asked_s = self._unit.scenario, self._unit.profile, time.perf_counter()
        answer = await self._consult(slot, observation)
        cause, detail = (answer.failure, " ".join(answer.problems)) if isinstance(answer, Answer) else answer
        decision = None
        if isinstance(answer, Answer) and not cause:
            try:
                decision = checked(observation, decision_from(slot, answer.fields), scenario, profile)
            except BadDecision as error:
                cause, detail = "invalid", str(error)
        if self._situation.view.phase != "starting":
            # After the decision has been passed on.
            asyncio.get_running_loop().call_soon(
                self._count, slot, time.perf_counter() - asked_s, cause, detail
            )
        return decision or safe_default(observation, scenario, profile)

    async def swap(self, slot: Slot, choice: AgentChoice) -> None:
        if not self._situation.roll.is_ready(f"agent-{slot}"):
            raise InputError(
                f"the {slot} agent's service is not running; try again when `splitbed status` shows it"
            )
        answer = await self._request(slot, Swap(self._new_question(), choice), _SWAP_TIMEOUT_S)
        if answer is None:
            raise InputError(
                f"{choice.spec} did not load within {_SWAP_TIMEOUT_S:.0f} s; check its start-up code"
            )
        if answer.failure:
            raise InputError(*answer.problems)
        before, self._statuses[slot].spec = self._statuses[slot].spec, choice.spec
        self._start_counters(slot)
        _SWAPS.labels(slot, without_folders(choice.spec)).inc()
        self._situation.log("swap", slot, f"{without_folders(before)} -> {without_folders(choice.spec)}")
        await self._situation.save()

    async def _consult(self, slot: Slot, observation: Observation) -> Answer | tuple[str, str]:
        """The answer, or why there is none."""
        if self._situation.roll.is_silent(f"agent-{slot}"):
            return "absent", "its service is not running"
        timeout_ms = self._unit.scenario.agents.timeout_ms
        answer = await self._request(slot, Ask(self._new_question(), vars(observation)), timeout_ms / 1e3)
        return answer or ("late", f"no answer within {timeout_ms:g} ms")

    def _new_question(self) -> str:
        return f"{self._unit.identity}/{next(self._numbers)}"

    async def _request(self, slot: Slot, message: Ask | Swap, timeout_s: float) -> Answer | None:
        answered = self._asked[message.question] = asyncio.Future()
        self._unit.bus.send(f"agent-{slot}", message)
        try:
            async with asyncio.timeout(timeout_s):
                return await answered
        except TimeoutError:
            return None
        finally:
            del self._asked[message.question]

    def _count(self, slot: Slot, took_s: float, cause: str, detail: str) -> None:
        status = self._statuses[slot]
        agent = without_folders(status.spec)
        status.decisions += 1
        self._times_ms[slot].append(took_s * 1e3)
        _DECISIONS.labels(slot, agent).inc()
        _DECISION_TIME.labels(slot).observe(took_s)
        if cause:
            status.fallbacks += 1
            _FALLBACKS.labels(slot, agent, cause).inc()
            self._situation.log("fallback", slot, f"{cause}: {detail}"[:_MOST_DETAIL])

    def _start_counters(self, slot: Slot) -> None:
        """A series that begins at zero lets Prometheus see its first increase."""
        agent = without_folders(self._statuses[slot].spec)
        _DECISIONS.labels(slot, agent)
        _SWAPS.labels(slot, agent)
        for cause in ("late", "absent", "raised", "invalid"):
            _FALLBACKS.labels(slot, agent, cause)
