"""Offers the questions of `external` slots to a program outside the testbed."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable

from splitbed.control.sharing import EXTERNAL, specs_of
from splitbed.errors import InputError
from splitbed.services.controller.driver import LiveDriver
from splitbed.services.status import QuestionOffer, QuestionRequest
from splitbed.services.transport.messages import Answer, Ask, Progress

_LONGEST_WAIT_S = 60.0


class External:
    """Args: is_open: Whether a question still waits for its answer."""

    def __init__(
        self, driver: LiveDriver, is_open: Callable[[str], bool], on_answer: Callable[[Answer], None]
    ) -> None:
        self._driver, self._is_open, self._on_answer = driver, is_open, on_answer
        self.is_used = EXTERNAL in specs_of(driver.unit.scenario).values()
        self.has_called = self.knows_of_the_end = not self.is_used
        self._waiting: deque[Ask] = deque()
        self._wake = asyncio.Event()
        if self.is_used and not driver.saved.ue_costs:
            driver.saved.ue_costs = [0.0] * driver.unit.scenario.ue_count

    def offer(self, ask: Ask) -> None:
        self._drop_expired()
        self._waiting.append(ask)
        self.wake()

    def wake(self) -> None:
        self._wake.set()

    async def exchange(
        self, request: QuestionRequest, progress: Callable[[], Progress]
    ) -> QuestionOffer | None:
        """Take an answer, and wait for the oldest question that is still open, or for the end."""
        if not self.is_used:
            raise InputError(f"no slot of this run is `{EXTERNAL}`, so it has no questions to offer")
        if not 0 <= request.wait_s <= _LONGEST_WAIT_S:
            raise InputError(f"wait_s must be from 0 to {_LONGEST_WAIT_S:g}")
        self.has_called = True
        if request.answer:
            self._on_answer(Answer(*request.answer))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(request.wait_s):
                while not self._has_news():
                    self._wake.clear()
                    await self._wake.wait()
        if not self._has_news():
            return None
        counts = progress()
        offer = QuestionOffer(self._driver.saved.ue_costs, counts.completed, counts.failed, counts.missed)
        if self._has_ended():
            self.knows_of_the_end = True
        else:
            offer.ask = self._waiting.popleft()
        return offer

    def _has_ended(self) -> bool:
        return self._driver.run_state.phase in ("closing", "ended")

    def _has_news(self) -> bool:
        self._drop_expired()
        return bool(self._waiting) or self._has_ended()

    def _drop_expired(self) -> None:
        while self._waiting and not self._is_open(self._waiting[0].question):
            self._waiting.popleft()
