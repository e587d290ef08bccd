"""Tables of a link's delay over time, and of the times at which tasks arrived."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from splitbed.scenario.source import head, problem
from splitbed.scenario.tables import is_number, open_table
from splitbed.scenario.traces.clock import Clock
from splitbed.scenario.traces.columns import NOT_A_ROW, Layout, find_layout, with_headings
from splitbed.scenario.traces.data import Floats

MAX_DELAY_S = 60.0
_YEAR_S = 366 * 86_400


def read_delays(path: Path, columns: str | None = None) -> tuple[Floats, Floats]:
    """The edges of its steps, and the one-way seconds in each. A delay without a unit is in ms."""

    def suffices(layout: Layout) -> bool:
        return _has_clock(layout) and any(map(layout.candidates, ("delay", "rtt")))

    layout = _layout(path, columns, suffices, ["time", "delay"])
    if layout is None:
        remedy = "say which it is with `delay_columns`: delay_ms=NAME for one way, or rtt_ms=NAME for both"
        raise problem(path, 1, f"no header names a time and a delay or rtt; {remedy}")
    meaning = min(
        filter(layout.candidates, ("delay", "rtt")), key=lambda meaning: meaning not in layout.given
    )
    amount, clock, table = layout.find(meaning), Clock(layout), layout.table
    assert amount is not None
    scale = (amount.scale if amount.has_unit else 1e-3) / (2 if meaning == "rtt" else 1)
    mark = layout.decimal_mark(indexes := [*clock.columns, amount.index])
    lines, times_s, delays_s = np.concatenate(
        [
            [chunk.index, clock.seconds(chunk, mark), table.numbers(chunk[amount.index], mark) * scale]
            for chunk in table.chunks(indexes)
        ],
        axis=1,
    )
    for row in np.flatnonzero((delays_s < 0) | (delays_s > MAX_DELAY_S))[:1]:
        raise problem(
            path,
            int(lines[row]),
            f"a delay of {delays_s[row]:g} s is impossible; give 0 to {MAX_DELAY_S:g} s",
        )
    # Loggers write an answer when it comes, so a late one stands after later questions.
    times_s, rows = np.unique(times_s, return_index=True)
    if times_s[-1] - times_s[0] > _YEAR_S:
        raise problem(path, int(lines[rows[-1]]), "over a year after the first row; give seconds")
    last_s = np.median(np.diff(times_s)) if len(times_s) > 1 else 1.0
    return np.append(times_s, times_s[-1] + last_s) - times_s[0], delays_s[rows]


def read_arrivals(path: Path, columns: str | None, ue_count: int, duration_s: float) -> list[Floats]:
    """Each UE's times. Rows are dealt to the UEs in turn or, if a column names the user, users are."""
    layout = _layout(path, columns, _has_clock, ["time"])
    if layout is None:
        raise problem(path, 1, "no header names the time; name it with `arrival_columns: time=NAME`")
    clock, user, table = Clock(layout), layout.find("id"), layout.table
    mark, users = layout.decimal_mark(clock.columns), dict[str, int]()
    times, senders = [], []
    for chunk in table.chunks([*clock.columns, *([user.index] if user else [])]):
        times.append(clock.seconds(chunk, mark))
        senders += [users.setdefault(name.strip(), len(users)) for name in chunk[user.index]] if user else []
    order = np.concatenate(times).argsort(kind="stable")
    times_s = np.concatenate(times)[order]
    # Seconds count from the run's start. Dates, times of day and Unix times count from the first.
    if not (is_number(table.first_row[clock.columns[-1]]) and 0 <= times_s[0] < _YEAR_S):
        times_s -= times_s[0]
    if times_s[0] >= duration_s:
        remedy = "give seconds from the run's start, or dates as text and not as a spreadsheet's day numbers"
        raise problem(path, None, f"the first arrival, at {times_s[0]:g} s, is after the run's end; {remedy}")
    ues = (np.array(senders)[order] if any(users) else np.arange(len(times_s))) % max(ue_count, 1)
    by_ue = times_s[ues.argsort(kind="stable")]
    return np.split(by_ue, np.bincount(ues, minlength=ue_count).cumsum()[:-1])[:ue_count]


def _has_clock(layout: Layout) -> bool:
    return bool(layout.candidates("time") or layout.candidates("date"))


def _layout(
    path: Path, columns: str | None, suffices: Callable[[Layout], bool], bare: list[str]
) -> Layout | None:
    """`bare` is what the columns of a file with no header mean."""
    head(path)  # Words the problem of a missing, empty or binary file.
    if (layout := find_layout(path, None, columns, suffices)) and suffices(layout):
        return layout
    table = open_table(path, lambda _: False, any, NOT_A_ROW)
    cells = [cell for cell in table.cells if cell] if table else []
    if columns or table is None or len(cells) != len(bare) or not all(cell[0].isdigit() for cell in cells):
        return None
    return Layout(with_headings(table, bare))
