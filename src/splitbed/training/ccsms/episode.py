"""Plays one run in the twin and prices it by the CCSMS paper's cost model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from splitbed.control.api import Floats, Ints, MigrationDecision, MigrationObservation
from splitbed.control.cost import charged_s
from splitbed.results.records import MigrationRecord
from splitbed.scenario.model import Scenario, UeGroup
from splitbed.training.ccsms.config import CcsmsConfig
from splitbed.training.company import with_agents
from splitbed.twin.outcomes import Tasks, take_tasks
from splitbed.twin.overheads import DEFAULT_OVERHEADS, NO_OVERHEADS
from splitbed.twin.simulator import Twin
from splitbed.world.profile import Profile

PAPER_SCENARIO = "ccsms"
NOTHING_TO_LEARN = (
    "no cluster of scenario {} needed a decision, so there is nothing to learn; "
    "train on one whose UEs move between linked cells"
)

Policy = Callable[[MigrationObservation], MigrationDecision]

# A failure is noticed at the next decision or frame, and belongs to the time before that decision.
_JUST_BEFORE_S = 1e-6


@dataclass(frozen=True)
class Charges:
    """Costs that UEs met, one entry each."""

    ue: Ints
    time_s: Floats
    cost: Floats


@dataclass(frozen=True)
class Episode:
    scenario: Scenario
    profile: Profile
    tasks: Tasks
    migrations: list[MigrationRecord]
    failures: list[tuple[int, float]]
    """The UE and the time of each failed handover."""

    @property
    def delay_s(self) -> Floats:
        """Of each task. One that failed counts as the time after which tasks are given up."""
        return charged_s(self.scenario, self.tasks.ue, self.tasks.latency_s)

    @property
    def moved(self) -> list[tuple[int, MigrationRecord]]:
        return [(int(ue), record) for record in self.migrations for ue in record.ues.split()]

    def charges(self, prices: CcsmsConfig, unavoidable_s: float = 0.0) -> Charges:
        """Leaving out a part of each task's delay changes no policy's rank, and makes rewards less noisy."""
        tasks, weight = self.tasks, prices.delay_weight
        move_cost = (1 - weight) * prices.migration_cost_per_mbit * self.profile.cuts[0].bytes * 8 / 1e6
        events = [(ue, record.started_s, move_cost) for ue, record in self.moved]
        events += [(ue, time_s, prices.penalty) for ue, time_s in self.failures]
        ue, time_s, cost = np.array(events).reshape(-1, 3).T
        return Charges(
            np.concatenate([tasks.ue, ue.astype(np.int64)]),
            np.concatenate([tasks.submitted_s, time_s]),
            np.concatenate([weight * (self.delay_s - unavoidable_s) + prices.penalty * tasks.missed, cost]),
        )

    def cost_per_task(self, prices: CcsmsConfig) -> float:
        return float(self.charges(prices).cost.sum()) / max(len(self.tasks.ue), 1)


def play(scenario: Scenario, profile: Profile, policy: Policy) -> Episode:
    """Tasks of bits and cycles follow the paper's model, which has no framework and so no overheads."""
    overheads = NO_OVERHEADS if scenario.workload.synthetic else DEFAULT_OVERHEADS
    # The policy answers instead, so the agent that the scenario names need not have a checkpoint yet.
    twin = Twin(with_agents(scenario, migration="never"), profile, overheads=overheads)
    failures: list[tuple[int, float]] = []
    counted = twin.protocol.failures.copy()
    questions, decision = twin.play("migration"), None
    while True:
        try:
            seen = questions.send(decision)
        except StopIteration:
            return Episode(scenario, profile, take_tasks(twin), twin.ended_migrations, failures)
        for ue in (twin.protocol.failures > counted).nonzero()[0].tolist():
            failures.append((ue, twin.now_s - _JUST_BEFORE_S))
            counted[ue] += 1
        decision = policy(seen) if isinstance(seen, MigrationObservation) else None


def scaled(scenario: Scenario, ues: float, speed: float, cpus: float) -> Scenario:
    """Multiply the number of UEs, their speed and the nodes' CPUs."""
    groups = [_scaled_group(group, ues, speed) for group in scenario.ues]
    nodes = [node.model_copy(update={"cpus": node.cpus * cpus}) for node in scenario.nodes]
    return scenario.model_copy(update={"ues": groups, "nodes": nodes})


def _scaled_group(group: UeGroup, ues: float, speed: float) -> UeGroup:
    mobility = group.mobility
    if mobility and mobility.speed_mps:
        low_mps, high_mps = mobility.speed_mps
        mobility = mobility.model_copy(update={"speed_mps": (low_mps * speed, high_mps * speed)})
    return group.model_copy(update={"count": max(round(group.count * ues), 1), "mobility": mobility})
