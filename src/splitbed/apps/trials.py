"""Runs an app outside a testbed: on made-up tasks, to measure it for the twin."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Self

from splitbed.apps.api import App, AppTask
from splitbed.apps.calls import START_TIMEOUT_S, TIMEOUT, Outcome, call_handle, call_start, timed_out
from splitbed.apps.container import Container
from splitbed.apps.pages import Pages, Place
from splitbed.errors import InputError
from splitbed.world import values
from splitbed.world.app_profile import AppProfile

_MOST_TASKS, _LEAST_TASKS = 1024, 16
_MEASURE_S = 3.0
_MOST_TIMEOUTS = 3

Outputs = Sequence[tuple[str, Any]]
"""Some inputs' names, each with the model's output."""


class Bench:
    """Calls an app on a thread of its own, so that one which hangs cannot hold the command."""

    def __init__(self, app: App, timeout_s: float) -> None:
        self._app, self._timeout_s = app, timeout_s
        self._orders: SimpleQueue[Callable[[], None] | None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._orders:
            self._orders.put(None)
        self._orders = None

    def start(self, ue: int) -> Pages:
        outcome = self._run(lambda: call_start(self._app, Pages(), ue, time.perf_counter), START_TIMEOUT_S)
        if outcome.reason:
            raise InputError(f"the app's start() failed for UE {ue}: {outcome.detail}")
        return Pages(outcome.changes)

    def handle(self, pages: Pages, task: AppTask) -> Outcome:
        """The pages are changed, unless it fails."""
        outcome = self._run(lambda: call_handle(self._app, pages, task, time.perf_counter), self._timeout_s)
        outcome.apply_to(pages)
        return outcome

    def _run(self, call: Callable[[], Outcome], timeout_s: float) -> Outcome:
        if self._orders is None:
            self._orders = SimpleQueue()
            threading.Thread(target=_work, args=[self._orders], daemon=True).start()
        done: Future[Outcome] = Future()
        self._orders.put(lambda: done.set_result(call()))
        try:
            # A container's requests have their own limits.
            return done.result(None if isinstance(self._app, Container) else timeout_s)
        except TimeoutError:
            self.__exit__()
            return timed_out(timeout_s)


def _work(orders: "SimpleQueue[Callable[[], None] | None]") -> None:
    for order in iter(orders.get, None):
        order()


def made_up_tasks(ue: int, workload: str, outputs: Outputs, rate_hz: float) -> Iterator[AppTask]:
    packed = [(name, values.pack(output)) for name, output in outputs]
    for number, (name, output) in enumerate(itertools.cycle(packed)):
        yield AppTask(ue, number, number / rate_hz, workload, name, values.unpack(output))


def measure(bench: Bench, tasks: Iterator[AppTask]) -> AppProfile:
    """Of one UE, over as many tasks as fit in a few seconds. Raises InputError if none succeeds."""
    first = next(tasks)
    pages, until_s = bench.start(first.ue), time.perf_counter() + _MEASURE_S
    sizes, times_s, result_bytes, failures = [pages.size_bytes], [], 0, list[Outcome]()
    last_written: dict[Place, int] = {}
    for task in itertools.islice(itertools.chain([first], tasks), _MOST_TASKS):
        outcome = bench.handle(pages, task)
        if outcome.reason:
            failures.append(outcome)
        else:
            last_written |= {(key, number): len(sizes) for key, number, _ in outcome.changes}
            sizes.append(pages.size_bytes)
            times_s.append(outcome.took_s)
            result_bytes += len(outcome.result.encode())
        hangs = sum(failure.reason == TIMEOUT for failure in failures) >= _MOST_TIMEOUTS
        if hangs or (task.number + 1 >= _LEAST_TASKS and time.perf_counter() > until_s):
            break
    if not times_s:
        raise InputError(
            f"the app failed on all {len(failures)} tasks that it was tried on: {failures[0].detail}"
        )
    count = len(times_s)
    counts = sorted({0, *(count >> shift for shift in range(count.bit_length()))})
    # The first task often builds what the others only use.
    steady_s = times_s[1:] or times_s
    return AppProfile(
        time_s=sum(steady_s) / len(steady_s),
        result_bytes=result_bytes / count,
        tasks=tuple(counts),
        state_bytes=tuple(sizes[tasks] for tasks in counts),
        rewritten_bytes=tuple(
            sum(len(pages.get(*place)) for place, by in last_written.items() if by > count - tasks)
            for tasks in counts
        ),
    )
