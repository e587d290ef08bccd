"""The numbers that queueing theory leaves open. Training learns a factor on each."""

from typing import NamedTuple, Self

import numpy as np

from splitbed.control.api import Floats

FEATURES = 2
"""A factor's logarithm is linear in these: one, and how full the nodes are."""


class Corrections(NamedTuple):
    """The defaults are where training starts."""

    node_future: float = 0.5
    """How much of the delay to later tasks counts. Theory's figure is for tasks that cannot go elsewhere."""
    node_backlog: float = 1.0
    node_backlog_future: float = 0.5
    link_future: float = 0.7
    link_backlog: float = 1.0
    memory_s: float = 3.0
    """Over which utilisation is averaged."""
    price_memory_s: float = 1.5
    remote: float = 0.7
    """How much of the nodes' usual queues a UE reckons with, given that each task will pick its node."""
    ue_future: float = 0.5
    ue_queue: float = 0.5
    near_collisions: float = 1.0
    far_collisions: float = 1.0
    harm: float = 1.0
    """On what a sender costs other senders."""
    power_harm: float = 0.15
    """The part of that which counts in choosing the power."""
    power_energy: float = 1.0
    air_backlog: float = 1.0
    """On what is being sent as the frame begins."""
    air_future: float = 0.5
    """A sender that is slowed meets more senders in its turn."""
    inertia: float = 1.0
    """How quickly prices are taken to rise as a cell's UEs change their cuts together."""
    deadline: float = 0.5
    """How much of a miss is spread over the time up to the deadline."""
    move_horizon_s: float = 5.0
    move_margin: float = 0.04
    move_crowding: float = 0.2
    move_pause: float = 1.0
    move_hindrance: float = 1.0

    @classmethod
    def of(cls, weights: Floats, utilisation: float) -> Self:
        """`weights` is [correction, feature]."""
        logarithms = weights @ (1.0, 2 * min(utilisation, 1.0) - 1)
        return cls._make((np.array(cls()) * np.exp(logarithms.clip(-5, 5))).tolist())


SHAPE = len(Corrections._fields), FEATURES
