"""Turns an actor's outputs into actions, in the same way in training and in a run."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from splitbed.agents.moci.features import POWER_DECADES, Form
from splitbed.agents.network import Singles
from splitbed.agents.prediction import POWER_LEVELS
from splitbed.control.api import Floats, Ints

GAUSSIAN_OUTPUTS = 2
"""The power's mean and deviation."""
DUELING_OUTPUTS = len(POWER_LEVELS) + 1
"""An advantage for each power level, then the state's value."""
MIN_DEVIATION = 0.01
DEVIATION_SCALE = 0.3

_LEAST_POWER = 1e-10

Array = TypeVar("Array")


class Heads(NamedTuple, Generic[Array]):
    """Each is [..., UE, outputs]."""

    cut: Array
    channel: Array
    power: Array


class Actions(NamedTuple):
    cut: Ints
    channel: Ints
    power: np.ndarray
    """As the learner sees it: a Gaussian's sample before clamping, or a level's number."""
    power_fraction: Floats
    """Of the radio's greatest power."""


def sampled(
    heads: Heads[Singles], form: Form, rng: np.random.Generator, temperature: Floats | float = 1.0
) -> Actions:
    """A `temperature` below 1, for all or by UE, keeps closer to the likeliest actions than training does."""
    noise = np.asarray(temperature)[..., None]
    cut, channel = ((logits + noise * rng.gumbel(size=logits.shape)).argmax(axis=-1) for logits in heads[:2])
    deviation = temperature * (MIN_DEVIATION + DEVIATION_SCALE * np.logaddexp(0, heads.power[..., 1]))
    power = rng.normal((1 + np.tanh(heads.power[..., 0] / 2)) / 2, deviation)
    if form == "per-ue":
        return Actions(cut, channel, power, power.clip(_LEAST_POWER, 1))
    # One actor serves near and far UEs, whose best powers lie decades apart.
    return Actions(cut, channel, power, 10 ** (POWER_DECADES * (power.clip(0, 1) - 1)))


def best(heads: Heads[Singles], rng: np.random.Generator, epsilon: float = 0.0) -> Actions:
    """The actions of greatest Q-value. Each head instead picks at random with probability `epsilon`."""
    cut, channel, level = (
        np.where(
            rng.random(values.shape[:-1]) < epsilon,
            rng.integers(values.shape[-1], size=values.shape[:-1]),
            values.argmax(axis=-1),
        )
        for values in (heads.cut, heads.channel, heads.power[..., :-1])
    )
    return Actions(cut, channel, level, POWER_LEVELS[level])
