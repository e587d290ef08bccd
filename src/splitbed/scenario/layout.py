"""Expands the `stations` shorthand into edge nodes and their backhaul."""

import numpy as np
from numpy.typing import NDArray

from splitbed.errors import InputError
from splitbed.scenario.base import Point
from splitbed.scenario.model import MAX_NODES, Link, Node
from splitbed.scenario.stations import Stations
from splitbed.scenario.traces.data import Floats
from splitbed.scenario.traces.geo import check_reach, middle, project
from splitbed.scenario.traces.read import read_sites


def expand(stations: Stations, origin: Point | None) -> tuple[list[Node], list[Link], Point | None]:
    """The nodes, their links, and the origin of the plane if degrees had to fix one."""
    points, origin = _positions(stations, origin)
    kept = np.sort(_nearest(points, stations.limit))
    if len(kept) > MAX_NODES:
        raise InputError(f"{len(kept):,} stations are over the limit; set `limit` to at most {MAX_NODES:,}")
    points, names = points[kept], [f"{stations.prefix}-{row + 1}" for row in kept]
    nodes = [
        Node(name=name, role="edge", cpus=stations.cpus, position_m=point, range_m=stations.range_m)
        for name, point in zip(names, points.tolist(), strict=True)
    ]
    backhaul = stations.backhaul
    pairs = [(name, backhaul.to) for name in names if backhaul.to not in (None, name)]
    if backhaul.neighbours or (backhaul.neighbours is None and backhaul.to is None):
        nearby = [(names[a], names[b]) for a, b in _neighbours(points)]
        pairs += [pair for pair in nearby if backhaul.to not in pair]
    links = [Link(between=pair, rate_mbps=backhaul.rate_mbps, delay_ms=backhaul.delay_ms) for pair in pairs]
    return nodes, links, origin


def _positions(stations: Stations, origin: Point | None) -> tuple[Floats, Point | None]:
    if grid := stations.grid:
        rows, columns = np.divmod(np.arange(grid.rows * grid.columns), grid.columns)
        return np.column_stack([columns, rows]) * grid.spacing_m + grid.origin_m, origin
    assert stations.file is not None
    sites = read_sites(stations.file, columns=stations.columns)
    if not sites.geographic:
        return sites.points, origin
    origin = origin or middle(sites.points)
    points = project(sites.points, origin).round(2)
    farthest_kept = _nearest(points, stations.limit)[-1]
    check_reach(stations.file, sites.lines[farthest_kept], sites.points[farthest_kept], origin)
    return points, origin


def _nearest(points: Floats, limit: int | None) -> NDArray[np.intp]:
    """The rows to keep. The cells of one mast each have a row, and the first stands for them all."""
    rows = np.sort(np.unique(points, axis=0, return_index=True)[1])
    return rows[np.argsort(np.hypot(*points[rows].T), kind="stable")[:limit]]


def _neighbours(points: Floats) -> list[tuple[int, int]]:
    """Link each station to another unless one that it already links to is nearer to that other.

    This holds the minimum spanning tree, so it is connected, and on a grid it gives the four neighbours.
    """
    apart_m = np.linalg.norm(points[:, None] - points, axis=2)
    pairs = set()
    for station, distances_m in enumerate(apart_m):
        others = np.argsort(distances_m, kind="stable")
        others = others[others != station]
        while len(others):
            nearest, others = int(others[0]), others[1:]
            pairs.add((min(station, nearest), max(station, nearest)))
            others = others[apart_m[nearest, others] >= distances_m[others]]
    return sorted(pairs)
