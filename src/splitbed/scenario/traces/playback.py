"""Fits a scenario's trace files to its plane, its clock and its UEs."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from splitbed.errors import InputError
from splitbed.scenario.base import Point
from splitbed.scenario.document import Key, dotted
from splitbed.scenario.mobility import Mobility
from splitbed.scenario.model import Scenario
from splitbed.scenario.source import problem
from splitbed.scenario.traces.data import Journey, Traces, Track, TrackFile
from splitbed.scenario.traces.geo import check_reach, project
from splitbed.scenario.traces.read import read_rates, read_tracks


def load_traces(scenario: Scenario, where: Callable[[Key], str] = dotted) -> Traces:
    """Read every trace, or raise InputError with the problems of all of them."""
    traces, problems, origin = Traces(), [], scenario.origin_deg
    for index, link in enumerate(scenario.links):
        try:
            if link.trace:
                traces.rates[index] = read_rates(link.trace)
        except InputError as error:
            problems.append(f"{where(('links', index, 'trace'))}: {error}")
    for index, group in enumerate(scenario.ues):
        try:
            if group.mobility and (path := group.mobility.trace):
                found = read_tracks(path)
                tracks = _chosen(path, found, group.mobility.first_track, group.count)
                if found.geographic:
                    origin = origin or start_of(tracks[0])
                    tracks = [in_metres(path, track, origin) for track in tracks]
                journeys = _journeys(path, found, tracks, group.mobility)
                _check_overlap(path, journeys)
                traces.journeys[index] = journeys
        except InputError as error:
            problems.append(f"{where(('ues', index, 'mobility', 'trace'))}: {error}")
    if problems:
        raise InputError(*problems)
    return traces


def start_of(track: Track) -> Point:
    return float(track.points[0, 0]), float(track.points[0, 1])


def in_metres(path: Path, track: Track, origin: Point) -> Track:
    check_reach(path, track.line, track.points[0], origin)
    return replace(track, points=project(track.points, origin))


def missing_times(path: Path, found: TrackFile, remedy: str) -> InputError:
    return problem(path, found.untimed_line, f"the points have no times; export it with times, or {remedy}")


def _chosen(path: Path, found: TrackFile, first: int, count: int) -> list[Track]:
    if len(found.tracks) == 1 and first == 0:
        return found.tracks * count
    if first + count > len(found.tracks):
        cause = f"holds {len(found.tracks)} tracks, too few for count {count}"
        cause += f" after first_track {first}" if first else ""
        raise problem(path, None, f"{cause}; lower it, or leave count out for one UE on each track")
    return found.tracks[first : first + count]


def _journeys(path: Path, found: TrackFile, tracks: list[Track], mobility: Mobility) -> list[Journey]:
    if found.untimed_line is not None:
        if mobility.speed_mps is None:
            raise missing_times(path, found, "set speed_mps beside the trace")
        if mobility.speed_mps[0] != mobility.speed_mps[1]:
            raise problem(path, None, "a trace is driven at one speed; give speed_mps as one number")
        tracks = [driven(track, mobility.speed_mps[0]) for track in tracks]
    elif mobility.speed_mps is not None:
        raise problem(path, None, "has its own times; remove speed_mps")
    parked = not found.come_and_go if mobility.parked is None else mobility.parked
    own_clocks = mobility.align_starts or found.untimed_line is not None or _separate_outings(found)
    journeys = []
    for track in tracks:
        first_s, last_s = float(track.times_s[0]), float(track.times_s[-1])
        zero_s = (first_s if own_clocks else found.start_s) + mobility.skip_s
        # Whoever is still there when the recording stops has not left.
        stays = parked or last_s == found.end_s or (found.start_s == first_s == last_s)
        journeys.append(
            Journey(
                replace(track, times_s=track.times_s - zero_s),
                arrives_s=-math.inf if parked else first_s - zero_s,
                leaves_s=math.inf if stays else last_s - zero_s,
            )
        )
    return journeys


def _separate_outings(found: TrackFile) -> bool:
    """A GPS device saves one outing after another, often days apart, in one file."""
    if found.format != "GPX":
        return False
    spans_s = sorted((track.times_s[0], track.times_s[-1]) for track in found.tracks)
    return all(earlier[1] <= later[0] for earlier, later in pairwise(spans_s))


def driven(track: Track, speed_mps: float) -> Track:
    times_s = np.append(0, np.cumsum(np.hypot(*np.diff(track.points, axis=0).T))) / speed_mps
    moved = np.diff(times_s, prepend=-1) > 0
    return replace(track, times_s=times_s[moved], points=track.points[moved])


def _check_overlap(path: Path, journeys: list[Journey]) -> None:
    end_s = max(journey.track.times_s[-1] for journey in journeys)
    if end_s < 0:
        raise problem(path, None, f"its tracks end {-end_s:g} s before the run starts; lower skip_s")
