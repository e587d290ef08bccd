"""Gives each job a process of its own, so that an agent that crashes, even in C, takes only that job down.

The caller starts this module as a program, which does the imports once and forks each job.
Multiprocessing straight from the caller would run an unguarded user's script again in every child.
"""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import cast

import msgspec

from splitbed.errors import RunError
from splitbed.experiments.compare.jobs import AnyJob, Ending

_GRACE_S = 3

RunJobs = Callable[[Sequence[AnyJob]], Iterator[Ending]]
"""Gives their endings as they come. Take them all before calling it again."""


@contextlib.contextmanager
def batch(at_once: int, lock_fds: Sequence[int] = ()) -> Iterator[RunJobs]:
    """Is left, even on KeyboardInterrupt, only when every job that began has ended."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(at_once)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=lock_fds,
        # Its own group, so that Ctrl-C reaches each job once, and not again while it cleans up.
        process_group=0,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    ) as server:
        orders, endings = server.stdin, server.stdout
        assert orders is not None and endings is not None

        def run(jobs: Sequence[AnyJob]) -> Iterator[Ending]:
            with contextlib.suppress(BrokenPipeError):
                orders.write(msgspec.json.encode(jobs) + b"\n")
                orders.flush()
            for _ in jobs:
                if not (line := endings.readline()):
                    raise RunError(f"the process that starts the runs ended with code {server.wait()}")
                yield msgspec.json.decode(line, type=Ending)

        try:
            yield run
        finally:
            with contextlib.suppress(BrokenPipeError):
                orders.close()
            server.wait()


def _run(job: AnyJob) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with job.log.open("wb") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    job.run_and_exit()


def _serve(at_once: int) -> None:
    jobs: deque[AnyJob] = deque()
    forks, first = multiprocessing.get_context("fork"), None
    running: dict[int, tuple[BaseProcess, AnyJob]] = {}
    try:
        while True:
            while jobs and len(running) < at_once:
                job = jobs.popleft()
                process = forks.Process(target=_run, args=(job,))
                process.start()
                running[process.sentinel] = (process, job)
            ready = wait([sys.stdin.fileno(), *running])
            if sys.stdin.fileno() in ready:
                # Standard input closes when the caller stops, even if it is killed.
                if not (line := sys.stdin.buffer.readline()):
                    return
                jobs += msgspec.json.decode(line, type=list[AnyJob])
                if first is None:
                    first = jobs[0]
                    first.warm_up()
            for sentinel in running.keys() & ready:
                ended, job = running.pop(sentinel)
                ended.join()
                print(msgspec.json.encode(Ending(job.out, ended.exitcode or 0)).decode(), flush=True)
    finally:
        _interrupt(are_live=first is not None and first.is_live)


def _interrupt(are_live: bool) -> None:
    """Interrupted jobs save their results and remove their containers. Python waits for them at exit."""
    children = multiprocessing.active_children()
    for child in children:
        os.kill(cast(int, child.pid), signal.SIGINT)
    if not are_live:
        # The twin stops between two frames, which an agent that hangs would never let it reach.
        deadline_s = time.monotonic() + _GRACE_S
        for child in children:
            child.join(max(deadline_s - time.monotonic(), 0))
            child.kill()


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
