"""Offload agents that put all remaining layers in one place."""

from splitbed.control.api import OffloadAgent, OffloadDecision, OffloadObservation


class NoOffloadAgent(OffloadAgent):
    handles_several_workloads = True

    def decide(self, observation: OffloadObservation) -> OffloadDecision:
        return OffloadDecision(self.context.profile.workloads[observation.workload].last)


class CloudAgent(OffloadAgent):
    """The POADQ paper's TCC. While no cloud can be reached, the edge node computes."""

    handles_several_workloads = True

    def decide(self, observation: OffloadObservation) -> OffloadDecision:
        last = self.context.profile.workloads[observation.workload].last
        return OffloadDecision(observation.first_cut if observation.has_cloud else last)
