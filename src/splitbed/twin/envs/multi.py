"""PettingZoo environments, which take the arguments of `Setting`.

Partition and offload agents share one reward, since one's choice falls on the others too.
"""

from abc import abstractmethod
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space, spaces
from pettingzoo import AECEnv, ParallelEnv

from splitbed.errors import InputError
from splitbed.scenario.load import Source
from splitbed.scenario.model import Slot
from splitbed.twin.envs.episodes import Episodes
from splitbed.twin.envs.setting import Setting
from splitbed.twin.views import Features, migration_mask


class _Team:
    """What both kinds of environment share: the episodes, their seeding and a pair of spaces an agent."""

    render_mode = None

    def _form(
        self, episodes: Episodes, names: list[str], observations: Space[Any], actions: Space[Any]
    ) -> None:
        self.episodes, self.possible_agents = episodes, names
        self.observation_spaces = {name: deepcopy(observations) for name in names}
        self.action_spaces = {name: deepcopy(actions) for name in names}
        self._rng = np.random.default_rng()

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def close(self) -> None:
        self.episodes.close()

    def _begin(self, seed: int | None) -> None:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        self._features = self.episodes.reset(seed, self._rng)


def _part_of_a_ue(space: Space[Any], count: int, name: str) -> Space[Any]:
    """The UEs' parts, one after another, make the view's space."""
    if isinstance(space, spaces.Box) and len(space.shape) > 1 and space.shape[0] == count:
        kind: Any = space.dtype
        return spaces.Box(space.low.min(axis=0), space.high.max(axis=0), dtype=kind)
    if name == "action_space" and isinstance(space, spaces.MultiDiscrete) and space.nvec.size % count == 0:
        return spaces.MultiDiscrete(space.nvec.reshape(count, -1).max(axis=0))
    raise InputError(
        f"each UE is an agent, so {name} must have a row for each of the {count}, not be {space}"
    )


class PartitionParallelEnv(_Team, ParallelEnv):
    """Each UE is an agent, and all act in every frame. `state` is what they all see, for a central critic."""

    metadata = {"name": "splitbed_partition_v0", "render_modes": []}  # noqa: RUF012

    def __init__(self, scenario: Source = "demo", render_mode: None = None, **options: Any) -> None:
        episodes = Episodes(Setting("partition", scenario, **options))
        names = [f"ue_{ue}" for ue in range(episodes.scenario.ue_count)]
        observations, actions = (
            _part_of_a_ue(getattr(episodes.view, name), len(names), name)
            for name in ("observation_space", "action_space")
        )
        self._form(episodes, names, observations, actions)
        self.state_space = episodes.view.observation_space

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        self._begin(seed)
        return dict(zip(self.agents, self._features, strict=True)), {name: {} for name in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        names = self.agents
        step = self.episodes.step([actions[name] for name in names])
        self._features = step.features
        if step.terminated or step.truncated:
            self.agents = []
        return (
            dict(zip(names, step.features, strict=True)),
            dict.fromkeys(names, step.reward),
            dict.fromkeys(names, step.terminated),
            dict.fromkeys(names, step.truncated),
            {name: {"own_cost": cost} for name, cost in zip(names, step.ue_costs.tolist(), strict=True)},
        )

    def state(self) -> Features:
        return self._features


class _EdgeTurns(_Team, AECEnv):
    """Each edge node is an agent, and takes a turn whenever it has something to decide."""

    slot: ClassVar[Slot]

    def __init__(self, scenario: Source = "demo", render_mode: None = None, **options: Any) -> None:
        episodes = Episodes(Setting(self.slot, scenario, **options))
        # PettingZoo names agents as KIND_NUMBER. The number is the cell's.
        names = [f"edge_{cell}" for cell in range(len(episodes.scenario.edges))]
        self._form(episodes, names, episodes.view.observation_space, episodes.view.action_space)

    @abstractmethod
    def _cell_in_turn(self) -> int: ...

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._begin(seed)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {name: {} for name in self.agents}
        self._pass_turn()

    def observe(self, agent: str) -> Features:
        """Every agent sees the matter now up for decision."""
        return self._features

    def step(self, action: Any) -> None:
        if self.episodes.seen is None:
            self._was_dead_step(action)
            return
        step = self.episodes.step(action)
        self._features = step.features
        self._cumulative_rewards[self.agent_selection] = 0.0
        rewards = (
            [step.reward] * len(self.agents) if step.cell_rewards is None else step.cell_rewards.tolist()
        )
        self.rewards = dict(zip(self.agents, rewards, strict=True))
        self.terminations = dict.fromkeys(self.agents, step.terminated)
        self.truncations = dict.fromkeys(self.agents, step.truncated)
        self.infos = {name: dict(step.info) for name in self.agents}
        self._accumulate_rewards()
        if self.episodes.seen is not None:
            self._pass_turn()

    def _pass_turn(self) -> None:
        self.agent_selection = self.possible_agents[self._cell_in_turn()]


class OffloadAecEnv(_EdgeTurns):
    """The node that has gathered a batch acts."""

    metadata = {"name": "splitbed_offload_v0", "render_modes": []}  # noqa: RUF012
    slot = "offload"

    def _cell_in_turn(self) -> int:
        return [edge.name for edge in self.episodes.scenario.edges].index(self.episodes.seen.chain[0])


class MigrationAecEnv(_EdgeTurns):
    """The node that holds a triggered cluster's service acts, and alone pays for what it decided.

    Its info has an `action_mask`.
    """

    metadata = {"name": "splitbed_migration_v0", "render_modes": []}  # noqa: RUF012
    slot = "migration"

    def _cell_in_turn(self) -> int:
        return self.episodes.seen.source

    def _pass_turn(self) -> None:
        super()._pass_turn()
        mask = getattr(self.episodes.view, "mask", migration_mask)
        self.infos[self.agent_selection]["action_mask"] = mask(self.episodes.seen)
