"""Tables of positions: tracks, standing users and base stations."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from splitbed.scenario.source import problem, shown
from splitbed.scenario.tables import plain
from splitbed.scenario.traces.clock import MOMENT, Clock
from splitbed.scenario.traces.collect import MAX_TRACKS, Collector
from splitbed.scenario.traces.columns import Column, Layout, advice, likely_format
from splitbed.scenario.traces.data import Floats, Sites, Track, TrackFile
from splitbed.scenario.traces.geo import check_places, settle_plane

if TYPE_CHECKING:
    import pandas as pd

_COUNTER = re.compile(r"(frame|step|tick|timestep|slot)s?(id|no|number|index)?")
_UNIX_TIME = re.compile(r"1\d{9}(\d{3}){0,3}([.,]\d+)?")
_PAIR = r"^\W*POINT ?Z? ?\(\s*(\S+)\s+([^\s)]+).*$"


def _chunks(
    layout: Layout, times: list[int], name: Column | None
) -> Iterator[tuple["pd.DataFrame", str, Floats]]:
    """Chunks, each with the decimal mark and its rows' two coordinates."""
    if not (layout.table.first_row and layout.coordinates):
        raise layout.problem("a coordinate's column is missing; export both")
    table, columns = layout.table, [column for column in map(layout.find, layout.coordinates) if column]
    places = [column.index for column in columns]
    mark = layout.decimal_mark([*times, *places])
    for chunk in table.chunks([*times, *places, *([name.index] if name else [])]):
        if name and not all(chunk[name.index].tolist()):
            # SUMO writes a row for a step in which nobody is about.
            chunk = chunk[(chunk[[name.index, *places]] != "").any(axis=1)]
        cells = [chunk[index] for index in places]
        if places[0] == places[1]:
            order = [meaning for meaning in layout.given if meaning in layout.coordinates]
            groups = [rf"\{order.index(meaning) + 1}" for meaning in layout.coordinates]
            cells = [cells[0].str.replace(_PAIR, group, regex=True) for group in groups]
        numbers = [
            table.numbers(text, mark) * column.scale for text, column in zip(cells, columns, strict=True)
        ]
        if len(chunk):
            yield chunk, mark, np.column_stack(numbers)


def _tracks(layout: Layout) -> list[Track]:
    path = layout.table.path
    collector = Collector(path, layout.geographic)
    for part, owner in enumerate(layout.owners or [""]):
        layout = replace(layout, part=part)
        clock, name = Clock(layout), layout.find("id")
        prefix = "person " if owner == "person" else ""  # A person and a vehicle may share an id.
        for chunk, mark, points in _chunks(layout, clock.columns, name):
            times_s = clock.seconds(chunk, mark) if clock.columns else np.full(len(chunk), np.nan)
            samples = np.column_stack([chunk.index, times_s, points])
            for text, rows in (chunk.groupby(name.index, sort=False).indices if name else {"1": ...}).items():
                if name and not str(text).strip():
                    raise problem(path, int(samples[rows][0, 0]), f"{name.name} is empty; fill it in")
                collector.add(prefix + " ".join(str(text).split()), samples[rows].ravel().tolist())
    if layout.one_device:
        return collector.tracks()
    remedy = f"name the column that tells devices apart with {advice('id=NAME')}, or give id=_ for one device"
    return collector.tracks(remedy, unnamed=name is None)


def read_table_tracks(layout: Layout) -> TrackFile:
    name, timed = layout.find("id"), bool(Clock(layout).columns)
    if not timed and "time" not in layout.given:
        _refuse_unnamed_times(layout)
    tracks = _tracks(layout)
    single_points = len(tracks) > 2 and all(len(track.times_s) == 1 for track in tracks)
    if name and "id" not in layout.given and single_points and len({t.times_s[0] for t in tracks}) > 1:
        others = {column.name for group in layout.candidates("id") for column in group} - {name.name}
        if len(others) != 1:
            remedy = f"if it only numbers the rows, give {advice('id=_')}, or id= the column of the devices"
            raise layout.problem(f"every row has its own {name.name}; {remedy}")
        tracks = _tracks(replace(layout, given=layout.given | {"id": (others.pop(), None)}))
    return _settled(layout, TrackFile(layout.format.title, tracks, layout.geographic, come_and_go=timed))


def _settled(layout: Layout, found: TrackFile) -> TrackFile:
    if layout.geographic or layout.in_metres:
        return found
    table, stated_mps = layout.table, 0.0
    if (speed := table.column(*(f"{owner}_speed" for owner in layout.owners))) is not None:
        cells = next(table.chunks([speed]))[speed]
        stated_mps = table.numbers(cells[cells != ""], table.decimal_mark([speed])).max(initial=0)
    x, y = (layout.candidates(meaning)[0][0].name for meaning in "xy")
    remedy = f"say so, as with {advice(f'longitude={x},latitude={y}')}, or give x_m={x},y_m={y} for metres"
    return settle_plane(table.path, table.line, found, remedy, stated_mps)


def _refuse_unnamed_times(layout: Layout) -> None:
    """Driving such a file at one speed would throw its times away."""
    for heading, cell in zip(layout.table.names, layout.table.first_row, strict=True):
        counts = _COUNTER.fullmatch(plain(heading))
        if heading != "_" and (counts or MOMENT.fullmatch(cell) or _UNIX_TIME.fullmatch(cell)):
            remedy = (
                advice(f"time={heading}/25") + " for 25 a second" if counts else advice(f"time={heading}")
            )
            remedy = f"{likely_format(layout.table.path)}give {remedy}, or time=_ if it does not"
            raise layout.problem(f"no column is headed time, but {shown(heading)} may hold it; {remedy}")


def read_table_sites(layout: Layout) -> Sites:
    path, parts = layout.table.path, []
    for chunk, _, points in _chunks(layout, [], None):
        parts.append(np.column_stack([chunk.index, points]))
        if sum(map(len, parts)) > MAX_TRACKS:
            raise problem(path, chunk.index[-1], f"over {MAX_TRACKS:,} places; export a smaller area")
    lines, points = np.hsplit(np.concatenate(parts), [1])
    check_places(path, lines[:, 0], points, layout.geographic)
    _settled(layout, TrackFile("CSV", [Track("", lines[:, 0], points, layout.table.line, timed=False)]))
    return Sites(points, lines[:, 0].astype(int).tolist(), layout.geographic)
