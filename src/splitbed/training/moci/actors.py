"""The three forms of actor in torch. `agents.moci.actors` runs their weights in numpy."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from splitbed.agents.checkpoint import Tensors
from splitbed.agents.moci.actions import Heads
from splitbed.agents.moci.features import (
    CHANNEL_FEATURES,
    CUT_FEATURES,
    PAPER_STATE_FEATURES,
    PATH_CUT_FEATURES,
    PATH_UE_FEATURES,
    UE_FEATURES,
)
from splitbed.training.layers import mlp, weights

# Small last layers start every policy near uniform.
_LAST_LAYER_SCALE = 0.1
_CHANNEL_WIDTH = 16


class PerUeActors(nn.Module):
    """One network for each UE, stacked so that all run in one batched product."""

    def __init__(self, ues: int, hidden: tuple[int, ...], outputs: list[int]) -> None:
        super().__init__()
        self._ues, self._outputs = ues, outputs
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for inputs, width in pairwise((PAPER_STATE_FEATURES * ues, *hidden, sum(outputs))):
            self.weights.append(torch.randn(ues, inputs, width) / inputs**0.5)
            self.biases.append(torch.zeros(ues, 1, width))
        self.weights[-1].data *= _LAST_LAYER_SCALE

    def forward(self, features: dict[str, Tensor]) -> Heads[Tensor]:
        state = features["state"]
        values = state.reshape(1, -1, state.shape[-1]).expand(self._ues, -1, -1)
        for place, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = torch.baddbmm(bias, values.relu() if place else values, weight)
        return Heads(*values.transpose(0, 1).unflatten(0, state.shape[:-2]).split(self._outputs, dim=-1))

    def exported(self) -> Tensors:
        tensors = {}
        for place, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            for ue in range(self._ues):
                tensors[f"ue{ue}.{2 * place}.weight"] = weight[ue].T.detach().numpy().copy()
                tensors[f"ue{ue}.{2 * place}.bias"] = bias[ue, 0].detach().numpy().copy()
        return tensors


class SharedActor(nn.Module):
    def __init__(
        self,
        hidden: tuple[int, ...],
        power_outputs: int,
        of_ue: int = UE_FEATURES,
        of_cut: int = CUT_FEATURES,
    ) -> None:
        super().__init__()
        self.cut = mlp(of_ue + of_cut, *hidden, 1)
        self.channel = mlp(CHANNEL_FEATURES, _CHANNEL_WIDTH, 1)
        self.power = mlp(of_ue + 2 * of_cut, *hidden, power_outputs)
        for network in (self.cut, self.channel, self.power):
            next(network[-1].parameters()).data *= _LAST_LAYER_SCALE

    def forward(self, features: dict[str, Tensor]) -> Heads[Tensor]:
        of_ue = features["ue"].unsqueeze(-2).expand(*features["cut"].shape[:-1], -1)
        return Heads(
            self.cut(torch.cat([of_ue, features["cut"]], dim=-1)).squeeze(-1),
            self.channel(features["channel"]).squeeze(-1),
            self.power(features["state"]),
        )

    def exported(self) -> Tensors:
        return weights(self)


class PathActor(nn.Module):
    """Untrained, it corrects nothing."""

    def __init__(self, hidden: tuple[int, ...], power_outputs: int) -> None:
        super().__init__()
        self.arrivals, self.backlog = (
            SharedActor(hidden, power_outputs, PATH_UE_FEATURES, PATH_CUT_FEATURES) for _ in range(2)
        )
        for actor in (self.arrivals, self.backlog):
            for network in (actor.cut, actor.channel, actor.power):
                for parameter in network[-1].parameters():
                    parameter.data.zero_()

    def forward(self, features: dict[str, Tensor]) -> Heads[Tensor]:
        heads = [features[f"start_{name}"] for name in Heads._fields]
        for backlog, actor in enumerate((self.arrivals, self.backlog)):
            if (own := features["backlog"][..., None] == backlog).any():
                heads = [head + own * more for head, more in zip(heads, actor(features), strict=True)]
        return Heads(*heads)

    def exported(self) -> Tensors:
        return weights(self)
