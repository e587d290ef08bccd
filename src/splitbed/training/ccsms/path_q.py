"""Soft Q-learning of a correction to the forecast's advantages.

What a move gains is far less than the error of any estimate of a state's value. So Q is that value plus each
choice's advantage less their mean under the exploring policy. A choice that is always taken then says nothing
about its advantage, and the correction learns only from decisions that chance could have turned.
"""

import numpy as np
import torch
from torch import Tensor, nn

from splitbed.agents.ccsms.path_features import ADVANTAGE, MOVES, PATH_FEATURES
from splitbed.agents.network import Singles
from splitbed.training.ccsms.config import CcsmsConfig
from splitbed.training.ccsms.qlearning import Batch, SoftQ
from splitbed.training.layers import mlp

# Soft values this warm would pay a cluster for staying undecided, since it is then asked again.
_EXPLORING_TEMPERATURES = 3.0


class PathQ(nn.Module):
    """The correction starts at 0. Rows are [decision, choice, feature], and staying comes first."""

    def __init__(self, hidden: tuple[int, ...], exploring_temperature: float) -> None:
        super().__init__()
        self._temperature = exploring_temperature
        self.value, self.correction = mlp(PATH_FEATURES, *hidden, 1), mlp(PATH_FEATURES, *hidden, 1)
        for parameter in self.correction[-1].parameters():
            parameter.data.zero_()

    def corrections(self, rows: Tensor) -> Tensor:
        return self.correction(rows)[..., 0] * rows[..., MOVES]

    def forward(self, rows: Tensor, is_open: Tensor) -> Tensor:
        advantage = rows[..., ADVANTAGE] + self.corrections(rows)
        policy = (advantage.detach() / self._temperature).masked_fill(~is_open, -torch.inf).softmax(-1)
        value = self.value((policy[..., None] * rows).sum(-2))
        q = value + advantage - (policy * advantage).sum(-1, keepdim=True)
        return q.masked_fill(~is_open, -torch.inf)


class PathSoftQ(SoftQ):
    network: PathQ

    def __init__(self, config: CcsmsConfig, rng: np.random.Generator) -> None:
        network = PathQ(config.hidden, _EXPLORING_TEMPERATURES * config.temperature)
        super().__init__(config, PATH_FEATURES, rng, network)

    def explore(self, q: Singles, progress: float) -> int:
        return super().explore(q / np.float32(_EXPLORING_TEMPERATURES), progress)

    def _errors(self, batch: Batch) -> Tensor:
        later = self._value(self.target(batch["next_rows"], batch["next_open"]))
        q = self.network(batch["rows"], batch["open"]).gather(-1, batch["choice"][:, None])[:, 0]
        return batch["reward"] + batch["discount"] * later - q

    def _penalties(self, batch: Batch, errors: Tensor) -> Tensor:
        corrections = self.network.corrections(batch["rows"])
        return errors.square() + self._config.caution * corrections.square().sum(-1)
