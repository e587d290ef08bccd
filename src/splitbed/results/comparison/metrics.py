"""What one run contributes to a comparison.

Dropping hard tasks must not pay, so a failed task counts as taking the scenario's give-up time,
missing its deadline and predicting wrongly, and its energy is charged to the tasks that completed.
"""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from splitbed.errors import InputError
from splitbed.results.loading import Run, load_run, read_versioned
from splitbed.results.provenance import Provenance
from splitbed.results.summary import Summary
from splitbed.world.profile import Profile

QUANTILES = 500


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str = ""
    better: int = -1
    """-1 if lower is better, 1 if higher is, 0 if neither."""

    @property
    def title(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


METRICS = {
    "latency_mean_ms": Metric("Mean latency", "ms"),
    "latency_p50_ms": Metric("Median latency", "ms"),
    "latency_p95_ms": Metric("p95 latency", "ms"),
    "latency_p99_ms": Metric("p99 latency", "ms"),
    "missed_percent": Metric("Missed deadlines", "%"),
    "failed_percent": Metric("Failed tasks", "%"),
    "energy_mj": Metric("Modelled energy", "mJ a task"),
    "weighted_cost": Metric("Weighted cost"),
    "accuracy_percent": Metric("Accuracy", "%", better=1),
    "migrations": Metric("Migrations", better=0),
    "interruption_p50_ms": Metric("Median interruption", "ms"),
    "interruption_p99_ms": Metric("p99 interruption", "ms"),
    "fallback_percent": Metric("Fallbacks", "%"),
}


@dataclass(frozen=True)
class Outcome:
    left_out: str = ""
    """Why the run is in no average. Empty if it counts."""
    metrics: dict[str, float] = field(default_factory=dict)
    quantiles_ms: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Evenly spaced quantiles of latency; infinite where tasks failed."""
    provenance: Provenance | None = None
    profile: Profile | None = None


def why_left_out(path: Path) -> str:
    """Empty for a run that finished, was valid and had tasks."""
    if not (path / "summary.json").exists():
        return "it did not finish" if path.exists() else "it has not run"
    try:
        summary = read_versioned(path / "summary.json", Summary)
    except InputError as error:
        return str(error)
    if summary.interrupted:
        return "it was interrupted"
    if not summary.valid:
        return "not valid: " + "; ".join(summary.invalid_because)
    return "" if summary.tasks.submitted else "it had no tasks"


def measure(path: Path) -> Outcome:
    if reason := why_left_out(path):
        return Outcome(reason)
    try:
        run = load_run(path)
    except InputError as error:
        return Outcome(str(error))
    summary = read_versioned(path / "summary.json", Summary)
    if len(run.tasks) != summary.tasks.submitted:
        return Outcome("tasks.csv has changed since the run")
    latency_ms = run.tasks.latency_ms.where(run.tasks.status == "completed", math.inf).to_numpy()
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
    quantiles_ms = np.quantile(latency_ms, levels, method="inverted_cdf")
    return Outcome("", _metrics(run, summary), quantiles_ms, run.provenance, run.profile)


def _metrics(run: Run, summary: Summary) -> dict[str, float]:
    counts, weights, moves = summary.tasks, run.scenario.cost, summary.migrations
    give_up_ms = 1000 * run.scenario.workload.give_up_s
    latency_ms = run.tasks.latency_ms.where(run.tasks.status == "completed", give_up_ms)
    energy_j = summary.energy_j.total / max(counts.completed, 1)
    accuracy = math.nan if summary.accuracy is None else summary.accuracy
    # The worst slot's share: a busy slot's many decisions would hide an agent that never answers.
    fallbacks = [
        count / max(summary.decisions.get(slot, 0), count, 1) for slot, count in summary.fallbacks.items()
    ]
    values = {
        "latency_mean_ms": latency_ms.mean(),
        "latency_p50_ms": latency_ms.median(),
        "latency_p95_ms": latency_ms.quantile(0.95),
        "latency_p99_ms": latency_ms.quantile(0.99),
        "missed_percent": 100 * summary.missed_deadlines / counts.submitted,
        "failed_percent": 100 * counts.failed / counts.submitted,
        "energy_mj": 1000 * energy_j,
        "weighted_cost": weights.latency_weight * latency_ms.mean() / 1000 + weights.energy_weight * energy_j,
        "accuracy_percent": 100 * accuracy * counts.completed / counts.submitted,
        "migrations": moves.completed,
        "interruption_p50_ms": moves.interruption_ms.p50,
        "interruption_p99_ms": moves.interruption_ms.p99,
        "fallback_percent": 100 * max(fallbacks, default=0),
    }
    return {name: math.nan if value is None else float(value) for name, value in values.items()}
