"""Runs a scenario live and in the twin, once for each choice of agents."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from splitbed.errors import InputError
from splitbed.experiments.compare.plan import axes_of
from splitbed.experiments.fidelity.agreement import agreement, ranking
from splitbed.experiments.fidelity.calibration import calibrated
from splitbed.results.comparison.design import short_labels
from splitbed.results.folder import check_out, claim_folder, write_json
from splitbed.results.loading import load_run
from splitbed.results.summary import summarise
from splitbed.results.tables import export_csv
from splitbed.runtimes.driver.launch import run_scenario, runtime_problems
from splitbed.runtimes.driver.testbed import Options
from splitbed.runtimes.prepare import prepare
from splitbed.twin.run import run_twin
from splitbed.twin.simulator import Twin

_MOST_CHOICES = 100


@dataclass(frozen=True)
class Fidelity:
    folder: Path
    table: pd.DataFrame
    ranking: pd.DataFrame
    left_out: dict[str, str]
    """Choices whose live run was not valid, and why."""


def _choices(agents: Mapping[str, Sequence[str]]) -> dict[str, dict[str, str]]:
    """Each combination of agents as changes to the scenario, by its label."""
    axes = axes_of(agents, {})
    if math.prod(map(len, axes.values())) > _MOST_CHOICES:
        raise InputError(f"that is more than {_MOST_CHOICES} live runs; name fewer agents")
    labels = itertools.product(*map(short_labels, axes.values()))
    return {
        " + ".join(names) or "scenario": dict(zip(axes, specs, strict=True))
        for names, specs in zip(labels, itertools.product(*axes.values()), strict=True)
    }


def measure_fidelity(
    source: str | Path,
    runtime: str = "local",
    agents: Mapping[str, Sequence[str]] = {},
    overrides: Mapping[str, Any] = {},
    out: Path | None = None,
    context: str | None = None,
    recalibrate: bool = False,
    say: Callable[[str], None] = lambda _: None,
) -> Fidelity:
    problems = runtime_problems(runtime, Options(context)) + check_out(out)
    if runtime == "twin":
        problems.append("fidelity sets the twin beside a live runtime; choose local, docker or k8s")
    plans = {
        label: prepare(source, {**overrides, **choice}, problems)
        for label, choice in _choices(agents).items()
    }
    first = next(iter(plans.values()))
    Twin(first.scenario, first.profile)  # It refuses some scenarios that run live.
    say("Reading this host's overheads, which are measured on first use.")
    overheads = calibrated(runtime, context, recalibrate)
    name = f"{first.scenario.name}-fidelity"
    folder, _ = claim_folder(out, name, "overheads.json")
    write_json(folder / "overheads.json", overheads)
    pairs, left_out = {}, {}
    for number, (label, prepared) in enumerate(plans.items(), 1):
        say(f"Running {label} on {runtime} and in the twin ({number} of {len(plans)}).")
        live = load_run(run_scenario(prepared, runtime, folder / f"{number}-live", context=context))
        twin = load_run(run_twin(prepared.scenario, prepared.profile, folder / f"{number}-twin", overheads))
        if reasons := summarise(live).invalid_because:
            left_out[label] = " ".join(reasons)
        else:
            pairs[label] = live, twin
    tables = [agreement(*runs).assign(agents=label) for label, runs in pairs.items()]
    result = Fidelity(folder, pd.concat(tables) if tables else pd.DataFrame(), ranking(pairs), left_out)
    export_csv(result.table, folder / "fidelity.csv")
    export_csv(result.ranking, folder / "ranking.csv")
    return result
