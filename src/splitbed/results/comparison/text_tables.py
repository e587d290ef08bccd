"""A comparison's tables as rows of text, for the terminal, the report and LaTeX alike."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from splitbed.results.comparison.analysis import Comparison, Group
from splitbed.results.comparison.design import plain
from splitbed.results.comparison.metrics import METRICS
from splitbed.results.report.render import number
from splitbed.results.statistics import Interval

HEADLINE = ("latency_mean_ms", "latency_p95_ms", "missed_percent", "energy_mj")
_WHERE_PRESENT = ("failed_percent", "accuracy_percent", "migrations", "interruption_p99_ms")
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
    return [*HEADLINE, *comparison.varying(_WHERE_PRESENT)]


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
