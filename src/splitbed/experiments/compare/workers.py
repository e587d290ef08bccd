"""Where a sweep's jobs are done: in processes on this host, or in the pods of a Kubernetes Job."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from splitbed.experiments.compare.batch import batch
from splitbed.experiments.compare.jobs import AnyJob, Ending
from splitbed.runtimes.driver.interrupts import Interrupts
from splitbed.runtimes.driver.machine import usable_cores


@dataclass(frozen=True)
class Workers:
    """Celery and Kubernetes are imported only for pods."""

    jobs: int | None = None
    """Processes at once. Default: one for each core that this process may use."""
    pods: int | None = None
    context: str | None = None

    def problems(self) -> list[str]:
        if self.jobs is not None and self.jobs < 1:
            return [f"--jobs is {self.jobs}; give at least 1"]
        if self.pods is None:
            return ["--context names a Kubernetes cluster, so it needs --pods"] if self.context else []
        if self.jobs is not None:
            return ["give --jobs or --pods, not both: each pod does one job at a time"]
        from splitbed.runtimes.kubernetes.sweep import sweep_problems

        return sweep_problems(self.pods, self.context)

    def run(self, jobs: Sequence[AnyJob], lock_fd: int, on_ending: Callable[[Ending], None]) -> None:
        """Leaves no process and no pod, even on KeyboardInterrupt."""
        if jobs and self.pods:
            self._run_in_pods(jobs, min(self.pods, len(jobs)), on_ending)
        elif jobs:
            with batch(self.jobs or usable_cores(), [lock_fd]) as run:
                for ending in run(jobs):
                    on_ending(ending)

    def _run_in_pods(self, jobs: Sequence[AnyJob], pods: int, on_ending: Callable[[Ending], None]) -> None:
        from splitbed.experiments.compare.dispatch import Dispatch
        from splitbed.runtimes.kubernetes.sweep import SweepRelease

        dispatch, interrupts = Dispatch(jobs), Interrupts()
        with interrupts.from_signals(), contextlib.ExitStack() as undo:
            release = SweepRelease(pods, self.context, undo)

            def check() -> None:
                if interrupts:
                    raise KeyboardInterrupt
                release.check()

            for ending in dispatch.run(release.queue, pods, check):
                on_ending(ending)
