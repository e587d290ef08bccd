"""Writes a leaderboard as CSV, Markdown and HTML."""

import math
import re
from pathlib import Path

from splitbed.experiments.bench.board import Board
from splitbed.results.comparison.text_tables import Cell, Table
from splitbed.results.report.render import number, render
from splitbed.results.statistics import Interval
from splitbed.results.tables import export_csv

_NOTHING = "\N{EN DASH}"


def export(board: Board, folder: Path) -> Path:
    """Returns the page's path."""
    export_csv(board.table(), folder / "leaderboard.csv")
    export_csv(board.runs(), folder / "results.csv")
    (folder / "leaderboard.md").write_text(_markdown(board), "utf-8", errors="backslashreplace")
    return render(
        "leaderboard.html",
        folder / "leaderboard.html",
        caption=caption(board),
        notes=board.notes,
        tables=tables(board),
    )


def caption(board: Board) -> str:
    return (
        f"Runtime: {board.runtime}. Scenarios: {len(board.scenarios)}. "
        f"Seeds: {', '.join(map(str, board.seeds))}. A score is the geometric mean of the cost over its "
        "lower bound, so less is better and 1 is the bound. In brackets are 95 % intervals over the seeds."
    )


def tables(board: Board) -> dict[str, Table]:
    """By title."""
    return {
        "Ranking": _ranking(board),
        "Scores by scenario": _by_scenario(board),
        "Scenarios": _bounds(board),
    }


def _ranking(board: Board) -> Table:
    rows = [
        [
            Cell(str(each.rank or _NOTHING)),
            Cell(each.entrant.name),
            Cell(_spread(each.score, "{:.2f}")),
            _gain(each.gain_percent),
            _gain(each.gain_over_best_rules_percent),
        ]
        for each in board.standings
    ]
    return Table(["Rank", "Entrant", "Score", "Gain over rules (%)", "Over the best rules (%)"], rows, 2)


def _by_scenario(board: Board) -> Table:
    rows = [
        [Cell(each.entrant.name), *(Cell(number(score.mean)) for score in each.by_scenario.values())]
        for each in board.standings
    ]
    return Table(["Entrant", *board.scenarios], rows, 1)


def _bounds(board: Board) -> Table:
    scores = {each.entrant.name: each.by_scenario for each in board.standings}
    bounds, rows = board.runs().groupby("scenario").lower_bound.mean(), []
    for scenario in board.scenarios:
        best = board.best_rules.get(scenario)
        score = _spread(scores[best][scenario], "{:.2f}") if best else _NOTHING
        rows.append(list(map(Cell, [scenario, best or _NOTHING, score, number(bounds[scenario])])))
    return Table(["Scenario", "Best rules", "Their score", "Lower bound (cost a task)"], rows, 2)


def _spread(interval: Interval, form: str) -> str:
    if math.isnan(interval.mean):
        return _NOTHING
    mean, low, high = map(form.format, (interval.mean, interval.low, interval.high))
    return mean if math.isnan(interval.low) else f"{mean} ({low} to {high})"


def _gain(gain: Interval) -> Cell:
    verdict = ("good" if gain.mean > 0 else "bad") if gain.excludes_zero else ""
    return Cell(_spread(gain, "{:z.1f}"), verdict)


def _markdown(board: Board) -> str:
    lines = ["# splitbed leaderboard", "", caption(board)]
    for title, table in tables(board).items():
        aligns = ["---" if index < table.label_columns else "--:" for index in range(len(table.header))]
        rows = [table.header, aligns, *([_as_text(cell.text) for cell in row] for row in table.rows)]
        lines += ["", f"## {title}", "", *(f"| {' | '.join(row)} |" for row in rows)]
    if board.notes:
        lines += ["", "## Left out", "", *(f"- {_as_text(note)}" for note in board.notes)]
    return "\n".join(lines) + "\n"


def _as_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$!]", r"\\\g<0>", " ".join(text.split()))
