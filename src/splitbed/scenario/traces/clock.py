"""Turns a table's times into seconds: numbers, times of day, or dates in any common spelling."""

import re
from collections.abc import Callable
from datetime import date, datetime
from functools import lru_cache

from dateutil import parser

from splitbed.scenario.source import problem, shown
from splitbed.scenario.traces.table import Table, is_number

_DAY_S = 86_400
_MAX_DATES = 50_000
_MOMENT = re.compile(
    r"(?P<date>.{0,40}?)[T ,]*(?<![\d:])(?P<h>\d{1,2}):(?P<m>[0-5]\d)(:(?P<s>[0-6]\d([.,]\d+)?))?"
    r"\s*(?P<half>[AP])?(\.?M\.?)?\s*(Z|UTC|GMT)?((?P<sign>[-+])(?P<zone_h>\d\d):?(?P<zone_m>\d\d)?)?",
    re.IGNORECASE,
)
_NUMERIC_DATE = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2\d{2,4}")

Clock = Callable[[int, list[str]], float]


def clock_for(table: Table) -> Clock:
    """A function from a row's line and cells to its time."""
    line, cells = next(table.rows())
    if "time" not in table.columns or not is_number(cells[table.columns["time"].index]):
        return _Calendar(table).seconds
    # Unix times in milli-, micro- or nanoseconds: as seconds they would be thousands of years away.
    first = abs(table.number(line, cells, "time"))
    scale = next((10.0**-digits for digits in (9, 6, 3) if first > 10.0 ** (8 + digits)), 1.0)
    return lambda line, cells: table.number(line, cells, "time") * scale


@lru_cache(maxsize=4096)
def _day_number(text: str, day_first: bool) -> int | None:
    """None if the text is no date, or is none in this order of day and month."""
    numeric = _NUMERIC_DATE.fullmatch(text)
    if numeric and numeric[2] == ".":
        day_first = True  # No locale puts the month first between dots.
    if numeric and int(numeric[3 if day_first else 1]) > 12:
        return None
    try:
        day = parser.parse(text, dayfirst=day_first and bool(numeric), default=datetime(2000, 1, 1))
    except (ValueError, OverflowError):
        return None
    return day.toordinal() - date(1970, 1, 1).toordinal()


class _Calendar:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._indexes = [table.columns[m].index for m in ("date", "time") if m in table.columns]
        self._days = self._read_days()
        self._previous_s: float | None = None

    def seconds(self, line: int, cells: list[str]) -> float:
        moment = self._moment(line, cells)
        hours = int(moment["h"])
        if moment["half"]:
            hours = hours % 12 + 12 * (moment["half"].upper() == "P")
        zone_minutes = int(moment["zone_h"] or 0) * 60 + int(moment["zone_m"] or 0)
        minutes = hours * 60 + int(moment["m"]) + (zone_minutes if moment["sign"] == "-" else -zone_minutes)
        time_s = minutes * 60 + float((moment["s"] or "0").replace(",", "."))
        if moment["date"]:
            return self._days[moment["date"]] * _DAY_S + time_s
        if self._days or (self._previous_s is not None and abs(time_s - self._previous_s) > _DAY_S / 2):
            raise problem(self._table.path, line, f"the day of {shown(moment[0])} is unclear; add its date")
        self._previous_s = time_s
        return time_s

    def _moment(self, line: int, cells: list[str]) -> re.Match[str]:
        texts = [cells[index].strip() for index in self._indexes]
        last = _MOMENT.fullmatch(texts[-1])
        moment = last if last and last["date"] else _MOMENT.fullmatch(" ".join(texts).strip())
        if moment is None:
            message = f"{shown(' '.join(texts))} is not a time; write seconds, or like 2024-01-31 13:05:00"
            raise problem(self._table.path, line, message)
        return moment

    def _read_days(self) -> dict[str, int]:
        first_lines: dict[str, int] = {}
        for line, cells in self._table.rows():
            if text := self._moment(line, cells)["date"]:
                first_lines.setdefault(text, line)
            if len(first_lines) > _MAX_DATES:
                raise problem(self._table.path, line, f"over {_MAX_DATES:,} dates; export a shorter trace")
        orders = [True, False]
        for text, line in first_lines.items():
            orders = [day_first for day_first in orders if _day_number(text, day_first) is not None]
            if not orders:
                raise problem(self._table.path, line, f"{shown(text)} is not a date; write like 2024-01-31")
        readings = [{text: _day_number(text, order) or 0 for text in first_lines} for order in orders]
        # Only the differences between times matter, so the order of day and month often does not.
        for text, line in first_lines.items():
            if len({days[text] - next(iter(days.values())) for days in readings}) > 1:
                message = f"{shown(text)} may be day/month or month/day; write dates like 2024-01-31"
                raise problem(self._table.path, line, message)
        return readings[0]
