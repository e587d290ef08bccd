"""Scenario time on the wall clock, and an event loop precise enough to keep it."""

import asyncio
import math
import select
import selectors
import time
from collections.abc import Callable

_NEAR_S = 0.02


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
        await asyncio.sleep(self.wall_until_s(time_s))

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
        self._handle: asyncio.TimerHandle | None = None

    def set(self, time_s: float) -> None:
        if self._handle is not None:
            self._handle.cancel()
        if math.isfinite(time_s):
            loop = asyncio.get_running_loop()
            self._handle = loop.call_later(self._clock.wall_until_s(time_s), self._ring)


class _PreciseSelector(selectors.DefaultSelector):
    """epoll rounds each timeout up to a millisecond, which every link and hold would add to a task."""

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is not None and timeout > _NEAR_S:
            # One system call serves the packets that come meanwhile, and the loop asks again for the rest.
            return super().select(timeout - _NEAR_S / 2)
        if timeout:
            select.select([self], [], [], timeout)
            timeout = 0
        return super().select(timeout)


def precise_loop() -> asyncio.AbstractEventLoop:
    return asyncio.SelectorEventLoop(_PreciseSelector())
