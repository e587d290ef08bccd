"""Uplink rates: by the radio model, or from a trace.

The two formulas take numbers or arrays, and the twin compiles them as they are.
"""

from typing import Any, NamedTuple

import numpy as np

from splitbed.scenario.model import Scenario
from splitbed.scenario.radio import Radio
from splitbed.scenario.traces.data import Traces
from splitbed.world.steps import Steps

# Keeps a sender that was given no power from waiting for ever.
MIN_RATE_BPS = 1e-3
# A trace may stand at zero, and agents divide by the rates that they are shown.
LEAST_SHOWN_MBPS = 0.01


def sinr_rate_bps(bandwidth_hz: float, signal_w: Any, interference_w: Any, noise_w: float) -> Any:
    return bandwidth_hz * np.log2(1 + signal_w / (noise_w + interference_w))


def shared_rate_bps(bandwidth_hz: float, signal_w: Any, senders: Any, noise_w_per_hz: float) -> Any:
    part_hz = bandwidth_hz / senders
    return part_hz * np.log2(1 + signal_w / (noise_w_per_hz * part_hz))


def noise_w_per_hz(radio: Radio) -> float:
    return 10 ** (radio.noise_dbm_per_hz / 10) / 1e3


def rate_bps(radio: Radio, signal_w: Any, interference_w: Any = 0.0, senders: Any = 1) -> Any:
    """The rate under the scenario's model. `signal_w` is power times gain.

    `sinr` reads `interference_w`; `shared` reads `senders`, the UEs sending on this channel of this cell.
    """
    bandwidth_hz = radio.bandwidth_mhz * 1e6
    if radio.model == "sinr":
        return sinr_rate_bps(bandwidth_hz, signal_w, interference_w, radio.noise_w)
    return shared_rate_bps(bandwidth_hz, signal_w, senders, noise_w_per_hz(radio))


def gain_for(radio: Radio, rate_mbps: Any) -> Any:
    """The gain at which the model gives a lone sender at full power this rate."""
    noise_w = radio.noise_w if radio.model == "sinr" else noise_w_per_hz(radio) * radio.bandwidth_mhz * 1e6
    return (2 ** np.minimum(rate_mbps / radio.bandwidth_mhz, 100) - 1) * noise_w / radio.max_power_w


class TracedUplink(NamedTuple):
    mbps: Steps
    ahead_s: float
    """How far into the trace this UE starts."""

    def recent_mbps(self, time_s: float, span_s: float) -> float:
        """What an agent is shown: the mean over the span that has just passed, or over the first."""
        until_s = self.ahead_s + max(time_s, span_s)
        return max(
            (self.mbps.total_by(until_s) - self.mbps.total_by(until_s - span_s)) / span_s, LEAST_SHOWN_MBPS
        )


def traced_uplinks(scenario: Scenario, traces: Traces) -> dict[int, TracedUplink]:
    """By UE."""
    uplinks, first = dict[int, TracedUplink](), 0
    for index, group in enumerate(scenario.ues):
        if trace := traces.uplinks.get(index):
            mbps = Steps(trace.edges_s, trace.rates_mbps)
            uplinks |= {first + n: TracedUplink(mbps, n * group.uplink_stagger_s) for n in range(group.count)}
        first += group.count
    return uplinks
