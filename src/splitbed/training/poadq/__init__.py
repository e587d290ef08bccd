"""Trains POADQ's DQN."""

from functools import partial

import numpy as np

from splitbed.agents.checkpoint import Checkpoint, Tensors
from splitbed.agents.poadq.policy import FEATURES
from splitbed.training.layers import pack, unpack, weights
from splitbed.training.learner import Learner
from splitbed.training.poadq.dqn import Config as Config
from splitbed.training.poadq.dqn import Draw, SharedDqn, excess_percent
from splitbed.training.poadq.draws import any_problem, scenario_problem
from splitbed.training.setting import load_setting
from splitbed.twin.batch import require_one_workload

_ROUNDS_PER_POINT = 40


class _Learner(SharedDqn):
    def __init__(self, config: Config, draw: Draw, trained_on: str) -> None:
        super().__init__(config, draw)
        self._trained_on = trained_on
        rng = np.random.default_rng(0)
        self._held_out = [draw(rng, 64) for _ in range(16)]

    def advance(self) -> dict[str, float]:
        rounds_left = -((self.steps - self.config.steps) // self.config.states_per_round)
        loss = np.mean([self.round() for _ in range(min(_ROUNDS_PER_POINT, rounds_left))])
        excess = np.mean([excess_percent(problem, self.cuts(problem)) for problem in self._held_out])
        return {"excess_delay_percent": float(excess), "loss": float(loss)}

    def checkpoint(self) -> Checkpoint:
        trained_for = {"features": FEATURES, "model": self._trained_on}
        return Checkpoint(
            "offload", "poadq", weights(self.network), trained_for, self.config.record(self.steps)
        )

    def state(self) -> Tensors:
        return pack(network=self.network, target=self.target, optimiser=self.optimiser)

    def restore(self, state: Tensors) -> None:
        unpack(state, network=self.network, target=self.target, optimiser=self.optimiser)
        self.reseed()


def make_learner(config: Config) -> Learner:
    if config.scenario is None:
        return _Learner(config, any_problem, "any")
    scenario, profile = load_setting(config.scenario)
    require_one_workload(scenario)
    return _Learner(config, partial(scenario_problem, scenario, profile), profile.model)
