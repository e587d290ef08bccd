"""Migrates the real units under overlapping faults until enough migrations have passed the history checker.

Its arguments are the number of migrations and, if not 0, the first seed. `make soak` runs it.
Every fourth run has the example's tracker as its app, whose results must be those of one process.
"""

import sys
import time
import warnings
from collections import Counter
from random import Random

import chaos
from virtual import tracking
from virtual.testbed import VirtualTestbed

from splitbed.errors import InputError
from splitbed.results.history import check_history
from splitbed.scenario.model import Scenario
from splitbed.services.controller import commands
from splitbed.services.status import MoveRequest

UES = 12
_MOST_REQUESTS = 4


def soak(seed, duration_s=40, tracker=False):
    """One run, in which a user keeps moving UEs at random, beside the moves of the agent."""
    settings = chaos.scenario(
        seed, duration_s, faults=int(duration_s // 4), phase_faults=int(duration_s // 8)
    )
    settings["ues"][0]["count"] = UES - 1
    # Tasks wait for as long as it takes, so one that fails was lost and never sent again.
    settings["workload"] |= {"rate_hz": 1.5, "give_up_s": 100}
    settings["service"] |= {"state_mb": 0.3, "rewrite_kb": 4, "warm_pool": 2}
    detector = {}
    if tracker:
        # Some tasks are computed whole by their UEs.
        settings["service"]["app"], settings["agents"]["partition"] = tracking.TRACKER, "random"
        settings["workload"]["order"] = "in_order"
        detector = {"model": tracking.detect, "images": tracking.FRAMES}
    scenario, random = Scenario.model_validate(settings), Random(seed)

    async def move(driver):
        ues = random.sample(range(UES), random.choice([1, 1, 1, 2, 3]))
        target, strategy = random.choice(scenario.edges).name, random.choice(["live", "live", "cold"])
        try:
            await commands.move(driver, MoveRequest(target, ues=ues, strategy=strategy))
        except InputError:
            return  # They are there already, or the run is ending.

    def keep_moving(controller):
        for _ in range(_MOST_REQUESTS - len(controller.driver.plane.state.requests)):
            controller.spawn(move(controller.driver))

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "coroutine .* was never awaited")
        testbed = VirtualTestbed(scenario, chaos.PROFILE, seed, random.choice([0, 0.2]), **detector)
        return testbed.run(keep_moving)


def problems_of(run):
    failed = run.tasks[run.tasks.status == "failed"]
    problems = check_history(run) + [
        f"task {task.task_id} failed: {task.reason}" for task in failed.itertuples()
    ]
    return problems or (list(tracking.differences(run)) if run.scenario.service.app else [])


def main(wanted, first_seed=0):
    started_s, counts = time.monotonic(), Counter()
    while counts["migrations completed"] < wanted:
        seed = first_seed + counts["runs"]
        run = soak(seed, tracker=seed % 4 == 3)
        counts.update(runs=1, tasks=len(run.tasks), faults=int((run.events.kind == "fault").sum()))
        counts.update(f"migrations {status}" for status in run.migrations.status)
        counts["of the tracker"] += int((run.migrations.status == "completed").sum()) * (seed % 4 == 3)
        if problems := problems_of(run):
            counts["runs that failed"] += 1
            print(f"seed {seed}: {len(problems)} problems, such as {problems[:3]}", flush=True)
    print(f"{dict(counts)} in {time.monotonic() - started_s:.0f} s")
    return counts["runs that failed"]


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])) > 0)
