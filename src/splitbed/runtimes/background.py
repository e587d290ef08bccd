"""A live testbed that a Python program steers while it runs."""

import contextlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from splitbed.errors import RunError
from splitbed.results.loading import Run, load_run
from splitbed.runtimes.driver.client import ControlClient, Unreachable
from splitbed.runtimes.driver.directory import Listing
from splitbed.runtimes.driver.launch import run_scenario
from splitbed.runtimes.prepare import Prepared
from splitbed.services.status import Status

_POLL_S = 0.1


class RunningTestbed:
    def __init__(self, listing: Listing, ending: Future[Path]) -> None:
        self.listing = listing
        self.client = ControlClient(listing.url, listing.token)
        self._ending = ending

    def wait_until(self, condition: Callable[[Status], object], timeout_s: float = 60) -> Status:
        """Rides out a controller that is away for a while."""
        until_s = time.monotonic() + timeout_s
        while time.monotonic() < until_s:
            with contextlib.suppress(Unreachable):
                if condition(status := self.client.status()):
                    return status
            if self._ending.done():
                raise RunError(f"the run has ended; its results are in {self._ending.result()}")
            time.sleep(_POLL_S)
        raise TimeoutError(f"the condition did not hold within {timeout_s:g} s")

    def finish(self, interrupt: bool = False) -> Run:
        """Stop the arrivals, let the tasks under way end, and load the results."""
        while not self._ending.done():
            with contextlib.suppress(Unreachable):
                self.client.stop(interrupt)
            time.sleep(_POLL_S)
        return load_run(self._ending.result())


@contextlib.contextmanager
def running_testbed(
    prepared: Prepared,
    runtime: str = "local",
    out: Path | None = None,
    *,
    context: str | None = None,
    report: bool = False,
    monitoring: bool = False,
) -> Iterator[RunningTestbed]:
    """Enters once tasks are arriving. The run goes on until `finish`, or is interrupted on leaving."""
    started: Future[Listing] = Future()

    def watch(listing: Listing, status: Status) -> None:
        if status.phase != "starting" and status.time_s > 0 and not started.done():
            started.set_result(listing)

    def give_up(ending: Future[Path]) -> None:
        if not started.done():
            started.set_exception(ending.exception() or RunError("the run ended before it started"))

    with ThreadPoolExecutor(1) as thread:
        ending = thread.submit(
            run_scenario,
            prepared,
            runtime,
            out,
            context=context,
            report=report,
            progress=watch,
            endless=True,
            monitoring=monitoring,
        )
        ending.add_done_callback(give_up)
        testbed = RunningTestbed(started.result(), ending)
        try:
            yield testbed
        finally:
            if not ending.done():
                testbed.finish(interrupt=True)
