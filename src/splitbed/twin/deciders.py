"""Asks the agents in the twin, as the live controller and workers would under the faults in force."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from splitbed.agents.hosted import Hosted
from splitbed.control import fallback
from splitbed.control.api import Observation
from splitbed.control.fallback import Decisions, Failure, consult
from splitbed.control.liveness import SILENT_AFTER_S
from splitbed.errors import InputError
from splitbed.plugins.loading import describe_failure
from splitbed.plugins.own_folder import Files
from splitbed.results.agent_metrics import take_metrics
from splitbed.scenario.model import SLOTS, Slot
from splitbed.scenario.specs import without_folders
from splitbed.twin.accounts import Accounts
from splitbed.twin.testbed import SimulatedTestbed
from splitbed.world.profile import Profile

_MOST_LOGGED_FALLBACKS = 1_000
# On average, since the controller speaks twice a second.
_SINCE_LAST_WORD_S = 0.25


class Deciders:
    """The twin waits for an agent however long it takes, so that the seed alone fixes a run."""

    def __init__(
        self,
        testbed: SimulatedTestbed,
        profile: Profile,
        agents: Mapping[Slot, Hosted],
        logged: bool,
        logs_decisions: bool,
    ) -> None:
        self._testbed, self._scenario, self._profile = testbed, testbed.plane.scenario, profile
        self._agents, self._logged = dict(agents), logged
        self._clock: Callable[[], float] = testbed.now_s if logged else float
        self._timeout_s = self._scenario.agents.timeout_ms / 1e3
        self.decisions = Decisions(self._scenario, profile, [], [each.slots for each in agents.values()])
        self._units = testbed.plane.state.agent_units = self.decisions.units()
        self._names = {slot: without_folders(each.spec) for slot, each in self.decisions.current.items()}
        self._lives = dict.fromkeys(self._units.values(), 0)
        self._unstarted: dict[str, Failure] = {}
        """By unit: why its agent did not come back after a kill."""
        self.batch: Sequence[int] = ()
        """The kernel's tasks that the next offload question is about."""
        self.accounts: Accounts | None = None
        if (learning := [slot for slot in SLOTS if agents[slot].learner]) or logs_decisions:
            stretches = self.decisions.current
            self.accounts = Accounts(testbed, profile, stretches, self._living, learning, logs_decisions)
        for hosted in self._objects():
            hosted.context.metrics.follow(self._clock)

    def absence(self, slot: Slot) -> tuple[Failure, float] | None:
        """Why a fault keeps this agent from answering, and how many real seconds are spent waiting for it."""
        testbed = self._testbed
        if not self._scenario.faults:
            return None
        if slot == "offload" and not testbed.controller.can_act:
            away_s = (testbed.now_s() - testbed.controller.away_since_s) * self._scenario.time_scale
            waits = away_s < SILENT_AFTER_S - _SINCE_LAST_WORD_S
            return fallback.UNANSWERED_IN_FAULT, waits * (self._timeout_s + fallback.CONTROLLER_GRACE_S)
        if testbed.controller.can_act and testbed.units.is_up(self._units[slot]):
            return None
        if testbed.plane.liveness.is_silent(self._units[slot]):
            return fallback.ABSENT, 0.0
        return fallback.late(self._scenario), self._timeout_s

    def decide(self, slot: Slot, observation: Observation) -> Any:
        stretch, hosted = self.decisions.current[slot], None
        if absence := self.absence(slot):
            outcome, took_s = absence
        elif hosted := self._living(slot):
            started_s = time.perf_counter()
            outcome = consult(
                hosted.agent.decide, observation, self._scenario, self._profile, describe_failure
            )
            took_s = time.perf_counter() - started_s
            stretch.would_be_late += took_s > self._timeout_s and not isinstance(outcome, Failure)
        else:
            outcome, took_s = self._unstarted[self._units[slot]], 0.0
        self.decisions.count(stretch, outcome, took_s, self._testbed.plane.state.disruptions)
        cause = outcome.cause if isinstance(outcome, Failure) else ""
        if cause and stretch.fallbacks <= _MOST_LOGGED_FALLBACKS:
            self._testbed.log("fallback", slot, str(outcome))
        decision = self.decisions.or_default(observation, outcome)
        if self.accounts and slot in self.accounts.slots:
            learner = hosted.learner if hosted and not cause else None
            account = self.accounts.open(slot, observation, self.batch, learner)
            account.decision, account.agent, account.fallback = decision, self._names[slot], cause
        return decision

    def close(self) -> None:
        """The run is over, so every decision has its outcome."""
        if self.accounts:
            self.accounts.close()

    def log_metrics(self, until_s: float = math.inf) -> None:
        for hosted in self._objects():
            self._testbed.timeline.records += take_metrics(hosted.name, hosted.context.metrics, until_s)
            self._log_refusals(hosted)

    def files(self) -> dict[str, Files]:
        """What the agents have in their folders."""
        return {hosted.name: hosted.context.own_folder.read() for hosted in self._objects()}

    def _objects(self) -> list[Hosted]:
        return list(dict.fromkeys(self._agents.values()))

    def _log_refusals(self, hosted: Hosted) -> None:
        for refusal in hosted.take_refusals():
            if self.decisions.current[hosted.slots[0]].note_refusal(refusal):
                self._testbed.log("agent", hosted.name, refusal)

    def _living(self, slot: Slot) -> Hosted | None:
        """As live, a killed agent comes back as a new object, which has only the old one's folder."""
        if not self._scenario.faults:
            return self._agents[slot]
        name = self._units[slot]
        unit = self._testbed.units.by_name[name]
        if unit.lives != self._lives[name]:
            if not self._testbed.units.is_up(name):
                return None
            self._lives[name] = unit.lives
            self._restart(name, self._agents[slot])
        return None if name in self._unstarted else self._agents[slot]

    def _restart(self, unit: str, old: Hosted) -> None:
        if old.spec is None:
            return
        try:
            new = Hosted.make(
                old.slots, old.spec, self._scenario, self._profile, old.context.own_folder, self._clock
            )
        except InputError as error:
            self._unstarted[unit] = Failure("raised", str(error))
            return
        if self._logged:
            self._testbed.timeline.records += take_metrics(old.name, old.context.metrics, math.inf)
            self._log_refusals(old)
        self._unstarted.pop(unit, None)
        self._agents.update(dict.fromkeys(old.slots, new))
