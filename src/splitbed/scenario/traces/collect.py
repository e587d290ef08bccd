"""Gathers samples, in any order, into checked tracks at 32 bytes a point."""

from array import array
from collections import defaultdict
from pathlib import Path

import numpy as np

from splitbed.scenario.source import MAX_POINTS, problem, shown, too_many_points
from splitbed.scenario.traces.data import Floats, Track
from splitbed.scenario.traces.geo import check_places, steps_m

MAX_TRACKS = 1_000_000
_MAX_TIME_S = 1e12
_MAX_SPEED_MPS = 10_000
# Simulators teleport vehicles across a city and GPS fixes jitter. A step this long and fast is neither.
_JUMP_M, _JUMP_MPS = 100_000, 1_000


class Collector:
    def __init__(self, path: Path, geographic: bool = False) -> None:
        self._path, self._geographic = path, geographic
        self._samples: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self.count = 0

    def add(self, name: str, samples: list[float]) -> None:
        """Four numbers for each sample: its line, its time, and x and y or latitude and longitude."""
        self._samples[name].fromlist(samples)
        self.count += len(samples) // 4
        if self.count > MAX_POINTS:
            raise too_many_points(self._path, int(samples[-4]))
        if len(self._samples) > MAX_TRACKS:
            raise problem(self._path, int(samples[0]), f"over {MAX_TRACKS:,} tracks; export fewer")

    def tracks(self, remedy: str = "", unnamed: bool = False) -> list[Track]:
        """In order of first appearance. Of samples that share a time, the first is kept.

        With a `remedy`, a track that seems to mix devices is refused, more readily if it is `unnamed`.
        """
        if not self._samples:
            raise problem(self._path, None, "holds no positions; check that the export finished")
        tracks = []
        for name in list(self._samples):
            table = np.frombuffer(self._samples.pop(name)).reshape(-1, 4)
            check_places(self._path, table[:, 0], table[:, 2:], self._geographic)
            timed = self._fill_times(table)
            for line, time_s in table[~(abs(table[:, 1]) < _MAX_TIME_S), :2][:1]:
                raise problem(self._path, int(line), f"time {time_s} is impossible; give times in seconds")
            if unnamed:
                ways = np.sign(np.diff(table[:, 1]))
                for line in table[1:, 0][ways * ways[ways != 0][:1].sum() < 0][:1]:
                    raise problem(self._path, int(line), f"time turns back; sort the rows, or {remedy}")
            table = table[np.argsort(table[:, 1], kind="stable")]
            if timed:
                self._check_steps(name, table, remedy, unnamed)
            first_line, table = int(table[0, 0]), table[np.diff(table[:, 1], prepend=-np.inf) > 0, 1:]
            table.flags.writeable = False  # Read files are cached and shared.
            tracks.append(Track(name, table[:, 0], table[:, 1:], first_line, timed))
        return tracks

    def _fill_times(self, table: Floats) -> bool:
        """Times that are NaN follow from the distance travelled. False if too few are known for that."""
        times_s, known = table[:, 1], ~np.isnan(table[:, 1])
        if known.all():
            return True
        if known.sum() < 2 or (known.mean() < 0.5 and not known[[0, -1]].all()):
            times_s[:] = range(len(times_s))
            return False
        along_m = np.append(0, np.cumsum(steps_m(table[:, 2:], self._geographic)))
        beyond_m = along_m - np.clip(along_m, *along_m[known][[0, -1]])
        pace = np.ptp(times_s[known]) / (np.ptp(along_m[known]) or np.inf)
        times_s[~known] = (np.interp(along_m, along_m[known], times_s[known]) + beyond_m * pace)[~known]
        return True

    def _check_steps(self, name: str, table: Floats, remedy: str, unnamed: bool) -> None:
        lines, times_s = table[:, 0].astype(int), table[:, 1]
        took_s, went_m, track = (
            np.diff(times_s),
            steps_m(table[:, 2:], self._geographic),
            f"track {shown(name)}",
        )
        twice = (took_s == 0) & (went_m > 0)
        if remedy and not (unnamed and 2 * twice.sum() > len(twice)):
            # A clock of whole seconds gives some neighbouring fixes one time.
            twice &= (went_m > 50) | (times_s[1:] % 1 != 0)
        for step in np.flatnonzero(twice)[: bool(remedy)]:
            cause = f"{track} is somewhere else at the same time on line {lines[step]}"
            raise problem(self._path, lines[step + 1], f"{cause}; keep the times' seconds, or {remedy}")
        for step in np.flatnonzero(went_m > np.maximum(_JUMP_M, _JUMP_MPS * took_s))[:1]:
            cause = (
                f"{track} jumps {went_m[step] / 1000:,.0f} km in {took_s[step]:g} s from line {lines[step]}"
            )
            remedy = "look for swapped coordinates or a missing fix on either line"
            raise problem(self._path, lines[step + 1], f"{cause}; {remedy}")
        if went_m.sum() > _MAX_SPEED_MPS * took_s.sum() > 0:
            cause = f"{track} averages {went_m.sum() / took_s.sum():,.0f} m/s"
            raise problem(self._path, lines[0], f"{cause}; give times in seconds or as dates")
