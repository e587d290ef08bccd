"""Tests an app before a run depends on it, and a run against its app afterwards."""

import base64
import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from splitbed.apps.api import AppTask
from splitbed.apps.calls import Outcome
from splitbed.apps.pages import Pages
from splitbed.apps.trials import Bench
from splitbed.errors import InputError
from splitbed.profiles import AppSource, app_source, first_ues, trial_tasks
from splitbed.results.loading import Run
from splitbed.results.records import MOST_RECORDED_OUTPUT_BYTES
from splitbed.runtimes.app_image import image_source
from splitbed.scenario.model import Scenario
from splitbed.world.profile import Profile
from splitbed.world.values import unpack

_CHECKED_TASKS, _MOVE_EVERY = 40, 5


def source_of(scenario: Scenario) -> AppSource:
    if source := app_source(scenario, image_source(scenario.service)):
        return source
    if scenario.service.image:
        raise InputError(
            f"{scenario.service.image} cannot be run here; start Docker, and build or load the image"
        )
    raise InputError(f"{scenario.name} has no app; name one as file.py:Class, or set service.app")


def check_app(scenario: Scenario, profile: Profile, source: AppSource) -> list[str]:
    """No task may fail, and a UE's results must not depend on which instance handles them."""
    for name, tasks_of in trial_tasks(scenario, list(profile.workloads)).items():
        ues, expected = first_ues(scenario, name), []
        for task, outcome in _play(scenario, source, tasks_of, ues, instances=1):
            if outcome.reason:
                return [f"task {task.id} failed: {outcome.detail}\nIts output was {task.output!r:.300}"]
            expected.append(outcome.result)
        for result, (task, outcome) in zip(expected, _play(scenario, source, tasks_of, ues, 2), strict=True):
            if outcome.reason or outcome.result != result:
                return [
                    f"task {task.id} gave {result:.200} while its UE stayed, but "
                    f"{outcome.detail or outcome.result:.200} when it moved. Keep all that a UE needs in its "
                    "state, and use no clock or unseeded random numbers"
                ]
    return []


def _play(
    scenario: Scenario,
    source: AppSource,
    tasks_of: Callable[[int], Iterator[AppTask]],
    ues: list[int],
    instances: int,
) -> Iterator[tuple[AppTask, Outcome]]:
    with ExitStack() as stack:
        benches = [_bench(stack, scenario, source) for _ in range(instances)]
        states = {ue: benches[0].start(ue) for ue in ues}
        for turn in itertools.islice(zip(*map(tasks_of, ues), strict=False), _CHECKED_TASKS):
            for task in turn:
                yield task, benches[task.number // _MOVE_EVERY % instances].handle(states[task.ue], task)


def _bench(stack: ExitStack, scenario: Scenario, source: AppSource) -> Bench:
    app = stack.enter_context(source.open())
    return stack.enter_context(Bench(app, scenario.service.app_timeout_ms / 1e3))


def replay(run: Run, source: AppSource) -> list[str]:
    """Feed one instance the run's outputs in their recorded order. Returns how its results differ."""
    if run.effects.empty:
        raise InputError(f"{run.path} has no effects to replay; the twin runs no app, so give a live run")
    if (run.effects.packed_task == "").any():
        raise InputError(
            f"{run.path} has outputs over {MOST_RECORDED_OUTPUT_BYTES:,} bytes, which are not kept"
        )
    problems, states = [], dict[int, Pages]()
    with ExitStack() as stack:
        bench = _bench(stack, run.scenario, source)
        for row in run.effects.sort_values(["ue", "seq"]).to_dict("records"):
            ue, number = row["ue"], int(row["task_id"].partition("-")[2])
            if ue not in states:
                states = {ue: bench.start(ue)}
            submitted_s, workload, name, output = unpack(base64.b64decode(row["packed_task"]))
            task = AppTask(ue, number, submitted_s, workload, name, unpack(output))
            outcome = bench.handle(states[ue], task)
            if outcome.reason or outcome.result != row["result"]:
                now = outcome.detail or outcome.result
                problems.append(f"task {task.id} gave {row['result']:.200}, and now {now:.200}")
    return problems
