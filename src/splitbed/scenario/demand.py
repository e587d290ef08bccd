"""Schema of load that varies, and the shapes that scenarios share with Locust."""

import math
from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from splitbed.scenario.base import NonNegative, Section

Factor = Annotated[float, Field(ge=0, le=1000)]


def _commuter(phase: float) -> float:
    """A day from midnight: a sharp rush at 08:00 and a broader, lower one at 17:30."""

    def rush(peak_hour: float, width_hours: float) -> float:
        return math.exp(-0.5 * ((24 * phase - peak_hour) / width_hours) ** 2)

    return min(1.0, 0.1 + 0.9 * rush(8, 1.5) + 0.7 * rush(17.5, 2.2))


LEVELS: dict[str, Callable[[float], float]] = {
    "steady": lambda phase: 1.0,
    "ramp": lambda phase: min(1.0, phase / 0.8),
    "burst": lambda phase: 1.0 if 0.4 <= phase < 0.6 else 0.2,
    "commuter": _commuter,
}
"""The part of the peak, at each phase (0 to 1) of the period."""


class Burst(Section):
    at_s: NonNegative
    for_s: Annotated[float, Field(ge=0.01)]
    factor: Factor
    """Multiplies the rate. Bursts that overlap multiply each other."""
    every_s: Annotated[float, Field(ge=1)] | None = None
    """It comes again this often."""

    @model_validator(mode="after")
    def _ends_before_the_next(self) -> Self:
        if self.every_s is not None and self.every_s <= self.for_s:
            raise ValueError("every_s must be longer than for_s")
        return self


Curve = Annotated[
    Annotated[Literal["steady", "ramp", "burst", "commuter"], Tag("shape")]
    | Annotated[list[Factor], Field(min_length=1, max_length=10_080), Tag("steps")],
    Discriminator(lambda given: "shape" if isinstance(given, str) else "steps"),
]
