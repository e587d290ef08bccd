"""Figures that the live units and the twin must agree on."""

SILENT_AFTER_S = 2.0
"""Real seconds. A unit that has said nothing for this long is taken for dead."""
SHARE_AFTER_S = 5.0
"""Real seconds. A cluster kept waiting this long for a warm service joins one that is already running."""
UNREACHABLE_DELAY_S = 10.0
"""What an agent is shown for a service that its UE's cell cannot reach."""
LEAST_SHOWN_MBPS = 0.01
"""A trace may stand at zero, and agents divide by the rates that they are shown."""
POSITION_EVERY_S = 1.0

_LEAST_RETRY_S = 5.0
_RETRY_AFTER_LATENCIES = 4
_MOST_BACKOFF = 4
_LATENCY_SMOOTHING = 0.2


def smoothed_latency_s(usual_latency_s: float, latency_s: float) -> float:
    """A UE's usual latency after one more result. It starts at zero."""
    return usual_latency_s + _LATENCY_SMOOTHING * (latency_s - usual_latency_s)


def retry_after_s(usual_latency_s: float, attempts: int) -> float:
    """Tasks are lost only through faults, and a fault's end brings a retry at once.

    So this timer can be patient, and a slow link is never flooded with copies of tasks still crossing it.
    """
    return max(_LEAST_RETRY_S, _RETRY_AFTER_LATENCIES * usual_latency_s) * min(attempts, _MOST_BACKOFF)
