"""A sweep's release: a broker, and a Job of Celery workers."""

import contextlib
import logging
import secrets
import time

from splitbed.errors import InputError, RunError
from splitbed.runtimes.driver.blueprint import REDIS_PORT
from splitbed.runtimes.driver.machine import LOOPBACK
from splitbed.runtimes.kubernetes import access
from splitbed.runtimes.kubernetes.cluster import FAILURES, Pod, explain
from splitbed.runtimes.kubernetes.installation import Installation
from splitbed.runtimes.kubernetes.pods import Obstacles, ended_containers, has_ended, role_of
from splitbed.services.transport.sweep_queue import SweepQueue

MOST_PODS = 1000

_ROLE = "sweep"
_RIGHTS = {("batch", "jobs"): "create delete", ("", "events"): "list"}
_CHECK_EVERY_S = 1.0
_FIRST_SIGNAL_CODE = 129


def sweep_problems(pods: int, context: str | None) -> list[str]:
    if not 1 <= pods <= MOST_PODS:
        return [f"--pods is {pods}; give 1 to {MOST_PODS:,}"]
    return access.problems(context, _RIGHTS)


class SweepRelease:
    """`undo` removes it."""

    def __init__(self, pods: int, context: str | None, undo: contextlib.ExitStack) -> None:
        context = access.choose_context(context)
        fixed = {f"{part}.enabled": False for part in ("prometheus", "grafana", "locust")}
        try:
            self._installed = Installation(f"splitbed-sweep-{secrets.token_hex(3)}", context, undo)
            self._installed.release.install({}, fixed | {"sweep.pods": pods, "secret.existing": ""})
            password = self._installed.secret("redis-password")
        except FAILURES as error:
            raise RunError(
                f"the cluster of {context} could not set the sweep up: {explain(error)}"
            ) from error
        port = self._installed.forward("store", REDIS_PORT).server_address[1]
        self.queue = undo.enter_context(contextlib.closing(SweepQueue(LOOPBACK, port, password)))
        self._of_broker, self._of_workers = Obstacles(), Obstacles()
        self._checked_s = 0.0
        self._has_worked = self._warned = False

    def check(self) -> None:
        """Raises if no job could ever be done. A sweep goes on with fewer workers than it asked for."""
        if time.monotonic() - self._checked_s < _CHECK_EVERY_S:
            return
        self._checked_s, pods = time.monotonic(), list(self._installed.watch.pods.values())
        workers = [pod for pod in pods if role_of(pod) == _ROLE]
        for pod in workers:
            _check_exit(pod)
        self._has_worked |= any(
            pod["status"].get("phase") == "Running" and not has_ended(pod) for pod in workers
        )
        hindrances = self._of_workers.lasting(workers)
        if not self._has_worked:
            brokers = [pod for pod in pods if role_of(pod) != _ROLE]
            hindrances += self._of_broker.lasting(brokers) + ([] if workers else self._refusals())
        if problems := self._installed.refusals({"store"}) + ([] if self._has_worked else hindrances):
            raise InputError(*problems)
        if hindrances and not self._warned:
            self._warned = True
            logging.getLogger(__name__).warning("Warning: going on with fewer pods, since %s", hindrances[0])

    def _refusals(self) -> list[str]:
        """A Job tells of the pods that it may not make only in events."""
        cluster, job = self._installed.cluster, f"{self._installed.release.name}-{_ROLE}"
        with contextlib.suppress(*FAILURES):
            about = f"involvedObject.name={job},reason=FailedCreate"
            events = cluster.call(cluster.core.list_namespaced_event, field_selector=about)["items"]
            return [f"the cluster refuses a pod: {event['message']}" for event in events[-1:]]
        return []


def _check_exit(pod: Pod) -> None:
    """A worker that a signal ended is replaced. One that failed by itself would only fail again."""
    for end in ended_containers(pod).values():
        if 0 < end["exitCode"] < _FIRST_SIGNAL_CODE:
            raise RunError(
                f"a worker stopped; is its image up to date? It said:\n{end.get('message', '').strip()}"
            )
