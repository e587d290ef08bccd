"""Hands jobs to Celery workers and brings their folders home. Only this process knows what is still to do."""

import shutil
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from splitbed.errors import InputError, RunError
from splitbed.experiments.compare.jobs import AnyJob, Ending
from splitbed.experiments.compare.parcel import POD_ROOT, Parcel, unpack
from splitbed.experiments.compare.pod_worker import LOG, OUT, Result
from splitbed.services.transport.sweep_queue import BrokerAway, Snapshot, SweepQueue

_POLL_S = 0.1
_AHEAD_A_WORKER = 8
_MOST_LOSSES = 5
# The time from a worker's taking a job to its lease, in leases.
_UNSEEN_LEASES = 0.3
_BROKER_AWAY_S = 600.0


class Dispatch:
    """Gathers the jobs' files at once, so that a problem with them shows before anything is started."""

    def __init__(self, jobs: Sequence[AnyJob], root: Path = POD_ROOT) -> None:
        self._jobs = {job.out: job for job in jobs}
        with tempfile.TemporaryDirectory(prefix="splitbed-") as folder:
            self._parcel = Parcel(Path(folder), root)
            self._in_pods = {job.out: job.for_pods(self._parcel) for job in jobs}
            self._files = self._parcel.packed()
        for out, job in self._in_pods.items():
            job.out = str(self._parcel.place_of(Path(out).resolve()))
        self._unsent = deque(self._jobs)
        self._sent: dict[str, float] = {}
        """When each could last have been in the queue, or was last seen running."""
        self._losses: Counter[str] = Counter()

    def run(self, queue: SweepQueue, workers: int, check: Callable[[], None]) -> Iterator[Ending]:
        """`check` is called often, and raises to end the wait."""
        answered_s = time.monotonic()
        while self._unsent or self._sent:
            check()
            try:
                yield from self._step(queue, workers)
                answered_s = time.monotonic()
            except BrokerAway as error:
                if time.monotonic() - answered_s > _BROKER_AWAY_S:
                    raise RunError(
                        f"the sweep's broker has not answered for {_BROKER_AWAY_S:g} s: {error}"
                    ) from error
            time.sleep(_POLL_S)

    def _step(self, queue: SweepQueue, workers: int) -> Iterator[Ending]:
        seen = queue.look(list(self._sent))
        for name in seen.done:
            yield self._receive(name, msgspec.msgpack.decode(queue.take_result(name), type=Result))
        if not seen.has_files:
            queue.put_files(self._files)
            for name in self._sent.keys() - seen.running:
                self._take_back(name)
        else:
            yield from self._find_losses(seen, queue.lease_s * _UNSEEN_LEASES)
        names = [
            self._unsent.popleft()
            for _ in range(min(len(self._unsent), workers * _AHEAD_A_WORKER - len(self._sent)))
        ]
        # If sending breaks off, those that did not arrive are found lost.
        self._sent |= dict.fromkeys(names, time.monotonic())
        if names:
            queue.send({name: msgspec.json.encode(self._in_pods[name]).decode() for name in names})

    def _find_losses(self, seen: Snapshot, unseen_s: float) -> Iterator[Ending]:
        now_s = time.monotonic()
        for name, seen_s in list(self._sent.items()):
            if seen.queued or name in seen.running:
                self._sent[name] = now_s
            elif now_s - seen_s > unseen_s:
                self._losses[name] += 1
                if self._losses[name] < _MOST_LOSSES:
                    self._take_back(name)
                    continue
                del self._sent[name]
                cause = f"lost with its pod {_MOST_LOSSES} times; try more memory in resources.sweep"
                self._jobs[name].log.write_text(f"{cause}\n", "utf-8")
                yield Ending(name, 1)

    def _take_back(self, name: str) -> None:
        del self._sent[name]
        self._unsent.appendleft(name)

    def _receive(self, name: str, result: Result) -> Ending:
        """The folder appears whole or not at all."""
        if result.problems:
            raise InputError(*result.problems)
        job, out = self._jobs[name], Path(name)
        with tempfile.TemporaryDirectory(prefix=".arriving-", dir=out.parent) as arrived:
            unpack(result.archive, Path(arrived))
            for file in Path(arrived).rglob("*"):
                if file.is_file() and file.suffix != ".safetensors":
                    self._parcel.name_our_files(file)
            Path(arrived, LOG).touch()
            Path(arrived, LOG).replace(job.log)
            if Path(arrived, OUT).exists():
                shutil.rmtree(out, ignore_errors=True)  # The training that it carried on from.
                Path(arrived, OUT).rename(out)
        job.on_return()
        del self._sent[name]
        return Ending(name, result.exit_code)
