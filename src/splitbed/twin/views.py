"""Each slot's observations and decisions as Gymnasium spaces.

An environment and the agent made from its policy use the same view, so the policy sees live what it saw
in training. Every feature lies in [0, 1]. This module does not load the simulator.
"""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from splitbed.agents.prediction import POWER_LEVELS
from splitbed.control.api import (
    Bools,
    Floats,
    MigrationDecision,
    MigrationObservation,
    OffloadDecision,
    OffloadObservation,
    PartitionDecision,
    PartitionObservation,
)
from splitbed.scenario.model import Scenario
from splitbed.scenario.topology import Topology
from splitbed.world.profile import Profile
from splitbed.world.radio import MIN_RATE_BPS, rate_bps

Features = NDArray[np.float32]


def squashed(amounts: Any) -> Features:
    """Maps 0, 1 and infinity to 0, 0.5 and 1."""
    return (1 - 1 / (1 + np.maximum(amounts, 0))).astype(np.float32)


def unit_box(*shape: int) -> spaces.Box:
    return spaces.Box(0.0, 1.0, shape, np.float32)


def whole_model_s(profile: Profile) -> float:
    """Core-seconds of the whole model: the unit in which views measure time."""
    return max(profile.device_work_s(profile.last), 1e-9)


def batch_amounts(seen: OffloadObservation, profile: Profile) -> list[float]:
    return [
        seen.first_cut / profile.last,
        profile.work_s(seen.first_cut, profile.last) / whole_model_s(profile),
        profile.cuts[seen.first_cut].bytes / max(profile.cuts[0].bytes, 1),
        seen.batch_size - 1,
    ]


class PartitionView:
    """A row of features for each UE, and for each UE a cut, a channel and one of four powers.

    With several workloads, a cut beyond a UE's model counts as its last.
    """

    def __init__(self, scenario: Scenario, profile: Profile) -> None:
        self._radio, self._last = scenario.radio, profile.last_cuts
        self._input_bytes = np.array([max(each.cuts[0].bytes, 1) for each in profile.workloads])
        self._local_s = np.array([whole_model_s(each) for each in profile.workloads])
        choices = [self._last.max() + 1, scenario.radio.channels, len(POWER_LEVELS)]
        self.ue_action_space = spaces.MultiDiscrete(choices)
        self.ue_observation_space = unit_box(11)
        self.action_space = spaces.MultiDiscrete(choices * scenario.ue_count)
        self.observation_space = unit_box(scenario.ue_count, 11)

    def encode(self, seen: PartitionObservation) -> Features:
        """This also takes the observation of several worlds, with a row for each."""
        radio = self._radio
        input_bytes, local_s = self._input_bytes[seen.workload], self._local_s[seen.workload] / seen.cpus
        alone_bps = np.maximum(rate_bps(radio, radio.max_power_w * seen.gain), MIN_RATE_BPS)
        amounts = [
            seen.cell < 0,
            local_s / radio.frame_s,
            8 * input_bytes / alone_bps / local_s,
            (seen.relay_s_per_byte * input_bytes + 2 * seen.relay_delay_s) / local_s,
            (1 + seen.edge_tasks) * seen.cpus / seen.edge_cpus,
            seen.queued_tasks * local_s / radio.frame_s,
            seen.compute_left_s / local_s,
            seen.bits_left / (8 * input_bytes),
            seen.cut / self._last[seen.workload],
            seen.channel / radio.channels,
            seen.power_w / radio.max_power_w,
        ]
        return squashed(np.stack(amounts, axis=-1))

    def decode(self, action: Any, seen: PartitionObservation) -> PartitionDecision:
        cut, channel, level = np.reshape(action, (-1, 3)).T
        if len(self._last) > 1:
            cut = np.minimum(cut, self._last[seen.workload])
        return PartitionDecision(cut, channel, POWER_LEVELS[level] * self._radio.max_power_w)


class OffloadView:
    """The batch, then each node of the chain, padded. The action is a second cut and a place in the chain.

    A cut or place that is out of reach counts as the nearest that is not. Tasks take equal shares.
    """

    def __init__(self, scenario: Scenario, profile: Profile) -> None:
        self._profile = profile
        topology = Topology(scenario)
        self._places = max(len(topology.chain(edge.name)) for edge in scenario.edges)
        self.action_space = spaces.MultiDiscrete([profile.last_cuts.max() + 1, max(self._places - 1, 1)])
        self.observation_space = unit_box(5 + 5 * self._places)

    def encode(self, seen: OffloadObservation) -> Features:
        profile = self._profile.workloads[seen.workload]
        unit_s, size_bytes = whole_model_s(profile), profile.cuts[seen.first_cut].bytes
        batch = [*batch_amounts(seen, profile), seen.has_cloud]
        nodes = np.zeros((max(self._places, len(seen.chain)), 5))
        nodes[: len(seen.chain), :3] = np.transpose([np.ones_like(seen.cpus), seen.cpus, seen.busy_tasks])
        nodes[1 : len(seen.chain), 3] = size_bytes * 8e-6 / seen.rate_mbps / unit_s
        nodes[1 : len(seen.chain), 4] = seen.delay_s / unit_s
        return squashed(np.concatenate([batch, nodes[: self._places].ravel()]))

    def decode(self, action: Any, seen: OffloadObservation) -> OffloadDecision:
        cut, place = map(int, action)
        last = self._profile.workloads[seen.workload].last
        second_cut = min(max(cut, seen.first_cut), last) if seen.has_cloud else last
        return OffloadDecision(second_cut, min(place, len(seen.chain) - seen.has_cloud - 1))


class MigrationView:
    """The cluster, then each cell. The action is a cell; the source, or one out of reach, means stay."""

    def __init__(self, scenario: Scenario, profile: Profile) -> None:
        self._range_m = np.array([edge.range_m for edge in scenario.edges])
        self._sites_m = np.array([edge.position_m for edge in scenario.edges])
        self._even_share = scenario.ue_count / len(self._range_m)
        self._unit_s = whole_model_s(profile)
        self.action_space = spaces.Discrete(len(self._range_m))
        self.observation_space = unit_box(4 + 9 * len(self._range_m))

    def encode(self, seen: MigrationObservation) -> Features:
        cells = np.arange(len(self._range_m))
        cluster = [
            len(seen.members) / 4,
            np.hypot(*seen.velocity_mps) / 30,
            seen.time_to_edge_s / 5,
            seen.state_mb,
        ]
        by_cell: list[Floats | Bools] = [
            seen.reachable,
            cells == seen.source,
            cells == seen.cell,
            seen.distance_m / self._range_m,
            10 ** ((seen.signal_dbm - seen.signal_dbm.max()) / 10),
            (self._sites_m - seen.position_m) @ seen.velocity_mps > 0,
            (1 + seen.busy_tasks) / seen.cpus * seen.cpus.mean(),
            seen.hosted_ues / self._even_share,
            seen.relay_delay_s / self._unit_s,
        ]
        return squashed(np.concatenate([cluster, np.transpose(by_cell).ravel()]))

    def decode(self, action: Any, seen: MigrationObservation) -> MigrationDecision:
        return MigrationDecision(int(action) if seen.reachable[int(action)] else None)

    def mask(self, seen: MigrationObservation) -> NDArray[np.int8]:
        return migration_mask(seen)


def migration_mask(seen: MigrationObservation) -> NDArray[np.int8]:
    """The actions that differ in their effect: the reachable cells and the source."""
    return (seen.reachable | (np.arange(len(seen.reachable)) == seen.source)).astype(np.int8)
