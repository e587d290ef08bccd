from typing import Any

import numpy as np

from splitbed import (
    Context,
    JointAgent,
    MigrationDecision,
    MigrationObservation,
    OffloadDecision,
    OffloadObservation,
    Outcome,
    PartitionDecision,
    PartitionObservation,
)


class MyAgent(JointAgent):
    """UEs send the image and services follow them. It learns whether the edge or the cloud is cheaper."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.weights = np.zeros(2)  # A task's recent cost on the edge node, and in the cloud.

    def partition(self, observation: PartitionObservation) -> PartitionDecision:
        return PartitionDecision(cut=0)

    def offload(self, observation: OffloadObservation) -> OffloadDecision:
        rng = self.context.rng
        choice = rng.integers(2) if rng.random() < 0.05 else self.weights.argmin()
        to_cloud = choice == 1 and observation.has_cloud
        return OffloadDecision(observation.first_cut if to_cloud else self.context.profile.last)

    def migration(self, observation: MigrationObservation) -> MigrationDecision:
        cell = observation.cell
        return MigrationDecision(cell if cell >= 0 and observation.reachable[cell] else None)

    def learn(self, outcome: Outcome[Any, Any]) -> None:
        if isinstance(outcome.decision, OffloadDecision) and len(outcome.tasks.cost):
            choice = int(outcome.decision.second_cut < self.context.profile.last)
            error = outcome.tasks.cost.mean() - self.weights[choice]
            self.weights[choice] += 0.1 * error
            self.context.log("error", abs(error))
        if outcome.next_observation is None:
            np.save(self.context.folder / "weights.npy", self.weights)
