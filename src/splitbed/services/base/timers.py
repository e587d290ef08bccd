"""Timers for scenario time. The event loop's count whole milliseconds, which each link and hold would add."""

import asyncio
import ctypes
import heapq
import itertools
import os
import struct
import time
from collections.abc import Callable

Timer = tuple[int, int, Callable[[], object]]
"""When it is due, a number that breaks ties, and what to call."""

# Python wraps timerfd only from 3.13.
_LIBC = ctypes.PyDLL(None, use_errno=True)
_ABSOLUTE = 1
_SETTING = struct.Struct("4l")  # seconds and nanoseconds of the period, then of the first ring
_LONGEST_S = 1e9
# What a round of timers sets off at once need not wait for the next.
_SAME_ROUND_NS = 600_000


class Timers:
    """One loop's pending calls, behind one timer descriptor."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._descriptor = _LIBC.timerfd_create(time.CLOCK_MONOTONIC, os.O_CLOEXEC)
        if self._descriptor < 0:
            raise OSError(ctypes.get_errno(), "cannot create a timer")
        self._pending: list[Timer] = []
        self._numbers = itertools.count()
        self._loop, self._will_arm = loop, False
        self.gap_s = 0.0
        """Timers ring together, at most this often."""
        self._round_ns = 0
        loop.add_reader(self._descriptor, self._ring)

    def call_later(self, delay_s: float, call: Callable[[], object]) -> Timer:
        due_ns = time.monotonic_ns() + round(min(max(delay_s, 0), _LONGEST_S) * 1e9)
        heapq.heappush(self._pending, timer := (due_ns, next(self._numbers), call))
        if self._pending[0] is timer:
            self._arm_soon()
        return timer

    def cancel(self, timer: Timer) -> None:
        """It must not have rung yet."""
        self._pending.remove(timer)
        heapq.heapify(self._pending)
        self._arm_soon()

    def _ring(self) -> None:
        # A timer that one of these calls sets waits for the loop's next turn, so packets are never starved.
        now_ns, self._will_arm = time.monotonic_ns(), True
        if now_ns >= self._round_ns + self.gap_s * 1e9:
            self._round_ns = now_ns
        while self._pending and self._pending[0][0] < now_ns:
            heapq.heappop(self._pending)[2]()
        self._arm()

    def _arm_soon(self) -> None:
        """Once for all the changes of this turn of the loop, since it takes a system call."""
        if not self._will_arm:
            self._will_arm = True
            self._loop.call_soon(self._arm)

    def _arm(self) -> None:
        """This also clears the last ring. Zero stops the timer."""
        self._will_arm = False
        due_ns = self._pending[0][0] if self._pending else 0
        if due_ns > self._round_ns + _SAME_ROUND_NS:
            due_ns = max(due_ns, self._round_ns + round(self.gap_s * 1e9))
        _LIBC.timerfd_settime(self._descriptor, _ABSOLUTE, _SETTING.pack(0, 0, *divmod(due_ns, 10**9)), None)
