"""Scenario time on the wall clock."""

import asyncio
import math
import time
from collections.abc import Callable

from splitbed.services.base.timers import Timer, timers


class Clock:
    """Stands at zero until the run starts, then moves `time_scale` times slower than the wall clock."""

    def __init__(self, time_scale: float) -> None:
        self.time_scale = time_scale
        self.origin_wall_s: float | None = None

    def now_s(self) -> float:
        if self.origin_wall_s is None:
            return 0.0
        return max(0.0, (time.time() - self.origin_wall_s) / self.time_scale)

    def wall_until_s(self, time_s: float) -> float:
        origin_wall_s = time.time() if self.origin_wall_s is None else self.origin_wall_s
        return origin_wall_s + time_s * self.time_scale - time.time()

    async def sleep_until(self, time_s: float) -> None:
        woken = asyncio.Event()
        timers().call_later(self.wall_until_s(time_s), woken.set)
        await woken.wait()

    async def every(self, period_s: float, act: Callable[[float], None]) -> None:
        """Act at each multiple of the period, skipping those that the host slept through."""
        number = 0
        while True:
            number = max(number, int(self.now_s() / period_s))
            await self.sleep_until(number * period_s)
            act(number * period_s)
            number += 1


class Alarm:
    """One pending call at a scenario time. Setting it again replaces the earlier time."""

    def __init__(self, clock: Clock, ring: Callable[[], None]) -> None:
        self._clock = clock
        self._ring = ring
        self._timer: Timer | None = None

    def set(self, time_s: float) -> None:
        if self._timer is not None:
            timers().cancel(self._timer)
            self._timer = None
        if math.isfinite(time_s):
            self._timer = timers().call_later(self._clock.wall_until_s(time_s), self._on_time)

    def _on_time(self) -> None:
        self._timer = None
        self._ring()
