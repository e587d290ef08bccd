"""Alternates an episode in the twin with gradient steps on the replay."""

import math
from collections.abc import Callable

import numpy as np

from splitbed.agents.ccsms.features import Encoder
from splitbed.agents.ccsms.scores import PREFIX
from splitbed.agents.checkpoint import Checkpoint, Tensors
from splitbed.agents.network import Mlp, Singles
from splitbed.control.api import Context, MigrationDecision, MigrationObservation
from splitbed.errors import InputError
from splitbed.scenario.model import Scenario
from splitbed.training.ccsms.config import CcsmsConfig
from splitbed.training.ccsms.episode import NOTHING_TO_LEARN, PAPER_SCENARIO, Episode, play, scaled
from splitbed.training.ccsms.qlearning import Dqn, SoftQ
from splitbed.training.ccsms.transitions import Decision, transitions
from splitbed.training.company import FIRST_TRAINING_SEED
from splitbed.training.layers import pack, unpack, weights
from splitbed.training.setting import load_setting

_EPISODES_PER_POINT = 5
_UE_SCALES = (0.2, 1.1)
_SPEED_SCALES = (1 / 3, 2.0)
# A few UEs make few decisions, so quiet networks are met as many UEs on servers this much faster.
_QUIET_CPU_SCALES = (2.0, 12.0)
_QUIET_PART = 0.25
# Decisions this late in an episode have not met their consequences by its end.
_TAIL_PART = 0.2


class MigrationLearner:
    def __init__(self, config: CcsmsConfig) -> None:
        overrides = {} if config.clustering is None else {"clustering.enabled": config.clustering}
        self._scenario, self._profile = load_setting(config.scenario or PAPER_SCENARIO, overrides)
        self._config = config
        self._per_device = config.algorithm == "ddqn"
        self._rng = np.random.default_rng(config.seed)
        self._features = self._encoder(self._scenario).width
        self._q = (SoftQ if config.algorithm == "ccsms" else Dqn)(config, self._features, self._rng)
        self.steps = 0

    def advance(self) -> dict[str, float]:
        losses: list[float] = []
        for _ in range(_EPISODES_PER_POINT):
            if self.steps < self._config.steps:
                losses += self._train_on_episode()
        if not losses:
            raise InputError(NOTHING_TO_LEARN.format(self._scenario.name))
        held_out = self._scenario.model_copy(update={"seed": FIRST_TRAINING_SEED})
        episode, _ = self._play(held_out, lambda q: int(q.argmax()))
        return {"cost_per_task": episode.cost_per_task(self._config), "loss": float(np.mean(losses))}

    def _train_on_episode(self) -> list[float]:
        config, progress = self._config, self.steps / self._config.steps
        episode, decisions = self._play(self._draw_scenario(), lambda q: self._q.explore(q, progress))
        self.steps += math.ceil(config.episode_s / self._scenario.clustering.slot_s)
        fastest_cpus = max(edge.cpus for edge in episode.scenario.edges)
        charges = episode.charges(config, self._profile.work_s(0, self._profile.last) / fastest_cpus)
        until_s = config.episode_s * (1 - _TAIL_PART)
        if columns := transitions(decisions, charges, config.discount, until_s, self._per_device):
            self._q.replay.add(**columns)
        return [self._q.update(progress) for _ in range(config.updates_per_episode) if len(self._q.replay)]

    def _draw_scenario(self) -> Scenario:
        config, rng, scenario = self._config, self._rng, self._scenario
        if config.scenario is None if config.vary is None else config.vary:
            cpus = rng.uniform(*_QUIET_CPU_SCALES) if rng.random() < _QUIET_PART else 1.0
            scenario = scaled(scenario, rng.uniform(*_UE_SCALES), rng.uniform(*_SPEED_SCALES), cpus)
        seed = int(rng.integers(FIRST_TRAINING_SEED + 1, 2**62))
        return scenario.model_copy(update={"seed": seed, "duration_s": config.episode_s})

    def _encoder(self, scenario: Scenario) -> Encoder:
        return Encoder(Context(scenario, self._profile, self._rng), self._per_device)

    def _play(self, scenario: Scenario, choose: Callable[[Singles], int]) -> tuple[Episode, list[Decision]]:
        encode, network = self._encoder(scenario), Mlp(weights(self._q.network), "", self._features, 1)
        decisions = []

        def policy(seen: MigrationObservation) -> MigrationDecision:
            cells, rows, unit = encode(seen)
            choice = choose(network(rows)[:, 0])
            decisions.append(Decision(seen.time_s, seen.members, rows, unit, choice))
            return MigrationDecision(cells[choice] if choice else None)

        return play(scenario, self._profile, policy), decisions

    def checkpoint(self) -> Checkpoint:
        config = self._config
        trained_for = {
            "features": self._features,
            "scenario": self._scenario.name,
            "clustering": self._scenario.clustering.enabled,
        }
        tensors = weights(self._q.network, PREFIX)
        return Checkpoint("migration", config.algorithm, tensors, trained_for, config.record(self.steps))

    def state(self) -> Tensors:
        return pack(network=self._q.network, target=self._q.target, optimiser=self._q.optimiser)

    def restore(self, state: Tensors) -> None:
        """The replay is not kept. It fills again, from episodes other than those already played."""
        unpack(state, network=self._q.network, target=self._q.target, optimiser=self._q.optimiser)
        self._rng.bit_generator.state = np.random.PCG64([self._config.seed, self.steps]).state
