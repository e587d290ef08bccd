"""Tables of positions: tracks and base stations."""

from dataclasses import dataclass

import numpy as np

from splitbed.scenario.source import problem
from splitbed.scenario.traces.clock import clock_for
from splitbed.scenario.traces.collect import Collector
from splitbed.scenario.traces.data import Floats, TrackFile
from splitbed.scenario.traces.geo import check_degrees, check_metres, refuse_degrees_as_metres
from splitbed.scenario.traces.table import Table

MAX_SITES = 1_000_000


@dataclass(frozen=True, eq=False)
class Sites:
    points: Floats
    lines: list[int]
    geographic: bool


def _coordinates(table: Table) -> tuple[str, str]:
    assert table.header.coordinates is not None
    if next(table.rows(), None) is None:
        raise problem(
            table.path, table.header.line, "no rows follow the header; check that the export finished"
        )
    return table.header.coordinates


def read_csv_tracks(table: Table) -> TrackFile:
    first, second = _coordinates(table)
    geographic = first == "latitude"
    collector = Collector(table.path, geographic)
    timed = bool(table.columns.keys() & {"time", "date"})
    clock = clock_for(table) if timed else lambda line, cells: line
    id_column = table.columns.get("id")
    previous_s, direction = None, 0.0
    for line, cells in table.rows():
        time_s, name = clock(line, cells), " ".join(cells[id_column.index].split()) if id_column else "1"
        if not name and id_column:
            raise problem(table.path, line, f"{id_column.name} is empty; fill it in on every row")
        if not id_column and previous_s is not None:
            direction = direction or time_s - previous_s
            if direction * (time_s - previous_s) < 0:
                message = "time turns back; sort the rows, or name the column that tells devices apart `id`"
                raise problem(table.path, line, message)
        previous_s = time_s
        collector.add(line, name, time_s, table.number(line, cells, first), table.number(line, cells, second))
    tracks = collector.tracks(timed)
    if id_column and timed and len(tracks) == collector.count > 2 and len({t.times_s[0] for t in tracks}) > 1:
        message = f"every row has its own {id_column.name}; remove that column if it only numbers the rows"
        raise problem(table.path, table.header.line, message)
    if not geographic:
        corners = np.array(
            [extreme(track.points, axis=0) for track in tracks for extreme in (np.min, np.max)]
        )
        refuse_degrees_as_metres(table.path, table.header.line, corners.min(axis=0), corners.max(axis=0))
    untimed_line = None if timed else table.header.line
    return TrackFile("CSV", tracks, geographic, untimed_line, come_and_go=timed)


def read_csv_sites(table: Table) -> Sites:
    first, second = _coordinates(table)
    geographic = first == "latitude"
    check = check_degrees if geographic else check_metres
    rows: list[tuple[float, float]] = []
    lines = []
    for line, cells in table.rows():
        if len(rows) == MAX_SITES:
            raise problem(table.path, line, f"over {MAX_SITES:,} stations; export a smaller area")
        point = table.number(line, cells, first), table.number(line, cells, second)
        check(table.path, line, *point)
        rows.append(point)
        lines.append(line)
    points = np.array(rows)
    if not geographic:
        refuse_degrees_as_metres(table.path, table.header.line, points.min(axis=0), points.max(axis=0))
    return Sites(points, lines, geographic)
