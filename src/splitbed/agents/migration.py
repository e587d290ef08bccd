"""Migration agents that need no training."""

import numpy as np

from splitbed.control.api import Floats, MigrationAgent, MigrationDecision, MigrationObservation
from splitbed.control.cost import migration_cost
from splitbed.control.state_sizes import PAGE_BYTES
from splitbed.scenario.model import Scenario

_LIVE_PAUSE_S, _LEAST_PIECE_S = 0.02, 0.002


def behind_piece_s(rate_mbps: Floats) -> Floats:
    """Copies give way, but a task waits for the piece that is on its link: on average half of one."""
    return np.maximum(PAGE_BYTES * 8e-6 / rate_mbps, _LEAST_PIECE_S) / 2


def move_cost(scenario: Scenario, seen: MigrationObservation, rate_hz: float, caution: float = 1.0) -> Floats:
    """By cell: the bytes, and the wait of tasks that arrive in the pause, which a cold copy is part of."""
    pause_s = _LIVE_PAUSE_S + (
        seen.copy_s if scenario.service.strategy == "cold" else np.zeros(len(seen.copy_s))
    )
    pause_s, weights = np.minimum(pause_s, scenario.give_up_s), scenario.cost
    late_s = np.maximum(pause_s - scenario.workload_of(seen.members[0]).deadline_ms / 1e3, 0)
    waiting = rate_hz * (weights.latency_weight * pause_s**2 / 2 + weights.miss_weight * late_s)
    return caution * waiting + migration_cost(scenario, seen.state_mb * 1e6)


class NeverAgent(MigrationAgent):
    handles_several_workloads = True

    def decide(self, observation: MigrationObservation) -> MigrationDecision:
        return MigrationDecision()


class NearestAgent(MigrationAgent):
    """The CCSMS paper's Greedy-SP: the service moves to the cell nearest the member that triggered."""

    handles_several_workloads = True

    def decide(self, observation: MigrationObservation) -> MigrationDecision:
        distance_m = np.where(observation.reachable, observation.distance_m, np.inf)
        target = int(distance_m.argmin())
        return MigrationDecision(target if observation.reachable[target] else None)
