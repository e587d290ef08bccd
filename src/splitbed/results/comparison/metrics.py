"""What one run contributes to a comparison.

Dropping hard tasks must not pay, so a failed task counts as taking the scenario's give-up time, missing its
deadline and predicting wrongly. `energy_mj` charges its energy to the tasks that completed.
"""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from splitbed.control.cost import charged_s
from splitbed.errors import InputError
from splitbed.results.credit import Credit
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
    "agreement_percent": Metric("Expected agreement", "%", better=1),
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
    stretches: list[Credit] = field(default_factory=list)
    """Also of a run that is left out."""


def _saved_summary(path: Path) -> Summary:
    if not (path / "summary.json").exists():
        raise InputError("it did not finish" if path.exists() else "it has not run")
    summary = read_versioned(path / "summary.json", Summary)
    # Release 0.1.0 did not judge a run by its agents.
    return summary if summary.stretches or not summary.valid else load_run(path).summary


def _objection(summary: Summary) -> str:
    if summary.interrupted:
        return "it was interrupted"
    if not summary.valid:
        return "not valid: " + "; ".join(summary.invalid_because)
    return "" if summary.tasks.submitted else "it had no tasks"


def why_left_out(path: Path) -> str:
    """Empty for a run that finished, was valid and had tasks."""
    try:
        return _objection(_saved_summary(path))
    except InputError as error:
        return str(error)


def measure(path: Path) -> Outcome:
    try:
        summary = _saved_summary(path)
        if reason := _objection(summary):
            return Outcome(reason, stretches=summary.stretches)
        run = load_run(path)
    except InputError as error:
        return Outcome(str(error))
    if len(run.tasks) != summary.tasks.submitted:
        return Outcome("tasks.csv has changed since the run")
    latency_ms = run.tasks.latency_ms.where(run.tasks.status == "completed", math.inf).to_numpy()
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
    quantiles_ms = np.quantile(latency_ms, levels, method="inverted_cdf")
    return Outcome("", _metrics(run, summary), quantiles_ms, run.provenance, run.profile, summary.stretches)


def _metrics(run: Run, summary: Summary) -> dict[str, float]:
    counts, moves, agreement = summary.tasks, summary.migrations, summary.agreement
    completed_s = run.tasks.latency_ms.where(run.tasks.status == "completed") / 1000
    latency_ms = 1000 * charged_s(run.scenario, run.tasks.ue, completed_s)
    energy_j = summary.energy_j.total / max(counts.completed, 1)
    accuracy = math.nan if summary.accuracy is None else summary.accuracy
    # With nothing lost on the way, every answer is the whole model's.
    agreeing = 1.0 if agreement is None else None if agreement.unknown_tasks else agreement.expected
    # The worst agent's share: another's many decisions would hide one that never answers.
    fallbacks = [
        stretch.fallbacks / max(stretch.decisions, stretch.fallbacks, 1) for stretch in summary.stretches
    ]
    values = {
        "latency_mean_ms": latency_ms.mean(),
        "latency_p50_ms": np.median(latency_ms),
        "latency_p95_ms": np.quantile(latency_ms, 0.95),
        "latency_p99_ms": np.quantile(latency_ms, 0.99),
        "missed_percent": 100 * summary.missed_deadlines / counts.submitted,
        "failed_percent": 100 * counts.failed / counts.submitted,
        "energy_mj": 1000 * energy_j,
        "weighted_cost": summary.cost_per_task,
        "accuracy_percent": 100 * accuracy * counts.completed / counts.submitted,
        "agreement_percent": None if agreeing is None else 100 * agreeing,
        "migrations": moves.completed,
        "interruption_p50_ms": moves.interruption_ms.p50,
        "interruption_p99_ms": moves.interruption_ms.p99,
        "fallback_percent": 100 * max(fallbacks, default=0),
    }
    return {name: math.nan if value is None else float(value) for name, value in values.items()}
