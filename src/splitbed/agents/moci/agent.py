"""The learned partition agents."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from splitbed.agents.checkpoint import Checkpoint, from_checkpoint
from splitbed.agents.moci.actions import DUELING_OUTPUTS, GAUSSIAN_OUTPUTS, Actions, Heads, best, sampled
from splitbed.agents.moci.actors import PathActor, PerUeActors, SharedActor
from splitbed.agents.moci.features import FEATURES, Form, as_batch
from splitbed.agents.network import Singles
from splitbed.control.api import Context, PartitionAgent, PartitionDecision, PartitionObservation
from splitbed.errors import InputError

# Tasks that arrive at their own times need no dice to take turns, and a wrong cut can cost tenfold.
_ARRIVALS_TEMPERATURE = 0.5


class _LearnedAgent(PartitionAgent):
    algorithm: ClassVar[str]
    power_outputs: ClassVar[int]
    handles_several_workloads = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._form, self._actor = from_checkpoint(context.argument, self.slot, self.algorithm, self._build)
        self._features = FEATURES[self._form](context.scenario, context.profile)

    def _build(self, checkpoint: Checkpoint) -> tuple[Form, PathActor | PerUeActors | SharedActor]:
        if checkpoint.trained_for.get("form") == "per-ue":
            scenario, profile = self.context.scenario, self.context.profile
            if profile.others:
                raise InputError("a per-ue checkpoint serves one workload; use one of the shared form")
            return "per-ue", PerUeActors(checkpoint, scenario, profile, self.power_outputs)
        if checkpoint.trained_for.get("form") == "path":
            return "path", PathActor(checkpoint, self.power_outputs)
        return "shared", SharedActor(checkpoint, self.power_outputs)

    @abstractmethod
    def _act(self, heads: Heads[Singles]) -> Actions: ...

    def decide(self, observation: PartitionObservation) -> PartitionDecision:
        heads = self._actor(self._features(as_batch(observation)))
        last = self.context.profile.last_cuts[observation.workload]
        heads.cut[0, np.arange(heads.cut.shape[-1]) > last[:, None]] = -np.inf
        actions = self._act(heads)
        return PartitionDecision(
            cut=np.where(observation.cell < 0, last, actions.cut[0]),
            channel=actions.channel[0],
            power_w=actions.power_fraction[0] * self.context.scenario.radio.max_power_w,
        )


class MociAgent(_LearnedAgent):
    """Samples its actions, as in training: UEs that chose alike every frame would always collide."""

    algorithm = "moci"
    power_outputs = GAUSSIAN_OUTPUTS

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        arrives = np.not_equal(context.scenario.of_each_ue("arrivals"), "backlog")
        self._temperature = np.where(arrives & (self._form == "path"), _ARRIVALS_TEMPERATURE, 1.0)

    def _act(self, heads: Heads[Singles]) -> Actions:
        return sampled(heads, self._form, self.context.rng, self._temperature)


class MappoAgent(MociAgent):
    """MOCI's additions act only in training, so the two decide in the same way."""

    algorithm = "mappo"


class DuelingDqnAgent(_LearnedAgent):
    algorithm = "dueling-dqn"
    power_outputs = DUELING_OUTPUTS

    def _act(self, heads: Heads[Singles]) -> Actions:
        return best(heads, self.context.rng)
