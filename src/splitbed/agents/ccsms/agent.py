"""The trained migration agents. They differ in how they were trained, and all take the best Q."""

from typing import ClassVar

from splitbed.agents.ccsms.features import Encoder
from splitbed.agents.checkpoint import Checkpoint, from_checkpoint
from splitbed.agents.network import Mlp
from splitbed.control.api import Context, MigrationAgent, MigrationDecision, MigrationObservation

PREFIX = "q."


class _QAgent(MigrationAgent):
    algorithm: ClassVar[str]
    handles_several_workloads = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._encode = Encoder(context, distributed=self.algorithm == "ddqn")
        self._q = from_checkpoint(context.argument, "migration", self.algorithm, self._build)

    def _build(self, checkpoint: Checkpoint) -> Mlp:
        checkpoint.require(features=self._encode.width)
        return Mlp(checkpoint.tensors, PREFIX, self._encode.width, 1)

    def decide(self, observation: MigrationObservation) -> MigrationDecision:
        cells, rows, _ = self._encode(observation)
        best = int(self._q(rows).argmax())
        return MigrationDecision(cells[best] if best else None)


class CcsmsAgent(_QAgent):
    """Soft Q-learning with prioritised replay, each cluster an agent."""

    algorithm = "ccsms"


class DqnAgent(_QAgent):
    """Plain deep Q-learning, each cluster an agent."""

    algorithm = "dqn"


class DistributedDqnAgent(_QAgent):
    """The CCSMS paper's DDQN, which is not Double DQN: a device decides for itself, from the joint state."""

    algorithm = "ddqn"
