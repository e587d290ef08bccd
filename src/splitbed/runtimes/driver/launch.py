"""Runs a prepared scenario on any runtime."""

from pathlib import Path

from splitbed.agents.loading import NOT_AN_AGENT
from splitbed.control.sharing import EXTERNAL, specs_of
from splitbed.errors import InputError
from splitbed.results.folder import RunFolder
from splitbed.runtimes.driver.interrupts import Interrupts
from splitbed.runtimes.driver.live import LiveRun, Progress
from splitbed.runtimes.driver.testbed import LIVE_RUNTIMES, Options, testbed_class
from splitbed.runtimes.preflight.home import state_problems
from splitbed.runtimes.prepare import Prepared
from splitbed.twin.overheads import DEFAULT_OVERHEADS, Overheads

RUNTIMES = (*LIVE_RUNTIMES, "twin")


def runtime_problems(runtime: str, options: Options) -> list[str]:
    if runtime not in RUNTIMES:
        return [f"there is no runtime {runtime!r}; choose from {', '.join(RUNTIMES)}"]
    if options.context and runtime != "k8s":
        return ["--context names a Kubernetes cluster, so it needs --runtime k8s"]
    if runtime == "twin":
        return ["the twin cannot be left running; use `splitbed run`"] if options.endless else []
    return state_problems() or testbed_class(runtime).problems(options)


def scenario_problems(prepared: Prepared, runtime: str, is_steered: bool = False) -> list[str]:
    """What keeps this runtime from a scenario that is sound in itself."""
    external = [slot for slot, spec in specs_of(prepared.scenario).items() if spec == EXTERNAL]
    if external and (runtime == "twin" or not is_steered):
        return [f"agents.{slot}: {NOT_AN_AGENT}" for slot in external]
    service = prepared.scenario.service
    if runtime != "twin":
        return _only_in_the_twin(prepared) + testbed_class(runtime).scenario_problems(prepared.scenario)
    if service.image and not any(each.app for each in prepared.profile.workloads):
        return [
            f"service.image: the twin needs the costs of {service.image}, which cannot be run here. Start "
            "Docker and build or pull the image, or set service.profile to a file that "
            "`splitbed app check --out` wrote."
        ]
    return []


def run_scenario(
    prepared: Prepared,
    runtime: str,
    out: Path | None,
    *,
    context: str | None = None,
    report: bool = True,
    progress: Progress | None = None,
    endless: bool = False,
    monitoring: bool = True,
    overheads: Overheads = DEFAULT_OVERHEADS,
    interrupts: Interrupts | None = None,
    is_steered: bool = False,
) -> Path:
    """Returns the run's folder. `interrupts` lets another thread end a live run.

    Only a run that `is_steered` by a program has anything to answer for `external` slots.
    """
    scenario, options = prepared.scenario, Options(context, endless, monitoring)
    if problems := runtime_problems(runtime, options) or scenario_problems(prepared, runtime, is_steered):
        raise InputError(*problems)
    if runtime == "twin":
        from splitbed.twin.run import run_twin  # Live runs need not wait for numba.

        return run_twin(scenario, prepared.profile, out, overheads, report, agents=prepared.agent_classes)
    folder = RunFolder.create(out, scenario, prepared.profile, runtime)
    folder.path = folder.path.absolute()  # A program that steers the run may change its directory meanwhile.
    testbed = testbed_class(runtime)(prepared, options, folder.path / "logs")
    LiveRun(testbed, runtime, folder, progress, interrupts).run(report)
    return folder.path


def _only_in_the_twin(prepared: Prepared) -> list[str]:
    problems = [
        f"agents.{slot}: the class {agent.__name__} runs only in the twin, because a live agent has a "
        f"process of its own. Save it in a file, and give 'FILE.py:{agent.__name__}'."
        for slot, agent in prepared.agent_classes.items()
    ]
    if prepared.scenario.is_synthetic and not prepared.scenario.pace:
        problems.append("workload.synthetic has no model whose time could be taken; remove `pace: false`")
    return problems
