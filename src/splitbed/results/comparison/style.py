"""What a user chooses about figures and tables: their width, their metrics and their axes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from splitbed.errors import InputError
from splitbed.results.comparison.metrics import (
    LOGGED,
    METRICS,
    NODE_METRICS,
    WORKLOAD_METRICS,
    part_key,
    split_key,
)
from splitbed.scenario.keys import closest
from splitbed.scenario.model import SLOTS, Scenario

TEX_PT_PER_IN = 72.27
SCALES = ("auto", "linear", "log")

_WIDTHS_IN = {"column": 3.4, "page": 7.0}
# TeX's point and not PDF's, so that what \the\columnwidth prints can be given as it is.
_UNITS_PER_IN = {"in": 1.0, "cm": 2.54, "mm": 25.4, "pt": TEX_PT_PER_IN}
_LEAST_WIDTH_IN, _MOST_WIDTH_IN = 2, 20
_MOST_CHOICES = 24


@dataclass(frozen=True)
class Style:
    width_in: float = _WIDTHS_IN["column"]
    metrics: tuple[str, ...] = ()
    """Empty for the main ones."""
    scale: str = "auto"


DEFAULT_STYLE = Style()


def style_of(width: str, metrics: str | Sequence[str], scale: str) -> Style:
    """Checks what a user typed. An entry of `metrics` may hold several, between commas."""
    entries = [metrics] if isinstance(metrics, str) else metrics
    keys = dict.fromkeys(key.strip() for entry in entries for key in str(entry).split(",") if key.strip())
    style = Style(_inches(str(width)), tuple(keys), str(scale).lower())
    problems = [problem for key in keys if (problem := _metric_problem(key))]
    if not _LEAST_WIDTH_IN <= style.width_in <= _MOST_WIDTH_IN:
        problems.append(
            f"--width {width}: give column, page, or a length of {_LEAST_WIDTH_IN} to {_MOST_WIDTH_IN} "
            f"inches with its unit ({', '.join(_UNITS_PER_IN)}), such as 8.5cm"
        )
    if style.scale not in SCALES:
        problems.append(f"--scale {scale}: {_remedy(style.scale, SCALES)}")
    if problems:
        raise InputError(*problems)
    return style


def unknown_parts(metrics: Sequence[str], scenarios: Sequence[Scenario]) -> list[str]:
    """Problems with metrics of a workload or node that runs of these scenarios cannot have."""
    possible = list(METRICS)
    for scenario in scenarios:
        names = list(scenario.named_workloads)
        used = dict.fromkeys(names[number] for number in scenario.workloads_of_groups)
        possible += [part_key(metric, name) for metric in WORKLOAD_METRICS for name in used if len(used) > 1]
        possible += [part_key(metric, node.name) for metric in NODE_METRICS for node in scenario.nodes]
    foreseeable = [key for key in metrics if split_key(key)[0] != LOGGED]
    return list(missing_metrics(foreseeable, dict.fromkeys(possible)).values())


def missing_metrics(metrics: Sequence[str], present: Collection[str]) -> dict[str, str]:
    """Each of these metrics that is not present, with what to tell the user."""
    problems = {}
    for key in (key for key in metrics if key not in present):
        metric, _ = split_key(key)
        alike = [other for other in present if split_key(other)[0] == metric]
        remedy = _remedy(key, alike) if alike else "no agent logged a value"
        problems[key] = f"--metric {key}: no run has it; {remedy}"
    return problems


def _inches(width: str) -> float:
    """Zero for text that is no width."""
    text = width.strip().lower()
    if length := re.fullmatch(rf"(\d*\.?\d+) ?({'|'.join(_UNITS_PER_IN)})", text):
        return float(length[1]) / _UNITS_PER_IN[length[2]]
    return _WIDTHS_IN.get(text, 0)


def _metric_problem(key: str) -> str:
    metric, part = split_key(key)
    if metric == LOGGED:
        slot, _, name = part.partition(".")
        if slot not in SLOTS or not name:
            return f"--metric {key}: write it as {LOGGED}:SLOT.NAME; for SLOT, {_remedy(slot, SLOTS)}"
    elif metric not in METRICS:
        return f"--metric {key}: no such metric; {_remedy(metric, [*METRICS, f'{LOGGED}:SLOT.NAME'])}"
    elif key != metric and metric not in (*WORKLOAD_METRICS, *NODE_METRICS):
        return f"--metric {key}: it is not measured for each workload or node; give {metric}"
    return ""


def _remedy(word: str, choices: Sequence[str]) -> str:
    listed = ", ".join(choices[:_MOST_CHOICES]) + ", ..." * (len(choices) > _MOST_CHOICES)
    guess = closest(word, choices) or next((choice for choice in choices if word and word in choice), None)
    return f"did you mean {guess}? Choose from {listed}" if guess else f"choose from {listed}"
