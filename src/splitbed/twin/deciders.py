"""Asks the agents in the twin, as the live controller and workers would under the faults in force."""

import time
from collections.abc import Mapping
from typing import Any

from splitbed.agents.loading import AnyAgent
from splitbed.control import fallback
from splitbed.control.api import Observation
from splitbed.control.fallback import Decisions, Failure, consult
from splitbed.control.liveness import SILENT_AFTER_S
from splitbed.plugins.loading import describe_failure
from splitbed.scenario.model import Slot
from splitbed.twin.testbed import SimulatedTestbed
from splitbed.world.profile import Profile

_MOST_LOGGED_FALLBACKS = 1_000
# On average, since the controller speaks twice a second.
_SINCE_LAST_WORD_S = 0.25


class Deciders:
    """The twin waits for an agent however long it takes, so that the seed alone fixes a run."""

    def __init__(self, testbed: SimulatedTestbed, profile: Profile, agents: Mapping[Slot, AnyAgent]) -> None:
        self._testbed, self._scenario, self._profile, self._agents = (
            testbed,
            testbed.plane.scenario,
            profile,
            agents,
        )
        self._timeout_s = self._scenario.agents.timeout_ms / 1e3
        self.decisions = Decisions(self._scenario, profile, [])

    def absence(self, slot: Slot) -> tuple[Failure, float] | None:
        """Why a fault keeps this agent from answering, and how many real seconds are spent waiting for it."""
        testbed = self._testbed
        if not self._scenario.faults:
            return None
        if slot == "offload" and not testbed.controller.can_act:
            away_s = (testbed.now_s() - testbed.controller.away_since_s) * self._scenario.time_scale
            waits = away_s < SILENT_AFTER_S - _SINCE_LAST_WORD_S
            return fallback.UNANSWERED_IN_FAULT, waits * (self._timeout_s + fallback.CONTROLLER_GRACE_S)
        if testbed.controller.can_act and testbed.units.is_up(f"agent-{slot}"):
            return None
        if testbed.plane.liveness.is_silent(f"agent-{slot}"):
            return fallback.ABSENT, 0.0
        return fallback.late(self._scenario), self._timeout_s

    def decide(self, slot: Slot, observation: Observation) -> Any:
        stretch = self.decisions.current[slot]
        if absence := self.absence(slot):
            outcome, took_s = absence
        else:
            started_s = time.perf_counter()
            outcome = consult(
                self._agents[slot].decide, observation, self._scenario, self._profile, describe_failure
            )
            took_s = time.perf_counter() - started_s
            stretch.would_be_late += took_s > self._timeout_s and not isinstance(outcome, Failure)
        self.decisions.count(stretch, outcome, took_s, self._testbed.plane.state.disruptions)
        if isinstance(outcome, Failure) and stretch.fallbacks <= _MOST_LOGGED_FALLBACKS:
            self._testbed.log("fallback", slot, str(outcome))
        return self.decisions.or_default(observation, outcome)
