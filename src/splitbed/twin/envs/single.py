"""Gymnasium environments: one learner makes all of a slot's decisions."""

from typing import Any, ClassVar

import gymnasium
import numpy as np

from splitbed.control.api import Bools
from splitbed.scenario.load import Source
from splitbed.scenario.model import Slot
from splitbed.twin.envs.episodes import Episodes
from splitbed.twin.views import Features


class _SlotEnv(gymnasium.Env[Features, Any]):
    """Takes the arguments of `Episodes`. An episode is one run, and its return is minus the cost a UE."""

    slot: ClassVar[Slot]

    def __init__(self, scenario: Source = "demo", render_mode: None = None, **options: Any) -> None:
        self.episodes = Episodes(self.slot, scenario, **options)
        self.observation_space = self.episodes.view.observation_space
        self.action_space = self.episodes.view.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Features, dict[str, Any]]:
        super().reset(seed=seed)
        return self.episodes.reset(seed, self.np_random), {}

    def step(self, action: Any) -> tuple[Features, float, bool, bool, dict[str, Any]]:
        return self.episodes.step(action)[:5]


class PartitionEnv(_SlotEnv):
    """A step is a frame."""

    slot = "partition"


class OffloadEnv(_SlotEnv):
    """A step lasts from one batch, at any edge node, to the next."""

    slot = "offload"


class MigrationEnv(_SlotEnv):
    """A step lasts from one triggered cluster to the next."""

    slot = "migration"

    def action_masks(self) -> Bools:
        """Under the name that sb3-contrib's MaskablePPO looks for."""
        return self.episodes.view.mask(self.episodes.seen).astype(np.bool_)
