"""Pairs each job from Celery with its tensor from the network. Either may come first."""

from collections.abc import Callable

from splitbed.services.transport.packets import Job, Tensor


class Pairing:
    """Halves whose partner was lost are pushed out by newer ones, so memory stays bounded."""

    def __init__(self, most_tensors: int, on_pair: Callable[[Job, memoryview], None]) -> None:
        self._most_tensors = most_tensors
        # Jobs are small, and a slow link can hold back the tensors of very many.
        self._most_jobs = max(most_tensors, 65_536)
        self._on_pair = on_pair
        self._jobs: dict[str, Job] = {}
        self._tensors: dict[str, tuple[Tensor, memoryview]] = {}

    def add_job(self, job: Job) -> None:
        if (arrived := self._tensors.pop(job.key, None)) is not None:
            self._pair(job, *arrived)
            return
        self._jobs[job.key] = job
        if len(self._jobs) > self._most_jobs:
            del self._jobs[next(iter(self._jobs))]

    def add_tensor(self, header: Tensor, tensor: memoryview) -> None:
        if (job := self._jobs.pop(header.key, None)) is not None:
            self._pair(job, header, tensor)
            return
        self._tensors[header.key] = header, tensor
        if len(self._tensors) > self._most_tensors:
            del self._tensors[next(iter(self._tensors))]

    def _pair(self, job: Job, header: Tensor, tensor: memoryview) -> None:
        job.marks, job.late_s = header.marks, header.late_s
        self._on_pair(job, tensor)
