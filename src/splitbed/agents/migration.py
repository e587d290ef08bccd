"""Migration agents that need no training."""

import numpy as np

from splitbed.control.api import MigrationAgent, MigrationDecision, MigrationObservation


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
