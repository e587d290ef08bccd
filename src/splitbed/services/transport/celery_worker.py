"""The Celery worker that brings jobs to a node."""

import asyncio
import threading
from collections.abc import Callable
from urllib.parse import quote

import msgspec
from celery import Celery, Task, bootsteps
from celery.worker.consumer import Consumer
from kombu.connection import Connection
from kombu.message import Message

from splitbed.services.base.settings import Settings
from splitbed.services.transport.jobs import INFER_TASK, queue_name
from splitbed.services.transport.packets import Job
from splitbed.services.transport.store import RETRY_S


class EagerConsumer(Consumer):
    """Celery waits 2, 4, 6... seconds between attempts to reconnect, which would outlast a short outage."""

    def ensure_connected(self, conn: Connection) -> Connection:
        return conn.ensure_connection(
            interval_start=RETRY_S, interval_step=0, interval_max=RETRY_S, max_retries=None
        )


def run_at_once(task: Task, app: Celery, consumer: Consumer) -> Callable[..., None]:
    """A Celery execution strategy. The default one spends time on results, retries and signals."""

    def handle(message: Message, *_: object) -> None:
        arguments, _keywords, _canvas = message.payload
        task.run(*arguments)
        message.ack()

    return handle


def celery_app(host: str, port: int, password: str, **transport_options: float) -> Celery:
    """Takes only JSON, keeps no results and redelivers nothing."""
    app = Celery("splitbed", broker=f"redis://:{quote(password, safe='')}@{host}:{port}", fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        worker_enable_remote_control=False,
        worker_consumer=f"{__name__}:EagerConsumer",
        broker_connection_retry_on_startup=True,
        broker_transport_options={"ack_emulation": False, "priority_steps": [0], "max_retries": 0}
        | transport_options,
    )
    return app


def _app(settings: Settings) -> Celery:
    app = celery_app(
        settings.redis_host,
        settings.redis_port,
        settings.redis_password,
        socket_timeout=2,
        socket_connect_timeout=1,
        health_check_interval=2,
    )
    app.conf.update(worker_prefetch_multiplier=0, worker_disable_rate_limits=True)
    return app


class JobConsumer:
    """A solo worker on a thread. Its task only hands the job to the unit's loop, where the callbacks run.

    Waiting in the task for the job's tensor would hold up the jobs behind it.

    Args:
        on_connected: Called for each connection to Redis. A job may have been lost with the one before it.
    """

    def __init__(
        self,
        settings: Settings,
        on_job: Callable[[Job], None],
        on_connected: Callable[[], None],
        on_end: Callable[[], None],
    ) -> None:
        app, self._on_connected, self._on_end = _app(settings), on_connected, on_end

        def hand_over(jobs: list[Job]) -> None:
            for job in jobs:
                on_job(job)

        @app.task(name=INFER_TASK, typing=False, Strategy=f"{__name__}:run_at_once")
        def infer(*jobs: list[object]) -> None:
            self._loop.call_soon_threadsafe(hand_over, msgspec.convert(jobs, list[Job]))

        class ReportConnection(bootsteps.StartStopStep):
            requires = ("celery.worker.consumer.tasks:Tasks",)

            def start(step, consumer: Consumer) -> None:
                self._loop.call_soon_threadsafe(self._connected)

        app.steps["consumer"].add(ReportConnection)
        self._worker = app.WorkController(
            hostname=settings.node,
            pool_cls="solo",
            concurrency=1,
            queues=[queue_name(settings.node)],
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )

    async def start(self) -> None:
        """Returns once it listens."""
        self._loop, self._listening = asyncio.get_running_loop(), asyncio.Event()
        threading.Thread(target=self._run, daemon=True).start()
        await self._listening.wait()

    def _connected(self) -> None:
        self._listening.set()
        self._on_connected()

    def _run(self) -> None:
        try:
            self._worker.start()
        finally:
            self._loop.call_soon_threadsafe(self._on_end)
