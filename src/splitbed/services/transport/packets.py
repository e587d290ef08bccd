"""What crosses the shaped links, and the job that Celery carries beside each tensor."""

import msgspec
from msgspec import Struct

WORKER = "worker"
RADIO = "radio"
"""The endpoint of the UE emulator on each edge node."""


class Owner(Struct, frozen=True, array_like=True):
    """The one service that may write a UE's state. Each change of owner raises the epoch."""

    service: str
    node: str
    epoch: int

    @property
    def address(self) -> str:
        return f"{self.node}/{self.service}"


class Plan(Struct, frozen=True, array_like=True):
    """One task's part of an offload decision."""

    second_cut: int
    node: str
    share: float = 1.0
    cloud: str = ""
    cloud_share: float = 1.0


class Job(Struct, array_like=True):
    """One attempt at a task, with its history so far."""

    task_id: str
    ue: int
    attempt: int
    cell: str
    cut: int
    """Where the tensor that travels with it was cut."""
    marks: list[tuple[str, float]]
    """Each stage passed, with the scenario time of its end."""
    late_s: float = 0.0
    """Delay that came from the host being too slow rather than from the scenario."""
    service: str = ""
    """The address that the result returns to."""
    plan: Plan | None = None

    @property
    def key(self) -> str:
        """Pairs this job with its tensor at a worker."""
        return f"{self.task_id}/{self.attempt}/{self.cut}"


class _Packet(Struct, tag=True, array_like=True):
    pass


class Task(_Packet):
    """From a cell to the UE's service, with the tensor."""

    job: Job


class Tensor(_Packet):
    """To a worker, with the tensor for a job that Celery brings."""

    key: str
    marks: list[tuple[str, float]]
    """The job's, with `late_s`. They come this way since a job may be sent before its tensor is computed."""
    late_s: float

    @classmethod
    def of(cls, job: Job) -> "Tensor":
        return cls(job.key, job.marks, job.late_s)


class Result(_Packet):
    """From a worker to the service, which records it and passes it to the cell."""

    job: Job
    prediction: int | None
    reason: str = ""
    recorded_by: Owner | None = None
    seq: int | None = None


class Piece(_Packet):
    """Part of a UE's state on its way to a migration's target. The payload is context, from `offset`."""

    migration: str
    source: str
    number: int
    ue: int
    context_bytes: int
    offset: int
    results: list[tuple[str, int, Owner]]


class PieceReceived(_Packet):
    migration: str
    number: int


class Hold(_Packet):
    """From a migration's source to the cell: send nothing more for these UEs."""

    migration: str
    source: str
    ues: list[int]


class Held(_Packet):
    migration: str
    unanswered: list[str]
    """Tasks already sent. The source stays until each has passed through it."""


class Handover(_Packet):
    """From the source, after its last piece: take over these UEs."""

    migration: str
    source: str
    cell: str
    pieces: int
    owners: dict[int, Owner]


class Resume(_Packet):
    """To the cell and to the source: these UEs are served again, by these owners."""

    migration: str
    owners: dict[int, Owner]


Packet = Task | Tensor | Result | Piece | PieceReceived | Hold | Held | Handover | Resume
encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Packet).decode
