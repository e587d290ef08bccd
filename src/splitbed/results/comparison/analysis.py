"""Turns runs into means with intervals and paired differences. The seed is the unit of replication."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from msgspec import structs

from splitbed.results.comparison.design import Design, plain
from splitbed.results.comparison.metrics import METRICS, Outcome, measure, metric_of, parts_of
from splitbed.results.credit import Credit
from splitbed.results.statistics import (
    NO_VALUES,
    Interval,
    mean_interval,
    paired_difference,
    paired_gain_percent,
)
from splitbed.scenario.specs import without_home


@dataclass
class Group:
    """The runs of one variant in one setting."""

    variant: Any
    setting: dict[str, Any]
    outcomes: list[tuple[int, Outcome]] = field(default_factory=list)
    """Those that count, each with its seed."""
    left_out: int = 0
    means: dict[str, Interval] = field(default_factory=dict)
    differences: dict[str, Interval] = field(default_factory=dict)
    """From the baseline in the same setting. Empty for the baseline, and where it has no runs."""
    gains: dict[str, Interval] = field(default_factory=dict)
    """The same in percent, with better above zero. Only of metrics that have a better side."""

    @property
    def setting_label(self) -> str:
        return ", ".join(f"{key} = {plain(value)}" for key, value in self.setting.items())

    def by_seed(self, metrics: Sequence[str]) -> pd.DataFrame:
        """Repeats of a seed are not independent, so they become one value."""
        values = pd.DataFrame(
            [outcome.metrics for _, outcome in self.outcomes], columns=list(metrics), dtype=float
        )
        return values.groupby(np.array([seed for seed, _ in self.outcomes])).mean()


@dataclass(frozen=True)
class Comparison:
    name: str
    design: Design
    outcomes: list[Outcome]
    """One for each of the design's trials."""
    groups: list[Group]
    notes: list[str]

    def table(self) -> pd.DataFrame:
        """A row a group. Each metric's mean is followed by METRIC_ci, half its 95 % interval.

        The gains over the baseline come last, as METRIC_gain_percent and METRIC_gain_percent_ci.
        """
        rows = []
        for group in self.groups:
            row = self._labels(group) | {"runs": len(group.outcomes), "left_out": group.left_out}
            gains = {f"{key}_gain_percent": group.gains.get(key, NO_VALUES) for key in directed(group.means)}
            for column, interval in (group.means | gains).items():
                row |= {column: interval.mean, f"{column}_ci": interval.half_width}
            rows.append(row)
        return pd.DataFrame(rows)

    def differences(self) -> pd.DataFrame:
        rows = [
            [
                *self._labels(group).values(),
                self.design.baseline,
                metric,
                change.count,
                change.mean,
                change.low,
                change.high,
                *astuple(group.gains.get(metric, NO_VALUES))[:3],
            ]
            for group in self.groups
            for metric, change in group.differences.items()
            if change.count
        ]
        labels = [self.design.by, *self.design.across]
        figures = ["pairs", "difference", "low", "high", "gain_percent", "gain_low", "gain_high"]
        return pd.DataFrame(rows, columns=[*labels, "baseline", "metric", *figures])

    def runs(self) -> pd.DataFrame:
        """A row a run. Those left out have a reason and no figures."""
        return pd.DataFrame(
            labels
            | {"seed": trial.seed, "folder": without_home(str(trial.path))}
            | {"left_out": without_home(outcome.left_out)}
            | outcome.metrics
            for trial, labels, outcome in zip(
                self.design.trials, self.design.labels, self.outcomes, strict=True
            )
        )

    def stretches(self) -> pd.DataFrame:
        """A row for each agent of each run, those left out included."""
        rows = [
            [without_home(str(trial.path)), *structs.astuple(stretch)]
            for trial, outcome in zip(self.design.trials, self.outcomes, strict=True)
            for stretch in outcome.stretches
        ]
        return pd.DataFrame(rows, columns=["folder", *Credit.__struct_fields__])

    @property
    def metrics(self) -> list[str]:
        """Those of a whole run, then those of its workloads, nodes and agents."""
        return list(self.groups[0].means) if self.groups else []

    def parts(self, metric: str) -> list[str]:
        """The workloads or nodes that have this metric of their own."""
        return parts_of(metric, self.metrics)

    def varying(self, metrics: Sequence[str]) -> list[str]:
        """Those of these metrics that are above zero somewhere."""
        return [metric for metric in metrics if any(group.means[metric].mean > 0 for group in self.groups)]

    def _labels(self, group: Group) -> dict[str, Any]:
        return {self.design.by: group.variant} | group.setting


def directed(metrics: Iterable[str]) -> list[str]:
    """Those that have a better side, and so a gain."""
    return [metric for metric in metrics if metric_of(metric).better]


def analyse(name: str, design: Design, crashes: Mapping[Path, str], notes: Sequence[str] = ()) -> Comparison:
    outcomes = [
        Outcome(f"it crashed: {crashes[trial.path]}") if trial.path in crashes else measure(trial.path)
        for trial in design.trials
    ]
    return compare_outcomes(name, design, outcomes, notes)


def compare_outcomes(
    name: str, design: Design, outcomes: list[Outcome], notes: Sequence[str] = ()
) -> Comparison:
    settings: dict[tuple[Any, ...], dict[Any, Group]] = {}
    for trial, labels, outcome in zip(design.trials, design.labels, outcomes, strict=True):
        setting = {key: labels[key] for key in design.across}
        rivals = settings.setdefault(tuple(setting.values()), {})
        group = rivals.setdefault(labels[design.by], Group(labels[design.by], setting))
        if outcome.left_out:
            group.left_out += 1
        else:
            group.outcomes.append((trial.seed, outcome))
    metrics = list(dict.fromkeys([*METRICS, *(key for outcome in outcomes for key in outcome.metrics)]))
    for rivals in settings.values():
        for group in rivals.values():
            _estimate(group, rivals.get(design.baseline), metrics)
    groups = [group for rivals in settings.values() for group in rivals.values()]
    all_notes = [*map(without_home, notes), *_origins(outcomes), *_cautions(groups, design)]
    return Comparison(name, design, outcomes, groups, all_notes)


def _estimate(group: Group, baseline: Group | None, metrics: Sequence[str]) -> None:
    values = group.by_seed(metrics)
    group.means = {metric: mean_interval(values[metric]) for metric in metrics}
    if baseline is not None and baseline is not group and baseline.outcomes:
        paired = baseline.by_seed(metrics).reindex(values.index)
        group.differences = {metric: paired_difference(values[metric], paired[metric]) for metric in metrics}
        group.gains = {
            metric: paired_gain_percent(values[metric], paired[metric]).times(-metric_of(metric).better)
            for metric in directed(metrics)
        }


def _origins(outcomes: list[Outcome]) -> list[str]:
    origins = [outcome.provenance for outcome in outcomes if outcome.provenance]
    notes = []
    if len(hosts := sorted({str(origin.host) for origin in origins})) > 1:
        notes.append(
            f"These runs are from different hosts, so their times may not compare: {'; '.join(hosts)}."
        )
    if len(versions := sorted({origin.versions.get("splitbed", "?") for origin in origins})) > 1:
        notes.append(f"These runs are from different versions of splitbed: {', '.join(versions)}.")
    return notes


def _cautions(groups: list[Group], design: Design) -> list[str]:
    notes = []
    if left_out := sum(group.left_out for group in groups):
        notes.append(
            f"{left_out} of {len(design.trials)} runs are left out of every figure; runs.csv says why."
        )
    if any(group.means["latency_mean_ms"].count == 1 for group in groups):
        notes.append("One seed gives no interval. Five or more give a useful one.")
    unpaired = [
        group
        for group in groups
        if group.outcomes
        and group.variant != design.baseline
        and not any(d.count for d in group.differences.values())
    ]
    if unpaired:
        notes.append(
            f"No paired difference for {_variants(unpaired)}: no baseline run shares its seed and setting."
        )
    if replaced := [group for group in groups if group.means["fallback_percent"].mean > 1]:
        notes.append(f"The safe default made over 1 % of an agent's decisions for {_variants(replaced)}.")
    if remeasured := _remeasured(groups, design):
        notes.append(f"The model's profile is not the same in all runs set against {_variants(remeasured)}.")
    return notes


def _remeasured(groups: list[Group], design: Design) -> list[Group]:
    """Groups whose runs assumed other layer costs than their rivals', though the workload is the same."""
    first: dict[tuple[str, Any], Outcome] = {}
    found = []
    for group in groups:
        for _, outcome in group.outcomes:
            key = (group.setting_label, None if design.by == "agent" else group.variant)
            if first.setdefault(key, outcome).profile != outcome.profile:
                found.append(group)
    return found


def _variants(groups: list[Group]) -> str:
    return ", ".join(dict.fromkeys(plain(group.variant) for group in groups))
