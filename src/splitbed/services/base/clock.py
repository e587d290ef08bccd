"""Scenario time. Every unit counts it on the UE emulator's monotonic clock, which no change of date moves."""

import asyncio
import math
from collections.abc import Callable

from splitbed.services.base.timers import Timer, Timers

# Two crystals drift apart by less than this, even while NTP is slewing one of them.
_MOST_DRIFT = 1e-4
WAKE_UP_S = 5e-5


class ClockOffset:
    """How far the reference clock is ahead of this one. Each round trip bounds it from both sides."""

    def __init__(self) -> None:
        self._least_s, self._most_s, self._at_s = -math.inf, math.inf, 0.0
        self.value_s = 0.0

    def add(self, asked_s: float, reference_s: float, answered_s: float) -> None:
        drift_s = _MOST_DRIFT * abs(answered_s - self._at_s)
        least_s, most_s = reference_s - answered_s, reference_s - asked_s
        narrowed = max(least_s, self._least_s - drift_s), min(most_s, self._most_s + drift_s)
        # Bounds that exclude each other mean that one of the clocks has jumped, as after a suspend.
        self._least_s, self._most_s = narrowed if narrowed[0] <= narrowed[1] else (least_s, most_s)
        self._at_s = answered_s
        # Units on one host share their clock, and are better off with no correction than with an estimate.
        shared = self._least_s <= 0 <= self._most_s
        self.value_s = 0.0 if shared else (self._least_s + self._most_s) / 2


class Clock:
    """Stands at zero until the run starts, then moves `time_scale` times slower than real time."""

    def __init__(self, time_scale: float, real_s: Callable[[], float], timers: Timers) -> None:
        self.time_scale, self.real_s, self.timers = time_scale, real_s, timers
        self.offset = ClockOffset()
        self.origin_s: float | None = None
        """When the run starts, on the reference clock."""

    def reference_s(self) -> float:
        return self.real_s() + self.offset.value_s

    def now_s(self) -> float:
        if self.origin_s is None:
            return 0.0
        return max(0.0, (self.real_s() + self.offset.value_s - self.origin_s) / self.time_scale)

    def real_until_s(self, time_s: float) -> float:
        since_origin_s = 0.0 if self.origin_s is None else self.reference_s() - self.origin_s
        return time_s * self.time_scale - since_origin_s

    async def sleep_until(self, time_s: float) -> None:
        woken = asyncio.get_running_loop().create_future()
        self.timers.call_later(
            self.real_until_s(time_s), lambda: None if woken.done() else woken.set_result(None)
        )
        await woken

    async def catch_up(self, time_s: float) -> None:
        """As `sleep_until`, but it returns at once if waking up would take longer than is left."""
        if self.real_until_s(time_s) > WAKE_UP_S:
            await self.sleep_until(time_s)

    async def every(self, period_s: float, act: Callable[[float], None]) -> None:
        """Act at each multiple of the period, skipping those that the host slept through."""
        number = 0
        while True:
            await self.sleep_until(number * period_s)
            number = max(number, int(self.now_s() / period_s))
            act(number * period_s)
            number += 1


class Alarm:
    """One pending call at a scenario time. Setting it again replaces the earlier time."""

    def __init__(self, clock: Clock, ring: Callable[[], None]) -> None:
        self._clock = clock
        self._ring = ring
        self._timer: Timer | None = None

    def set(self, time_s: float) -> None:
        timers = self._clock.timers
        if self._timer is not None:
            timers.cancel(self._timer)
            self._timer = None
        if math.isfinite(time_s):
            self._timer = timers.call_later(self._clock.real_until_s(time_s), self._on_time)

    def _on_time(self) -> None:
        self._timer = None
        self._ring()
