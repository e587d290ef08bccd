"""Latitude and longitude, and their projection onto a scenario's plane."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from splitbed.scenario.base import Point
from splitbed.scenario.source import problem
from splitbed.scenario.traces.data import Floats

# Within this distance of the origin, the projection stretches lengths by at most 0.4 %.
MAX_REACH_M = 1_000_000
MAX_COORDINATE_M = 1e8
_EARTH_RADIUS_M = 6_371_000


def check_degrees(path: Path, line: int, latitude: float, longitude: float) -> None:
    if abs(latitude) <= 90 and abs(longitude) <= 180:
        return
    if abs(longitude) <= 90 and abs(latitude) <= 180:
        message = f"latitude {latitude} is impossible, so latitude and longitude look swapped; swap them back"
    else:
        message = (
            f"latitude {latitude}, longitude {longitude} is impossible; "
            "give degrees within 90 and 180, or name the columns x and y if they are metres"
        )
    raise problem(path, line, message)


def check_metres(path: Path, line: int, x: float, y: float) -> None:
    if not (abs(x) <= MAX_COORDINATE_M and abs(y) <= MAX_COORDINATE_M):
        raise problem(path, line, f"x {x}, y {y} is impossible; give positions in metres")


def refuse_degrees_as_metres(path: Path, line: int, low: Floats, high: Floats) -> None:
    """`low` and `high` are the corners of the box around all of a file's x and y."""
    if 0 < (high - low).max() < 1 and 1 < np.abs(high).max() <= 180:
        cause = "every x and y lies within one metre, so they look like degrees"
        raise problem(path, line, f"{cause}; name the columns longitude and latitude")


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
