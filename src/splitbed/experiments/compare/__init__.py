"""Runs agents x seeds x swept keys, and compares the runs."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from splitbed.scenario.model import Scenario

if TYPE_CHECKING:
    import pandas as pd

    from splitbed.scenario.load import Source


def compare(
    source: "Source | Sequence[str | Path]",
    *,
    agents: Mapping[str, str | Sequence[str]] = {},
    sweep: Mapping[str, Any] = {},
    seeds: int | Sequence[int] | None = None,
    runtime: str | None = None,
    out: str | Path | None = None,
    baseline: str | None = None,
    labels: Mapping[str, str] = {},
    jobs: int | None = None,
    context: str | None = None,
    pods: int | None = None,
    metrics: str | Sequence[str] = (),
    width: str = "column",
    scale: str = "auto",
) -> "pd.DataFrame":
    """Run every combination of agents, swept values and seeds, and compare them.

    Args:
        source: A scenario; or run folders, which are compared without running anything.
        agents: The agents to try in each slot, as in `{"migration": ["never", "nearest"]}`.
        sweep: The values to try for each dotted scenario key. A lone value just sets the key.
        seeds: A count N for the seeds 1 to N, or the seeds themselves. Default: 5.
        runtime: twin (the default), local, docker or k8s.
        out: Where the runs, tables, figures and report go. Naming it again resumes.
        baseline: What the others are paired with. Default: the first.
        labels: What to call agents in tables and figures, as in `{"nearest": "Greedy-SP"}`.
        jobs: Twin runs at once. Default: one for each core that this process may use.
        context: The Kubernetes context.
        pods: Spread the twin's runs over this many Celery workers, in a Kubernetes Job.
        metrics: What the figures and the LaTeX and HTML tables show, in this order. Default: the main ones.
        width: Of the figures and LaTeX tables: column, page, or a length such as "8.5cm" (in, cm, mm, pt).
        scale: Of the metrics' axes: linear, log, or auto for log where one agent would flatten the rest.

    Returns:
        A row for each agent and setting: each metric's mean over seeds, and in METRIC_ci half its 95 %
        interval; then the gains over the baseline, as METRIC_gain_percent and METRIC_gain_percent_ci.
        `attrs["report"]` is the report's path. The report's notes are raised as warnings.
    """
    # Here, since an agent's container has this function but not the libraries that draw its figures.
    from splitbed.experiments.compare.comparing import Sweep, make_comparison
    from splitbed.results.comparison.style import style_of

    sources: list[Source] = [source] if isinstance(source, str | Path | Mapping | Scenario) else list(source)
    request = Sweep(agents, sweep, seeds, runtime, context, jobs, pods)
    folder = Path(out).expanduser() if out else None
    saved = make_comparison(sources, request, folder, baseline, labels, style=style_of(width, metrics, scale))
    for note in saved.comparison.notes:
        warnings.warn(note, stacklevel=2)
    table = saved.comparison.table()
    table.attrs["report"] = str(saved.report)
    return table
