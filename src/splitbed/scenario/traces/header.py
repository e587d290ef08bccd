"""Finds a table's separator and header, and what each column means."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from splitbed.scenario.source import problem, shown

_SEPARATORS = ",;\t| "
_LETTER = re.compile("[a-df-z]", re.IGNORECASE)  # Numbers may hold an e.
_OWNER = "(ue|veh|vehicle|node|user|device|car|taxi|cab|bus|track|trip|person|agent|object)"
_NOT_OWNER = "(cell|station|site|enb|tower|lane|edge|road|link|zone|seg|row|point|record|gr|val)"
# Patterns for each meaning, the surest first. They are matched without case, punctuation or unit.
_NAMES = {
    "time": [
        "time|t|timestamp|datetime|timesteptime",
        r"\w*time(stamp)?|ts|utc|epoch|elapsed|s|secs?|seconds?",
    ],
    "date": ["date|day"],
    "id": [f"{_OWNER}(id|no|number|name)?", "id", rf"(?!\w*{_NOT_OWNER})\w+id", "name"],
    "x": [f"({_OWNER}|pos|position|coord)?x(pos|coord|coordinate)?|easting"],
    "y": [f"({_OWNER}|pos|position|coord)?y(pos|coord|coordinate)?|northing"],
    "latitude": ["lat|latitude", f"({_OWNER}|gps|site|location|position)lat(itude)?"],
    "longitude": ["lon|long|lng|longitude", f"({_OWNER}|gps|site|location|position)(lon|long|lng|longitude)"],
    "rate": ["rate|bitrate|datarate|throughput|bandwidth|bw|capacity|[kmg]?(bps|bits|bytes)|[kmg]bs"],
}
_SECONDS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds", "utc"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], 1e-3),
    **dict.fromkeys(["min", "minutes"], 60.0),
    **{"us": 1e-6, "ns": 1e-9, "h": 3600.0, "hours": 3600.0},
}
_METRES = {**dict.fromkeys(["m", "meters", "metres"], 1.0), "km": 1e3, "cm": 0.01, "mm": 1e-3, "ft": 0.3048}
_DEGREES = dict.fromkeys(["deg", "degrees", "dd", "wgs84"], 1.0)
_MEGABITS = {
    prefix + unit: scale * bits
    for prefix, scale in {"": 1e-6, "k": 1e-3, "m": 1.0, "g": 1e3}.items()
    for unit, bits in {"bps": 1, "bs": 1, "bits": 1, "bytes": 8}.items()
}
_UNITS = {
    "time": _SECONDS,
    "x": _METRES,
    "y": _METRES,
    "latitude": _DEGREES,
    "longitude": _DEGREES,
    "rate": _MEGABITS,
}


@dataclass(frozen=True)
class Column:
    index: int
    name: str
    scale: float = 1.0
    """Turns its unit into seconds, metres, degrees or Mbit/s."""


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    cells: list[str]
    columns: dict[str, Column]
    """By meaning: the keys of _NAMES."""

    @property
    def coordinates(self) -> tuple[str, str] | None:
        pairs = (("latitude", "longitude"), ("x", "y"))
        return next((pair for pair in pairs if set(pair) <= self.columns.keys()), None)


def split_lines(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        return (line.replace('"', "").split() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def find_header(path: Path, head: list[str]) -> Header | None:
    """The first line that names two coordinates, or a time and a rate. Lines above it are a title."""
    for number, line in enumerate(head, 1):
        if not _LETTER.search(line):
            continue
        for separator in _SEPARATORS:
            cells = next(split_lines([line.lstrip("# ")], separator), [])
            found = {meaning: _columns_for(meaning, cells) for meaning in _NAMES}
            header = Header(
                number, separator, cells, {m: columns[0] for m, columns in found.items() if columns}
            )
            is_sentence = separator == " " and 2 * len(header.columns) < len(cells)
            if not is_sentence and (header.coordinates or (found["time"] and found["rate"])):
                _refuse_twins(path, header, found)
                return header
    return None


def _refuse_twins(path: Path, header: Header, found: dict[str, list[Column]]) -> None:
    for meaning in ("time", "id", *header.coordinates) if header.coordinates else ("time", "rate"):
        # A list of stations has no use for its ids.
        if len(found[meaning]) > 1 and (meaning != "id" or found["time"]):
            names = " and ".join(shown(column.name) for column in found[meaning][:2])
            raise problem(path, header.line, f"{names} could each be the {meaning}; rename or remove one")


def _columns_for(meaning: str, cells: list[str]) -> list[Column]:
    readings = [_name_and_scale(cell, _UNITS.get(meaning, {})) for cell in cells]
    for pattern in _NAMES[meaning]:
        columns = [
            Column(index, cells[index].strip(), scale)
            for index, (name, scale) in enumerate(readings)
            if re.fullmatch(pattern, name)
        ]
        if columns:
            return columns
    return []


def _name_and_scale(cell: str, units: dict[str, float]) -> tuple[str, float]:
    # Letter case matters twice: it splits timeMs, and it tells MB/s from Mb/s.
    cell = re.sub(r"B(ps|/s)", "bytes", re.sub(r"(?<=[a-z])(?=Ms$)", " ", cell))
    words = re.findall(r"[a-z0-9]+", cell.lower().replace("/s", "s"))
    if words and words[-1] in units:
        return "".join(words[:-1] or words), units[words[-1]]
    return "".join(words), 1.0
