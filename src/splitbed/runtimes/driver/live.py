"""Drives one live run from start to run folder, on any runtime."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import psutil

from splitbed.errors import RunError
from splitbed.results.folder import RunFolder
from splitbed.runtimes.driver import directory
from splitbed.runtimes.driver.client import ControlClient, Unreachable
from splitbed.runtimes.driver.collector import Collector
from splitbed.runtimes.driver.directory import Listing
from splitbed.runtimes.driver.interrupts import Interrupts
from splitbed.runtimes.driver.testbed import Testbed
from splitbed.services.status import Status

Progress = Callable[[Listing, Status], None]

_TICK_S = 0.1
_POLL_S = 0.4
_START_S = 120.0
_START_PER_NODE_S = 10.0
_ABSENT_S = 120.0


class LiveRun:
    def __init__(
        self,
        testbed: Testbed,
        runtime: str,
        folder: RunFolder,
        progress: Progress | None,
        interrupts: Interrupts | None = None,
    ) -> None:
        self._testbed, self._runtime, self._folder, self._progress = testbed, runtime, folder, progress
        self._collector = Collector(folder)
        self._status: Status | None = None
        self._started = False
        self._peak_memory_mb: float | None = None
        self._interrupts = Interrupts() if interrupts is None else interrupts

    def run(self, report: bool) -> None:
        """Raises KeyboardInterrupt or RunError only after the results so far are saved."""
        with self._interrupts.from_signals():
            failure = None
            try:
                self._testbed.logs.mkdir()
                self._drive(self._testbed.open())
            except Exception as error:
                failure = error
                raise
            finally:
                try:
                    self._testbed.close()
                finally:
                    self._save(failure, report)

    def _save(self, failure: Exception | None, report: bool) -> None:
        if self._status is None or not self._started:
            self._folder.discard()
            return
        for log in self._testbed.logs.iterdir():
            if log.stat().st_size == 0:
                log.unlink()
        broken = ""
        if failure:
            broken = f"The run broke off: {str(failure).partition(chr(10))[0]}"
            failure.add_note(f"The results so far are in {self._folder.path}")
        self._folder.finish(self._collector.totals(self._status, self._peak_memory_mb, broken), report)

    def _drive(self, client: ControlClient) -> None:
        testbed, scenario = self._testbed, self._testbed.prepared.scenario
        listing = Listing(
            id=testbed.id,
            name=scenario.name,
            runtime=self._runtime,
            url=client.url,
            token=client.token,
            addresses=testbed.addresses,
            run_folder=str(self._folder.path.resolve()),
            pid=os.getpid(),
            pid_started_s=psutil.Process().create_time(),
        )
        start_by_s = time.monotonic() + _START_S + _START_PER_NODE_S * len(scenario.nodes)
        absent_s = (
            _ABSENT_S + max((fault.for_s for fault in scenario.faults), default=0) * scenario.time_scale
        )
        answered_s = time.monotonic()
        # Polling may wait for a controller or a Redis that is down, while the units still need supervising.
        with directory.listed(listing), ThreadPoolExecutor(1) as thread:
            polling = thread.submit(self._poll, client)
            while not self._is_abandoned():
                testbed.supervise(client, self._started)
                if polling.done():
                    if status := polling.result():
                        answered_s = time.monotonic()
                        self._show(listing, status)
                        if status.phase == "ended":
                            return
                    polling = thread.submit(self._poll, client)
                if not self._started and time.monotonic() > start_by_s:
                    raise RunError(f"the testbed did not start in time; still waiting for {self._awaited()}")
                if self._started and time.monotonic() - answered_s > absent_s:
                    raise RunError(f"the controller has not answered for {absent_s:.0f} s")
                time.sleep(_TICK_S)

    def _poll(self, client: ControlClient) -> Status | None:
        time.sleep(_POLL_S)
        try:
            if self._interrupts:
                client.stop(interrupt=True)
            self._status = status = client.status()
            self._started |= status.phase != "starting" and status.time_s > 0
            self._collector.collect(client)
            self._collector.collect_files(client, status)
        except Unreachable:
            return None
        return status

    def _show(self, listing: Listing, status: Status) -> None:
        if (memory_mb := self._testbed.memory_mb()) is not None:
            self._peak_memory_mb = max(memory_mb, self._peak_memory_mb or 0.0)
        if self._progress:
            self._progress(listing, status)

    def _is_abandoned(self) -> bool:
        return self._interrupts.wait_no_longer if self._started else bool(self._interrupts)

    def _awaited(self) -> str:
        units = self._status.units if self._status else []
        return ", ".join(unit.name for unit in units if unit.state != "ready") or "the controller"
