"""Gathers samples, in any order, into checked tracks at 28 bytes a point."""

from array import array
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from splitbed.scenario.source import MAX_POINTS, problem, shown, too_many_points
from splitbed.scenario.traces.data import Floats, Track
from splitbed.scenario.traces.geo import check_degrees, check_metres, distances_m

MAX_TRACKS = 1_000_000
_MAX_TIME_S = 1e12
_MAX_SPEED_MPS = 10_000
# Simulators teleport vehicles across a city and GPS fixes jitter. A step this long and fast is neither.
_JUMP_M, _JUMP_MPS = 100_000, 1_000


class Collector:
    def __init__(self, path: Path, geographic: bool = False) -> None:
        self._path = path
        self._geographic = geographic
        self._check = check_degrees if geographic else check_metres
        self._samples: dict[str, tuple[array[float], array[int]]] = {}
        self.count = 0

    def add(self, line: int, name: str, time_s: float, first: float, second: float) -> None:
        """The coordinates are x and y, or latitude and longitude."""
        self._check(self._path, line, first, second)
        if not abs(time_s) < _MAX_TIME_S:
            raise problem(self._path, line, f"time {time_s} is impossible; give times in seconds")
        self.count += 1
        if self.count > MAX_POINTS:
            raise too_many_points(self._path, line)
        if name not in self._samples:
            if len(self._samples) == MAX_TRACKS:
                raise problem(self._path, line, f"over {MAX_TRACKS:,} tracks; export fewer")
            self._samples[name] = array("d"), array("I")
        values, lines = self._samples[name]
        values.fromlist([time_s, first, second])
        lines.append(line)

    def tracks(self, timed: bool = True, repeats_are_normal: bool = False) -> list[Track]:
        """In order of first appearance. Of samples that share a time, the first is kept."""
        if not self._samples:
            raise problem(self._path, None, "holds no positions; check that the export finished")
        tracks = []
        for name in list(self._samples):
            values, line_numbers = self._samples.pop(name)
            table = np.frombuffer(values).reshape(-1, 3)
            order = np.argsort(table[:, 0], kind="stable")
            table, lines = table[order], np.asarray(line_numbers)[order]
            if timed:
                self._check_steps(name, table, lines, repeats_are_normal)
            table = table[np.diff(table[:, 0], prepend=-np.inf) > 0]
            table.flags.writeable = False  # Read files are cached and shared.
            tracks.append(Track(name, table[:, 0], table[:, 1:], int(lines[0])))
        return tracks

    def _check_steps(self, name: str, table: Floats, lines: NDArray[np.uint32], repeats: bool) -> None:
        steps_s, before, after = np.diff(table[:, 0]), table[:-1, 1:], table[1:, 1:]
        steps_m = distances_m(before, after) if self._geographic else np.hypot(*(after - before).T)
        if not repeats and len(found := np.flatnonzero((steps_s == 0) & (steps_m > 0))):
            cause = f"track {shown(name)} is somewhere else at the same time on line {lines[found[0]]}"
            remedy = "give each device its own value in a column named id, and keep the times' seconds"
            raise problem(self._path, int(lines[found[0] + 1]), f"{cause}; {remedy}")
        if len(found := np.flatnonzero(steps_m > np.maximum(_JUMP_M, _JUMP_MPS * steps_s))):
            step = found[0]
            cause = f"jumps {steps_m[step] / 1000:,.0f} km in {steps_s[step]:g} s from line {lines[step]}"
            remedy = "look for swapped coordinates or a missing fix on either line"
            raise problem(self._path, int(lines[step + 1]), f"track {shown(name)} {cause}; {remedy}")
        if steps_m.sum() > _MAX_SPEED_MPS * steps_s.sum() > 0:
            cause = f"track {shown(name)} averages {steps_m.sum() / steps_s.sum():,.0f} m/s"
            raise problem(self._path, int(lines[0]), f"{cause}; give times in seconds or as dates")
