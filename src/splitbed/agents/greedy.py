"""The partition agent that trusts the profile and the present moment."""

import numpy as np

from splitbed.agents.prediction import Predictor, channels_in_turn
from splitbed.control.api import Context, PartitionAgent, PartitionDecision, PartitionObservation


class GreedyAgent(PartitionAgent):
    """Gives each UE the cut and power of least predicted cost, if the others go on as they are."""

    handles_several_workloads = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._predictor = Predictor(context.scenario, context.mix)

    def decide(self, observation: PartitionObservation) -> PartitionDecision:
        channel = channels_in_turn(observation.cell, self.context.scenario.radio.channels)
        predicted = self._predictor.now(observation, channel)
        last = self.context.profile.last_cuts[observation.workload]
        cut = np.where(observation.cell < 0, last, predicted.cost.argmin(axis=1))
        return PartitionDecision(cut, channel, predicted.power_w)
