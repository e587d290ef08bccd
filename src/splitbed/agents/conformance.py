"""Tests an agent before a run depends on it."""

import copy
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from splitbed.agents.hosted import Hosted
from splitbed.agents.loading import find_agent
from splitbed.agents.registry import Entry
from splitbed.agents.samples import Samples
from splitbed.control.api import Decision, Observation
from splitbed.control.checks import BadDecision, checked
from splitbed.control.cost import charged_s, weighted
from splitbed.control.feedback import Account, EndedTask
from splitbed.control.sharing import Slots
from splitbed.plugins.loading import describe_failure
from splitbed.scenario.model import Scenario, Slot
from splitbed.world.profile import Profile

DECISIONS = 200
_MOST_LATE = DECISIONS // 100


@dataclass(frozen=True)
class Report:
    slots: Slots
    problems: list[str]
    decision_ms: list[float] = field(default_factory=list)
    learning_ms: list[float] = field(default_factory=list)

    @property
    def slot(self) -> str:
        """As `agent list` shows it."""
        return Entry(self.slots, "", "").slot


class _Failed(Exception):
    """The agent cannot be tested any further."""


def check_agent(spec: str, scenario: Scenario, profile: Profile, hang_s: float = 10.0) -> Report:
    """Decisions must be valid, in time and fixed by the seed, and must leave the observation alone.

    One object is asked for each of its slots in turn, and learns from made-up outcomes meanwhile.
    """
    slots = find_agent(spec)[0].slots()
    samples = Samples(scenario, profile)
    observations = [(slot, samples.draw(slot)) for _ in range(DECISIONS) for slot in slots]
    hang_s = max(hang_s, 2 * scenario.agents.timeout_ms / 1e3)
    try:
        first, second = (
            _Trial(Hosted.make(slots, spec, scenario, profile), observations, hang_s) for _ in range(2)
        )
    except _Failed as failure:
        return Report(slots, [str(failure)])
    second.hosted.context.own_folder.read()
    problems = second.hosted.take_refusals()
    if not all(map(_same, first.decisions, second.decisions)):
        problems.append("one seed gave two different sets of decisions; draw from self.context.rng")
    return Report(slots, problems, second.decision_ms, second.learning_ms)


class _Trial:
    def __init__(self, hosted: Hosted, observations: list[tuple[Slot, Observation]], hang_s: float) -> None:
        self.hosted, self._hang_s = hosted, hang_s
        self._scenario, self._profile = hosted.context.scenario, hosted.context.profile
        self._rng = np.random.default_rng(0)
        self.decisions: list[Decision] = []
        self.decision_ms: list[float] = []
        self.learning_ms: list[float] = []
        last: dict[Slot, Account] = {}
        for slot, observation in observations:
            account = Account(slot, len(self.decisions), copy.deepcopy(observation))
            account.decision = self._decide(account.observation, observation)
            if slot in last:
                last[slot].next_observation = account.observation
                self._learn(last[slot])
            last[slot] = account
        for account in last.values():
            self._learn(account)

    def _decide(self, given: Observation, original: Observation) -> Decision:
        timeout_ms = self._scenario.agents.timeout_ms
        answer, elapsed_ms = _call("decide", self.hosted.agent.decide, given, self._hang_s)
        if not _same(given, original):
            raise _Failed("decide() changed its observation; copy an array before writing to it")
        self.decision_ms.append(elapsed_ms)
        if sum(each_ms > timeout_ms for each_ms in self.decision_ms) > _MOST_LATE * len(self.hosted.slots):
            raise _Failed(
                f"decisions take up to {max(self.decision_ms):.0f} ms, so the safe default would replace "
                f"them; speed it up or raise agents.timeout_ms from {timeout_ms:g}"
            )
        try:
            self.decisions.append(checked(original, answer, self._scenario, self._profile))
        except BadDecision as error:
            raise _Failed(f"bad decision: {error}\nIt answered {original}") from error
        return copy.deepcopy(self.decisions[-1])

    def _learn(self, account: Account) -> None:
        if not self.hosted.learner:
            return
        self._charge(account)
        outcome = account.outcome()
        result, elapsed_ms = _call("learn", self.hosted.learner.learn, outcome, self._hang_s)
        if result.first_trouble:
            following = "a" if outcome.next_observation else "no"
            raise _Failed(
                f"{result.first_trouble}\nIt was given a {account.slot} outcome with {following} next "
                f"observation, and {outcome.tasks}"
            )
        self.learning_ms.append(elapsed_ms)

    def _charge(self, account: Account) -> None:
        """As in a run, an outcome may have no tasks, or failed ones."""
        rng, seen, ues = self._rng, account.observation, range(self._scenario.ue_count)
        count = seen.batch_size if account.slot == "offload" else rng.poisson(2)
        for place in np.flatnonzero(rng.random(count) < 0.9).tolist():
            ue = int(rng.choice(seen.members if account.slot == "migration" else ues))
            stages_s = rng.exponential(0.05, 3) * (completed := rng.random() < 0.9)
            latency_s = stages_s.sum() + 0.01 if completed else np.nan
            cost = weighted(self._scenario.cost, charged_s(self._scenario, ue, latency_s), 0.05)
            account.charge(EndedTask(ue, place, seen.time_s, latency_s, float(cost), *stages_s))
            account.places.append(place)


def _call(name: str, method: Callable[[Any], Any], given: object, hang_s: float) -> tuple[Any, float]:
    answers: queue.SimpleQueue[tuple[object, float] | BaseException] = queue.SimpleQueue()

    def call() -> None:
        started_s = time.perf_counter()
        try:
            answers.put((method(given), 1e3 * (time.perf_counter() - started_s)))
        except BaseException as error:
            answers.put(error)

    # A daemon, so that an agent that hangs does not hold the command open.
    threading.Thread(target=call, daemon=True).start()
    try:
        answer = answers.get(timeout=hang_s)
    except queue.Empty:
        raise _Failed(f"{name}() gave no answer within {hang_s:g} s") from None
    if isinstance(answer, BaseException):
        raise _Failed(f"{name}() raised {describe_failure(answer)}\nIt was given {given}")
    return answer


def _same(one: object, other: object) -> bool:
    pairs = ((value, getattr(other, name)) for name, value in vars(one).items())
    return all(np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b for a, b in pairs)
