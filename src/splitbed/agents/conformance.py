"""Tests an agent before a run depends on it."""

import copy
import queue
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from splitbed.agents.loading import AnyAgent, find_agent, make_agent
from splitbed.agents.samples import Samples
from splitbed.control.api import Decision, Observation
from splitbed.control.checks import BadDecision, checked
from splitbed.plugins.loading import describe_failure
from splitbed.scenario.model import Scenario, Slot
from splitbed.world.profile import Profile

DECISIONS = 200
_MOST_LATE = DECISIONS // 100


@dataclass(frozen=True)
class Report:
    slot: Slot
    problems: list[str]
    decision_ms: list[float]


class _Failed(Exception):
    """The agent cannot be tested any further."""


def check_agent(spec: str, scenario: Scenario, profile: Profile, hang_s: float = 10.0) -> Report:
    """Decisions must be valid, in time and fixed by the seed, and must leave the observation alone."""
    slot = find_agent(spec)[0].slot
    samples = Samples(scenario, profile)
    observations = [samples.draw(slot) for _ in range(DECISIONS)]
    hang_s = max(hang_s, 2 * scenario.agents.timeout_ms / 1e3)
    try:
        first, second = (
            list(
                _decisions(make_agent(slot, spec, scenario, profile), observations, scenario, profile, hang_s)
            )
            for _ in range(2)
        )
    except _Failed as failure:
        return Report(slot, [str(failure)], [])
    problems = []
    if not all(_same(one, other) for (one, _), (other, _) in zip(first, second, strict=True)):
        problems.append("one seed gave two different sets of decisions; draw from self.context.rng")
    return Report(slot, problems, [elapsed_ms for _, elapsed_ms in second])


def _decisions(
    agent: AnyAgent, observations: list[Observation], scenario: Scenario, profile: Profile, hang_s: float
) -> Iterator[tuple[Decision, float]]:
    late_ms = []
    for observation in observations:
        given = copy.deepcopy(observation)
        answer, elapsed_ms = _ask(agent, given, hang_s)
        if not _same(given, observation):
            raise _Failed("decide() changed its observation; copy an array before writing to it")
        if elapsed_ms > scenario.agents.timeout_ms:
            late_ms.append(elapsed_ms)
        if len(late_ms) > _MOST_LATE:
            raise _Failed(
                f"decisions take up to {max(late_ms):.0f} ms, so the safe default would replace them; "
                f"speed it up or raise agents.timeout_ms from {scenario.agents.timeout_ms:g}"
            )
        try:
            yield checked(observation, answer, scenario, profile), elapsed_ms
        except BadDecision as error:
            raise _Failed(f"bad decision: {error}\nIt answered {observation}") from error


def _ask(agent: AnyAgent, observation: Observation, hang_s: float) -> tuple[object, float]:
    answers: queue.SimpleQueue[tuple[object, float] | BaseException] = queue.SimpleQueue()

    def decide() -> None:
        started_s = time.perf_counter()
        try:
            answers.put((agent.decide(observation), 1e3 * (time.perf_counter() - started_s)))
        except BaseException as error:
            answers.put(error)

    # A daemon, so that an agent that hangs does not hold the command open.
    threading.Thread(target=decide, daemon=True).start()
    try:
        answer = answers.get(timeout=hang_s)
    except queue.Empty:
        raise _Failed(f"decide() gave no answer within {hang_s:g} s") from None
    if isinstance(answer, BaseException):
        raise _Failed(f"decide() raised {describe_failure(answer)}\nIt was given {observation}")
    return answer


def _same(one: object, other: object) -> bool:
    pairs = ((value, getattr(other, name)) for name, value in vars(one).items())
    return all(np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b for a, b in pairs)
