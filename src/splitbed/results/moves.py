"""What UEs saw while their service moved."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from splitbed.results.loading import Run

PHASES = ("prepare_ms", "copy_ms", "switch_ms", "drain_ms")


def moves_by_ue(run: Run, migrations: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each UE: those of these migrations that moved it, with `ended_s`, and its completed tasks."""
    moves = migrations.sort_values("started_s")
    ended_s = moves.started_s + moves[list(PHASES)].sum(axis=1) / 1000
    moves = moves.assign(ended_s=ended_s, ue=[ues.split() for ues in moves.ues]).explode("ue")
    tasks = run.completed[["submitted_s", "latency_ms"]]
    rows = run.completed.groupby("ue").indices
    for ue, own in moves.groupby("ue"):
        yield own, tasks.iloc[rows.get(int(str(ue)), [])]


def result_gaps_ms(run: Run) -> tuple[list[float], list[float]]:
    """Each moved UE's longest wait between two results during each move, and the same with no move.

    Arrivals leave gaps of their own, so the second list measures a stretch of equal length halfway
    between the move and the one before it.
    """
    moving, quiet = [], []
    for moves, tasks in moves_by_ue(run, run.migrations[run.migrations.status == "completed"]):
        results_s = np.sort(tasks.submitted_s.to_numpy() + tasks.latency_ms.to_numpy() / 1000)
        calm_since_s = 0.0
        for start_s, end_s in zip(moves.started_s, moves.ended_s, strict=True):
            moving += _longest_gap_ms(results_s, start_s, end_s)
            margin_s = ((start_s - calm_since_s) - (end_s - start_s)) / 2
            if margin_s > 0:
                quiet += _longest_gap_ms(results_s, calm_since_s + margin_s, start_s - margin_s)
            calm_since_s = end_s
    return moving, quiet


def _longest_gap_ms(results_s: NDArray[np.float64], start_s: float, end_s: float) -> list[float]:
    """One value, or none if the UE has no two results around this stretch."""
    first = max(int(np.searchsorted(results_s, start_s, side="right")) - 1, 0)
    last = int(np.searchsorted(results_s, end_s, side="right"))
    gaps_s = np.diff(results_s[first : last + 1])
    return [float(gaps_s.max()) * 1000] if len(gaps_s) else []
