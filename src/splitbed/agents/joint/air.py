"""Each UE's channel and power, and what a byte then costs it and the other senders.

Senders meet at random, so each channel of each cell is described by how much of the time others send on it
and how loud they usually are, those of the cell and those of other cells apart.
"""

from typing import NamedTuple

import numpy as np

from splitbed.agents.joint.corrections import Corrections
from splitbed.agents.joint.loads import crowding
from splitbed.agents.prediction import channels_in_turn, places_in_group
from splitbed.control.api import Context, Floats, Ints, PartitionObservation
from splitbed.world.coverage import path_gain_db
from splitbed.world.radio import MIN_RATE_BPS, rate_bps

_POWERS = np.geomspace(1, 0.004, 9)
_CHANNELS_WEIGHED = 4
# A UE may change its channel every so many frames, or all would make for the emptiest one together.
_FRAMES_A_CHANGE = 4
_KEPT, _FEW_SENDERS = 0.9, 4
_TINY = 1e-30


class Sending(NamedTuple):
    channel: Ints
    power_w: Floats
    s_per_byte: Floats
    harm_per_byte: Floats
    """The cost to other senders."""


class Air:
    def __init__(self, context: Context) -> None:
        scenario = context.scenario
        self._radio, self._weights = radio, _ = scenario.radio, scenario.cost
        self._powers_w = _POWERS * radio.max_power_w
        sites = np.array([complex(*edge.position_m) for edge in scenario.edges])
        # Where other cells' UEs are is not shown, so they are taken to stand at their stations.
        gain = 10 ** (
            path_gain_db(np.abs(sites[:, None] - sites), radio.loss_at_1m_db, radio.path_loss_exponent) / 10
        )
        np.fill_diagonal(gain, 0)
        self._far_gain = gain.max(axis=1)
        self._far_part = (radio.model == "sinr") * np.sqrt(gain / (self._far_gain[:, None] + _TINY))
        """[cell, other]: how much another cell's sender counts, beside one of the nearest."""
        self._cell = np.full(scenario.ue_count, -2)
        self._frames = 0
        self._senders = np.zeros(2)
        """Those found sending in the last frames, and those expected. The ratio corrects the model."""

    def choose(self, seen: PartitionObservation, airtime: Floats, worth: Floats, by: Corrections) -> Sending:
        """Each UE has been sending for `airtime` of its time, and a second costs it `worth`."""
        radio, cell, measured = self._radio, np.maximum(seen.cell, 0), seen.uplink_mbps > 0
        arrived, self._cell, self._frames = seen.cell != self._cell, seen.cell, self._frames + 1
        channel = channels_in_turn(seen.cell, radio.channels) if self._frames == 1 else seen.channel
        ues, lanes = np.arange(len(cell)), cell * radio.channels + channel
        airtime = airtime * ~measured * (seen.cell >= 0)
        found = np.count_nonzero((seen.bits_left > 0) & ~measured)
        self._senders = self._senders * _KEPT + (found, airtime.sum())
        airtime = np.minimum(
            airtime * (self._senders[0] + _FEW_SENDERS) / (self._senders[1] + _FEW_SENDERS), 1
        )
        heard, power = np.log(seen.power_w * seen.gain + _TINY), np.log(seen.power_w + _TINY)
        own = airtime * np.array(
            [np.ones(len(cell)), heard, power, worth + self._weights.energy_weight * seen.power_w]
        )
        cells = len(self._far_gain)
        by_lane = np.array([np.bincount(lanes, row, cells * radio.channels) for row in own]).reshape(
            4, cells, -1
        )
        by_far_lane = self._far_part @ by_lane
        near, far = by_lane[:, cell], by_far_lane[:, cell]
        near[:, ues, channel] -= own
        near *= near[0] > 1e-9

        may_change = (arrived | ((places_in_group(cell) + self._frames) % _FRAMES_A_CHANGE == 0)) & (
            self._frames > 1
        )
        quietest = (near[0] + far[0] / 2).argsort(axis=1)[:, : min(_CHANNELS_WEIGHED - 1, radio.channels)]
        options = np.column_stack([channel, np.where(may_change[:, None], quietest, channel[:, None])])
        near, far = (each[:, ues[:, None], options, None] for each in (near, far))

        # From here on, arrays are [UE, channel, power].
        signal_w = (seen.gain[:, None] * self._powers_w)[:, None]
        near_w, far_w = (np.exp(each[1] / (each[0] + _TINY)) for each in (near, far))
        far_gain = self._far_gain[cell, None, None]
        far_heard_w = np.exp(far[2] / (far[0] + _TINY)) * far_gain * np.maximum(far[0], 1)
        crowd = np.maximum(near[0], 1)
        alone_bps = rate_bps(radio, signal_w) + MIN_RATE_BPS
        near_loss = 1 - rate_bps(radio, signal_w, near_w * crowd, 1 + crowd) / alone_bps
        far_loss = 1 - rate_bps(radio, signal_w, far_heard_w) / alone_bps
        near_harm = self._loss(near_w, signal_w, near_w * (crowd - 1), crowd)
        far_harm = self._loss(far_w, self._powers_w * far_gain, 0.0, None)
        near_met, far_met = (
            each[0] * (1 + by.lingering * loss / (1.05 - loss))
            for each, loss in ((near, near_harm), (far, far_harm))
        )
        near_kept = 1 + np.expm1(-by.near_collisions * near_met) * near_loss
        far_kept = 1 + np.expm1(-by.far_collisions * far_met) * far_loss
        s_per_byte = 8 / (alone_bps * near_kept * far_kept + MIN_RATE_BPS)
        # A sender that is slowed meets more senders in its turn.
        spreading = by.harm * (1 + by.harm_future * crowding(np.minimum(near[0] + far[0] / 2, 1)))
        harm = np.broadcast_to(spreading * (near[3] * near_harm + far[3] * far_harm), s_per_byte.shape)
        cost = s_per_byte * (worth[:, None, None] + self._weights.energy_weight * self._powers_w + harm)
        option, level = np.unravel_index(cost.reshape(len(cell), -1).argmin(axis=1), cost.shape[1:])
        chosen_s = s_per_byte[ues, option, level]
        return Sending(
            options[ues, option],
            np.where(measured, radio.max_power_w, self._powers_w[level]),
            np.where(measured, by.uplink_risk * 8e-6 / (seen.uplink_mbps + _TINY), chosen_s),
            ~measured * chosen_s * harm[ues, option, level],
        )

    def _loss(
        self, signal_w: Floats, added_w: Floats, before_w: Floats | float, senders: Floats | None
    ) -> Floats:
        """The part of its rate that another sender loses. With `senders`, it is in the same cell."""
        before, after = (1, 1) if senders is None else (senders, senders + 1)
        before_bps = rate_bps(self._radio, signal_w, before_w, before) + MIN_RATE_BPS
        return 1 - rate_bps(self._radio, signal_w, before_w + added_w, after) / before_bps
