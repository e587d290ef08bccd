"""The two ways to a comparison: running a sweep, and reading saved runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from splitbed.errors import InputError
from splitbed.experiments.compare import folder as folders
from splitbed.experiments.compare.jobs import Ending, RunJob
from splitbed.experiments.compare.plan import axes_of, plan, seeds_of
from splitbed.experiments.compare.workers import Workers
from splitbed.results.comparison.analysis import Comparison, analyse
from splitbed.results.comparison.design import Design, Trial, lay_out, trials_of
from splitbed.results.comparison.export import export
from splitbed.results.comparison.metrics import why_left_out
from splitbed.results.comparison.style import DEFAULT_STYLE, Style, missing_metrics, unknown_parts
from splitbed.results.loading import read_scenario
from splitbed.runtimes.driver.launch import runtime_problems, scenario_problems
from splitbed.runtimes.driver.testbed import Options
from splitbed.scenario.load import Source, examples

DEFAULT_SEEDS = 5

Progress = Callable[[Path, int, int], None]
"""Told the comparison's folder, the runs that have ended and the runs in all."""


@dataclass(frozen=True)
class Sweep:
    """What to run. None stands for the default."""

    agents: Mapping[str, Any] = field(default_factory=dict)
    keys: Mapping[str, Any] = field(default_factory=dict)
    seeds: int | Sequence[int] | None = None
    runtime: str | None = None
    context: str | None = None
    jobs: int | None = None
    pods: int | None = None


@dataclass(frozen=True)
class Saved:
    comparison: Comparison
    report: Path
    metrics: Sequence[str]
    """Those that were chosen and that the runs have."""
    crashes: int = 0


def make_comparison(
    sources: Sequence[Source],
    sweep: Sweep,
    out: Path | None,
    baseline: str | None,
    labels: Mapping[str, str] = {},
    progress: Progress = lambda *_: None,
    style: Style = DEFAULT_STYLE,
) -> Saved:
    paths = [Path(source).expanduser() for source in sources if isinstance(source, str | Path)]
    design = partial(lay_out, baseline=baseline, titles=labels)
    if not sources:
        raise InputError("nothing to compare; give a scenario or run folders")
    # A folder of results may share its name with a built-in scenario.
    is_scenario = (
        not paths or not folders.holds_runs(paths[0]) or (sweep != Sweep() and str(sources[0]) in examples())
    )
    if len(sources) == 1 and is_scenario:
        return _run_sweep(sources[0], sweep, out, design, progress, style)
    runs, missing = folders.find_runs(paths)
    if sweep != Sweep():
        raise InputError(
            "saved runs are compared as they are; to run agents, seeds or a sweep, give a scenario"
        )
    trials, notes = trials_of(runs)
    name = read_scenario(runs[0]).name
    comparison = analyse(name, design(trials), {}, missing + notes)
    if problems := missing_metrics(style.metrics, comparison.metrics):
        raise InputError(*problems.values())
    if out and len(paths) == 1 and (out / folders.MANIFEST).is_file() and out.samefile(paths[0]):
        with folders.locked(out):
            return _save(comparison, out, style)
    folder = folders.open_folder(out, name, resume=False)
    folders.write_manifest(folder, runs)
    return _save(comparison, folder, style)


def _save(comparison: Comparison, folder: Path, style: Style, crashes: int = 0) -> Saved:
    # What agents log is known only now, and a mistyped name must not cost the report.
    missing = missing_metrics(style.metrics, comparison.metrics)
    comparison = replace(comparison, notes=[*comparison.notes, *missing.values()])
    style = replace(style, metrics=tuple(key for key in style.metrics if key not in missing))
    return Saved(comparison, export(comparison, folder, style), style.metrics, crashes)


def _run_sweep(
    source: Source,
    sweep: Sweep,
    out: Path | None,
    design: Callable[[list[Trial]], Design],
    progress: Progress,
    style: Style,
) -> Saved:
    runtime = sweep.runtime or "twin"
    if problems := _check_runtime(runtime, sweep) + folders.check_resumable(out):
        raise InputError(*problems)
    axes = axes_of(sweep.agents, sweep.keys)
    seeds = seeds_of(DEFAULT_SEEDS if sweep.seeds is None else sweep.seeds, axes)
    cells = plan(source, axes, runtime)
    if problems := [text for cell in cells for text in scenario_problems(cell.prepared, runtime)]:
        raise InputError(*dict.fromkeys(problems))
    if problems := unknown_parts(style.metrics, [cell.prepared.scenario for cell in cells]):
        raise InputError(*problems)
    # Refuses an unknown baseline or label before anything is written.
    design([Trial(Path(), 0, cell.choices) for cell in cells])

    name = cells[0].prepared.scenario.name
    folder = folders.open_folder(out, name, resume=True)
    inputs = [(cell.prepared.scenario.model_dump_json(), cell.prepared.profile.to_json()) for cell in cells]
    context = None if runtime == "twin" else sweep.context  # In the twin, it is that of the pods.
    trials, jobs = [], []
    # Seed by seed: an interruption leaves whole pairs, and a host's drift falls on all agents alike.
    for seed in seeds:
        for cell, (scenario, profile) in zip(cells, inputs, strict=True):
            trials.append(Trial(folder / "runs" / f"{cell.name}-seed-{seed}", seed, cell.choices))
            jobs.append(RunJob(str(trials[-1].path), scenario, profile, seed, runtime, context))
    with folders.locked(folder) as lock_fd:
        folders.write_manifest(folder, (trial.path for trial in trials))
        crashes = _run_missing(folder, jobs, _workers(runtime, sweep), lock_fd, progress)
        return _save(analyse(name, design(trials), crashes), folder, style, len(crashes))


def _workers(runtime: str, sweep: Sweep) -> Workers:
    """Live runs go one at a time, and the context is theirs."""
    return Workers(sweep.jobs, sweep.pods, sweep.context) if runtime == "twin" else Workers(jobs=1)


def _check_runtime(runtime: str, sweep: Sweep) -> list[str]:
    if runtime == "twin":
        return _workers(runtime, sweep).problems()
    if sweep.pods is not None or sweep.jobs not in (None, 1):
        return ["live runs at once would slow one another; --jobs and --pods are for the twin"]
    return runtime_problems(runtime, Options(sweep.context, monitoring=False))


def _run_missing(
    folder: Path, jobs: list[RunJob], workers: Workers, lock_fd: int, progress: Progress
) -> dict[Path, str]:
    """Run what has no usable result yet. Returns the cause of each crash."""
    waiting = {job.out: job for job in jobs if why_left_out(Path(job.out))}
    crashes: dict[Path, str] = {}

    def on_ending(ending: Ending) -> None:
        job = waiting.pop(ending.out)
        if ending.exit_code:
            crashes[Path(job.out)] = job.cause_of(ending.exit_code)
        elif not job.log.stat().st_size:
            job.log.unlink()
        progress(folder, len(jobs) - len(waiting), len(jobs))

    progress(folder, len(jobs) - len(waiting), len(jobs))
    (folder / "runs").mkdir(exist_ok=True)
    for out in waiting:
        folders.set_aside(Path(out))
    workers.run(list(waiting.values()), lock_fd, on_ending)
    return crashes
