"""Scores agents on the benchmark's scenarios, beside the built-in ones and a lower bound."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def bench(
    agents: Mapping[str, str | Sequence[str]] = {},
    *,
    names: str | Sequence[str] = (),
    scenarios: str | Sequence[str] = (),
    seeds: int | Sequence[int] | None = None,
    rivals: str | Sequence[str] = (),
    runtime: str = "twin",
    out: str | Path | None = None,
    data: str | Path | None = None,
    jobs: int | None = None,
    context: str | None = None,
) -> "pd.DataFrame":
    """Run the benchmark, and write its leaderboard.

    Args:
        agents: By slot or `all`, as in `{"migration": "mine.py:Mine"}`. Lists give several entrants: the
            first of each list play together, then the second, and so on.
        names: What to call those entrants, in order.
        scenarios: Default: all of the benchmark's.
        seeds: A count N for the seeds 1 to N, or the seeds themselves. Default: 5.
        rivals: Built-in entrants or agents by name, `teams` or `all`. Default: the teams, and the built-in
            agents of the slots that `agents` fills. `rules` always plays.
        runtime: twin, local, docker or k8s.
        out: Where the results go. Naming it again resumes.
        data: A folder with the published traces that `real-traces` needs. They are kept for later calls.
        jobs: Twin runs at once. Default: one for each core that this process may use.
        context: The Kubernetes context.

    Returns:
        What leaderboard.csv holds: a row for each entrant, the best first. `attrs["report"]` is the path of
        leaderboard.html. Whatever was left out is raised as a warning.
    """
    # Here, since an agent's container has this function but not all that it needs.
    from splitbed.experiments.bench.entrants import entrants_of
    from splitbed.experiments.bench.export import export
    from splitbed.experiments.bench.running import Request, run_benchmark

    entrants = entrants_of({slot: _listed(specs) for slot, specs in agents.items()}, _listed(names))
    request = Request(entrants, _listed(rivals), _listed(scenarios), seeds, runtime, context, jobs)
    board, folder = run_benchmark(request, _path(out), _path(data))
    report = export(board, folder)
    for note in board.notes:
        warnings.warn(note, stacklevel=2)
    table = board.table()
    table.attrs["report"] = str(report)
    return table


def _listed(given: str | Sequence[str]) -> list[str]:
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def _path(given: str | Path | None) -> Path | None:
    return Path(given).expanduser() if given else None
