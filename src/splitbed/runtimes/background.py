"""A live testbed that a Python program steers while it runs."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from splitbed.control.sharing import EXTERNAL, specs_of
from splitbed.errors import RunError
from splitbed.results.loading import Run, load_run
from splitbed.runtimes.driver.client import ControlClient, Unreachable
from splitbed.runtimes.driver.controls import POLL_S, Controls
from splitbed.runtimes.driver.directory import Listing
from splitbed.runtimes.driver.interrupts import Interrupts
from splitbed.runtimes.driver.launch import run_scenario
from splitbed.runtimes.prepare import Prepared
from splitbed.services.status import Status


class RunningTestbed(Controls):
    """A thread drives the run. If that fails, its error is raised by the next call that needs the run."""

    def __init__(self, listing: Listing, ending: Future[Path], interrupts: Interrupts) -> None:
        super().__init__(ControlClient(listing.url, listing.token), listing.addresses)
        self.listing = listing
        self._ending, self._interrupts = ending, interrupts
        self._run: Run | None = None

    def finish(self, interrupt: bool = False) -> Run:
        """Stop the arrivals, let the tasks under way end, and load the results. May be called again."""
        if interrupt:
            self._interrupts.add()
        while not self._ending.done():
            with contextlib.suppress(Unreachable):
                self.client.stop(interrupt)
            wait([self._ending], POLL_S)
        return self.wait()

    def wait(self) -> Run:
        """Load the results once the run has ended: after its duration, or by `splitbed down`."""
        self._run = self._run or load_run(self._ending.result())
        return self._run

    def _raise_if_ended(self) -> None:
        if self._ending.done():
            raise RunError(f"the run has ended; its results are in {self._ending.result()}")

    def __repr__(self) -> str:
        return f"<Testbed {self.listing.id}: {self.listing.name} on {self.listing.runtime}>"


@contextlib.contextmanager
def running_testbed(
    prepared: Prepared,
    runtime: str = "local",
    out: Path | None = None,
    *,
    context: str | None = None,
    report: bool = False,
    monitoring: bool = False,
    endless: bool = True,
) -> Iterator[RunningTestbed]:
    """Enters once tasks are arriving. The run goes on until `finish`, or is interrupted on leaving.

    With an `external` slot it enters as soon as the controller answers, and tasks begin to arrive after the
    first call of `client.question`.
    """
    waits_for_us = EXTERNAL in specs_of(prepared.scenario).values()
    started: Future[Listing] = Future()
    interrupts = Interrupts()

    def watch(listing: Listing, status: Status) -> None:
        if (waits_for_us or (status.phase != "starting" and status.time_s > 0)) and not started.done():
            started.set_result(listing)

    with ThreadPoolExecutor(1) as thread:
        ending = thread.submit(
            run_scenario,
            prepared,
            runtime,
            out,
            context=context,
            report=report,
            progress=watch,
            endless=endless,
            monitoring=monitoring,
            interrupts=interrupts,
            is_steered=True,
        )
        try:
            # The kernel may hand Ctrl-C to another thread, and it is then raised only when this one wakes.
            while not wait([started, ending], 0.05, FIRST_COMPLETED).done:  # type: ignore[arg-type]
                pass
            if not started.done():
                raise ending.exception() or RunError("the run ended before it started")
            yield RunningTestbed(started.result(), ending, interrupts)
        finally:
            interrupts.add()
            # Another Ctrl-C hurries the thread along, and must not leave the units behind.
            with interrupts.from_signals():
                wait([ending])
