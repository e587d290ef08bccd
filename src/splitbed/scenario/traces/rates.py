"""Link rates over time: Mahimahi and `seconds Mbit/s` files."""

from array import array
from pathlib import Path

import numpy as np

from splitbed.scenario.source import MAX_POINTS, content_lines, problem, shown, too_many_points
from splitbed.scenario.traces.clock import clock_for
from splitbed.scenario.traces.data import Floats, RateTrace
from splitbed.scenario.traces.table import Table

_PACKET_BITS = 1_500 * 8
# Millisecond by millisecond, a cellular link is idle or very fast. Shapers and agents need a rate.
_WINDOW_MS = 100
_MAX_DURATION_MS = 7 * 86_400_000
_MAX_TABLE_S = 366 * 86_400


def read_mahimahi(path: Path) -> RateTrace:
    """Each line is a time in milliseconds at which one packet may pass. The last ends the loop."""
    times_ms = array("I", [0])
    for line, text in content_lines(path):
        if not (text.isdecimal() and len(text) < 10 and times_ms[-1] <= int(text) <= _MAX_DURATION_MS):
            raise problem(
                path,
                line,
                f"{shown(text)} is not a Mahimahi time (whole milliseconds from 0 that never fall); "
                "if these are rates, put each one's time in seconds before it",
            )
        if len(times_ms) > MAX_POINTS:
            raise too_many_points(path, line)
        times_ms.append(int(text))
    if times_ms[-1] == 0:
        raise problem(path, 1, "lasts no time; a Mahimahi trace must end above 0 ms")
    edges_ms = np.append(np.arange(max(times_ms[-1] // _WINDOW_MS, 1)) * _WINDOW_MS, times_ms[-1])
    passed = np.append(0, np.searchsorted(np.asarray(times_ms)[1:], edges_ms[1:], side="right"))
    return _merged("Mahimahi", edges_ms / 1000, np.diff(passed) * _PACKET_BITS / np.diff(edges_ms) / 1000)


def read_rate_table(table: Table) -> RateTrace:
    """Each rate holds until the next row's time, and the last for the median step."""
    if next(table.rows(), None) is None:
        raise problem(table.path, table.header.line, "no rows follow the header; add times and rates")
    times_s, rates_mbps, clock = array("d"), array("d"), clock_for(table)
    for line, cells in table.rows():
        time_s, rate_mbps = clock(line, cells), table.number(line, cells, "rate")
        if not 0 <= rate_mbps <= 100_000:
            raise problem(table.path, line, f"rate {rate_mbps:g} is impossible; give 0 to 100,000 Mbit/s")
        if times_s and time_s - times_s[0] > _MAX_TABLE_S:
            raise problem(table.path, line, "over a year after the first row; give times in seconds")
        if times_s and time_s < times_s[-1]:
            raise problem(table.path, line, "time turns back; sort the rows, with the time before the rate")
        if len(times_s) == MAX_POINTS:
            raise too_many_points(table.path, line)
        if times_s and time_s == times_s[-1]:
            rates_mbps[-1] = rate_mbps
        else:
            times_s.append(time_s)
            rates_mbps.append(rate_mbps)
    if not any(rates_mbps):
        raise problem(table.path, None, "every rate is 0, so nothing could ever pass; check the columns")
    last_step_s = np.median(np.diff(times_s)) if len(times_s) > 1 else 1.0
    edges_s = np.append(times_s, times_s[-1] + last_step_s) - times_s[0]
    return _merged("seconds Mbit/s", edges_s, np.array(rates_mbps))


def _merged(format_name: str, edges_s: Floats, rates_mbps: Floats) -> RateTrace:
    changes = np.diff(rates_mbps, prepend=-1) != 0
    return RateTrace(format_name, edges_s[np.append(changes, True)], rates_mbps[changes])
