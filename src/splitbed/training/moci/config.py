"""Settings of the partition learners."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from splitbed.agents.moci.features import Form
from splitbed.scenario.base import Fraction, NonNegative, Positive
from splitbed.training.learner import Count, TrainingConfig, Widths


class PartitionConfig(TrainingConfig):
    """A step is one UE's decision for one frame, so it costs about the same in any scenario."""

    steps: Annotated[int, Field(ge=1)] = 2_500_000
    form: Form = "shared"
    """`per-ue` is the paper's, and fits only the scenario's numbers of UEs and channels and its cuts.
    `path`, the shipped `moci`'s, sees the path behind the edge node and trains in the whole twin."""
    overrides: dict[str, bool | int | float | str] = Field(default_factory=dict)
    """Changes to the scenario, by dotted key, such as `ues.0.count: 8`."""
    free_server: bool = False
    """A task is complete once it is sent, as in the paper."""
    hidden: Widths = (32, 32)
    learning_rate: Positive = 5e-3
    anneal: bool = True
    """Lower the rate linearly to zero at the last step."""
    discount: Annotated[float, Field(ge=0, lt=1)] = 0.9
    rollout_ues: Annotated[int, Field(ge=1, le=10_000)] = 96
    """Enough worlds run side by side to hold about this many UEs."""
    rollout_frames: Annotated[int, Field(ge=1, le=1024)] = 24
    episode_frames: Count = 60
    """Longer episodes are cut short."""
    reward: Literal["cost", "paper"] = "cost"
    """`cost` follows the scenario's cost of each task. `paper` is equation 10, which suits only a backlog."""

    @model_validator(mode="after")
    def _needs_scenario(self) -> Self:
        if self.scenario is None and (self.form == "per-ue" or self.overrides or self.free_server):
            raise ValueError("form: per-ue, overrides and free_server need a scenario; add one")
        if self.form == "path" and self.algorithm == "dueling-dqn":
            raise ValueError("only moci and mappo have form: path")
        if self.form == "path" and (self.free_server or self.reward == "paper"):
            raise ValueError("form: path trains on the scenario's cost; remove free_server and reward")
        return self


class MappoConfig(PartitionConfig):
    """MOCI is MAPPO with an LSTM critic and a Wasserstein term."""

    critic: Literal["lstm", "dense"] = "lstm"
    wasserstein_weight: NonNegative = 0.1
    critic_width: Annotated[int, Field(ge=1, le=4096)] = 32
    window: Count = 8
    """Frames that the critic's gradient flows back through."""
    gae_lambda: Fraction = 0.8
    clip: Positive = 0.2
    entropy_weight: NonNegative = 0.005
    epochs: Count = 2
    minibatches: Count = 3

    @model_validator(mode="before")
    @classmethod
    def _plain_mappo(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("algorithm") == "mappo":
            return {"critic": "dense", "wasserstein_weight": 0.0} | given
        return given

    @model_validator(mode="after")
    def _whole_windows(self) -> Self:
        if self.rollout_frames % self.window:
            raise ValueError("rollout_frames must be a multiple of window")
        return self


class DuelingConfig(PartitionConfig):
    learning_rate: Positive = 3e-3
    discount: Annotated[float, Field(ge=0, lt=1)] = 0.5
    final_epsilon: Fraction = 0.02
    explore_fraction: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The part of training over which epsilon falls from 1."""
    replay_rollouts: Annotated[int, Field(ge=1, le=1000)] = 64
    updates: Count = 6
    """After each rollout."""
    batch_ues: Count = 512
    target_every: Count = 50
    """Updates between copies to the target network."""
