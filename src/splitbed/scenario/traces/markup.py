"""SUMO FCD and GPX. Expat streams them and knows each element's line, which tree parsers do not."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from xml.parsers import expat

from splitbed.scenario.source import MAX_LINE_CHARS, chunks, problem, shown
from splitbed.scenario.traces.collect import Collector
from splitbed.scenario.traces.columns import advice
from splitbed.scenario.traces.data import TrackFile
from splitbed.scenario.traces.geo import settle_plane

_MAX_DEPTH = 100
_SPEED_SAMPLES = 10_000

Element = tuple[int, int, str, dict[str, str]]
"""Its line, depth, tag and attributes. The text of a <time> is its attribute ""."""


def _elements(path: Path) -> Iterator[Element]:
    parser, found, depth, fed = expat.ParserCreate(), list[Element](), 0, 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > _MAX_DEPTH:
            raise problem(
                path, parser.CurrentLineNumber, f"nested over {_MAX_DEPTH} levels deep; export it again"
            )
        tag = tag.rpartition(":")[2] if ":" in tag else tag
        found.append((parser.CurrentLineNumber, depth, tag, attributes))
        if tag == "time":
            parser.CharacterDataHandler = gather

    def gather(text: str) -> None:
        found[-1][3][""] = (found[-1][3].get("", "") + text).lstrip()[:100]

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        if "time" in tag:
            parser.CharacterDataHandler = None

    def refuse_entities(*_: object) -> None:
        raise problem(path, parser.CurrentLineNumber, "declares XML entities; export it without a DOCTYPE")

    parser.StartElementHandler, parser.EndElementHandler, parser.EntityDeclHandler = (
        start,
        end,
        refuse_entities,
    )
    try:
        for chunk in chunks(path):
            chunk = chunk if fed else chunk.lstrip()
            parser.Parse(chunk)
            fed += len(chunk)
            if fed - parser.CurrentByteIndex > MAX_LINE_CHARS > 0 <= parser.CurrentByteIndex:
                raise problem(path, parser.CurrentLineNumber, "a tag or comment never ends; close it")
            yield from found[:-1]  # The last one's text may go on.
            del found[:-1]
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        cause = f"not valid XML ({expat.ErrorString(error.code)})"
        raise problem(path, error.lineno, f"{cause}; if the file was cut short, export it again") from None
    except (LookupError, ValueError) as error:
        raise problem(path, 1, f"its encoding cannot be read ({error}); save it as UTF-8") from None
    yield from found


def read_markup(path: Path, format_name: str | None) -> TrackFile:
    elements = _elements(path)
    line, _, root, _ = next(elements)
    if root == "fcd-export":
        return _read_sumo(path, elements, format_name)
    if root == "gpx":
        return _read_gpx(path, elements)
    raise problem(
        path, line, f"unknown format: XML that opens with {shown(root)}; give GPX or SUMO's --fcd-output"
    )


def _bad_element(path: Path, line: int, tag: str, error: KeyError | ValueError) -> Exception:
    if isinstance(error, KeyError):
        return problem(path, line, f"<{tag}> has no {error}; export the trace with it")
    return problem(path, line, f"<{tag}>: {str(error)[:100]}; correct it")


def _read_sumo(path: Path, elements: Iterator[Element], format_name: str | None) -> TrackFile:
    geographic = format_name == "sumo-geo"
    collector, (first, second) = Collector(path, geographic), ("y", "x") if geographic else ("x", "y")
    time_s, step_depth, stated_mps = 0.0, _MAX_DEPTH, 0.0
    for line, depth, tag, values in elements:
        try:
            if tag in ("vehicle", "person"):
                if depth <= step_depth:
                    raise problem(path, line, f"<{tag}> has no time; put it inside a <timestep>")
                # A person and a vehicle may share an id.
                name = values["id"] if tag == "vehicle" else f"person {values['id']}"
                collector.add(name, [line, time_s, float(values[first]), float(values[second])])
                if collector.count < _SPEED_SAMPLES:
                    stated_mps = max(stated_mps, float(values.get("speed", 0)))
            elif tag == "timestep":
                # --human-readable-time writes [days:]hours:minutes:seconds.
                fields = zip(reversed(values["time"].split(":")), (1, 60, 3600, 86_400), strict=False)
                time_s, step_depth = sum(float(field) * unit for field, unit in fields), depth
                time_s = math.inf if math.isnan(time_s) else time_s  # NaN would mean a time to fill in.
        except (KeyError, ValueError) as error:
            raise _bad_element(path, line, tag, error) from None
    found = TrackFile("SUMO FCD", collector.tracks("give each its own id"), geographic, come_and_go=True)
    remedy = f"say so with {advice('sumo-geo', 'format')}, or give the format sumo for metres"
    return found if format_name else settle_plane(path, None, found, remedy, stated_mps)


def _read_gpx(path: Path, elements: Iterator[Element]) -> TrackFile:
    collectors = {tag: Collector(path, geographic=True) for tag in ("trkpt", "rtept")}
    track, kind, point_depth, point = 0, "", 0, list[float]()
    for line, depth, tag, values in elements:
        if point and depth <= point_depth:
            collectors[kind].add(str(track), point)
            point = []
        try:
            track += tag in ("trk", "rte")
            if tag in collectors:
                kind, point_depth, point = (
                    tag,
                    depth,
                    [line, math.nan, float(values["lat"]), float(values["lon"])],
                )
            elif tag == "time" and point and (text := values.get("", "").strip()):
                point[1] = _seconds(text)
        except (KeyError, ValueError) as error:
            raise _bad_element(path, line, tag, error) from None
    if point:
        collectors[kind].add(str(track), point)
    # Routes count only in a file without tracks: apps save the plan beside the recording.
    return TrackFile(
        "GPX", collectors["trkpt" if collectors["trkpt"].count else "rtept"].tracks(), geographic=True
    )


def _seconds(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{shown(text)} is not a time like 2024-01-31T13:05:00Z") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
