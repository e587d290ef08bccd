"""Which costs a step pays, and what a user's reward function is shown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from splitbed.control.api import Floats, MigrationObservation
from splitbed.errors import InputError
from splitbed.twin.worlds import Sums


@dataclass(frozen=True)
class Transition:
    """One step of an environment. Arrays have one entry a UE."""

    observation: Any
    decision: Any
    next_observation: Any
    """None once the episode has ended."""
    costs: Floats
    """What each UE cost during the step, whether or not the decision concerned it."""
    sums: Sums | None
    """What each UE's tasks did during the step. None in a live run, which reports only the costs."""
    reward: float
    """What the environment would pay by itself."""


Reward = Callable[[Transition], float]


def rewarded(reward: Reward, transition: Transition) -> float:
    """A NaN would spoil a learner's weights long before anyone noticed."""
    value = reward(transition)
    if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf" or not np.isfinite(value):
        raise InputError(f"reward must return one finite number, not {value!r}")
    return float(value)


class Arrears:
    """A UE's costs belong to the last migration decision about it, and before the first to none.

    They are paid in the step of that decision, just before the next one about it, and at the end.
    """

    def __init__(self, ue_count: int, cell_count: int) -> None:
        self._cell_count = cell_count
        self._owed = np.zeros(ue_count)
        self._is_concerned = np.zeros(ue_count, np.bool_)
        self._decided_by = np.zeros(ue_count, np.int64)

    def settle(
        self, decided: MigrationObservation, costs: Floats, following: MigrationObservation | None
    ) -> Floats:
        """What the step pays, by the cell whose node made the decision that it belongs to."""
        members = np.array(decided.members)
        self._is_concerned[members], self._decided_by[members] = True, decided.source
        self._owed += costs * self._is_concerned
        due = np.array(sorted({*decided.members, *following.members})) if following else slice(None)
        paid = np.bincount(self._decided_by[due], self._owed[due], self._cell_count)
        self._owed[due] = 0
        return paid.astype(float, copy=False)
