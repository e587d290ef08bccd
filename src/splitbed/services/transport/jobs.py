"""Jobs travel to workers as Celery tasks, each worker having its own queue. Their tensors go over TCP.

UEs own deadlines and retries and services drop duplicates, so Celery keeps no results and redelivers nothing.
"""

import msgspec

from splitbed.services.transport.bus import Bus
from splitbed.services.transport.gathering import Gathering
from splitbed.services.transport.packets import Job

INFER_TASK = "splitbed.infer"


def queue_name(node: str) -> str:
    return f"jobs-{node}"


class JobSender:
    """Writes version 2 of Celery's message protocol. Jobs that are ready together share a message.

    Celery's own producer blocks, so it would need a thread, and every service would have to import it.
    """

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._gathered: Gathering[tuple[str, Job]] = Gathering(self._push)

    def send(self, node: str, job: Job) -> None:
        self._gathered.add((node, job))

    def flush(self) -> None:
        self._gathered.flush()

    def _push(self, gathered: list[tuple[str, Job]]) -> None:
        for node in dict.fromkeys(node for node, _ in gathered):
            jobs = [job for other, job in gathered if other == node]
            key = f"{jobs[0].task_id}/{jobs[0].attempt}/{jobs[0].cut}"
            message = {
                "body": msgspec.json.encode([jobs, {}, None]).decode(),
                "content-type": "application/json",
                "content-encoding": "utf-8",
                "headers": {"task": INFER_TASK, "id": key},
                "properties": {"delivery_tag": key, "delivery_info": {}},
            }
            self._bus.push(queue_name(node), msgspec.json.encode(message))
