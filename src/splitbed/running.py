"""The functions of the Python API that run scenarios and read their results.

They import what they need when called, so that `from splitbed import *` is quick and works in a container.
"""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from splitbed.errors import InputError

if TYPE_CHECKING:
    from splitbed.agents.loading import AnyAgent
    from splitbed.results.loading import Run
    from splitbed.runtimes.background import RunningTestbed
    from splitbed.runtimes.driver.controls import Controls
    from splitbed.runtimes.prepare import Prepared
    from splitbed.scenario.load import Source
    from splitbed.twin.overheads import Overheads

Agent: TypeAlias = "str | Path | type[AnyAgent]"


def run(
    scenario: "Source",
    *,
    runtime: str = "local",
    agents: Mapping[str, Agent] | None = None,
    overrides: Mapping[str, Any] | None = None,
    seed: int | None = None,
    duration_s: float | None = None,
    out: str | Path | None = None,
    report: bool = True,
    save: bool = True,
    context: str | None = None,
    overheads: "Overheads | None" = None,
) -> "Run":
    """Run a scenario to its end, and return its results. A run that is not valid also warns.

    Args:
        scenario: A built-in name, a file, a dict with a file's keys, or a `Scenario`.
        runtime: local, docker, k8s or twin.
        agents: By slot, or for `all` three, a name or `file.py:Class`. The twin also takes a class.
        overrides: Values by dotted key, as in `{"workload.rate_hz": 2}`.
        seed: Replaces the scenario's.
        duration_s: Replaces the scenario's.
        out: A new or empty folder for the results. Default: a new one under runs/.
        report: Also write report.html.
        save: False keeps the twin's results in memory only.
        context: The Kubernetes context.
        overheads: What the twin takes the live framework to cost.

    Raises:
        InputError: Before anything starts, with every problem of the input.
        RunError: If the run cannot go on. The results so far are saved, as they are on Ctrl-C.
    """
    from splitbed.results.folder import check_out
    from splitbed.runtimes.driver.launch import run_scenario
    from splitbed.twin.overheads import DEFAULT_OVERHEADS

    folder = _folder(out)
    problems = check_out(folder) if save else []
    if runtime != "twin" and overheads is not None:
        problems.append('overheads describe the twin, so they need runtime="twin"')
    if not save and (runtime != "twin" or out is not None):
        problems.append('save=False needs runtime="twin", and takes no out')
    changes = _changes(agents, overrides, seed=seed, duration_s=duration_s)
    prepared = _prepare(scenario, changes, runtime, context, problems)
    overheads = overheads or DEFAULT_OVERHEADS
    if save:
        ended = load_run(
            run_scenario(prepared, runtime, folder, context=context, report=report, overheads=overheads)
        )
    else:
        from splitbed.twin.run import simulate

        ended = simulate(
            prepared.scenario, prepared.profile, overheads, prepared.agent_classes, decisions=True
        )
    if runtime == "twin" and ended.summary.interrupted:
        raise KeyboardInterrupt(f"the results so far are in {ended.path}")
    _warn(ended, stacklevel=3)
    return ended


@contextlib.contextmanager
def start(
    scenario: "Source",
    *,
    runtime: str = "local",
    agents: Mapping[str, Agent] | None = None,
    overrides: Mapping[str, Any] | None = None,
    seed: int | None = None,
    duration_s: float | None = None,
    out: str | Path | None = None,
    report: bool = True,
    context: str | None = None,
) -> Iterator["RunningTestbed"]:
    """A live testbed to steer, for a `with` block. The arguments are those of `run`.

    The block is entered once tasks are arriving. They go on until it is left, or for `duration_s` if that is
    given. Leaving lets the tasks under way end and saves the results. An exception interrupts the run.
    """
    from splitbed.results.folder import check_out
    from splitbed.runtimes.background import running_testbed

    folder = _folder(out)
    problems = check_out(folder)
    if runtime == "twin":
        problems.append("the twin cannot be steered while it runs; use splitbed.run, or a live runtime")
    changes = _changes(agents, overrides, seed=seed, duration_s=duration_s)
    prepared = _prepare(scenario, changes, runtime, context, problems)
    with running_testbed(
        prepared, runtime, folder, context=context, report=report, monitoring=True, endless=duration_s is None
    ) as testbed:
        yield testbed
        _warn(testbed.finish(), stacklevel=4)


def connect(testbed: str | None = None) -> "Controls":
    """Steer a testbed that `splitbed up` started, or the one at SPLITBED_URL. Of several, give an id."""
    from splitbed.runtimes.driver import directory
    from splitbed.runtimes.driver.controls import Controls

    client, listing = directory.connect(testbed)
    return Controls(client, listing.addresses if listing else {})


def load_run(path: str | Path) -> "Run":
    """Open a run's folder."""
    from splitbed.results import loading

    return loading.load_run(path)


def _folder(out: str | Path | None) -> Path | None:
    return None if out is None else Path(out).expanduser()


def _changes(
    agents: Mapping[str, Agent] | None, overrides: Mapping[str, Any] | None, **given: float | None
) -> dict[str, Any]:
    agents, overrides = agents or {}, overrides or {}
    if not (isinstance(agents, Mapping) and isinstance(overrides, Mapping)):
        raise InputError('agents and overrides are dicts, as in agents={"offload": "cloud"}')
    chosen = {f"agents.{slot}": agent for slot, agent in agents.items()}
    return {**overrides, **chosen, **{key: value for key, value in given.items() if value is not None}}


def _prepare(
    scenario: "Source", changes: Mapping[str, Any], runtime: str, context: str | None, problems: list[str]
) -> "Prepared":
    from splitbed.runtimes.driver.launch import runtime_problems
    from splitbed.runtimes.driver.testbed import Options
    from splitbed.runtimes.prepare import prepare

    return prepare(scenario, changes, runtime_problems(runtime, Options(context)) + problems)


def _warn(ended: "Run", stacklevel: int) -> None:
    from splitbed.runtimes.driver.troubles import agent_troubles

    summary = ended.summary
    not_valid = [] if summary.valid else ["The run is not valid.", *summary.invalid_because]
    if sentences := not_valid + agent_troubles(summary.stretches):
        # Python shows a text once, so each run of a loop names itself.
        warnings.warn(
            f"{summary.scenario}, seed {summary.seed}: {' '.join(sentences)}", stacklevel=stacklevel
        )
