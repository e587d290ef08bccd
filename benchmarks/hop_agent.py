"""Gives the edge node the layers up to `layer3`, and the cloud the rest."""

import splitbed


class AfterLayer3(splitbed.OffloadAgent):
    def decide(self, observation: splitbed.OffloadObservation) -> splitbed.OffloadDecision:
        return splitbed.OffloadDecision(self.context.profile.names.index("layer3"))
