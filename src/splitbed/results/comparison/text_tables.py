"""A comparison's tables as rows of text, for the terminal, the report and LaTeX alike."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from splitbed.results.comparison.analysis import Comparison, Group
from splitbed.results.comparison.design import plain
from splitbed.results.comparison.metrics import METRICS, part_key
from splitbed.results.report.render import number
from splitbed.results.statistics import Interval
from splitbed.scenario.specs import without_folders

HEADLINE = ("latency_mean_ms", "latency_p95_ms", "missed_percent", "energy_mj")
_WHERE_PRESENT = ("failed_percent", "accuracy_percent", "migrations", "interruption_p99_ms")
_MOST_STRETCHES = 30
_MOST_NODES = 12
_MOST_ERROR_CHARACTERS = 200
_VERDICTS = {1: "good", -1: "bad", 0: "neutral"}

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "\N{MINUS SIGN}": "$-$",
    "\N{EN DASH}": "--",
} | {character: "\\" + character for character in "&%$#_{}"}


@dataclass(frozen=True)
class Cell:
    text: str
    verdict: str = ""
    """good, bad or neutral, for a difference whose interval excludes zero."""


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[Cell]]
    label_columns: int


def main_metrics(comparison: Comparison) -> list[str]:
    lossy = any(group.means["agreement_percent"].mean < 100 for group in comparison.groups)
    return [*HEADLINE, *comparison.varying(_WHERE_PRESENT), *["agreement_percent"] * lossy]


def stretches_table(comparison: Comparison) -> Table:
    """The agents that shared a slot with another, or that failed."""
    rows = [
        [
            trial.path.name,
            stretch.slot,
            without_folders(stretch.spec),
            stretch.first_error[:_MOST_ERROR_CHARACTERS],
            number(stretch.from_s),
            "about " * stretch.decisions_estimated + number(stretch.decisions),
            *map(number, (stretch.fallbacks, stretch.tasks, stretch.latency_mean_ms, stretch.cost_per_task)),
        ]
        for trial, outcome in zip(comparison.design.trials, comparison.outcomes, strict=True)
        for stretch in outcome.stretches
        if stretch.from_s or stretch.until_s is not None or stretch.first_error
    ]
    labels = ["Run", "Slot", "Agent", "First error"]
    figures = ["From (s)", "Decisions", "Fallbacks", "Tasks", "Mean latency (ms)", "Cost"]
    return Table(labels + figures, [list(map(Cell, row)) for row in rows[:_MOST_STRETCHES]], len(labels))


def means_table(comparison: Comparison, metrics: Sequence[str]) -> Table:
    rows = [
        [
            *_labels(group),
            Cell(str(group.means[HEADLINE[0]].count)),
            *(Cell(_spread(group.means[m])) for m in metrics),
        ]
        for group in comparison.groups
    ]
    return _table(comparison, "Seeds", metrics, rows)


def workloads_table(comparison: Comparison, metrics: Sequence[str] = HEADLINE) -> Table:
    """No rows unless runs have several workloads."""
    return _parts_table(comparison, "Workload", comparison.parts(HEADLINE[0]), metrics)


def nodes_table(comparison: Comparison) -> Table:
    """Of the nodes that were busiest in any group."""
    metrics = "utilisation_percent", "node_energy_j"
    names = comparison.parts(metrics[0])
    peaks = {
        name: np.nanmax([0, *(group.means[part_key(metrics[0], name)].mean for group in comparison.groups)])
        for name in names
    }
    busiest = sorted(names, key=lambda name: -peaks[name])[:_MOST_NODES]
    return _parts_table(comparison, "Node", [name for name in names if name in busiest], metrics)


def _parts_table(comparison: Comparison, kind: str, parts: list[str], metrics: Sequence[str]) -> Table:
    rows = [
        [
            Cell(part),
            *_labels(group),
            Cell(str(seeds)),
            *(Cell(_spread(group.means[part_key(metric, part)])) for metric in metrics),
        ]
        for part in parts
        for group in comparison.groups
        if (seeds := group.means[part_key(metrics[0], part)].count)
    ]
    table = _table(comparison, "Seeds", metrics, rows)
    return Table([kind, *table.header], rows, table.label_columns + 1)


def differences_table(comparison: Comparison, metrics: Sequence[str]) -> Table:
    rows = [
        [*_labels(group), Cell(str(pairs)), *(_difference(group, metric) for metric in metrics)]
        for group in comparison.groups
        if group.differences and (pairs := group.differences[HEADLINE[0]].count)
    ]
    return _table(comparison, "Pairs", metrics, rows)


def _table(comparison: Comparison, count: str, metrics: Sequence[str], rows: list[list[Cell]]) -> Table:
    labels = [*comparison.design.across, comparison.design.by]
    return Table([*labels, count, *(METRICS[metric].title for metric in metrics)], rows, len(labels))


def _labels(group: Group) -> list[Cell]:
    return [Cell(plain(value)) for value in (*group.setting.values(), group.variant)]


def _spread(interval: Interval) -> str:
    """The mean and half its interval, to the same decimal place."""
    mean = number(abs(interval.mean))
    if math.isnan(interval.half_width):
        return mean
    decimals = len(number(max(abs(interval.mean), interval.half_width)).partition(".")[2])
    if 0.05 <= interval.half_width * 10**decimals < 0.95:
        decimals += 1
    return f"{abs(interval.mean):,.{decimals}f} ± {interval.half_width:,.{decimals}f}"


def _difference(group: Group, metric: str) -> Cell:
    change = group.differences[metric]
    sign = "+" if change.mean > 0 else "\N{MINUS SIGN}" if change.mean < 0 else ""
    verdict = _VERDICTS[METRICS[metric].better * (1 if change.mean > 0 else -1)]
    return Cell(sign + _spread(change), verdict if change.excludes_zero else "")


def to_latex(table: Table) -> str:
    """A tabular for the booktabs package. Differences whose interval excludes zero are bold."""

    def row(cells: list[Cell]) -> str:
        texts = [re.sub(r"\s+", " ", cell.text).translate(str.maketrans(_LATEX)) for cell in cells]
        marked = [
            rf"\textbf{{{text}}}" if cell.verdict else text for text, cell in zip(texts, cells, strict=True)
        ]
        return " & ".join(marked) + r" \\"

    # A word a line keeps the table within a page's width.
    titles = [title.split(" ", 2) for title in table.header]
    alignment = "l" * table.label_columns + "r" * (len(table.header) - table.label_columns)
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *(row([Cell(word) for word in words]) for words in zip_longest(*titles, fillvalue="")),
        r"\midrule",
        *map(row, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
