"""The Celery worker that brings jobs to a node."""

import threading
from collections.abc import Callable
from urllib.parse import quote

import msgspec
from celery import Celery, Task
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


def _app(settings: Settings) -> Celery:
    password = quote(settings.redis_password, safe="")
    app = Celery(
        "splitbed", broker=f"redis://:{password}@{settings.redis_host}:{settings.redis_port}", fixups=[]
    )
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        worker_prefetch_multiplier=0,
        worker_enable_remote_control=False,
        worker_disable_rate_limits=True,
        worker_consumer=f"{__name__}:EagerConsumer",
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "ack_emulation": False,
            "priority_steps": [0],
            "socket_timeout": 2,
            "socket_connect_timeout": 1,
            "health_check_interval": 2,
            "max_retries": 0,
        },
    )
    return app


def consume(
    settings: Settings, on_job: Callable[[Job], object], on_end: Callable[[], object]
) -> threading.Event:
    """Run a solo worker on a thread, and return an event that is set once it listens.

    The task only hands its job over. Waiting there for the tensor would hold up the jobs behind it.
    """
    app, node = _app(settings), settings.node

    @app.task(name=INFER_TASK, typing=False, Strategy=f"{__name__}:run_at_once")
    def infer(job: list[object]) -> None:
        on_job(msgspec.convert(job, Job))

    listening = threading.Event()
    worker = app.WorkController(
        hostname=node,
        pool_cls="solo",
        concurrency=1,
        queues=[queue_name(node)],
        ready_callback=lambda _: listening.set(),
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )

    def run() -> None:
        try:
            worker.start()
        finally:
            on_end()

    threading.Thread(target=run, daemon=True).start()
    return listening
