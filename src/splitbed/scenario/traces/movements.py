"""ns-2 and BonnMotion movement files."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from splitbed.scenario.base import Point
from splitbed.scenario.source import MAX_POINTS, content_lines, problem, shown, too_many_points
from splitbed.scenario.traces.collect import Collector
from splitbed.scenario.traces.columns import advice
from splitbed.scenario.traces.data import TrackFile

_NS2 = re.compile(
    r'(\$ns_?\s+at\s+(?P<time>\S+)\s+"\s*)?\\?\$node_\((?P<node>[^\s()]{1,100})\)\s+'
    r'(set\s+(?P<axis>[XYZ])_\s+(?P<value>[^\s";]+)|setdest\s+(?P<target>\S+\s+\S+\s+[^\s";]+))[\s";]*'
)
# ns-2 can set a position outright, and a track needs some time to get there.
_JUMP_S = 1e-3


class _Order(NamedTuple):
    time_s: float
    line: int
    values: list[float]
    """x, y and speed; or with an axis, the one coordinate."""
    axis: str | None


def _numbers(path: Path, line: int, text: str) -> list[float]:
    values = []
    for word in text.split():
        try:
            values.append(float(word))
        except ValueError:
            values.append(math.nan)
        if not math.isfinite(values[-1]):
            raise problem(path, line, f"{shown(word)} is not a number; write like 12.5, with spaces between")
    return values


def read_ns2(path: Path) -> TrackFile:
    orders: dict[str, list[_Order]] = defaultdict(list)
    for count, (line, text) in enumerate(content_lines(path)):
        if count > MAX_POINTS // 4:
            raise too_many_points(path, line)
        if "$node_" not in text:
            continue  # setdest also writes $god_ lines, which only steer routing.
        match = _NS2.fullmatch(text)
        if match is None:
            example = '$ns_ at 1.0 "$node_(0) setdest X Y SPEED"'
            raise problem(path, line, f"{shown(text)} is not an ns-2 movement; write like {example}")
        time_s, *values = _numbers(path, line, f"{match['time'] or 0} {match['value'] or match['target']}")
        if time_s < 0 or (match["target"] and values[2] < 0):
            raise problem(path, line, "the time or speed is negative; correct it")
        if match["axis"] != "Z":
            orders[match["node"]].append(_Order(time_s, line, values, match["axis"]))
    collector, appear_s = Collector(path), {}
    for node in sorted(orders, key=int) if all(map(str.isdecimal, orders)) else list(orders):
        appear_s[node] = min(
            (order.time_s for order in orders[node] if order.time_s or not order.axis), default=0
        )
        for line, time_s, point in _follow(path, node, sorted(orders.pop(node))):
            collector.add(node, [line, time_s, *point])
    return TrackFile("ns-2", [replace(track, appears_s=appear_s[track.name]) for track in collector.tracks()])


def _follow(path: Path, node: str, orders: list[_Order]) -> Iterator[tuple[int, float, Point]]:
    """The corners of a node's way. A new order interrupts the move in progress."""
    start = {order.axis: order.values[0] for order in orders if order.axis and order.time_s == 0}
    if len(start) < 2:
        raise problem(path, orders[0].line, f"node {node} has no start; add `$node_({node}) set X_` and Y_")
    here = start["X"], start["Y"]
    yield orders[0].line, 0.0, here
    orders = [order for order in orders if not order.axis or order.time_s > 0]
    now_s = 0.0
    for order, until_s in zip(orders, [*(later.time_s for later in orders[1:]), math.inf], strict=False):
        now_s = max(now_s, order.time_s)
        yield order.line, now_s, here
        if order.axis:
            here = (order.values[0], here[1]) if order.axis == "X" else (here[0], order.values[0])
            now_s += _JUMP_S
        elif order.values[2] and (travel_s := math.dist(here, order.values[:2]) / order.values[2]):
            share = min(1.0, max(until_s - now_s, 0.0) / travel_s)
            x, y = here
            here = x + (order.values[0] - x) * share, y + (order.values[1] - y) * share
            now_s += travel_s * share
        yield order.line, now_s, here


def read_bonnmotion(path: Path, with_height: bool) -> TrackFile:
    collector = Collector(path)
    width = 4 if with_height else 3
    for node, (line, text) in enumerate(content_lines(path)):
        values = _numbers(path, line, text)
        times_s = values[::width]
        if len(values) % width or times_s != sorted(times_s):
            cause = "not BonnMotion's repeated `t x y` with rising times"
            raise problem(path, line, f"{cause}; if this is a table, give {advice('time,id,x,y')}")
        for time_s, x, y in zip(times_s, values[1::width], values[2::width], strict=True):
            collector.add(str(node), [line, time_s, x, y])
    found = TrackFile("BonnMotion", collector.tracks())
    if all(len(track.times_s) == 1 for track in found.tracks) and found.start_s < found.end_s:
        message = f"each line holds one point, like a table; add a header, or give {advice('time,x,y')}"
        raise problem(path, found.tracks[0].line, message)
    return found
