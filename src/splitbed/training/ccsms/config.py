"""The settings of a migration agent's training."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from splitbed.scenario.base import Fraction, NonNegative, Positive
from splitbed.training.learner import Count, TrainingConfig, Widths

_OF_PAPER = ("vary", "delay_weight", "migration_cost_per_mbit", "penalty")
_OF_PATH = ("caution",)


class CcsmsConfig(TrainingConfig):
    steps: Annotated[int, Field(ge=1)] = 40_000
    """Slots of the cluster protocol."""
    form: Literal["paper", "path"] = "paper"
    """`path` is the shipped `ccsms`'s. It sees each target's path, and minimises the scenario's own cost."""
    clustering: bool | None = None
    """Default: as the scenario says."""
    vary: bool | None = None
    """Draw each episode's UE count, speed and server CPUs. Default: only without a scenario of your own."""
    episode_s: Annotated[float, Field(ge=1, le=3_600)] = 100.0

    delay_weight: Fraction = 0.7
    """The rest of the weight is on the cost of migrating."""
    migration_cost_per_mbit: NonNegative = 0.1
    """For each UE that moves, and each Mbit of its mean task."""
    penalty: NonNegative = 1.0
    """For a missed deadline or a failed handover."""
    discount: Annotated[float, Field(ge=0, lt=1)] = 0.8
    """For each second, since decisions come at uneven times."""

    hidden: Widths = (128, 128)
    learning_rate: Positive = 1e-3
    """It falls to a tenth by the end."""
    buffer: Count = 100_000
    batch: Annotated[int, Field(ge=1, le=65_536)] = 128
    updates_per_episode: Count = 150
    target_every: Count = 100
    """Updates between copies to the target network."""
    temperature: Positive = 0.02
    """Of `ccsms`, in the unit of Q."""
    epsilon: Fraction = 0.05
    """Where the exploration of `dqn` and `ddqn` ends. It falls from 1 over the first third."""
    caution: NonNegative = 0.3
    """Of the form `path`: the weight on the square of its correction to the forecast."""

    @model_validator(mode="after")
    def _fits_the_form(self) -> Self:
        if self.form == "path" and self.algorithm != "ccsms":
            raise ValueError("only ccsms has form: path")
        others = _OF_PAPER if self.form == "path" else _OF_PATH
        if changed := [key for key in others if getattr(self, key) != type(self).model_fields[key].default]:
            raise ValueError(f"form: {self.form} does not use {', '.join(changed)}; remove it")
        return self

    def record(self, steps_taken: int) -> dict[str, Any]:
        """Only the settings that the form uses, so that folders from before there were two still resume."""
        unused = _OF_PAPER if self.form == "path" else ("form", *_OF_PATH)
        return {key: value for key, value in super().record(steps_taken).items() if key not in unused}
