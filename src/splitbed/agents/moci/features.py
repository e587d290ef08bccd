"""What the networks see, in the paper's form and in the two with shared weights.

All take an observation whose arrays are worlds by UEs. `state` is [world, valued, feature], where the
paper's form values a whole world and the others each UE.
"""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from splitbed.agents.moci.plan import Planned, Planner
from splitbed.agents.network import Singles
from splitbed.agents.prediction import Prediction, Predictor, channels_in_turn, from_others, places_in_group
from splitbed.control.api import Context, Floats, Ints, PartitionObservation
from splitbed.scenario.model import Scenario
from splitbed.world.mix import Mix
from splitbed.world.profile import Profile

Form = Literal["shared", "per-ue", "path"]
Features = dict[str, Singles]

PAPER_STATE_FEATURES = 4
UE_FEATURES = 13
CUT_FEATURES = 10
CHANNEL_FEATURES = 4
SHARED_STATE_FEATURES = UE_FEATURES + 2 * CUT_FEATURES
PATH_UE_FEATURES = UE_FEATURES + 4
PATH_CUT_FEATURES = CUT_FEATURES + 6
PATH_STATE_FEATURES = PATH_UE_FEATURES + 2 * PATH_CUT_FEATURES
POWER_DECADES = 3
"""Shared actors set the power on a log scale, down to this many decades below the greatest."""

# Without a backlog there is no starting queue to compare with, and this many tasks is a long one.
_LONG_QUEUE = 10
_PAPER_REACH_M = 100
_TINY = 1e-30
_NEVER = -50.0
_UNPLANNED_SHARE = 0.02
_TOLERATED = 0.1
_SHARPNESS = 10.0


def as_batch(observation: PartitionObservation) -> PartitionObservation:
    """As a batch of one world."""
    return replace(observation, **{name: array[None] for name, array in _by_ue(observation).items()})


def _by_ue(observation: PartitionObservation) -> dict[str, Any]:
    return {name: value for name, value in vars(observation).items() if name not in ("time_s", "network")}


class PaperFeatures:
    """Every actor sees four numbers for each UE: tasks, compute time and bits left, and distance."""

    def __init__(self, scenario: Scenario, profile: Profile) -> None:
        workload = scenario.workload
        self._tasks = workload.backlog_tasks if workload.arrivals == "backlog" else _LONG_QUEUE
        self._local_s, self._input_bits = max(profile.device_s[-1], _TINY), max(8 * profile.bytes[0], 1)

    def __call__(self, ues: PartitionObservation) -> Features:
        columns = [
            ues.queued_tasks / self._tasks,
            ues.compute_left_s * ues.cpus / self._local_s,
            ues.bits_left / self._input_bits,
            ues.distance_m / _PAPER_REACH_M,
        ]
        return {"state": (2 * np.minimum(np.hstack(columns), 5) - 1).astype(np.float32)[:, None]}


class SharedFeatures:
    """Numbers without units for each UE, and for each of its cuts and channels, so that any count will do."""

    def __init__(self, scenario: Scenario, profile: Profile) -> None:
        self._scenario = scenario
        self._predictor = Predictor(scenario, Mix(scenario, profile))
        workloads = scenario.named_workloads.values()
        self._backlog = np.array([workload.arrivals == "backlog" for workload in workloads])
        self._rate_hz = np.array([workload.rate_hz for workload in workloads])
        self._last, self._cuts = profile.last_cuts, np.arange(profile.last_cuts.max() + 1)

    def __call__(self, observation: PartitionObservation) -> Features:
        ues = self._as_one_world(observation)
        turn = channels_in_turn(ues.cell, self._scenario.radio.channels)
        # Under a backlog a UE with an empty queue is done; otherwise its next task may come at any time.
        active = ((ues.queued_tasks > 0) | ~self._backlog[ues.workload]).astype(float)
        alone = self._predictor.alone(ues)
        features = {
            "ue": self._of_ue(ues, turn, active),
            "cut": self._of_cut(ues, turn, active, alone),
            "channel": self._of_channel(ues, turn, active),
        }
        cheapest, of_cut = self._add_path(features, ues, turn, alone), features["cut"]
        features["state"] = np.hstack([features["ue"], of_cut[np.arange(len(turn)), cheapest], of_cut[:, -1]])
        return {
            name: part.reshape(*observation.cell.shape, *part.shape[1:]) for name, part in features.items()
        }

    def _add_path(self, features: Features, ues: PartitionObservation, turn: Ints, alone: Prediction) -> Ints:
        """Returns each UE's cheapest cut. This form takes the edge node to run everything."""
        return alone.cost.argmin(axis=1)

    def _as_one_world(self, observation: PartitionObservation) -> PartitionObservation:
        """Worlds side by side, each with cells of its own."""
        first_cell = np.arange(len(observation.cell))[:, None] * len(self._scenario.edges)
        arrays = {name: array.ravel() for name, array in _by_ue(observation).items()}
        arrays["cell"] = np.where(observation.cell < 0, -1, observation.cell + first_cell).ravel()
        return replace(observation, **arrays)

    def _of_ue(self, ues: PartitionObservation, turn: Ints, active: Floats) -> Singles:
        radio, weights = self._scenario.radio, self._scenario.cost
        radio_weight = weights.energy_weight * radio.max_power_w
        log_snr = np.log10(np.clip(radio.max_power_w * ues.gain / radio.noise_w, 1e-4, 1e8))
        peers = np.maximum(_cell_sum(ues, active), 1)
        lane = (ues.cell + 1) * radio.channels + turn
        return _stack(
            self._backlog[ues.workload],
            radio.model == "shared",
            weights.latency_weight / max(weights.latency_weight + radio_weight, _TINY),
            log_snr / 3 - 1,
            (log_snr - _cell_sum(ues, active * log_snr) / peers) / 2,
            _squash(np.bincount(lane, active)[lane] - active),
            _squash(ues.queued_tasks) / 2,
            _squash(_cell_sum(ues, ues.queued_tasks) / peers) / 2,
            # Ranks let identical actors take turns: one UE can send while the others of its channel do not.
            _squash(places_in_group(lane, -ues.queued_tasks)),
            _squash(places_in_group(lane, 1 - active.astype(np.int64))),
            _squash(ues.edge_tasks),
            _squash(ues.compute_power_w / radio.max_power_w),
            ues.bits_left > 0,
        )

    def _of_cut(self, ues: PartitionObservation, turn: Ints, active: Floats, alone: Prediction) -> Singles:
        scenario = self._scenario
        now = self._predictor.now(ues, turn)
        busy_s = alone.device_s + alone.send_s + _TINY
        rate_hz = np.where(self._backlog[ues.workload, None], 1 / busy_s, self._rate_hz[ues.workload, None])
        peers = _cell_sum(ues, active)[:, None]
        quickest_s = (busy_s + alone.edge_s).min(axis=1, keepdims=True)
        return _stack(
            _above_least(alone.cost),
            _above_least(now.cost),
            _squash(alone.device_s / quickest_s),
            _squash(alone.send_s / quickest_s),
            _squash(alone.edge_s / quickest_s),
            # How full the UE, its channel and its edge node would be if its whole cell chose alike.
            2 * _squash(rate_hz * busy_s),
            2 * _squash(rate_hz * alone.send_s * np.maximum(peers - 1, 0) / scenario.radio.channels),
            2 * _squash(rate_hz * alone.edge_s * peers),
            self._cuts >= self._last[ues.workload, None],
            self._cuts == ues.cut[:, None],
        )

    def _of_channel(self, ues: PartitionObservation, turn: Ints, active: Floats) -> Singles:
        radio = self._scenario.radio
        channels = np.arange(radio.channels)
        offloading = active * (ues.cut < self._last[ues.workload])
        received_w = from_others(ues, offloading * ues.power_w * ues.gain, radio.channels)
        return _stack(
            channels == turn[:, None],
            channels == ues.channel[:, None],
            _squash(from_others(ues, offloading, radio.channels)),
            _squash(received_w / (radio.max_power_w * ues.gain[:, None] + _TINY)),
        )


class PathFeatures(SharedFeatures):
    """Adds the path behind the edge node, and the plan's choice as the `start_` of each of the actor's heads.

    It remembers earlier frames, so it serves one run at a time.
    """

    def __init__(self, scenario: Scenario, profile: Profile) -> None:
        super().__init__(scenario, profile)
        self._planner = Planner(Context(scenario, profile, np.random.default_rng(0)))

    def _add_path(self, features: Features, ues: PartitionObservation, turn: Ints, alone: Prediction) -> Ints:
        plan, backlog = self._planner(ues, turn, alone), self._backlog[ues.workload]
        own = self._planner.ues
        quickest_s = plan.time_s.min(axis=1, keepdims=True) + _TINY
        of_ue = _stack(
            _squash(4 * plan.ue_load),
            _squash(4 * plan.channel_load),
            _squash(4 * quickest_s[:, 0] / np.resize(own.deadline_s, len(turn))),
            self._planner.chains.places == "edge",
        )
        of_cut = _stack(
            _above_least(plan.cost),
            plan.share,
            _above_least(plan.time_s),
            _squash(plan.onward_s / quickest_s),
            _squash(plan.queue_s / quickest_s),
            2 * _squash(plan.link_load),
        )
        features["ue"] = np.hstack([features["ue"], of_ue])
        features["cut"] = np.concatenate([features["cut"], of_cut], axis=-1)
        features["backlog"] = backlog
        features |= self._start(plan, turn, alone.power_w, backlog[:, None])
        return plan.cost.argmin(axis=1)

    def _start(self, plan: Planned, turn: Ints, power_w: Floats, backlog: np.ndarray) -> Features:
        """The plan knows no rates under a backlog, so there it is only a hint."""
        radio = self._scenario.radio
        dearer = np.log(plan.cost / plan.cost.min(axis=1, keepdims=True))
        planned = np.log(plan.share + _UNPLANNED_SHARE) - _SHARPNESS * np.maximum(dearer - _TOLERATED, 0)
        level = (1 + np.log10(power_w / radio.max_power_w) / POWER_DECADES).clip(max=0.95)[:, None]
        start = {
            "start_cut": np.maximum(np.where(backlog, -dearer, planned), _NEVER),
            "start_channel": (np.arange(radio.channels) == turn[:, None]) * np.where(backlog, 1, 4),
            "start_power": np.hstack([np.log(level / (1 - level)), np.where(backlog, 0, -1)]),
        }
        return {name: part.astype(np.float32) for name, part in start.items()}


FEATURES: dict[Form, type[SharedFeatures | PaperFeatures]] = {
    "shared": SharedFeatures,
    "per-ue": PaperFeatures,
    "path": PathFeatures,
}


def _cell_sum(ues: PartitionObservation, amount: Floats | Ints) -> Floats:
    return np.bincount(ues.cell + 1, amount)[ues.cell + 1].astype(float)


def _squash(amount: Floats | Ints) -> Floats:
    return np.log1p(np.minimum(amount, 300))


def _above_least(cost: Floats) -> Floats:
    """Steep near the least cost, where the choice is made."""
    return _squash(4 * ((cost + _TINY) / (cost.min(axis=1, keepdims=True) + _TINY) - 1))


def _stack(*columns: np.ndarray | float) -> Singles:
    stacked = np.empty((*np.broadcast_shapes(*map(np.shape, columns)), len(columns)), np.float32)
    for place, column in enumerate(columns):
        stacked[..., place] = column
    return stacked
