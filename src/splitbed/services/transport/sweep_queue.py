"""The Celery queue through which one command hands jobs to workers elsewhere, and gets their results.

Celery's own redelivery waits out a fixed timeout, which would have to exceed the longest job, and a lost
broker forgets everything. So a worker holds a short lease on its job, and the command sends again what has
none. A job may so be done twice, and must give the same result each time.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import redis
from kombu.exceptions import OperationalError
from redis.backoff import NoBackoff
from redis.retry import Retry

from splitbed.services.transport.celery_worker import celery_app

LEASE_S = 10.0
MOST_BYTES = 500 * 10**6
"""Of the files, and of a result. Redis holds no larger value."""

_TASK, _QUEUE, _FILES = "splitbed.sweep", "sweep", "sweep-files"
_RENEWALS_A_LEASE = 5
_ANSWER_S = 30.0
# Nobody fetches the second result of a job that was done twice.
_RESULT_KEPT_S = 24 * 3600


class BrokerAway(Exception):
    """It may come back, with or without what it held."""


@dataclass(frozen=True)
class Snapshot:
    has_files: bool
    """They go with everything else that the broker held."""
    queued: int
    running: set[str]
    done: set[str]


class SweepQueue:
    """Each method raises BrokerAway."""

    def __init__(self, host: str, port: int, password: str, lease_s: float = LEASE_S) -> None:
        self.lease_s = lease_s
        self._redis = redis.Redis(
            host, port, password=password, socket_timeout=_ANSWER_S, retry=Retry(NoBackoff(), 0)
        )
        self._app = celery_app(
            host, port, password, socket_timeout=_ANSWER_S, socket_connect_timeout=2, health_check_interval=5
        )
        self._app.conf.update(
            task_default_queue=_QUEUE,
            # With these two, a busy worker holds no job that an idle one could do.
            task_acks_late=True,
            worker_prefetch_multiplier=1,
            worker_enable_prefetch_count_reduction=False,
        )

    def put_files(self, archive: bytes) -> None:
        with _reaching():
            self._redis.set(_FILES, archive)

    def files(self) -> bytes:
        return self._get(_FILES)

    def send(self, jobs: Mapping[str, str]) -> None:
        """Each job's text, by its name."""
        with _reaching(), self._app.connection_for_write() as connection:
            for name, job in jobs.items():
                self._app.send_task(
                    _TASK, [name, job], connection=connection, retry=False, ignore_result=True
                )

    def look(self, names: Sequence[str]) -> Snapshot:
        """All of it is of one instant."""
        with _reaching(), self._redis.pipeline() as steps:
            steps.exists(_FILES)
            steps.llen(_QUEUE)
            for name in names:
                steps.exists(_lease(name))
                steps.exists(_result(name))
            has_files, queued, *marks = steps.execute()
        running, done = (
            {name for name, mark in zip(names, marks[first::2], strict=True) if mark} for first in (0, 1)
        )
        return Snapshot(bool(has_files), queued, running, done)

    def take_result(self, name: str) -> bytes:
        result = self._get(_result(name))
        with contextlib.suppress(redis.RedisError):
            self._redis.delete(_result(name))
        return result

    def work(self, do: Callable[[str], bytes]) -> None:
        """Be a worker, for one job at a time and for ever."""

        @self._app.task(name=_TASK, shared=False)
        def do_job(name: str, job: str) -> None:
            with contextlib.suppress(BrokerAway), self._leasing(name), _reaching():
                self._redis.set(_result(name), do(job), ex=_RESULT_KEPT_S)

        self._app.WorkController(
            pool_cls="solo", concurrency=1, without_gossip=True, without_mingle=True, without_heartbeat=True
        ).start()

    def close(self) -> None:
        self._redis.close()
        self._app.close()

    def _get(self, key: str) -> bytes:
        with _reaching():
            value = self._redis.get(key)
        if not isinstance(value, bytes):
            raise BrokerAway(f"it has lost {key}")
        return value

    @contextlib.contextmanager
    def _leasing(self, name: str) -> Iterator[None]:
        ended = threading.Event()

        def renew() -> None:
            while not ended.is_set():
                with contextlib.suppress(redis.RedisError):
                    self._redis.set(_lease(name), b"", px=round(self.lease_s * 1000))
                ended.wait(self.lease_s / _RENEWALS_A_LEASE)

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


def _lease(name: str) -> str:
    return f"sweep-lease:{name}"


def _result(name: str) -> str:
    return f"sweep-result:{name}"


@contextlib.contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OperationalError, ConnectionError) as error:
        raise BrokerAway(str(error)) from error
