"""Runs a prepared scenario on any runtime."""

from pathlib import Path

from splitbed.errors import InputError
from splitbed.results.folder import RunFolder
from splitbed.runtimes.driver.live import LiveRun, Progress
from splitbed.runtimes.driver.testbed import LIVE_RUNTIMES, Options, testbed_class
from splitbed.runtimes.prepare import Prepared

RUNTIMES = (*LIVE_RUNTIMES, "twin")


def runtime_problems(runtime: str, options: Options) -> list[str]:
    if runtime not in RUNTIMES:
        return [f"there is no runtime {runtime!r}; choose from {', '.join(RUNTIMES)}"]
    if options.context and runtime != "k8s":
        return ["--context names a Kubernetes cluster, so it needs --runtime k8s"]
    if runtime == "twin":
        return ["the twin cannot be left running; use `splitbed run`"] if options.endless else []
    return testbed_class(runtime).problems(options)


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
) -> Path:
    """Returns the run's folder."""
    scenario, options = prepared.scenario, Options(context, endless, monitoring)
    if problems := runtime_problems(runtime, options):
        raise InputError(*problems)
    if runtime == "twin":
        from splitbed.twin.run import run_twin  # Live runs need not wait for numba.

        return run_twin(scenario, prepared.profile, out, report=report)
    if scenario.workload.synthetic:
        raise InputError(
            "workload.synthetic has no model to compute; use --runtime twin, or name a workload.model"
        )
    folder = RunFolder.create(out, scenario, prepared.profile, runtime)
    LiveRun(testbed_class(runtime)(prepared, options, folder.path / "logs"), runtime, folder, progress).run(
        report
    )
    return folder.path
