"""Trains the corrections of `joint`, in all three slots of whole runs."""

import numpy as np

from splitbed.agents.checkpoint import Checkpoint, Tensors
from splitbed.agents.joint.agent import JointPolicy
from splitbed.agents.joint.corrections import SHAPE, Corrections
from splitbed.control.api import Context, Floats
from splitbed.errors import RunError
from splitbed.scenario.model import SLOTS, Scenario
from splitbed.training.evolution import Evolution, EvolutionConfig
from splitbed.twin.score import score
from splitbed.world.profile import Profile


def joint_cost(corrections: Floats, scenario: Scenario, profile: Profile) -> float:
    agent = JointPolicy(Context(scenario, profile, np.random.default_rng(scenario.seed)), corrections)
    result = score(scenario, profile, dict.fromkeys(SLOTS, agent))
    if result.invalid_because:
        raise RunError(f"a run to learn from is not valid: {result.invalid_because[0]}")
    return result.cost_per_task


class JointLearner(Evolution):
    def __init__(self, config: EvolutionConfig) -> None:
        super().__init__(config, SHAPE, joint_cost)

    def checkpoint(self) -> Checkpoint:
        trained_for = {"corrections": list(Corrections._fields)}
        return Checkpoint("all", "joint", self.state(), trained_for, self._config.record(self.steps))

    def state(self) -> Tensors:
        return {"corrections": self.weights.copy()}

    def restore(self, state: Tensors) -> None:
        self.weights = state["corrections"]


Config = EvolutionConfig
make_learner = JointLearner
