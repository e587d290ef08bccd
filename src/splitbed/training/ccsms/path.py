"""Trains the form of CCSMS that corrects a forecast, on the scenario's own cost, beside the other agents."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from splitbed.agents.ccsms.path_features import (
    OTHERS_COST,
    PATH_FEATURES,
    PathEncoder,
)
from splitbed.agents.ccsms.scores import PREFIX, path_scores
from splitbed.agents.checkpoint import Checkpoint, Tensors
from splitbed.agents.network import Singles
from splitbed.control.api import Context, MigrationDecision, MigrationObservation
from splitbed.errors import InputError
from splitbed.scenario.model import Scenario
from splitbed.training.ccsms.config import CcsmsConfig
from splitbed.training.ccsms.episode import NOTHING_TO_LEARN
from splitbed.training.ccsms.own_cost import OwnCosts, play_for_own_cost
from splitbed.training.ccsms.path_q import PathSoftQ
from splitbed.training.ccsms.transitions import Decision, transitions
from splitbed.training.company import FIRST_TRAINING_SEED, in_company
from splitbed.training.family import random_setting
from splitbed.training.layers import pack, unpack, weights
from splitbed.training.setting import load_setting
from splitbed.world.profile import Profile

_EPISODES_PER_POINT = 12
_TAIL_PART = 0.1
# One stalled copy can cost a thousand units, and would drown all else.
_WORST_REWARD = -10.0
_MOST_GROWTH = 3.0


class PathLearner:
    def __init__(self, config: CcsmsConfig) -> None:
        self._config, self._rng = config, np.random.default_rng(config.seed)
        self._named = load_setting(config.scenario) if config.scenario else None
        self._q = PathSoftQ(config, self._rng)
        self._held_out = self._draw(np.random.default_rng(FIRST_TRAINING_SEED))
        self.steps = 0

    def advance(self) -> dict[str, float]:
        losses: list[float] = []
        for _ in range(_EPISODES_PER_POINT):
            if self.steps < self._config.steps:
                losses += self._train_on_episode()
        if not losses and self._named:
            raise InputError(NOTHING_TO_LEARN.format(self._named[0].name))
        costs, _ = self._play(*self._held_out, lambda q: int(q.argmax()))
        return {"cost_per_task": costs.cost_per_task, "loss": sum(losses) / max(len(losses), 1)}

    def _train_on_episode(self) -> list[float]:
        config, progress = self._config, self.steps / self._config.steps
        scenario, profile = self._draw(self._rng)
        costs, decisions = self._play(scenario, profile, lambda q: self._q.explore(q, progress))
        self.steps += math.ceil(config.episode_s / scenario.clustering.slot_s)
        until_s = config.episode_s * (1 - _TAIL_PART)
        charges = costs.charges(config.discount)
        if columns := transitions(decisions, charges, config.discount, until_s, False, with_all_choices=True):
            # What a move costs the other UEs is lost in their noise, so the forecast stands in for it.
            columns["reward"] = np.maximum(columns["reward"] - columns["row"][:, OTHERS_COST], _WORST_REWARD)
            columns["discount"] = np.minimum(columns["discount"], _MOST_GROWTH)
            self._q.replay.add(**columns)
        return [self._q.update(progress) for _ in range(config.updates_per_episode) if len(self._q.replay)]

    def _draw(self, rng: np.random.Generator) -> tuple[Scenario, Profile]:
        config = self._config
        scenario, profile = self._named or _with_decisions(rng, config.episode_s)
        changes = {"seed": int(rng.integers(FIRST_TRAINING_SEED, 2**62)), "duration_s": config.episode_s}
        clustering = scenario.clustering
        if config.clustering is not None:
            clustering = clustering.model_copy(update={"enabled": config.clustering})
        return scenario.model_copy(update={**changes, "clustering": clustering}), profile

    def _play(
        self, scenario: Scenario, profile: Profile, choose: Callable[[Singles], int]
    ) -> tuple[OwnCosts, list[Decision]]:
        encode, scores = PathEncoder(Context(scenario, profile, self._rng)), path_scores(self._exported())
        decisions = []

        def policy(seen: MigrationObservation) -> MigrationDecision:
            cells, rows, unit = encode(seen)
            choice = choose(scores(rows))
            decisions.append(Decision(seen.time_s, seen.members, rows, unit, choice))
            return MigrationDecision(cells[choice] if choice else None)

        return play_for_own_cost(scenario, profile, policy), decisions

    def _exported(self) -> Tensors:
        return weights(self._q.network.correction, f"{PREFIX}correction.")

    def checkpoint(self) -> Checkpoint:
        trained_for = {"form": "path", "features": PATH_FEATURES}
        if self._named:
            trained_for["scenario"] = self._named[0].name
        return Checkpoint(
            "migration", "ccsms", self._exported(), trained_for, self._config.record(self.steps)
        )

    def _parts(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        return {"network": self._q.network, "target": self._q.target, "optimiser": self._q.optimiser}

    def state(self) -> Tensors:
        return pack(**self._parts())

    def restore(self, state: Tensors) -> None:
        unpack(state, **self._parts())
        self._rng.bit_generator.state = np.random.PCG64([self._config.seed, self.steps]).state


def _with_decisions(rng: np.random.Generator, duration_s: float) -> tuple[Scenario, Profile]:
    """A random scenario in which services may move."""
    while True:
        scenario, profile = random_setting(rng, duration_s)
        moving = any(group.mobility and not group.mobility.scatter for group in scenario.ues)
        if len(scenario.edges) > 1 and (moving or scenario.clustering.timer_s):
            return in_company(scenario, rng), profile
