"""One direction of a link: its queue, then its delay."""

from collections import deque
from functools import partial

from prometheus_client import Counter, Gauge

from splitbed.control.network import Conditions
from splitbed.scenario.model import Scenario
from splitbed.services.base.clock import Alarm, Clock
from splitbed.services.transport.dialer import Dialer
from splitbed.services.transport.wire import MAX_BACKLOG_BYTES, Frame
from splitbed.world.links import HEADER_BYTES, LinkQueue, flight_s, frame_draws

_ENDS = ("source", "target")
_SENT = Counter("splitbed_link_bytes", "Bytes that crossed the link", _ENDS)
_DROPPED = Counter("splitbed_link_dropped_frames", "Frames lost to a full queue or a dead link", _ENDS)
_QUEUED = Gauge("splitbed_link_queue_bytes", "Bytes waiting for the link or crossing it", _ENDS)
_RATE = Gauge("splitbed_link_rate_mbps", "The rate that the link is set to now", _ENDS)


class OutLink:
    """Holds each frame for the link's delay, and for as much of its rate as the kernel does not enforce."""

    def __init__(
        self,
        source: str,
        target: str,
        dialer: Dialer,
        conditions: Conditions,
        clock: Clock,
        scenario: Scenario,
    ) -> None:
        self.dialer = dialer
        self.kernel_burst_bytes: int | None = None
        """If the kernel limits the rate, how much of a frame it lets through at once."""
        self._ends, self._conditions, self._clock = (source, target), conditions, clock
        self._serialised_s = partial(conditions.serialised_s, source, target)
        self._alarm = Alarm(clock, self._release)
        self._queue: LinkQueue[Frame] = LinkQueue(self._serialised_s)
        self._crossing: deque[tuple[float, bytearray]] = deque()
        self._held_bytes = 0
        link = scenario.links[conditions.way(source, target) // 2]
        self._jitter_s, self._loss = link.jitter_ms / 1e3, link.loss_percent / 100
        self._draws = frame_draws(scenario.seed, conditions.way(source, target))
        self._last_arrival_s = 0.0
        self._sent, self._dropped = _SENT.labels(*self._ends), _DROPPED.labels(*self._ends)
        _QUEUED.labels(*self._ends).set_function(lambda: self._held_bytes + dialer.backlog_bytes)
        _RATE.labels(*self._ends).set_function(
            lambda: conditions.hop(source, target, clock.now_s()).rate_mbps
        )

    def send(self, frame: Frame) -> None:
        if self._held_bytes > MAX_BACKLOG_BYTES:
            self._dropped.inc()
            return
        now_s, size_bytes = self._clock.now_s(), HEADER_BYTES + len(frame.payload)
        self._held_bytes += len(frame.data)
        if frame.yields:
            self._queue.send_when_idle(now_s, size_bytes, frame)
        else:
            self._start_yielding_frames(now_s)
            start_s, sent_s = self._queue.send(now_s, size_bytes)
            arrival_s = self._arrival_s(sent_s, frame)
            frame.add_shaped_time(arrival_s - now_s)
            if self.kernel_burst_bytes is not None and size_bytes > self.kernel_burst_bytes:
                arrival_s -= sent_s - self._serialised_s(start_s, self.kernel_burst_bytes)
            self._crossing.append((arrival_s, frame.data))
        self._release()

    def drop_all(self) -> None:
        self._dropped.inc(len(self._crossing) + len(self._queue))
        self._crossing.clear()
        self._queue, self._held_bytes = LinkQueue(self._serialised_s), 0
        self._last_arrival_s = 0.0

    def _arrival_s(self, sent_s: float, frame: Frame) -> float:
        """No frame overtakes another, as on one TCP connection."""
        took_s = self._conditions.delay_s(*self._ends, sent_s)
        if self._jitter_s or self._loss:
            took_s = flight_s(
                took_s, self._jitter_s, self._loss, HEADER_BYTES + len(frame.payload), next(self._draws)
            )
        self._last_arrival_s = max(self._last_arrival_s, sent_s + took_s)
        return self._last_arrival_s

    def _start_yielding_frames(self, now_s: float) -> None:
        for sent_s, frame in self._queue.take_turns(now_s):
            self._crossing.append((self._arrival_s(sent_s, frame), frame.data))

    def _release(self) -> None:
        self._start_yielding_frames(self._clock.now_s())
        while self._crossing and self._crossing[0][0] <= self._clock.now_s():
            data = self._crossing.popleft()[1]
            self._held_bytes -= len(data)
            if self.dialer.send(data):
                self._sent.inc(len(data))
            else:
                self._dropped.inc()
        # A frame that yields starts from its planned time, so only its arrival needs a timer.
        self._alarm.set(self._crossing[0][0] if self._crossing else self._queue.next_turn_s())
