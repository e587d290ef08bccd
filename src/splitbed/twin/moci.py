"""The MOCI paper's measures of a partition agent, on a scenario with `backlog` arrivals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from splitbed.control.api import Floats, PartitionDecision, PartitionObservation
from splitbed.control.checks import checked
from splitbed.control.cost import weighted
from splitbed.scenario.model import Cost, Scenario
from splitbed.twin.batch import Frame, PartitionBatch
from splitbed.world.profile import Profile

LEAST_FINISHED = 0.8
"""Stands in for the tasks finished in a frame when there were fewer, as in the authors' code."""


@dataclass(frozen=True)
class PaperFigures:
    """One entry an episode. The first three are for one task."""

    delay_s: Floats
    """Frames * frame_s * UEs / tasks, which counts the idle time of UEs that finish early."""
    busy_s: Floats
    energy_j: Floats
    episode_return: Floats


def paper_frame_cost(frame: Frame, scenario: Scenario) -> Floats:
    """[world, UE]. The paper's form of cost: each UE pays for every frame until the last UE is done."""
    return weighted(scenario.cost, scenario.radio.frame_s, frame.energy_j)


def paper_reward(frame: Frame, cost: Cost, frame_s: float) -> Floats:
    """For each world: the frame's cost over the tasks it finished, both as means over the UEs, negated."""
    spent = weighted(cost, frame_s, frame.energy_j.mean(axis=1))
    return -spent / np.maximum(frame.completed.mean(axis=1), LEAST_FINISHED)


def paper_figures(
    scenario: Scenario,
    profile: Profile,
    decide: Callable[[PartitionObservation], PartitionDecision],
    episodes: int = 1,
    seed: int = 0,
) -> PaperFigures:
    """Run each episode until its queues are empty, with the server's time free.

    `decide` is an agent's method of that name, and sees one world at a time.
    """
    frame_s, rows = scenario.radio.frame_s, []
    most_frames = math.ceil(scenario.workload.give_up_s / frame_s) + 1
    batch = PartitionBatch(scenario, profile, 1, seed, most_frames, free_server=True)
    observation = batch.reset()
    for _ in range(episodes):
        sums, ended = np.zeros(5), False
        while not ended:
            seen = PartitionObservation(
                **{name: array[0] for name, array in vars(observation).items() if name != "network"}
            )
            decision: Any = checked(seen, decide(seen), scenario, profile)
            frame = batch.step(decision.cut, decision.channel, decision.power_w)
            reward = paper_reward(frame, scenario.cost, frame_s)[0]
            sums += (
                frame_s * scenario.ue_count,
                frame.busy_s.sum(),
                frame.energy_j.sum(),
                reward,
                frame.completed.sum(),
            )
            observation, ended = frame.observation, frame.terminated[0] or frame.truncated[0]
        rows.append([*sums[:3] / max(sums[4], 1), sums[3]])
    return PaperFigures(*np.array(rows).T)
