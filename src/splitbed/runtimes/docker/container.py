"""One container, driven without ever making the caller wait for Docker."""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, NotFound

from splitbed.runtimes.docker.daemon import FAILURES, explain, remove_container, start_container
from splitbed.runtimes.driver.cpu_quota import CPU_PERIOD_US

_NOT_RUNNING = 409


class Container:
    """Orders are carried out in turn on its own thread. What Docker refuses goes into the unit's log.

    Args:
        follows: Each order waits for those that this other container was given before it.
    """

    def __init__(
        self,
        api: docker.APIClient,
        name: str,
        settings: dict[str, Any],
        log_file: Path,
        follows: "Container | None" = None,
    ) -> None:
        self._follows = follows
        self._last_order: Future[None] | None = None
        self._killed = False
        self._api, self._name, self._settings, self._log_file = api, name, settings, log_file
        self._orders = ThreadPoolExecutor(1)
        self._created = False
        self._notes: list[str] = []
        self._life: threading.Thread | None = None

    @property
    def running(self) -> bool:
        """From the order to start until the container exits."""
        return self._life is not None and self._life.is_alive()

    def start(self) -> None:
        self._killed = False
        self._life = threading.Thread(target=self._await_exit, args=[self._order(self._launch)], daemon=True)
        self._life.start()

    def kill(self) -> None:
        """It does not wait for other containers, so that a node's units fail together."""
        self._killed = True
        self._order(lambda: self._api.kill(self._name))

    def pause(self) -> None:
        self._order(lambda: self._api.pause(self._name))

    def resume(self) -> None:
        self._order(lambda: self._api.unpause(self._name))

    def limit_cpu(self, quota_us: int) -> None:
        self._order(
            lambda: self._api.update_container(self._name, cpu_period=CPU_PERIOD_US, cpu_quota=quota_us)
        )

    def remove(self) -> Future[None]:
        """The last order. It saves the log first."""
        self._order(lambda: self._log_file.write_text(self.log(), "utf-8"))
        removed = self._order(lambda: remove_container(self._api, self._name))
        self._orders.shutdown(wait=False)
        return removed

    def log(self) -> str:
        output = b""
        with contextlib.suppress(*FAILURES):
            output = self._api.logs(self._name)
        return output.decode(errors="replace") + "".join(self._notes)

    def memory_bytes(self) -> int:
        """As `docker stats` counts it, without cache that the kernel can drop."""
        try:
            memory = self._api.stats(self._name, stream=False, one_shot=True)["memory_stats"]
        except FAILURES:
            return 0
        return memory.get("usage", 0) - memory.get("stats", {}).get("inactive_file", 0)

    def _launch(self) -> None:
        if not self._created:
            self._api.create_container(name=self._name, **self._settings)
            self._created = True
        try:
            start_container(self._api, self._name)
        except NotFound:
            self._created = False  # Someone removed it. The next start makes it anew.
            remove_container(self._api, self._name)  # Or only the one whose network it shared is gone.
            raise

    def _await_exit(self, launched: Future[None]) -> None:
        launched.result()
        with contextlib.suppress(*FAILURES):
            if (code := self._api.wait(self._name)["StatusCode"]) and not self._killed:
                starved = self._api.inspect_container(self._name)["State"]["OOMKilled"]
                self._notes.append("It ran out of memory.\n" if starved else f"It exited with code {code}.\n")

    def _order(self, call: Callable[[], object]) -> Future[None]:
        earlier = self._follows and self._follows._last_order

        def carry_out() -> None:
            if earlier:
                earlier.result()
            try:
                call()
            except FAILURES as error:
                if not (isinstance(error, APIError) and error.status_code == _NOT_RUNNING):
                    self._notes.append(f"Docker: {explain(error)}\n")

        self._last_order = self._orders.submit(carry_out)
        return self._last_order
