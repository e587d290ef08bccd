"""SUMO FCD and GPX. Expat streams them and knows each element's line, which tree parsers do not."""

import math
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from xml.parsers import expat

import numpy as np

from splitbed.scenario.source import MAX_LINE_CHARS, chunks, problem, shown
from splitbed.scenario.traces.collect import Collector
from splitbed.scenario.traces.data import Track, TrackFile

_MAX_DEPTH = 100
_SPEED_SAMPLES = 10_000

Attributes = dict[str, str]


class _Reader:
    def __init__(self, path: Path, parser: expat.XMLParserType) -> None:
        self._path = path
        self._parser = parser
        self._depth = 1
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end

    def _start(self, tag: str, attributes: Attributes) -> None:
        self._depth += 1
        line = self._parser.CurrentLineNumber
        if self._depth > _MAX_DEPTH:
            raise problem(self._path, line, f"nested over {_MAX_DEPTH} levels deep; export the trace again")
        try:
            self.enter(tag, attributes, line)
        except KeyError as error:
            raise problem(self._path, line, f"<{tag}> has no {error}; export the trace with it") from None
        except ValueError as error:
            raise problem(self._path, line, f"<{tag}>: {str(error)[:100]}; correct the number") from None

    def _end(self, tag: str) -> None:
        self._depth -= 1
        self.leave(tag)

    def enter(self, tag: str, attributes: Attributes, line: int) -> None:
        raise NotImplementedError

    def leave(self, tag: str) -> None:
        raise NotImplementedError

    def result(self) -> TrackFile:
        raise NotImplementedError


class _Sumo(_Reader):
    def __init__(self, path: Path, parser: expat.XMLParserType) -> None:
        super().__init__(path, parser)
        self._collector = Collector(path)
        self._time_s: float | None = None
        self._stated_mps = 0.0

    def enter(self, tag: str, attributes: Attributes, line: int) -> None:
        if tag == "timestep":
            # --human-readable-time writes [days:]hours:minutes:seconds.
            fields = reversed(attributes["time"].split(":"))
            self._time_s = sum(
                float(f) * unit for f, unit in zip(fields, (1, 60, 3600, 86_400), strict=False)
            )
        elif tag in ("vehicle", "person"):
            if self._time_s is None:
                raise problem(self._path, line, f"<{tag}> has no time; put it inside a <timestep>")
            # A person and a vehicle may share an id.
            name = attributes["id"] if tag == "vehicle" else f"person {attributes['id']}"
            self._collector.add(line, name, self._time_s, float(attributes["x"]), float(attributes["y"]))
            if self._collector.count < _SPEED_SAMPLES:
                self._stated_mps = max(self._stated_mps, float(attributes.get("speed", 0)))

    def leave(self, tag: str) -> None:
        if tag == "timestep":
            self._time_s = None

    def result(self) -> TrackFile:
        tracks = self._collector.tracks()
        if not self._in_degrees(tracks):
            return TrackFile("SUMO FCD", tracks, come_and_go=True)
        tracks = [replace(track, points=track.points[:, ::-1]) for track in tracks]
        return TrackFile("SUMO FCD", tracks, geographic=True, come_and_go=True)

    def _in_degrees(self, tracks: list[Track]) -> bool:
        """--fcd-output.geo writes degrees as x and y, which then change far slower than the stated speeds."""
        if any((np.abs(track.points) > (180, 90)).any() for track in tracks):
            return False
        speeds = (
            np.abs(np.diff(track.points, axis=0)).sum(axis=1) / np.diff(track.times_s) for track in tracks
        )
        return bool(0 < max(speed.max(initial=0) for speed in speeds) < self._stated_mps / 100)


class _Gpx(_Reader):
    def __init__(self, path: Path, parser: expat.XMLParserType) -> None:
        super().__init__(path, parser)
        # Routes count only in a file without tracks: apps save the plan beside the recording.
        self._timed = {tag: Collector(path, geographic=True) for tag in ("trkpt", "rtept")}
        self._untimed = {tag: Collector(path, geographic=True) for tag in ("trkpt", "rtept")}
        self._first_untimed_line: dict[str, int] = {}
        self._tracks = 0
        self._point: tuple[int, float, float] | None = None
        self._text: list[str] = []
        self._time_s = math.nan

    def enter(self, tag: str, attributes: Attributes, line: int) -> None:
        tag = tag.rpartition(":")[2]
        if tag in ("trk", "rte"):
            self._tracks += 1
        elif tag in self._timed:
            self._point, self._time_s = (line, float(attributes["lat"]), float(attributes["lon"])), math.nan
        elif tag == "time" and self._point:
            self._text.clear()
            self._parser.CharacterDataHandler = self._gather

    def _gather(self, text: str) -> None:
        if text.strip() and len(self._text) < 100:
            self._text.append(text)

    def leave(self, tag: str) -> None:
        tag = tag.rpartition(":")[2]
        if self._point is None:
            return
        line, latitude, longitude = self._point
        if tag == "time":
            self._parser.CharacterDataHandler = None
            if text := "".join(self._text).strip():
                self._time_s = self._seconds(text)
        elif tag in self._timed:
            self._point = None
            if math.isnan(self._time_s):
                self._first_untimed_line.setdefault(tag, line)
                self._untimed[tag].add(line, str(self._tracks), self._untimed[tag].count, latitude, longitude)
            else:
                self._timed[tag].add(line, str(self._tracks), self._time_s, latitude, longitude)

    def _seconds(self, text: str) -> float:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            message = f"{shown(text)} is not a time; write like 2024-01-31T13:05:00Z"
            raise problem(self._path, self._parser.CurrentLineNumber, message) from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def result(self) -> TrackFile:
        tag = "trkpt" if self._timed["trkpt"].count or self._untimed["trkpt"].count else "rtept"
        timed, untimed = self._timed[tag], self._untimed[tag]
        if not untimed.count:
            return TrackFile("GPX", timed.tracks(repeats_are_normal=True), geographic=True)
        return TrackFile(
            "GPX", untimed.tracks(timed=False), geographic=True, untimed_line=self._first_untimed_line[tag]
        )


def read_markup(path: Path) -> TrackFile:
    parser = expat.ParserCreate()
    readers: list[_Reader] = []

    def choose(tag: str, _: Attributes) -> None:
        reader = {"fcd-export": _Sumo, "gpx": _Gpx}.get(tag.rpartition(":")[2])
        if reader is None:
            message = f"unknown format: XML that opens with {shown(tag)}; give GPX or SUMO's --fcd-output"
            raise problem(path, parser.CurrentLineNumber, message)
        readers.append(reader(path, parser))

    def refuse_entities(*_: object) -> None:
        raise problem(path, parser.CurrentLineNumber, "declares XML entities; export it without a DOCTYPE")

    parser.StartElementHandler = choose
    parser.EntityDeclHandler = refuse_entities
    try:
        fed = 0
        for chunk in chunks(path):
            chunk = chunk if fed else chunk.lstrip()
            parser.Parse(chunk)
            fed += len(chunk)
            if fed - parser.CurrentByteIndex > MAX_LINE_CHARS > 0 <= parser.CurrentByteIndex:
                raise problem(path, parser.CurrentLineNumber, "a tag or comment never ends; close it")
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        cause = f"not valid XML ({expat.ErrorString(error.code)})"
        raise problem(path, error.lineno, f"{cause}; if the file was cut short, export it again") from None
    except (LookupError, ValueError) as error:
        raise problem(path, 1, f"its encoding cannot be read ({error}); save it as UTF-8") from None
    return readers[0].result()
