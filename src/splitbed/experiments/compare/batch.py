"""Gives each run a process of its own, so that an agent that crashes, even in C, takes only that run down.

The caller starts this module as a program, which does the imports once and forks each run.
Multiprocessing straight from the caller would run an unguarded user's script again in every child.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import cast

import msgspec

from splitbed.errors import InputError, RunError
from splitbed.runtimes.driver.launch import run_scenario
from splitbed.runtimes.prepare import Prepared
from splitbed.scenario.model import Scenario
from splitbed.scenario.workload import SyntheticTasks
from splitbed.world.profile import Profile
from splitbed.world.synthetic import synthetic_profile

_TWIN_GRACE_S = 3


class Job(msgspec.Struct):
    scenario: str
    profile: str
    seed: int
    runtime: str
    context: str | None
    out: str

    @property
    def log(self) -> Path:
        return Path(self.out + ".log")


class Ending(msgspec.Struct):
    out: str
    exit_code: int


def run_jobs(jobs: Sequence[Job], at_once: int, lock_fd: int, on_ending: Callable[[Ending], None]) -> None:
    """Returns, or raises KeyboardInterrupt, only when every run that began has ended."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(at_once)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=[lock_fd],
        # Its own group, so that Ctrl-C reaches each run once, and not again while it cleans up.
        process_group=0,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    ) as batch:
        assert batch.stdin is not None and batch.stdout is not None
        try:
            batch.stdin.write(msgspec.json.encode(jobs) + b"\n")
            batch.stdin.flush()
            for line in batch.stdout:
                on_ending(msgspec.json.decode(line, type=Ending))
        finally:
            batch.stdin.close()
            batch.wait()
    if batch.returncode:
        raise RunError(f"the process that starts the runs ended with code {batch.returncode}")


def _run(job: Job) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with job.log.open("wb") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    scenario = Scenario.model_validate_json(job.scenario).model_copy(update={"seed": job.seed})
    prepared = Prepared(scenario, Profile.from_json(job.profile))
    try:
        run_scenario(
            prepared, job.runtime, Path(job.out), context=job.context, report=False, monitoring=False
        )
    except (InputError, RunError) as error:
        print(str(error).replace("\n", "; "), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _serve(at_once: int) -> None:
    jobs = deque(msgspec.json.decode(sys.stdin.buffer.readline(), type=list[Job]))
    in_twin = jobs[0].runtime == "twin"
    if in_twin:
        _warm_twin()
    forks = multiprocessing.get_context("fork")
    running: dict[int, tuple[BaseProcess, Job]] = {}
    try:
        while jobs or running:
            while jobs and len(running) < at_once:
                job = jobs.popleft()
                process = forks.Process(target=_run, args=(job,))
                process.start()
                running[process.sentinel] = (process, job)
            # Standard input closes when the caller stops, even if it is killed.
            ready = wait([sys.stdin.fileno(), *running])
            if sys.stdin.fileno() in ready:
                return
            for sentinel in running.keys() & ready:
                ended, job = running.pop(sentinel)
                ended.join()
                print(msgspec.json.encode(Ending(job.out, ended.exitcode or 0)).decode(), flush=True)
    finally:
        _interrupt(in_twin)


def _interrupt(in_twin: bool) -> None:
    """Interrupted runs save their results and remove their containers. Python waits for them at exit."""
    children = multiprocessing.active_children()
    for child in children:
        os.kill(cast(int, child.pid), signal.SIGINT)
    if in_twin:
        # The twin stops between two frames, which an agent that hangs would never let it reach.
        deadline_s = time.monotonic() + _TWIN_GRACE_S
        for child in children:
            child.join(max(deadline_s - time.monotonic(), 0))
            child.kill()


def _warm_twin() -> None:
    """Load or compile the twin's kernel once, so that every fork inherits it."""
    from splitbed.twin.run import simulate

    tasks = SyntheticTasks()
    scenario = Scenario.model_validate(
        {
            "duration_s": 2,
            "workload": {"synthetic": tasks},
            "nodes": [{"name": "edge", "role": "edge"}],
            "ues": [{"position_m": [1, 0]}],
        }
    )
    simulate(scenario, synthetic_profile(tasks))


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
