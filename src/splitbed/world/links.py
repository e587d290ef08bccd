"""The rate of each link over time, and the order in which frames get their turn on it."""

import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np

from splitbed.scenario.model import Scenario
from splitbed.scenario.traces.data import RateTrace, Traces

FrameT = TypeVar("FrameT")

HEADER_BYTES = 200
"""What a link counts for each frame beside its payload. Real headers are near this, but vary with names."""

# A time this close before a change counts as after it, so stepping from change to change always advances.
_SNAP_S = 1e-7


class _Steady:
    def __init__(self, rate_mbps: float) -> None:
        self._rate_mbps = rate_mbps

    def rate_mbps(self, time_s: float) -> float:
        return self._rate_mbps

    def next_change_s(self, time_s: float) -> float:
        return math.inf

    def finish_s(self, start_s: float, megabits: float) -> float:
        return start_s + megabits / self._rate_mbps


class _Looping:
    def __init__(self, trace: RateTrace) -> None:
        self._edges_s: list[float] = trace.edges_s.tolist()
        self._rates_mbps: list[float] = trace.rates_mbps.tolist()
        self._carried_mbit: list[float] = [
            0.0,
            *np.cumsum(np.diff(trace.edges_s) * trace.rates_mbps).tolist(),
        ]
        self._period_s = trace.duration_s

    def _locate(self, time_s: float) -> tuple[float, int]:
        """When the current lap began, and the step within it."""
        laps, within_s = divmod(max(time_s, 0.0) + _SNAP_S, self._period_s)
        return laps * self._period_s, bisect_right(self._edges_s, within_s) - 1

    def rate_mbps(self, time_s: float) -> float:
        return self._rates_mbps[self._locate(time_s)[1]]

    def next_change_s(self, time_s: float) -> float:
        lap_s, step = self._locate(time_s)
        if step + 1 == len(self._rates_mbps) and self._rates_mbps[0] == self._rates_mbps[-1]:
            return lap_s + self._period_s + self._edges_s[1]
        return lap_s + self._edges_s[step + 1]

    def finish_s(self, start_s: float, megabits: float) -> float:
        if megabits <= 0:
            return start_s
        lap_s, step = self._locate(start_s)
        before = self._rates_mbps[step] * max(start_s - lap_s - self._edges_s[step], 0.0)
        laps, rest = divmod(self._carried_mbit[step] + before + megabits, self._carried_mbit[-1])
        if rest == 0:
            laps, rest = laps - 1, self._carried_mbit[-1]
        step = bisect_left(self._carried_mbit, rest) - 1
        within_s = self._edges_s[step] + (rest - self._carried_mbit[step]) / self._rates_mbps[step]
        return max(start_s, lap_s + laps * self._period_s + within_s)


def _follow(trace: RateTrace) -> _Steady | _Looping:
    return _Looping(trace) if len(trace.rates_mbps) > 1 else _Steady(float(trace.rates_mbps[0]))


class LinkRates:
    """Rates in each direction, by the link's place in `scenario.links`. Traces loop."""

    def __init__(self, scenario: Scenario, traces: Traces) -> None:
        self._links = [
            _follow(traces.rates[index]) if link.trace else _Steady(link.rate_mbps or math.inf)
            for index, link in enumerate(scenario.links)
        ]

    def rate_mbps(self, link_index: int, time_s: float) -> float:
        """Infinite on an unlimited link. A trace may give 0."""
        return self._links[link_index].rate_mbps(time_s)

    def next_change_s(self, link_index: int, time_s: float) -> float:
        """The first later time with another rate, or infinity."""
        return self._links[link_index].next_change_s(time_s)

    def finish_s(self, link_index: int, start_s: float, size_bytes: float) -> float:
        """When a transfer that has the link to itself has been serialised. Delay is not included."""
        return self._links[link_index].finish_s(start_s, size_bytes * 8e-6)


class LinkQueue(Generic[FrameT]):
    """One direction of a link. Frames go first in, first out, but a state copy's only while no other waits.

    Args:
        finish_s: When a frame of this size that starts at this time has been serialised.
    """

    def __init__(self, finish_s: Callable[[float, float], float]) -> None:
        self._finish_s = finish_s
        self._free_s = 0.0
        self._yielding: deque[tuple[float, float, FrameT]] = deque()

    def send(self, now_s: float, size_bytes: float) -> tuple[float, float]:
        """When the frame starts, and when it has been serialised. Call `take_turns` first."""
        # From the planned end of the last frame, so that a late timer costs the link no capacity.
        start_s = max(now_s, self._free_s)
        self._free_s = self._finish_s(start_s, size_bytes)
        return start_s, self._free_s

    def send_when_idle(self, now_s: float, size_bytes: float, frame: FrameT) -> None:
        self._yielding.append((now_s, size_bytes, frame))

    def next_turn_s(self) -> float:
        return max(self._free_s, self._yielding[0][0]) if self._yielding else math.inf

    def take_turns(self, now_s: float) -> Iterator[tuple[float, FrameT]]:
        """Each yielding frame that has started by now, with the time at which it has been serialised."""
        while self.next_turn_s() <= now_s:
            arrived_s, size_bytes, frame = self._yielding.popleft()
            yield self.send(arrived_s, size_bytes)[1], frame

    def __len__(self) -> int:
        """Yielding frames that have not started."""
        return len(self._yielding)
