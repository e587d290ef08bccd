"""Runs a service's app, one call at a time, and keeps one that hangs or fails from harming other UEs."""

import asyncio
import math
from collections.abc import Callable, Iterable, Mapping

from prometheus_client import Counter

from splitbed.apps.api import App, AppTask
from splitbed.apps.calls import (
    START_TIMEOUT_S,
    TIMEOUT,
    AppFailure,
    Outcome,
    call_handle,
    call_start,
    timed_out,
)
from splitbed.apps.container import Container
from splitbed.apps.filler import Filler
from splitbed.apps.pages import Pages
from splitbed.apps.state import State
from splitbed.errors import InputError, RunError
from splitbed.services.base.unit import Unit

_CONTAINER_POLL_S = 0.05
# A UE that hangs the app twice running would keep it from all others, so its tasks then fail at once for
# this many time limits.
_BARRED_LIMITS = 10
_MOST_LOGGED_FAILURES = 100
_LAST_WORDS_S = 0.2

_BUSY = Counter("splitbed_app_seconds", "Time in the app")


class AppRunner:
    def __init__(self, unit: Unit) -> None:
        self._unit, self._clock = unit, unit.system.monotonic_s
        self._settings = unit.scenario.service
        self._timeout_s = self._settings.app_timeout_ms / 1e3
        self._thread = unit.system.thread(gives_way=False)
        self.filler_sizes: dict[int, int] = {}
        self._app: App = Filler(self.filler_sizes, round(self._settings.rewrite_kb * 1000))
        self._barred_until_s: dict[int, float] = {}
        """Of each UE whose last task ran out of time."""
        self._failures = 0

    async def load(self) -> None:
        if self._settings.has_app:
            self._app = await self._thread.run(self._unit.system.app, self._settings)
        until_s = self._clock() + START_TIMEOUT_S
        while isinstance(self._app, Container) and not await self._thread.run(self._app.answers):
            if self._clock() > until_s:
                raise InputError(
                    f"service.image: {self._settings.image} did not answer GET /ready on port "
                    f"{self._settings.port} within {START_TIMEOUT_S:g} s; check service.port"
                )
            await asyncio.sleep(_CONTAINER_POLL_S)

    async def start(self, pages: Pages, ue: int) -> Outcome:
        outcome = await self._within(START_TIMEOUT_S, lambda: call_start(self._app, pages, ue, self._clock))
        if outcome.reason:
            raise InputError(f"service.app: start() failed for UE {ue}: {outcome.detail}")
        return outcome

    async def handle(self, pages: Pages, task: AppTask) -> Outcome:
        """The pages are left as they are."""
        if not self._settings.has_app:
            return call_handle(self._app, pages, task, self._clock)
        if self._clock() < self._barred_until_s.get(task.ue, -math.inf):
            return Outcome(reason=TIMEOUT)
        outcome = await self._within(
            self._timeout_s, lambda: call_handle(self._app, pages, task, self._clock)
        )
        _BUSY.inc(outcome.took_s)
        again = self._barred_until_s.pop(task.ue, None) is not None
        if outcome.reason == TIMEOUT:
            self._barred_until_s[task.ue] = self._clock() + again * _BARRED_LIMITS * self._timeout_s
        if outcome.reason:
            await self._after_failure(f"task {task.id}", outcome.detail)
        return outcome

    async def receive(self, states: Mapping[int, Pages]) -> bool:
        """Whether the app is ready to serve these UEs. Only a container keeps state of its own."""
        if not isinstance(container := self._app, Container):
            return True
        for ue, pages in states.items():
            try:
                await self._thread.run(container.receive, State(pages), ue)
            except AppFailure as failure:
                await self._after_failure(f"UE {ue}", str(failure))
                return False
        return True

    async def drop(self, ues: Iterable[int]) -> None:
        if isinstance(container := self._app, Container):
            for ue in ues:
                try:
                    await self._thread.run(container.drop, ue)
                except AppFailure as failure:
                    await self._after_failure(f"UE {ue}", str(failure))

    async def _within(self, timeout_s: float, call: Callable[[], Outcome]) -> Outcome:
        called = self._thread.run(call)
        try:
            # A container's requests have their own limits.
            async with asyncio.timeout(None if isinstance(self._app, Container) else timeout_s):
                return await called
        except TimeoutError:
            self._thread.interrupt()
            return timed_out(timeout_s)

    async def _after_failure(self, subject: str, detail: str) -> None:
        unit = self._unit
        self._failures += 1
        if self._failures <= _MOST_LOGGED_FAILURES:
            unit.log_event("app", subject, detail)
        if isinstance(self._app, Container) and not await self._thread.run(self._app.answers):
            # Once the task has been failed, or it would be sent again to the next container.
            error = RunError(f"the app's container no longer answers, after: {detail}")
            asyncio.get_running_loop().call_later(_LAST_WORDS_S, unit.exit, error)
