"""Searches for the best policy that never changes its decision, the baseline that the MOCI paper lacks.

The UEs form two groups with a cut each, so a few can have the channels to themselves while the rest compute.
"""

from itertools import combinations

import numpy as np

from splitbed.agents.prediction import POWER_LEVELS
from splitbed.control.api import Floats, Ints, PartitionDecision
from splitbed.scenario.model import Scenario
from splitbed.twin.batch import PartitionBatch
from splitbed.twin.moci import paper_frame_cost
from splitbed.world.profile import Profile

# (candidates kept, episodes each): all get one episode, and the survivors ever more.
_ROUNDS = ((None, 1), (32, 6), (6, 32))
# A candidate that takes this many times as long as local computing is judged on what it has done by then.
_PATIENCE = 4


def best_fixed(scenario: Scenario, profile: Profile) -> PartitionDecision:
    ues, all_cuts = scenario.ue_count, range(len(profile.cuts))
    splits = [[cut] * ues for cut in all_cuts] + [
        [early] * count + [late] * (ues - count)
        for early, late in combinations(all_cuts, 2)
        for count in range(1, ues)
    ]
    cuts = np.repeat(splits, len(POWER_LEVELS), axis=0)
    power_w = np.tile(POWER_LEVELS * scenario.radio.max_power_w, len(splits))
    ranked = np.arange(len(cuts))
    for kept, episodes in _ROUNDS:
        ranked = ranked[:kept]
        tried = ranked.repeat(episodes)
        cost = _paper_cost_per_task(scenario, profile, cuts[tried], power_w[tried])
        ranked = ranked[cost.reshape(-1, episodes).mean(axis=1).argsort()]
    return PartitionDecision(cuts[ranked[0]], power_w=float(power_w[ranked[0]]))


def _paper_cost_per_task(scenario: Scenario, profile: Profile, cuts: Ints, power_w: Floats) -> Floats:
    """One episode for each row of `cuts`."""
    frame_s = scenario.radio.frame_s
    local_s = scenario.workload.backlog_tasks * profile.device_s[-1] / scenario.ues[0].cpus
    frames = int(_PATIENCE * local_s / frame_s) + 1
    batch = PartitionBatch(scenario, profile, len(cuts), max_frames=frames + 1, free_server=True)
    batch.reset()
    channel = np.arange(scenario.ue_count) % scenario.radio.channels
    cost, completed, running = np.zeros(len(cuts)), np.zeros(len(cuts)), np.ones(len(cuts), bool)
    for _ in range(frames):
        frame = batch.step(cuts, channel, power_w[:, None])
        cost += running * paper_frame_cost(frame, scenario).sum(axis=1)
        completed += running * frame.completed.sum(axis=1)
        running &= ~frame.terminated
        if not running.any():
            break
    return cost / np.maximum(completed, 1)
