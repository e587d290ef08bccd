"""Collects the results of a testbed that something else runs, such as Compose or Helm."""

import time
from pathlib import Path

from splitbed.results.folder import RunFolder
from splitbed.runtimes.driver.client import ControlClient, Unreachable
from splitbed.runtimes.driver.live import LiveRun, Progress
from splitbed.runtimes.driver.testbed import Options, Testbed
from splitbed.runtimes.prepare import Prepared
from splitbed.scenario.model import Scenario
from splitbed.world.profile import Profile

_RETRY_S = 0.5


class _DrainingClient(ControlClient):
    """Stopping the collector is how such a run normally ends, so its open tasks may finish."""

    def stop(self, interrupt: bool = False) -> None:
        super().stop(interrupt=False)


class AttachedTestbed(Testbed):
    """Starts, supervises and removes nothing."""

    def __init__(self, prepared: Prepared, logs: Path, client: ControlClient) -> None:
        super().__init__(prepared, Options(), logs)
        self._client = _DrainingClient(client.url, client.token)

    @classmethod
    def problems(cls, options: Options) -> list[str]:
        return []

    def open(self) -> ControlClient:
        return self._client

    def supervise(self, client: ControlClient, started: bool) -> None:
        pass

    def memory_mb(self) -> float | None:
        return None

    def close(self) -> None:
        pass


def collect(client: ControlClient, out: Path | None, wait_s: float, progress: Progress | None) -> None:
    runtime = _await_runtime(client, wait_s)
    answer = client.scenario()
    prepared = Prepared(Scenario.model_validate(answer["scenario"]), Profile.from_json(answer["profile"]))
    folder = RunFolder.create(out, prepared.scenario, prepared.profile, runtime)
    LiveRun(AttachedTestbed(prepared, folder.path / "logs", client), runtime, folder, progress).run(True)


def _await_runtime(client: ControlClient, wait_s: float) -> str:
    give_up_s = time.monotonic() + wait_s
    while True:
        try:
            return client.status().runtime
        except Unreachable:
            if time.monotonic() > give_up_s:
                raise
            time.sleep(_RETRY_S)
