"""What the partition learners share: their worlds, their actor and its checkpoint."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import nn

from splitbed.agents.checkpoint import Checkpoint, Tensors
from splitbed.agents.moci.actions import Actions, Heads
from splitbed.agents.moci.actors import per_ue_fit
from splitbed.agents.moci.features import Features
from splitbed.agents.network import Singles
from splitbed.training.company import in_company
from splitbed.training.family import random_setting
from splitbed.training.layers import pack, unpack
from splitbed.training.moci.actors import PathActor, PerUeActors, SharedActor
from splitbed.training.moci.config import PartitionConfig
from splitbed.training.moci.draws import PAPER_MODELS, any_profile, any_scenario, paper_model, paper_variant
from splitbed.training.moci.worlds import Rollout, Worlds
from splitbed.training.setting import load_setting

_ROUNDS_PER_POINT = 5
_SCENARIOS_OF_EACH_KIND = 2
_WHOLE_RUNS = 4


class PartitionLearner(ABC):
    """Each round runs the present policy in the twin, then learns."""

    def __init__(self, config: PartitionConfig, power_outputs: int) -> None:
        self._config = config
        self.steps = 0
        self._trained_for: dict[str, Any] = {"form": config.form}
        self.actor: PathActor | PerUeActors | SharedActor
        if config.scenario is None:
            self._settings = [load_setting("moci", paper_model(model)) for model in PAPER_MODELS]
        else:
            self._settings = [load_setting(config.scenario, config.overrides)]
            self._trained_for |= {"scenario": self._settings[0][0].name, "model": self._settings[0][1].model}
        if config.form == "shared":
            self.actor = SharedActor(config.hidden, power_outputs)
        elif config.form == "path":
            self.actor = PathActor(config.hidden, power_outputs)
        else:
            scenario, profile = self._settings[0]
            self._trained_for |= per_ue_fit(scenario, profile)
            outputs = [len(profile.cuts), scenario.radio.channels, power_outputs]
            self.actor = PerUeActors(scenario.ue_count, config.hidden, outputs)
        self.optimiser = torch.optim.Adam(self.actor.parameters(), config.learning_rate, eps=1e-5, fused=True)
        self._begin()

    def _begin(self) -> None:
        self.rng = np.random.default_rng([self._config.seed, self.steps])
        self._kept: list[Worlds] = []

    @abstractmethod
    def _act(self, heads: Heads[Singles]) -> Actions: ...

    @abstractmethod
    def _learn(self, rollouts: list[tuple[Worlds, Rollout]]) -> dict[str, float]: ...

    @abstractmethod
    def _parts(self) -> dict[str, nn.Module | torch.optim.Optimizer]: ...

    def advance(self) -> dict[str, float]:
        points = [self._round() for _ in range(_ROUNDS_PER_POINT) if self.steps < self._config.steps]
        return {name: float(np.mean([point[name] for point in points])) for name in points[0]}

    def _round(self) -> dict[str, float]:
        config = self._config
        if config.anneal:
            for group in self.optimiser.param_groups:
                group["lr"] = config.learning_rate * (1 - self.steps / config.steps)
        worlds = self.worlds()
        rollouts, costs = zip(*(one.roll(self.act) for one in worlds), strict=True)
        self.steps += sum(rollout["chosen_cut"].numel() for rollout in rollouts)
        reward = np.mean([rollout["reward"].mean() for rollout in rollouts])
        figures = {"cost_per_task": float(np.median(costs)), "reward": float(reward)}
        return figures | self._learn(list(zip(worlds, rollouts, strict=True)))

    def worlds(self) -> list[Worlds]:
        """The named scenario's, which carry on, or new random ones and variants of the paper's."""
        config, rng = self._config, self.rng
        if config.scenario is not None:
            self._kept = self._kept or [Worlds(*self._settings[0], config, self._seed(), config.free_server)]
            return self._kept
        if config.form == "path":
            return [*self._whole_runs(), *(self._backlog() for _ in range(_SCENARIOS_OF_EACH_KIND))]
        worlds = []
        for _ in range(_SCENARIOS_OF_EACH_KIND):
            worlds.append(self._backlog())
            profile = any_profile(rng)
            worlds.append(
                Worlds(any_scenario(rng, profile), profile, config, self._seed(), free_server=False)
            )
        return worlds

    def _backlog(self) -> Worlds:
        paper, profile = self._settings[self.rng.integers(len(self._settings))]
        return Worlds(paper_variant(self.rng, paper), profile, self._config, self._seed(), free_server=True)

    def _whole_runs(self) -> list[Worlds]:
        """Each round the oldest gives way to a new one, so each lasts as many rounds as there are runs."""
        config, rng = self._config, self.rng
        del self._kept[:1]
        while len(self._kept) < _WHOLE_RUNS:
            scenario, profile = random_setting(rng)
            duration_s = (_WHOLE_RUNS * config.rollout_frames + 1) * scenario.radio.frame_s
            scenario = in_company(scenario.model_copy(update={"duration_s": duration_s}), rng)
            self._kept.append(Worlds(scenario, profile, config, self._seed(), free_server=False))
        return self._kept

    def _seed(self) -> int:
        return int(self.rng.integers(2**63))

    def act(self, features: Features) -> Actions:
        with torch.no_grad():
            heads = self.actor({name: torch.from_numpy(part) for name, part in features.items()})
        # NaN must not reach the twin. It stays in the weights, where the training loop finds it.
        return self._act(Heads(*(head.nan_to_num().numpy() for head in heads)))

    def checkpoint(self) -> Checkpoint:
        config = self._config
        return Checkpoint(
            "partition", config.algorithm, self.actor.exported(), self._trained_for, config.record(self.steps)
        )

    def state(self) -> Tensors:
        return pack(**self._parts())

    def restore(self, state: Tensors) -> None:
        unpack(state, **self._parts())
        self._begin()
