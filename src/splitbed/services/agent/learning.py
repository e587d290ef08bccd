"""Calls `learn` on a thread of its own, so that no decision waits for it."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from splitbed.agents.learning import LAST_WAIT_S, LONGEST_WAIT_S, Learner
from splitbed.control.feedback import Account
from splitbed.control.stretches import Learning
from splitbed.services.base.unit import Unit

MOST_WAITING = 5_000
# Real seconds.
HUNG_AFTER_S = 60.0
_PAUSE_WAIT_S = 1.0

Count = Callable[[Learning], None]


class _Waiting(NamedTuple):
    since_s: float
    learner: Learner
    account: Account
    report: Count


class LearningQueue:
    """Outcomes are learned from in turn. Those that wait too long, or are too many, go oldest first."""

    def __init__(self, unit: Unit) -> None:
        self._real_s = unit.clock.real_s
        # At a lower priority it could be left waiting for a core while it holds the interpreter's lock.
        self._thread = unit.system.thread(gives_way=False)
        self._waiting: deque[_Waiting] = deque()
        self._current: tuple[float, Count] | None = None
        self._wake, self._idle, self._turn = asyncio.Event(), asyncio.Event(), asyncio.Lock()
        self._idle.set()
        unit.system.switch_threads_often()
        unit.spawn(self._learn_forever())

    def add(self, learner: Learner, account: Account, count: Count) -> None:
        self._waiting.append(_Waiting(self._real_s(), learner, account, count))
        self._drop_stale()
        self._idle.clear()
        self._wake.set()

    async def finish(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), LAST_WAIT_S)
        while self._waiting:
            self._drop(self._waiting.popleft().report)
        if self._current:
            self._drop(self._current[1])
            self._current = None

    @contextlib.asynccontextmanager
    async def paused(self) -> AsyncIterator[bool]:
        """Between two calls, when no file is half written. Gives False if one took too long to wait for."""
        try:
            await asyncio.wait_for(self._turn.acquire(), _PAUSE_WAIT_S)
        except TimeoutError:
            yield False
        else:
            try:
                yield True
            finally:
                self._turn.release()

    async def _learn_forever(self) -> None:
        while True:
            async with self._turn:
                self._drop_stale()
                if self._waiting:
                    await self._learn(self._waiting.popleft())
                    continue
            self._idle.set()
            self._wake.clear()
            await self._wake.wait()

    async def _learn(self, waiting: _Waiting) -> None:
        started_s = self._real_s()
        self._current = started_s, waiting.report
        learning = self._thread.run(lambda: waiting.learner.learn(waiting.account.outcome()))
        # A hung call may be spinning on a core that the run needs.
        watchdog = asyncio.get_running_loop().call_later(HUNG_AFTER_S, self._thread.interrupt)
        await asyncio.wait([learning])
        watchdog.cancel()
        if learning.exception() or self._real_s() - started_s >= HUNG_AFTER_S:
            result = Learning(dropped=1, first_trouble=f"learn() was stopped after {HUNG_AFTER_S:g} s")
        else:
            result = learning.result()
        if self._current:
            waiting.report(result)
        self._current = None

    def _drop_stale(self) -> None:
        waiting, stale_s = self._waiting, self._real_s() - LONGEST_WAIT_S
        while waiting and (len(waiting) > MOST_WAITING or waiting[0].since_s < stale_s):
            self._drop(waiting.popleft().report)

    def _drop(self, count: Count) -> None:
        busy_s = self._real_s() - self._current[0] if self._current else 0.0
        trouble = f"has not returned for {busy_s:.0f} s" if busy_s > LAST_WAIT_S else "is too slow to keep up"
        count(Learning(dropped=1, first_trouble=f"learn() {trouble}"))
