"""Turns a table's times into seconds: numbers, times of day, or dates in any common spelling."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from dateutil import parser

from splitbed.scenario.source import problem, shown
from splitbed.scenario.tables import is_number
from splitbed.scenario.traces.columns import Layout
from splitbed.scenario.traces.data import Floats

if TYPE_CHECKING:
    import pandas as pd

MOMENT = re.compile(
    r"(?P<date>.{0,40}?)[T ,_]*(?<![\d:])(?P<h>\d{1,2})(:|(?<=_\d\d)\.)(?P<m>[0-5]\d)"
    r"((:|(?<=\.\d\d)\.)(?P<s>[0-6]\d([.,]\d+)?))?\s*(?P<half>[AP])?(\.?M\.?)?"
    r"\s*(Z|UTC|GMT)?((?P<sign>[-+])(?P<zone_h>\d\d):?(?P<zone_m>\d\d)?)?",
    re.IGNORECASE,
)
_DAY_S = 86_400
_MAX_DATES = 50_000
_NUMERIC_DATE = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2\d{2,4}")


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


class Clock:
    """Reads one table's chunks, in order."""

    def __init__(self, layout: Layout) -> None:
        self._table, self._time = layout.table, layout.find("time")
        self.columns = [column.index for column in (layout.find("date"), self._time) if column]
        first = self._table.first_row[self.columns[-1] if self.columns else 0]
        self._numeric = self._time is not None and is_number(first)
        if self._numeric or ((moment := MOMENT.fullmatch(first)) and moment["date"]):
            del self.columns[:-1]
        self._scale = self._previous_s = np.nan

    def seconds(self, chunk: "pd.DataFrame", mark: str) -> Floats:
        import pandas as pd

        if self._time and self._numeric:
            times = self._table.numbers(chunk[self._time.index], mark) * self._time.scale
            if np.isnan(self._scale):
                # Unix times in ms, us or ns: as seconds they would be thousands of years away.
                self._scale = next((10.0**-n for n in (9, 6, 3) if abs(times[0]) > 10.0 ** (8 + n)), 1)
            return times * self._scale
        texts = self._texts(chunk)
        moments = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
        if not moments.hasnans and all(":" in text for text in texts):
            return np.asarray((moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1))
        return np.array([self._spelled(line, moment) for line, moment in self._moments(chunk)])

    def _texts(self, chunk: "pd.DataFrame") -> list[str]:
        parts = (map(str.strip, chunk[index].tolist()) for index in self.columns)
        return list(map(" ".join, zip(*parts, strict=True)))

    def _moments(self, chunk: "pd.DataFrame") -> Iterator[tuple[int, re.Match[str]]]:
        for line, text in zip(chunk.index, self._texts(chunk), strict=True):
            if not (moment := MOMENT.fullmatch(text.strip())):
                message = f"{shown(text)} is not a time; write seconds, or like 2024-01-31 13:05:00"
                raise problem(self._table.path, line, message)
            yield line, moment

    def _spelled(self, line: int, moment: re.Match[str]) -> float:
        hours = int(moment["h"])
        if moment["half"]:
            hours = hours % 12 + 12 * (moment["half"].upper() == "P")
        zone_minutes = int(moment["zone_h"] or 0) * 60 + int(moment["zone_m"] or 0)
        minutes = hours * 60 + int(moment["m"]) + (zone_minutes if moment["sign"] == "-" else -zone_minutes)
        time_s = minutes * 60 + float((moment["s"] or "0").replace(",", "."))
        if moment["date"]:
            return self._days[moment["date"]] * _DAY_S + time_s
        if self._days or abs(time_s - self._previous_s) > _DAY_S / 2:
            raise problem(self._table.path, line, f"the day of {shown(moment[0])} is unclear; add its date")
        self._previous_s = time_s
        return time_s

    @cached_property
    def _days(self) -> dict[str, int]:
        path, first_lines, orders = self._table.path, dict[str, int](), [True, False]
        for chunk in self._table.chunks(self.columns):
            for line, moment in self._moments(chunk):
                if (text := moment["date"]) and first_lines.setdefault(text, line) == line:
                    orders = [day_first for day_first in orders if _day_number(text, day_first) is not None]
                    if not orders:
                        raise problem(path, line, f"{shown(text)} is not a date; write like 2024-01-31")
                    if len(first_lines) > _MAX_DATES:
                        raise problem(path, line, f"over {_MAX_DATES:,} dates; export a shorter trace")
        readings = [{text: _day_number(text, order) or 0 for text in first_lines} for order in orders]
        # Only the differences between times matter, so the order of day and month often does not.
        for text, line in first_lines.items():
            if len({days[text] - next(iter(days.values())) for days in readings}) > 1:
                message = f"{shown(text)} may be day/month or month/day; write dates like 2024-01-31"
                raise problem(path, line, message)
        return readings[0]
