"""Trained actors in numpy. `training.moci.actors` holds the same networks in torch."""

from typing import Any

import numpy as np

from splitbed.agents.checkpoint import Checkpoint
from splitbed.agents.moci.actions import Heads
from splitbed.agents.moci.features import (
    CHANNEL_FEATURES,
    CUT_FEATURES,
    PAPER_STATE_FEATURES,
    PATH_CUT_FEATURES,
    PATH_UE_FEATURES,
    UE_FEATURES,
    Features,
)
from splitbed.agents.network import Mlp, Singles
from splitbed.scenario.model import Scenario
from splitbed.world.profile import Profile


def per_ue_fit(scenario: Scenario, profile: Profile) -> dict[str, Any]:
    """What the paper's form is tied to."""
    return {"ues": scenario.ue_count, "channels": scenario.radio.channels, "cuts": profile.names}


class PerUeActors:
    """The paper's form: each UE has its own network, which sees the state of all."""

    def __init__(
        self, checkpoint: Checkpoint, scenario: Scenario, profile: Profile, power_outputs: int
    ) -> None:
        checkpoint.require(**per_ue_fit(scenario, profile))
        self._ends = np.cumsum([len(profile.cuts), scenario.radio.channels, power_outputs])
        inputs = PAPER_STATE_FEATURES * scenario.ue_count
        self._networks = [
            Mlp(checkpoint.tensors, f"ue{ue}.", inputs, self._ends[-1]) for ue in range(scenario.ue_count)
        ]

    def __call__(self, features: Features) -> Heads[Singles]:
        outputs = np.concatenate([network(features["state"]) for network in self._networks], axis=-2)
        return Heads(*np.split(outputs, self._ends[:-1], axis=-1))


class SharedActor:
    """One network scores every cut of every UE, and another every channel."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        power_outputs: int,
        prefix: str = "",
        of_ue: int = UE_FEATURES,
        of_cut: int = CUT_FEATURES,
    ) -> None:
        self._cut = Mlp(checkpoint.tensors, f"{prefix}cut.", of_ue + of_cut, 1)
        self._channel = Mlp(checkpoint.tensors, f"{prefix}channel.", CHANNEL_FEATURES, 1)
        self._power = Mlp(checkpoint.tensors, f"{prefix}power.", of_ue + 2 * of_cut, power_outputs)

    def __call__(self, features: Features) -> Heads[Singles]:
        of_ue = np.repeat(features["ue"][..., None, :], features["cut"].shape[-2], axis=-2)
        return Heads(
            self._cut(np.concatenate([of_ue, features["cut"]], axis=-1))[..., 0],
            self._channel(features["channel"])[..., 0],
            self._power(features["state"]),
        )


class PathActor:
    """Corrects the plan's choice. Backlogs need large corrections and arrivals small, so each has its own."""

    def __init__(self, checkpoint: Checkpoint, power_outputs: int) -> None:
        self._actors = [
            SharedActor(checkpoint, power_outputs, prefix, PATH_UE_FEATURES, PATH_CUT_FEATURES)
            for prefix in ("arrivals.", "backlog.")
        ]

    def __call__(self, features: Features) -> Heads[Singles]:
        heads = [features[f"start_{name}"] for name in Heads._fields]
        for backlog, actor in enumerate(self._actors):
            if (own := features["backlog"][..., None] == backlog).any():
                heads = [head + own * more for head, more in zip(heads, actor(features), strict=True)]
        return Heads(*heads)
