"""A run's headline figures, saved as summary.json. A figure with nothing to measure is None."""

import numpy as np
import pandas as pd
from msgspec import Struct, field
from numpy.typing import ArrayLike

from splitbed.results.agreement import Agreement, expected_agreement
from splitbed.results.credit import Credit, agents_of, costs, credit_agents
from splitbed.results.history import check_history
from splitbed.results.loading import Run
from splitbed.results.moves import result_gaps_ms
from splitbed.results.provenance import FORMAT_VERSION
from splitbed.results.records import STAGES, Totals


class Distribution(Struct):
    mean: float | None = None
    p50: float | None = None
    p95: float | None = None
    p99: float | None = None
    max: float | None = None


class TaskCounts(Struct):
    submitted: int
    completed: int
    failed: int


class Energy(Struct):
    """Spent at the UEs, on failed tasks too."""

    total: float
    per_task: float | None
    modelled: bool = True


class Migrations(Struct):
    completed: int
    failed: int
    interruption_ms: Distribution
    """Of the completed ones."""
    result_gap_ms: Distribution
    """A moved UE's longest wait between two results during a move."""
    quiet_result_gap_ms: Distribution
    """The same over equally long stretches with no move."""


class History(Struct):
    passed: bool
    problems: list[str]


class Summary(Struct, kw_only=True):
    format: int = FORMAT_VERSION
    scenario: str
    runtime: str
    seed: int
    agents: dict[str, str]
    """After a swap, all of a slot's agents in turn: `greedy -> local`."""
    valid: bool
    invalid_because: list[str]
    interrupted: bool
    tasks: TaskCounts
    latency_ms: Distribution
    """Of completed tasks."""
    missed_deadlines: int
    """Tasks that completed late or failed."""
    failure_reasons: dict[str, int]
    out_of_coverage: int
    """Tasks that their UE computed because no cell was in range."""
    energy_j: Energy
    accuracy: float | None
    """Top-1, over completed tasks with a label."""
    stages_ms: dict[str, float]
    """Means over completed tasks."""
    cuts: dict[str, int]
    decisions: dict[str, int]
    fallbacks: dict[str, int]
    decision_ms_p99: dict[str, float]
    migrations: Migrations
    history: History
    peak_memory_mb: float | None
    length_s: float | None = None
    """For how long tasks could arrive."""
    cost_per_task: float | None = None
    """The mean over all tasks, failed ones too."""
    agreement: Agreement | None = None
    stretches: list[Credit] = field(default_factory=list)


def distribution(values: ArrayLike) -> Distribution:
    array = np.asarray(values, dtype=float)
    array = array[~np.isnan(array)]
    if not len(array):
        return Distribution()
    return Distribution(float(array.mean()), *np.percentile(array, [50, 95, 99, 100]).tolist())


def summarise(run: Run) -> Summary:
    tasks, completed = run.tasks, run.completed
    totals = run.totals or Totals(
        submitted=len(tasks),
        decisions={},
        fallbacks={},
        decision_ms_p99={},
        invalid_because=[],
        interrupted=True,
    )
    problems = check_history(run)
    stretches = credit_agents(run)
    # A runtime that records stretches has judged them, and a killed run has no count of decisions.
    unjudged = stretches if run.totals and not totals.stretches else []
    invalid_because = [
        *totals.invalid_because,
        *filter(None, (stretch.problem() for stretch in unjudged)),
        *(f"the history check failed: {problem}" for problem in problems[:1]),
    ]
    failed = tasks.status == "failed"
    return Summary(
        scenario=run.scenario.name,
        runtime=run.provenance.runtime,
        seed=run.scenario.seed,
        agents=agents_of(run),
        valid=not invalid_because,
        invalid_because=invalid_because,
        interrupted=totals.interrupted,
        tasks=TaskCounts(totals.submitted, len(completed), int(failed.sum())),
        latency_ms=distribution(completed.latency_ms),
        missed_deadlines=int((failed | tasks.deadline_missed).sum()),
        failure_reasons=_counts(tasks.reason[failed]),
        out_of_coverage=int((completed.reason == "no_coverage").sum()),
        energy_j=Energy(float(tasks.energy_j.sum()), distribution(tasks.energy_j).mean),
        accuracy=_accuracy(run),
        stages_ms={stage[:-3]: float(completed[stage].mean()) for stage in STAGES if len(completed)},
        cuts=_counts(completed.cut),
        decisions=totals.decisions,
        fallbacks=totals.fallbacks,
        decision_ms_p99=totals.decision_ms_p99,
        migrations=_migrations(run),
        history=History(not problems, problems),
        peak_memory_mb=totals.peak_memory_mb,
        length_s=run.length_s,
        cost_per_task=distribution(costs(run)).mean,
        agreement=expected_agreement(run),
        stretches=stretches,
    )


def _counts(column: "pd.Series[str]") -> dict[str, int]:
    return {str(value): int(count) for value, count in column.value_counts().items()}


def _accuracy(run: Run) -> float | None:
    right = (run.completed.prediction == run.completed.label).dropna()
    return float(right.mean()) if len(right) and run.scenario.workload.weights != "random" else None


def _migrations(run: Run) -> Migrations:
    completed = run.migrations[run.migrations.status == "completed"]
    moving_ms, quiet_ms = result_gaps_ms(run)
    return Migrations(
        completed=len(completed),
        failed=len(run.migrations) - len(completed),
        interruption_ms=distribution(completed.interruption_ms),
        result_gap_ms=distribution(moving_ms),
        quiet_result_gap_ms=distribution(quiet_ms),
    )
