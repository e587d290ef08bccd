"""One direction of a link: a first-in, first-out queue, then the link's delay."""

from collections import deque

from prometheus_client import Counter, Gauge

from splitbed.services.base.clock import Alarm, Clock
from splitbed.services.network.conditions import Conditions
from splitbed.services.transport.dialer import Dialer
from splitbed.services.transport.wire import MAX_BACKLOG_BYTES

_ENDS = ("source", "target")
_SENT = Counter("splitbed_link_bytes", "Bytes that crossed the link", _ENDS)
_DROPPED = Counter("splitbed_link_dropped_frames", "Frames lost to a full queue or a dead link", _ENDS)
_QUEUED = Gauge("splitbed_link_queue_bytes", "Bytes waiting for the link or crossing it", _ENDS)
_RATE = Gauge("splitbed_link_rate_mbps", "The rate that the link is set to now", _ENDS)


class OutLink:
    """Does in user space whichever of rate and delay the kernel does not do."""

    def __init__(
        self, source: str, target: str, dialer: Dialer, conditions: Conditions, clock: Clock
    ) -> None:
        self.dialer = dialer
        self.kernel_burst_bytes: int | None = None
        """If the kernel limits the rate, how much of a frame it lets through at once."""
        self.kernel_adds_delay = False
        self._ends = source, target
        self._conditions = conditions
        self._clock = clock
        self._alarm = Alarm(clock, self._release)
        self._crossing: deque[tuple[float, bytearray]] = deque()
        self._crossing_bytes = 0
        self._free_s = 0.0
        self._sent, self._dropped = _SENT.labels(*self._ends), _DROPPED.labels(*self._ends)
        _QUEUED.labels(*self._ends).set_function(lambda: self._crossing_bytes + dialer.backlog_bytes)
        _RATE.labels(*self._ends).set_function(
            lambda: conditions.hop(source, target, clock.now_s()).rate_mbps
        )

    def send(self, data: bytearray) -> None:
        if self._crossing_bytes > MAX_BACKLOG_BYTES:
            self._dropped.inc()
            return
        # From the planned end of the last frame, so that a late timer costs the link no capacity.
        start_s = max(self._clock.now_s(), self._free_s)
        due_s = self._free_s = self._conditions.serialised_s(*self._ends, start_s, len(data))
        if self.kernel_burst_bytes is not None and len(data) > self.kernel_burst_bytes:
            due_s = self._conditions.serialised_s(*self._ends, start_s, self.kernel_burst_bytes)
        if not self.kernel_adds_delay:
            due_s += self._conditions.delay_s(*self._ends)
        self._crossing.append((due_s, data))
        self._crossing_bytes += len(data)
        if len(self._crossing) == 1:
            self._release()

    def drop_all(self) -> None:
        self._dropped.inc(len(self._crossing))
        self._crossing.clear()
        self._crossing_bytes, self._free_s = 0, 0.0

    def _release(self) -> None:
        while self._crossing and self._crossing[0][0] <= self._clock.now_s():
            data = self._crossing.popleft()[1]
            self._crossing_bytes -= len(data)
            if self.dialer.send(data):
                self._sent.inc(len(data))
            else:
                self._dropped.inc()
        if self._crossing:
            self._alarm.set(self._crossing[0][0])
