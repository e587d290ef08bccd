"""Tells a trace's format from its content, and reads it."""

import re
from functools import lru_cache
from itertools import islice
from pathlib import Path

from splitbed.scenario.source import COMMENT, problem, shown, text_lines
from splitbed.scenario.traces.data import RateTrace, TrackFile
from splitbed.scenario.traces.header import Column, Header, find_header, split_lines
from splitbed.scenario.traces.markup import read_markup
from splitbed.scenario.traces.movements import read_bonnmotion, read_ns2
from splitbed.scenario.traces.places import Sites, read_csv_sites, read_csv_tracks
from splitbed.scenario.traces.rates import read_mahimahi, read_rate_table
from splitbed.scenario.traces.table import Table, is_number

_HEAD_LINES, _HEAD_CHARS = 100, 4_000
_FORMATS = (
    "give SUMO FCD, ns-2, BonnMotion, GPX, Mahimahi, `seconds Mbit/s`, "
    "or CSV with a header such as time,id,x,y or time,id,latitude,longitude"
)


def read_trace(path: Path) -> TrackFile | RateTrace:
    """Cached while the file is unchanged, since a run reads it to count, to check and to play it."""
    try:
        stat = path.stat()
    except (OSError, ValueError):
        return _read(path)
    return _read_version(path, stat.st_mtime_ns, stat.st_size)


@lru_cache(maxsize=8)
def _read_version(path: Path, modified_ns: int, size: int) -> TrackFile | RateTrace:
    return _read(path)


def read_tracks(path: Path) -> TrackFile:
    found = read_trace(path)
    if isinstance(found, RateTrace):
        cause = f"reads as link rates ({found.format}), not as timed positions"
        raise problem(path, 1, f"{cause}; if it holds positions, add a header such as time,id,x,y")
    return found


def read_rates(path: Path) -> RateTrace:
    found = read_trace(path)
    if isinstance(found, TrackFile):
        raise problem(path, 1, f"holds positions ({found.format}); a link needs Mahimahi or `seconds Mbit/s`")
    return found


def read_sites(path: Path) -> Sites:
    header = find_header(path, _head(path))
    if header is None or header.coordinates is None:
        raise problem(
            path, 1, "no header names the positions; add columns x and y, or latitude and longitude"
        )
    return read_csv_sites(Table(path, header))


def _head(path: Path) -> list[str]:
    head = list(islice(text_lines(path, _HEAD_CHARS), _HEAD_LINES))
    if not "".join(head).strip():
        raise problem(path, 1, "the file is empty; check that the export finished")
    if head[0].startswith("PK\x03\x04"):
        raise problem(path, 1, "unknown format: a workbook or zip archive; save it as CSV or unpack it")
    if "\0" in "".join(head):
        raise problem(path, 1, f"unknown format: not text; {_FORMATS}")
    return head


def _read(path: Path) -> TrackFile | RateTrace:
    head = _head(path)
    if "".join(head).lstrip().startswith("<"):
        return read_markup(path)
    if any("$node_(" in line for line in head):
        return read_ns2(path)
    if header := find_header(path, head):
        table = Table(path, header)
        return read_csv_tracks(table) if header.coordinates else read_rate_table(table)
    return _read_bare_numbers(path, head)


def _read_bare_numbers(path: Path, head: list[str]) -> TrackFile | RateTrace:
    title = ""
    for number, line in enumerate(map(str.strip, head), 1):
        separator = _separator(line)
        cells = _cells(line, separator)
        if not cells or COMMENT.match(line):
            title = ""
        elif not all(map(is_number, cells[:3])):
            title = line
        elif _is_part_of_table(title, "\t" if "\t" in line else separator, len(cells)):
            message = f"unknown format: {shown(title)} is neither numbers nor a known header; {_FORMATS}"
            raise problem(path, number - 1, message)
        elif len(cells) == 1:
            return read_mahimahi(path)
        elif len(cells) == 2:
            columns = {"time": Column(0, "the time"), "rate": Column(1, "the rate")}
            return read_rate_table(Table(path, Header(number - 1, separator, list(columns), columns)))
        elif separator == " ":
            return read_bonnmotion(path, with_height=head[0].startswith("#3D"))
        else:
            raise problem(path, number, "no header names the columns; add one such as time,id,x,y")
    raise problem(path, 1, f"unknown format, starting {shown(head[0])}; {_FORMATS}")


def _separator(line: str) -> str:
    if ";" in line:
        return ";"
    return "," if re.search(r",\s|^\S*$", line) else " "


def _cells(line: str, separator: str) -> list[str]:
    return [cell for cell in next(split_lines([line], separator), []) if cell.strip()]


def _is_part_of_table(line: str, separator: str, width: int) -> bool:
    """The line right above the numbers may be a title, but also a broken row or a header of other things."""
    cells = _cells(line, separator)
    return len(cells) == width or (len(cells) > 1 and is_number(cells[-1]))
