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
    return _checked(path, name, None, np.append(0, np.cumsum(lasts_s)), rates_mbps)


def read_table_rates(layout: Layout) -> RateTrace:
    """A rate holds until the next row's time. Bytes are those since the row before."""
    assert layout.rate is not None
    table, clock, amount = layout.table, Clock(layout), layout.find(layout.rate)
    duration = layout.find("duration") if "duration" in layout.given or not clock.columns else None
    numeric, parts = [column for column in (duration, amount) if column], []
    indexes = [*([] if duration else clock.columns), *(column.index for column in numeric)]
    mark = layout.decimal_mark(indexes)
    for chunk in table.chunks(indexes):
        numbers = [table.numbers(chunk[column.index], mark) * column.scale for column in numeric]
        parts.append(np.array([chunk.index, *([] if duration else [clock.seconds(chunk, mark)]), *numbers]))
    if layout.coordinates and (name := layout.find("id")):
        devices = {text for chunk in table.chunks([name.index]) for text in chunk[name.index].tolist()}
        if 1 < len(devices) < sum(part.shape[1] for part in parts):
            remedy = f"keep the rows of one, or join them with {advice('id=_')}"
            raise layout.problem(
                f"{name.name} names {len(devices)} devices, but a link has one rate; {remedy}"
            )
    rows = np.concatenate(parts, axis=1)
    if layout.one_device and not duration:
        rows = rows[:, np.argsort(rows[1], kind="stable")]  # A phone's clock may step back.
    lines, times_s, values = rows
    if duration:
        edges_s = np.append(0, np.cumsum(times_s))
    else:
        steps_s = np.diff(times_s).clip(max=_MAX_TABLE_S)
        usual_s = np.median(steps_s[steps_s > 0]) if (steps_s > 0).any() else 1.0
        ends = (times_s[0] - usual_s, times_s) if layout.rate == "bytes" else (times_s, times_s[-1] + usual_s)
        edges_s = np.append(*ends)
    if layout.rate == "bytes":
        if (
            "bytes" not in layout.given
            and len(values) > 3
            and np.diff(values).min() >= 0 < np.diff(values).max()
        ):
            remedy = f"write each row's own, or confirm them with {advice(f'bytes={numeric[-1].name}')}"
            raise layout.problem(f"the bytes never fall, like a running total; {remedy}")
        # Rows that take no time add their bytes to the step before.
        step = np.maximum.accumulate(np.where(np.diff(edges_s) > 0, np.arange(len(values)), 0))
        values = np.bincount(step, values, len(values)) / np.maximum(np.diff(edges_s), 1e-12)
    late = lines if duration or layout.rate == "bytes" else np.append(lines[1:], lines[-1])
    title = "seconds Mbit/s" if layout.format is PLAIN_TABLE else layout.format.title
    return _checked(table.path, title, np.array([lines, late], int), edges_s - edges_s[0], values)


def _checked(
    path: Path, name: str, lines: NDArray[np.int_] | None, edges_s: Floats, rates_mbps: Floats
) -> RateTrace:
    """`lines` holds the line of each rate, and that of the time at which it ends."""
    lasts = np.diff(edges_s) > 0
    for kind, faulty, message in (
        (1, np.diff(edges_s) < 0, "time turns back; sort the rows, with the time before the rate"),
        (1, ~(edges_s[1:] <= _MAX_TABLE_S), "over a year after the first row; give times in seconds"),
        (
            0,
            lasts & ~((rates_mbps >= 0) & (rates_mbps <= 1e5)),
            "rate {:g} is impossible; give 0 to 100,000 Mbit/s",
        ),
    ):
        for row in np.flatnonzero(faulty)[:1]:
            raise problem(path, None if lines is None else lines[kind, row], message.format(rates_mbps[row]))
    if not rates_mbps[lasts].any():
        raise problem(path, None, "every rate is 0, so nothing could ever pass; check the measurement")
    return _merged(name, edges_s[np.append(lasts, True)], rates_mbps[lasts])


def _merged(format_name: str, edges_s: Floats, rates_mbps: Floats) -> RateTrace:
    changes = np.diff(rates_mbps, prepend=-1) != 0
    return RateTrace(format_name, edges_s[np.append(changes, True)], rates_mbps[changes])
