"""Each link's rate and delay over time, what jitter and loss add, and the order of frames on it.

A way is one direction of a link: 2i is link i as written, and 2i + 1 its reverse.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, Generic, TypeVar

import numpy as np

from splitbed.scenario.model import Link
from splitbed.scenario.traces.data import Traces
from splitbed.world import draws
from splitbed.world.steps import Steps

FrameT = TypeVar("FrameT")

HEADER_BYTES = 200
"""What a link counts for each frame beside its payload. Real headers are near this, but vary with names."""
SEGMENT_BYTES = 1448
DRAWS_A_FRAME = 4

_LEAST_PROBE_S = 0.01
_BLOCK = 256


def set_rate_mbps(link: Link, way: int) -> float | None:
    """None if that way follows a trace or is not limited."""
    own = way % 2 and (link.reverse_rate_mbps or link.reverse_trace)
    return link.reverse_rate_mbps if own else link.rate_mbps


def tcp_limit_mbps(delay_s: float, loss: float) -> float:
    """What one connection reaches under random loss (Mathis, Semke, Mahdavi and Ott, 1997)."""
    return SEGMENT_BYTES * 8e-6 / (2 * delay_s) * math.sqrt(1.5 / loss) if delay_s and loss else math.inf


def flight_s(delay_s: float, jitter_s: float, loss: float, size_bytes: float, uniforms: Any) -> float:
    """From a frame's last bit entering its link until all of it has arrived. The twin compiles this.

    With jitter the delay is lognormal. A lost segment is sent again one round trip later, when those behind
    it show the gap. None follows a frame's last, which waits two round trips for a probe (RFC 8985).
    """
    took_s = delay_s
    if jitter_s and delay_s:
        variance = math.log1p((jitter_s / delay_s) ** 2)
        normal = math.sqrt(-2 * math.log(uniforms[0])) * math.cos(2 * math.pi * uniforms[1])
        took_s *= math.exp(math.sqrt(variance) * normal - variance / 2)
    if loss:
        has_gap = uniforms[2] > (1 - loss) ** (math.ceil(size_bytes / SEGMENT_BYTES) - 1)
        probes = math.floor(math.log(uniforms[3]) / math.log(loss))
        took_s += max(has_gap * 2 * delay_s, probes * max(4 * delay_s, _LEAST_PROBE_S))
    return took_s


def frame_draws(seed: int, way: int) -> Iterator[list[float]]:
    """The `uniforms` of each frame on a way, in turn."""
    key = draws.way_keys(seed, np.array([way]))
    for first in count(0, _BLOCK):
        numbers = np.arange(first, first + _BLOCK)
        yield from np.transpose([draws.uniform(key, n, numbers) for n in range(DRAWS_A_FRAME)]).tolist()


class LinkTraces:
    """Rates by way, and delays by link, of those that follow a trace."""

    def __init__(self, traces: Traces) -> None:
        self.rates_mbps = {way: Steps(each.edges_s, each.rates_mbps) for way, each in traces.rates.items()}
        self.delays_s = {index: Steps(*series) for index, series in traces.delays.items()}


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
