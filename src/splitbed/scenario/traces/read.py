"""Tells a trace's format from its content, and reads it."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from splitbed.errors import InputError
from splitbed.scenario.formats import FORMATS
from splitbed.scenario.source import head, problem, shown
from splitbed.scenario.tables import is_number, open_table, split
from splitbed.scenario.traces.columns import (
    NOT_A_ROW,
    Layout,
    advice,
    find_layout,
    likely_format,
    with_headings,
)
from splitbed.scenario.traces.data import RateTrace, Sites, Track, TrackFile
from splitbed.scenario.traces.markup import read_markup
from splitbed.scenario.traces.movements import read_bonnmotion, read_ns2
from splitbed.scenario.traces.places import read_table_sites, read_table_tracks
from splitbed.scenario.traces.rates import read_json_rates, read_mahimahi, read_table_rates

_NAME_THEM = f"name the columns, as with {advice('time,id,x,y')}, or by heading: time=NAME,x=NAME,y=NAME"
# A run reads a file to count, to check and to play it.
_table_tracks, _table_rates = lru_cache(8)(read_table_tracks), lru_cache(8)(read_table_rates)


def open_trace(path: Path, format: str | None, columns: str | None) -> Layout | TrackFile | RateTrace:
    """A table is only opened, since it may hold both tracks and rates. Cached while the file is unchanged."""
    head(path)  # Words the problem of a missing file.
    return _open(path, format, columns, path.stat().st_mtime_ns, path.stat().st_size)


def read_tracks(
    path: Path, format: str | None = None, columns: str | None = None, standing: bool = False
) -> TrackFile:
    if standing:
        sites = read_sites(path, format, columns)
        rows = zip(sites.lines, sites.points[:, None], strict=True)
        tracks = [Track(str(line), np.zeros(1), point, line) for line, point in rows]
        return TrackFile("CSV", tracks, sites.geographic)
    found = open_trace(path, format, columns)
    if isinstance(found, Layout) and found.coordinates:
        return _table_tracks(found)
    if not isinstance(found, TrackFile):
        raise problem(path, 1, f"reads as link rates, not as timed positions; if it is a table, {_NAME_THEM}")
    return found


def read_rates(path: Path, format: str | None = None, columns: str | None = None) -> RateTrace:
    found = open_trace(path, format, columns)
    if isinstance(found, Layout) and found.rate:
        return _table_rates(found)
    if not isinstance(found, RateTrace):
        remedy = f"name its column and unit, as with {advice('rate_kbps=NAME')}"
        raise problem(path, 1, f"holds positions, but no rate over time is known in it; {remedy}")
    return found


def read_uplink(path: Path, format: str | None = None, columns: str | None = None) -> RateTrace:
    """A phone's log has both directions, and a link reads its downlink."""
    found = open_trace(path, format, columns)
    if isinstance(found, Layout) and found.format is FORMATS["g-nettrack"] and not columns:
        columns = "rate=UL_bitrate"
    return read_rates(path, format, columns)


def read_sites(path: Path, format: str | None = None, columns: str | None = None) -> Sites:
    layout = find_layout(path, format, columns)
    if layout is None or layout.coordinates is None:
        remedy = f"add columns x and y, or latitude and longitude, or name them as with {advice('_,lat,lon')}"
        raise problem(path, 1, f"no header names the positions; {remedy}")
    return read_table_sites(layout)


@lru_cache(maxsize=8)
def _open(
    path: Path, format: str | None, columns: str | None, *_version: int
) -> Layout | TrackFile | RateTrace:
    text = "".join(head(path)).lstrip()
    is_xml, is_json = text.startswith("<"), re.match(r'(\[\s*)?\{\s*"', text)
    if is_xml or is_json or "$node_(" in text:
        if columns or (format and not (is_xml and format.startswith("sumo"))):
            raise problem(path, 1, "is no table, and declares its own format; remove format and columns")
        return read_markup(path, format) if is_xml else read_json_rates(path) if is_json else read_ns2(path)
    layout = find_layout(path, format, columns)
    if layout and (layout.coordinates or layout.rate):
        return layout
    if format or columns:
        given = " and ".join(filter(None, [format and f"format {format}", columns and f"columns {columns}"]))
        cause = f"with {given}, no two coordinates are found, nor a time and a rate"
        raise problem(path, 1, f"{cause}; the file starts {shown(text.splitlines()[0])}")
    try:
        return _read_bare_numbers(path, text)
    except InputError:
        if hint := likely_format(path):
            raise problem(path, 1, f"has no known header; {hint}{_NAME_THEM}") from None
        raise


def _read_bare_numbers(path: Path, text: str) -> Layout | TrackFile | RateTrace:
    table = open_table(
        path, lambda _: False, lambda cells: cells and all(map(is_number, cells[:2])), NOT_A_ROW
    )
    if table is None:
        raise problem(path, 1, f"unknown format, starting {shown(text.splitlines()[0])}; {_NAME_THEM}")
    width, above = sum(map(bool, table.cells)), ["", *head(path)][table.line - 1]
    # The line right above the numbers may be a title, but also a broken row or a header of other things.
    cells = list(filter(None, split(above, "\t" if "\t" in above else table.separator)))
    if not above.startswith("#") and (len(cells) == width or (cells[1:] and is_number(cells[-1]))):
        cause = f"unknown format: {shown(above)} is neither numbers nor a known header"
        raise problem(path, table.line - 1, f"{cause}; {_NAME_THEM}")
    if width == 1:
        return read_mahimahi(path)
    if width == 2:
        return Layout(with_headings(table, ["time", "rate"]))
    if table.separator == " ":
        return read_bonnmotion(path, with_height=text.startswith("#3D"))
    raise problem(path, table.line, f"has no header; {_NAME_THEM}")
