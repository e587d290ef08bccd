"""Tells a needless copy of a task from one whose earlier attempt may be lost."""

import math
from dataclasses import dataclass, field

from splitbed.control.network import Conditions
from splitbed.control.retries import lost_beyond_worker
from splitbed.services.transport.packets import Job, Trip


@dataclass(slots=True)
class Visit:
    """One task's stay at this worker."""

    job: Job
    trip: Trip
    arrived_s: float
    present: bool = True
    copied: bool = False
    """A copy has come meanwhile, so a job that was sent ahead may be lost."""
    sent_on_s: float = math.inf
    next_workers: set[str] = field(default_factory=set)


def _key(job: Job) -> tuple[str, int, bool]:
    return job.task_id, job.cut, job.plan is None


class Copies:
    """A task's first worker remembers it while a copy can follow, and the others while they have it."""

    def __init__(self, node: str, conditions: Conditions, give_up_s: float) -> None:
        self._node, self._conditions, self._give_up_s = node, conditions, give_up_s
        self._visits: dict[tuple[str, int, bool], Visit] = {}

    def absorb(self, job: Job, trip: Trip) -> bool:
        """Whether an earlier attempt will bring this one's result."""
        if (visit := self._visits.get(_key(job))) is None:
            return False
        earlier = visit.trip
        if visit.present:
            earlier.service, earlier.epoch, earlier.cell = trip.service, trip.epoch, trip.cell
            visit.copied = True
            return True
        return (earlier.epoch, earlier.cell) == (trip.epoch, trip.cell) and not lost_beyond_worker(
            trip.losses, visit.sent_on_s, self._node, visit.next_workers, self._conditions
        )

    def enter(self, job: Job, trip: Trip, now_s: float) -> Visit:
        visits, visit = self._visits, Visit(job, trip, now_s)
        while visits and visits[oldest := next(iter(visits))].arrived_s < now_s - self._give_up_s:
            del visits[oldest]
        if earlier := visits.pop(_key(job), None):
            # A later worker may absorb this attempt, and go on with the earlier one's plan.
            visit.next_workers = earlier.next_workers
        visits[_key(job)] = visit
        return visit

    def leave(self, visit: Visit) -> None:
        visit.present = False
        if visit.job.plan is not None:
            self._visits.pop(_key(visit.job), None)
