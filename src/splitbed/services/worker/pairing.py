"""Pairs each job from Celery with its tensor from the network. Either may come first."""

from collections.abc import Callable
from typing import Any

from splitbed.services.transport.bus import MOST_WAITING_JOBS
from splitbed.services.transport.packets import Job, Tensor


def _add(halves: dict[Any, Any], key: object, half: object, most: int) -> list[Any]:
    """Returns the oldest half if that had to make room."""
    halves[key] = half
    return [halves.pop(next(iter(halves)))] if len(halves) > most else []


class Pairing:
    """Halves whose partner was lost are pushed out by newer ones, so memory stays bounded."""

    def __init__(
        self,
        most_tensors: int,
        on_pair: Callable[[Job, Tensor, memoryview], None],
        on_overflow: Callable[[Tensor], None],
    ) -> None:
        self._most_tensors = most_tensors
        # Jobs are small, and a slow link can hold back the tensors of very many.
        self._most_jobs = max(most_tensors, MOST_WAITING_JOBS)
        self._on_pair, self._on_overflow = on_pair, on_overflow
        self._jobs: dict[tuple[str, int, int], Job] = {}
        self._tensors: dict[tuple[str, int], tuple[Tensor, memoryview]] = {}
        """By task and cut, so that a copy takes the place of the attempt before it."""

    def add_job(self, job: Job) -> None:
        waiting = self._tensors.get((job.task_id, job.cut))
        if waiting and waiting[0].attempt == job.attempt:
            self._on_pair(job, *self._tensors.pop((job.task_id, job.cut)))
        else:
            _add(self._jobs, (job.task_id, job.cut, job.attempt), job, self._most_jobs)

    def add_tensor(self, header: Tensor, tensor: memoryview) -> bool:
        """Whether its job was here already."""
        key = header.task_id, header.cut
        if (job := self._jobs.pop((*key, header.attempt), None)) is not None:
            self._tensors.pop(key, None)
            self._on_pair(job, header, tensor)
        elif key not in self._tensors or self._tensors[key][0].attempt < header.attempt:
            for pushed_out, _ in _add(self._tensors, key, (header, tensor), self._most_tensors):
                self._on_overflow(pushed_out)
        return job is not None
