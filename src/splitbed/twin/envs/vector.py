"""Gymnasium vector environments. Each sub-environment gives what a single one gives under the same seed."""

from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from splitbed.control.api import Bools, Floats
from splitbed.errors import InputError
from splitbed.scenario.load import Source
from splitbed.twin.envs.episodes import NO_EPISODE
from splitbed.twin.envs.lockstep import needs_whole_twins
from splitbed.twin.envs.setting import Kind, Setting
from splitbed.twin.envs.vector_episodes import LockstepEpisodes, SeparateEpisodes

MOST_ENVS = 4096


class _SlotVectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """Also takes the arguments of `Setting`."""

    slot: ClassVar[Kind]

    def __init__(
        self,
        num_envs: int = 1,
        scenario: Source = "demo",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
        **options: Any,
    ) -> None:
        if not (isinstance(num_envs, int | np.integer) and 1 <= num_envs <= MOST_ENVS):
            raise InputError(f"num_envs must be from 1 to {MOST_ENVS}, not {num_envs!r}")
        setting = Setting(self.slot, scenario, **options)
        if setting.runtime != "twin" and num_envs > 1:
            raise InputError(
                "a live run does not wait while another is stepped or reset; "
                'use num_envs=1, or vectorization_mode="async"'
            )
        self.num_envs, self._mode = int(num_envs), AutoresetMode(autoreset_mode)
        self.metadata = {"autoreset_mode": self._mode}
        self.whole_twins_because = needs_whole_twins(setting)
        """Why each sub-environment is stepped by itself. None if all share the kernel's calls."""
        self._episodes = (SeparateEpisodes if self.whole_twins_because else LockstepEpisodes)(
            setting, num_envs
        )
        self.single_observation_space = self._episodes.view.observation_space
        self.single_action_space = self._episodes.view.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._rngs = [np.random.default_rng() for _ in range(num_envs)]
        self._features: dict[int, Any] = {}
        self._ended = np.zeros(num_envs, np.bool_)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """One seed counts up through the sub-environments. `options["reset_mask"]` resets only some."""
        count = self.num_envs
        if seed is None or isinstance(seed, int):
            super().reset(seed=seed)
            seed = [None if seed is None else seed + world for world in range(count)]
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(count)), np.bool_)
        if len(seed) != count or chosen.shape != (count,):
            raise ValueError(f"a list of seeds and a reset_mask must have {count} entries")
        if not (self._features or chosen.all()):
            raise RuntimeError("the first reset must be of all sub-environments")
        self._restart({world: seed[world] for world in np.flatnonzero(chosen).tolist()})
        return self._stacked(), {}

    def step(self, actions: Any) -> tuple[Any, Floats, Bools, Bools, dict[str, Any]]:
        if not self._features or (self._mode is AutoresetMode.DISABLED and self._ended.any()):
            raise RuntimeError(NO_EPISODE)
        by_world = list(iterate(self.action_space, actions))
        if len(by_world) != self.num_envs:
            raise ValueError(
                f"give an action for each of {self.num_envs} sub-environments, not {len(by_world)}"
            )
        results = self._episodes.step({w: by_world[w] for w in np.flatnonzero(~self._ended).tolist()})
        self._restart(dict.fromkeys(np.flatnonzero(self._ended).tolist()))
        rewards, (terminated, truncated) = np.zeros(self.num_envs), np.zeros((2, self.num_envs), np.bool_)
        infos: dict[str, Any] = {}
        for world, result in results.items():
            self._features[world], rewards[world], terminated[world], truncated[world], info = result
            if self._mode is AutoresetMode.SAME_STEP and (result.terminated or result.truncated):
                info = {"final_obs": result.features, "final_info": info}
            infos = self._add_info(infos, info, world)
        self._ended = terminated | truncated
        if self._mode is AutoresetMode.SAME_STEP:
            self._restart(dict.fromkeys(np.flatnonzero(self._ended).tolist()))
        return self._stacked(), rewards, terminated, truncated, infos

    def close_extras(self, **kwargs: Any) -> None:
        self._episodes.close()

    def _restart(self, seeds: dict[int, int | None]) -> None:
        for world, seed in seeds.items():
            if seed is not None:
                self._rngs[world] = seeding.np_random(seed)[0]
        if seeds:
            self._features |= self._episodes.reset({w: (seed, self._rngs[w]) for w, seed in seeds.items()})
            self._ended[list(seeds)] = False

    def _stacked(self) -> Any:
        space = self.single_observation_space
        empty: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, list(self._features.values()), empty)


class PartitionVectorEnv(_SlotVectorEnv):
    slot = "partition"


class OffloadVectorEnv(_SlotVectorEnv):
    slot = "offload"


class MigrationVectorEnv(_SlotVectorEnv):
    slot = "migration"


class JointVectorEnv(_SlotVectorEnv):
    slot = "joint"
