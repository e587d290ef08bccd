"""Link rates over time: tables, Mahimahi, and the JSON of iperf3 and Sabre."""

import io
from array import array
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from splitbed.scenario.formats import PLAIN_TABLE
from splitbed.scenario.source import MAX_POINTS, content_lines, problem, shown, text_lines, too_many_points
from splitbed.scenario.traces.clock import Clock
from splitbed.scenario.traces.columns import Layout, advice
from splitbed.scenario.traces.data import Floats, RateTrace

_PACKET_BITS = 1_500 * 8
# Millisecond by millisecond, a cellular link is idle or very fast. Shapers and agents need a rate.
_WINDOW_MS = 100
_MAX_DURATION_MS = 7 * 86_400_000
_MAX_TABLE_S = 366 * 86_400
_MAX_JSON_CHARS = 200_000_000


class _SabrePeriod(msgspec.Struct):
    duration_ms: float
    bandwidth_kbps: float


class _IperfSum(msgspec.Struct):
    seconds: float
    bits_per_second: float
    omitted: bool = False


class _IperfInterval(msgspec.Struct):
    sum: _IperfSum


class _Iperf(msgspec.Struct):
    intervals: list[_IperfInterval]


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


def read_json_rates(path: Path) -> RateTrace:
    text = io.StringIO()
    for piece in text_lines(path, 1_000_000):
        if text.write(piece) and text.tell() > _MAX_JSON_CHARS:
            raise problem(path, None, f"over {_MAX_JSON_CHARS // 10**6} MB of JSON; export a shorter trace")
    try:
        found = msgspec.json.decode(text.getvalue(), type=list[_SabrePeriod] | _Iperf, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise problem(path, None, f"not the JSON of `iperf3 --json` or of Sabre ({error})") from None
    if isinstance(found, _Iperf):
        sums = [interval.sum for interval in found.intervals if not interval.sum.omitted]
        name, periods = "iperf3", [(each.seconds, each.bits_per_second / 1e6) for each in sums]
    else:
        name, periods = "Sabre", [(each.duration_ms / 1000, each.bandwidth_kbps / 1000) for each in found]
    lasts_s, rates_mbps = np.reshape(periods, (-1, 2)).T
    return _checked(path, name, np.append(0, np.cumsum(lasts_s)), rates_mbps)


def read_table_rates(layout: Layout) -> RateTrace:
    """A rate holds until the next row's time. Bytes are those since the row before."""
    table, clock, amount = layout.table, Clock(layout), layout.find(layout.rate or "rate")
    assert amount is not None
    duration = layout.find("duration") if "duration" in layout.given or not clock.columns else None
    indexes, parts = [*([duration.index] if duration else clock.columns), amount.index], []
    mark = layout.decimal_mark(indexes)
    for chunk in table.chunks(indexes):
        own_s = duration and table.numbers(chunk[duration.index], mark) * duration.scale
        values = table.numbers(chunk[amount.index], mark) * amount.scale
        parts.append(np.array([chunk.index, clock.seconds(chunk, mark) if own_s is None else own_s, values]))
    rows = np.concatenate(parts, axis=1)
    _refuse_several_devices(layout, rows.shape[1])
    if layout.one_device and not duration:
        rows = rows[:, np.argsort(rows[1], kind="stable")]  # A phone's clock may step back.
    lines, times_s, values = rows
    steps_s = np.diff(times_s).clip(max=_MAX_TABLE_S)
    usual_s = np.median(steps_s[steps_s > 0]) if (steps_s > 0).any() else 1.0
    if duration:
        edges_s = np.append(0, np.cumsum(times_s))
    elif layout.rate == "bytes":
        edges_s = np.append(times_s[0] - usual_s, times_s)
    else:
        edges_s = np.append(times_s, times_s[-1] + usual_s)
    rates_mbps = _spread(layout, amount.name, edges_s, values) if layout.rate == "bytes" else values
    title = "seconds Mbit/s" if layout.format is PLAIN_TABLE else layout.format.title
    ends_late = not duration and layout.rate == "rate"
    return _checked(table.path, title, edges_s - edges_s[0], rates_mbps, lines, ends_late)


def _refuse_several_devices(layout: Layout, rows: int) -> None:
    if layout.coordinates and (name := layout.find("id")):
        ids = {text for chunk in layout.table.chunks([name.index]) for text in chunk[name.index].tolist()}
        if 1 < len(ids) < rows:
            remedy = f"keep the rows of one, or join them with {advice('id=_')}"
            raise layout.problem(f"{name.name} names {len(ids)} devices, but a link has one rate; {remedy}")


def _spread(layout: Layout, heading: str, edges_s: Floats, mbit: Floats) -> Floats:
    if "bytes" not in layout.given and len(mbit) > 3 and np.diff(mbit).min() >= 0 < np.diff(mbit).max():
        remedy = f"write each row's own, or confirm them with {advice(f'bytes={heading}')}"
        raise layout.problem(f"the bytes never fall, like a running total; {remedy}")
    # Rows that take no time add their bytes to the step before.
    step = np.maximum.accumulate(np.where(np.diff(edges_s) > 0, np.arange(len(mbit)), 0))
    return np.bincount(step, mbit, len(mbit)) / np.maximum(np.diff(edges_s), 1e-12)


def _checked(
    path: Path, name: str, edges_s: Floats, mbps: Floats, lines: Floats | None = None, ends_late: bool = False
) -> RateTrace:
    """With `ends_late`, the time at which a rate ends stands on the next row's line."""

    def refuse(faulty: NDArray[np.bool_], message: str, rows_on: int = 0) -> None:
        for row in np.flatnonzero(faulty)[:1]:
            line = None if lines is None else int(lines[min(row + rows_on, len(lines) - 1)])
            raise problem(path, line, message.format(mbps[row]))

    lasts = np.diff(edges_s) > 0
    refuse(np.diff(edges_s) < 0, "time turns back; sort the rows, with the time before the rate", ends_late)
    refuse(~(edges_s[1:] <= _MAX_TABLE_S), "over a year after the first row; give seconds", ends_late)
    refuse(lasts & ~((mbps >= 0) & (mbps <= 1e5)), "rate {:g} is impossible; give 0 to 100,000 Mbit/s")
    if not mbps[lasts].any():
        raise problem(path, None, "every rate is 0, so nothing could ever pass; check the measurement")
    return _merged(name, edges_s[np.append(lasts, True)], mbps[lasts])


def _merged(format_name: str, edges_s: Floats, rates_mbps: Floats) -> RateTrace:
    changes = np.diff(rates_mbps, prepend=-1) != 0
    return RateTrace(format_name, edges_s[np.append(changes, True)], rates_mbps[changes])
