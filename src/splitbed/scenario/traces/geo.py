"""Latitude and longitude, and their projection onto a scenario's plane."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from splitbed.scenario.base import Point
from splitbed.scenario.source import problem
from splitbed.scenario.traces.data import Floats, TrackFile

# Within this distance of the origin, the projection stretches lengths by at most 0.4 %.
MAX_REACH_M = 1_000_000
MAX_COORDINATE_M = 1e8
_EARTH_RADIUS_M = 6_371_000


def check_places(path: Path, lines: Floats, points: Floats, geographic: bool) -> None:
    possible = (np.abs(points) <= ((90, 180) if geographic else MAX_COORDINATE_M)).all(axis=1)
    if possible.all():
        return
    line, (a, b) = int(lines[possible.argmin()]), points[possible.argmin()]
    if not geographic:
        raise problem(path, line, f"x {a}, y {b} is impossible; give positions in metres")
    if abs(b) <= 90 and abs(a) <= 180:
        raise problem(path, line, f"latitude {a} is impossible, so latitude and longitude look swapped")
    remedy = "give degrees within 90 and 180, or name the columns x and y if they are metres"
    raise problem(path, line, f"latitude {a}, longitude {b} is impossible; {remedy}")


def settle_plane(
    path: Path, line: int | None, found: TrackFile, remedy: str, stated_mps: float = 0
) -> TrackFile:
    """Degrees written as x and y hardly change. Speeds that the file states prove it; otherwise ask."""
    if any(np.abs(track.points).max() > 180 for track in found.tracks):
        return found
    points = np.concatenate([track.points for track in found.tracks])
    speeds = (steps_m(track.points, False) / np.diff(track.times_s) for track in found.tracks if track.timed)
    fastest = max((speed.max(initial=0) for speed in speeds), default=0)
    if 0 < fastest < stated_mps / 100 and np.abs(points[:, 1]).max() <= 90:
        tracks = [replace(track, points=track.points[:, ::-1]) for track in found.tracks]
        return replace(found, tracks=tracks, geographic=True)
    if not stated_mps and (
        0 < np.ptp(points, axis=0).max() < 1 < np.abs(points).max() or 0 < fastest < 0.005
    ):
        raise problem(path, line, f"x and y hardly change, so they look like degrees; {remedy}")
    return found


def steps_m(points: Floats, geographic: bool) -> Floats:
    return distances_m(points[:-1], points[1:]) if geographic else np.hypot(*np.diff(points, axis=0).T)


def distances_m(a: Floats, b: Floats) -> Floats:
    """Great-circle distances between rows of latitude and longitude."""
    (lat_a, lon_a), (lat_b, lon_b) = np.radians(a).T, np.radians(b).T
    half = np.sin((lat_b - lat_a) / 2) ** 2 + np.cos(lat_a) * np.cos(lat_b) * np.sin((lon_b - lon_a) / 2) ** 2
    return 2 * _EARTH_RADIUS_M * np.arcsin(np.sqrt(np.clip(half, 0, 1)))


def middle(degrees: Floats) -> Point:
    """A median, so that one stray point does not move it, taken across the date line if need be."""
    first = degrees[0, 1]
    longitude = first + np.median((degrees[:, 1] - first + 180) % 360 - 180)
    return round(float(np.median(degrees[:, 0])), 6), round(float((longitude + 180) % 360 - 180), 6)


def check_reach(path: Path, line: int, point: Floats, origin: Point) -> None:
    as_given_m, swapped_m = distances_m(np.array([point, point[::-1]]), np.array([origin]))
    if as_given_m <= MAX_REACH_M:
        return
    remedy = "correct the point, or set origin_deg near it"
    if swapped_m <= MAX_REACH_M:
        remedy = "latitude and longitude look swapped in one of them"
    cause = f"{point[0]}, {point[1]} is {as_given_m / 1000:,.0f} km from the scenario's origin"
    raise problem(path, line, f"{cause} at {origin[0]}, {origin[1]}; {remedy}")


def project(degrees: Floats, origin: Point) -> Floats:
    """Metres east and north of the origin."""
    return np.column_stack(_projection(origin)(degrees[:, 1].tolist(), degrees[:, 0].tolist()))


@lru_cache(maxsize=4)
def _projection(origin: Point) -> Any:
    import pyproj  # Slow to import, and most scenarios hold no degrees.

    return pyproj.Proj(proj="aeqd", lat_0=origin[0], lon_0=origin[1], ellps="WGS84")
