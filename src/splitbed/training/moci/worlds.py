"""Runs a policy in the twin, and records what it saw, did and earned."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from splitbed.agents.moci.actions import Actions
from splitbed.agents.moci.features import FEATURES, Features
from splitbed.control.api import Floats
from splitbed.control.cost import span_cost
from splitbed.scenario.model import Scenario
from splitbed.training.moci.config import PartitionConfig
from splitbed.training.moci.whole_twin import WholeTwin
from splitbed.twin.batch import Frame, PartitionBatch
from splitbed.twin.moci import paper_frame_cost, paper_reward
from splitbed.world.profile import Profile

Rollout = dict[str, Tensor]
"""Each is [frame, world, ...]: the features, the same with `next_` before their names, the actions
(`chosen_cut`, `chosen_channel`, `chosen_power`), `reward`, `terminated` and `ended`."""

# The paper's reward is about minus the cost of a task, and a good policy's is of this size.
_PAPER_REWARD_SCALE = 0.012


class Worlds:
    """Copies of one scenario, or one whole run of it. Episodes carry on from one rollout to the next."""

    def __init__(
        self, scenario: Scenario, profile: Profile, config: PartitionConfig, seed: int, free_server: bool
    ) -> None:
        self._scenario, self._config = scenario, config
        count = max(round(config.rollout_ues / scenario.ue_count), 1)
        self._batch = (
            WholeTwin(scenario, profile, seed)
            if config.form == "path" and not free_server
            else PartitionBatch(scenario, profile, count, seed, config.episode_frames, free_server)
        )
        self._see = FEATURES[config.form](scenario, profile)
        self._features = self._see(self._batch.reset())
        self.memory: Tensor | None = None
        """The critic's, which the learner keeps here."""

    def roll(self, act: Callable[[Features], Actions]) -> tuple[Rollout, float]:
        """Also returns the scenario's cost for each task that was completed."""
        frames, rows = zip(*(self._step(act) for _ in range(self._config.rollout_frames)), strict=True)
        arrays = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
        cost = np.stack([self._cost(frame) for frame in frames])
        task_cost = cost.sum() / max(sum(frame.completed.sum() for frame in frames), 1)
        # A jammed frame can cost a thousand times a good one, and would drown every other gradient.
        arrays["reward"] = np.arcsinh(self._rewards(frames, cost, task_cost) / 2) / 2
        rollout = {name: torch.from_numpy(array) for name, array in arrays.items()}
        return rollout | {
            name: part.float() for name, part in rollout.items() if part.is_floating_point()
        }, task_cost

    def _step(self, act: Callable[[Features], Actions]) -> tuple[Frame, dict[str, np.ndarray]]:
        before = self._features
        actions = act(before)
        power_w = actions.power_fraction * self._scenario.radio.max_power_w
        frame = self._batch.step(actions.cut, actions.channel, power_w)
        # In the order of time, since features may remember earlier frames.
        final = self._see(frame.final_observation) if frame.truncated.any() else None
        self._features = self._see(frame.observation)
        after = final or self._features
        return frame, {
            **before,
            **{f"next_{name}": part for name, part in after.items()},
            "chosen_cut": actions.cut,
            "chosen_channel": actions.channel,
            "chosen_power": actions.power,
            "terminated": frame.terminated,
            "ended": frame.terminated | frame.truncated,
        }

    def _cost(self, frame: Frame) -> Floats:
        """[world, UE]"""
        if isinstance(self._batch, PartitionBatch) and self._scenario.workload.arrivals == "backlog":
            return paper_frame_cost(frame, self._scenario)
        return span_cost(self._scenario, frame)

    def _rewards(self, frames: tuple[Frame, ...], cost: Floats, task_cost: float) -> Floats:
        """[frame, world, valued]"""
        scenario, config = self._scenario, self._config
        if config.reward == "paper":
            rewards = np.stack(
                [paper_reward(frame, scenario.cost, scenario.radio.frame_s) for frame in frames]
            )
            valued = 1 if config.form == "per-ue" else scenario.ue_count
            return rewards[..., None].repeat(valued, axis=-1) / _PAPER_REWARD_SCALE
        # Crediting each task's mean cost takes the luck of the arrivals out, and centres every scenario on 0.
        own = (task_cost * np.stack([frame.completed for frame in frames]) - cost) / max(cost.mean(), 1e-12)
        if config.form == "per-ue":
            return own.mean(axis=-1, keepdims=True)
        cell = np.stack([frame.final_observation.cell + 1 for frame in frames])
        cell += (len(scenario.edges) + 1) * np.arange(cell[..., 0].size).reshape(*cell.shape[:2], 1)
        # A UE earns its cell's mean, or it would learn to jam its neighbours.
        return np.bincount(cell.ravel(), own.ravel())[cell] / np.bincount(cell.ravel())[cell]
