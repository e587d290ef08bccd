"""The twin's time outside the kernel: actions that fall due, and coroutines that wait."""

import heapq
import math
import types
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from itertools import count
from typing import Any, TypeVar

from splitbed.results.records import EventRecord, Record

T = TypeVar("T")
Action = Callable[[], object]


def at_once(work: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that has nothing to wait for, as the controller's have in the twin."""
    try:
        work.send(None)
    except StopIteration as done:
        return done.value
    raise RuntimeError(f"{work} waits")


class Routine:
    """A coroutine that goes on when it is woken, unless it is paused. It checks again what it waits for."""

    def __init__(
        self, timeline: "Timeline", work: Coroutine[Any, Any, None], is_paused: Callable[[], bool]
    ) -> None:
        self._timeline, self._work, self._is_paused = timeline, work, is_paused
        self.ended = False
        self._alarm, self._alarm_s = -1, math.inf

    @types.coroutine
    def wait(self, by_s: float = math.inf) -> Generator[None, None, None]:
        """Until it is woken, at that time or earlier. An alarm that is set for sooner serves again."""
        timeline = self._timeline
        if by_s < (self._alarm_s if self._alarm_s > timeline.now_s else math.inf):
            timeline.cancel(self._alarm)
            self._alarm, self._alarm_s = timeline.at(by_s, self.wake), by_s
        yield

    def wake(self) -> None:
        self._timeline.soon(self._step)

    def kill(self) -> None:
        self.ended = True
        self._work.close()

    def _step(self) -> None:
        if not (self.ended or self._is_paused()):
            self._timeline.running = self
            try:
                self._work.send(None)
            except StopIteration:
                self.ended = True
                self._timeline.cancel(self._alarm)


class Timeline:
    running: Routine

    def __init__(self, time_scale: float) -> None:
        self.time_scale = time_scale
        self.now_s = 0.0
        self.records: list[Record] = []
        """All but the tasks', until the run's driver takes them."""
        self._soon: deque[Action] = deque()
        self._agenda: list[tuple[float, int]] = []
        self._actions: dict[int, Action] = {}
        self._numbers = count()

    def log(self, kind: str, subject: str, detail: str = "", time_s: float | None = None) -> None:
        self.records.append(
            EventRecord(time_s=time_s or self.now_s, kind=kind, subject=subject, detail=detail)
        )

    def soon(self, action: Action) -> None:
        """Before the kernel runs again."""
        self._soon.append(action)

    def at(self, time_s: float, action: Action) -> int:
        """After the kernel has run up to this time. Returns a number to cancel it by."""
        self._actions[number := next(self._numbers)] = action
        heapq.heappush(self._agenda, (max(time_s, self.now_s), number))
        return number

    def cancel(self, number: int) -> None:
        self._actions.pop(number, None)

    def settle(self) -> float:
        """Do all that is due soon, and return the time of the next action."""
        while self._soon:
            self._soon.popleft()()
        while self._agenda and self._agenda[0][1] not in self._actions:
            heapq.heappop(self._agenda)
        return self._agenda[0][0] if self._agenda else math.inf

    def take_actions(self) -> None:
        while self.settle() <= self.now_s:
            self._actions.pop(heapq.heappop(self._agenda)[1])()

    async def until(self, condition: Callable[[], object]) -> None:
        """For a routine. Whoever makes the condition true must wake it."""
        while not condition():
            await self.running.wait()

    async def sleep(self, seconds: float) -> None:
        until_s = self.now_s + seconds
        while self.now_s < until_s:
            await self.running.wait(until_s)
