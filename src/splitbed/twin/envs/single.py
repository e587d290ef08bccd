"""Gymnasium environments: one learner makes all of a slot's decisions, or those of all three."""

from typing import Any, ClassVar

import gymnasium
import numpy as np

from splitbed.control.api import Bools
from splitbed.scenario.load import Source
from splitbed.twin.envs.episodes import Episodes
from splitbed.twin.envs.setting import Kind, Setting
from splitbed.twin.views import migration_mask


class _SlotEnv(gymnasium.Env[Any, Any]):
    """Takes the arguments of `Setting`. An episode is one run."""

    slot: ClassVar[Kind]

    def __init__(self, scenario: Source = "demo", render_mode: None = None, **options: Any) -> None:
        self.episodes = Episodes(Setting(self.slot, scenario, **options))
        self.observation_space = self.episodes.view.observation_space
        self.action_space = self.episodes.view.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self.episodes.reset(seed, self.np_random), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self.episodes.step(action)[:5]

    def close(self) -> None:
        self.episodes.close()


class PartitionEnv(_SlotEnv):
    """A step is a frame. An episode's return is minus the cost a UE."""

    slot = "partition"


class OffloadEnv(_SlotEnv):
    """A step lasts from one batch, at any edge node, to the next."""

    slot = "offload"


class MigrationEnv(_SlotEnv):
    """A step lasts from one cluster that is asked about to the next, and pays only for such clusters."""

    slot = "migration"

    def action_masks(self) -> Bools:
        """Under the name that sb3-contrib's MaskablePPO looks for."""
        return getattr(self.episodes.view, "mask", migration_mask)(self.episodes.seen).astype(np.bool_)


class JointEnv(_SlotEnv):
    """A step lasts from one decision, of any slot, to the next. The return is minus the cost a UE."""

    slot = "joint"
