"""Jobs travel to workers as Celery tasks, each worker having its own queue. Their tensors go over TCP.

UEs own deadlines and retries and services drop duplicates, so Celery keeps no results and redelivers nothing.
"""

import msgspec

from splitbed.services.transport.bus import Bus
from splitbed.services.transport.packets import Job

INFER_TASK = "splitbed.infer"


def queue_name(node: str) -> str:
    return f"jobs-{node}"


def send_job(bus: Bus, node: str, job: Job) -> None:
    """Queue a task in version 2 of Celery's message protocol.

    Celery's own producer blocks, so it would need a thread, and every service would have to import it.
    """
    key = f"{job.task_id}/{job.attempt}/{job.cut}"
    message = {
        "body": msgspec.json.encode([[job], {}, None]).decode(),
        "content-type": "application/json",
        "content-encoding": "utf-8",
        "headers": {"task": INFER_TASK, "id": key},
        "properties": {"delivery_tag": key, "delivery_info": {}},
    }
    bus.push(queue_name(node), msgspec.json.encode(message))
