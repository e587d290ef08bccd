"""All three slots' observations and decisions as one pair of Gymnasium spaces."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from gymnasium import spaces

from splitbed.control.api import (
    Decision,
    MigrationObservation,
    Observation,
    OffloadObservation,
    PartitionObservation,
)
from splitbed.scenario.model import Scenario
from splitbed.twin.rich_views import RichMigrationView, RichOffloadView, RichPartitionView
from splitbed.twin.views import Features, unit_box
from splitbed.world.profile import Profile

_OBSERVATIONS = (PartitionObservation, OffloadObservation, MigrationObservation)


def _parts(start: int, sizes: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=start))]


class JointView:
    """Which slot asks, then each slot's features. The action is each slot's, one after another.

    Only the slot that asks has features other than zero, and only its part of the action counts.
    """

    views: tuple[Any, Any, Any] = (RichPartitionView, RichOffloadView, RichMigrationView)
    """A subclass may name others, whose features lie in [0, 1] and whose actions are discrete."""

    def __init__(self, scenario: Scenario, profile: Profile) -> None:
        self._views = [view(scenario, profile) for view in self.views]
        actions = [view.action_space for view in self._views]
        choices = [[each.n] if isinstance(each, spaces.Discrete) else each.nvec for each in actions]
        self.feature_parts = _parts(3, [spaces.flatdim(view.observation_space) for view in self._views])
        self.action_parts = _parts(0, [len(each) for each in choices])
        self.observation_space = unit_box(self.feature_parts[-1].stop)
        self.action_space = spaces.MultiDiscrete(np.concatenate(choices))

    def encode(self, seen: Observation) -> Features:
        slot, features = _OBSERVATIONS.index(type(seen)), np.zeros(self.feature_parts[-1].stop, np.float32)
        features[slot] = 1
        features[self.feature_parts[slot]] = self._views[slot].encode(seen).ravel()
        return features

    def decode(self, action: Any, seen: Observation) -> Decision:
        slot = _OBSERVATIONS.index(type(seen))
        view = self._views[slot]
        return view.decode(np.reshape(action[self.action_parts[slot]], view.action_space.shape), seen)
