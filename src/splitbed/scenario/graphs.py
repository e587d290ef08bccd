"""Expands the `topology` shorthand: a GraphML or GML file becomes nodes and links. networkx parses it."""

import math
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np
from pydantic import ValidationError

from splitbed.errors import InputError
from splitbed.scenario.base import Point
from splitbed.scenario.graph_file import TopologyFile
from splitbed.scenario.keys import suggest
from splitbed.scenario.model import MAX_NODES, Link, Node
from splitbed.scenario.source import head, problem, text_lines
from splitbed.scenario.tables import plain
from splitbed.scenario.traces.geo import distances_m, middle, project

MAX_GRAPH_CHARS = 20_000_000
_FIBRE_M_PER_MS = 200_000
_UNKNOWN_DELAY_MS = 2.0
_MOST_MBPS = 100_000
_NAME_LENGTH = 26
# Attributes by their `plain` names, each with the factor to our unit.
_RATES = {"ratembps": 1.0, "bandwidthmbps": 1.0, "capacitymbps": 1.0, "bw": 1.0, "linkspeedraw": 1e-6}
_DELAYS = {"delayms": 1.0, "latencyms": 1.0}
_UNITLESS = {"rate_mbps": ("bandwidth", "capacity", "rate"), "delay_ms": ("delay", "latency")}
_UNITS = {"ms": 1.0, "s": 1e3, "us": 1e-3, "kbps": 1e-3, "mbps": 1.0, "gbps": 1e3}


def expand_graph(settings: TopologyFile, origin: Point | None) -> tuple[list[Node], list[Link], Point | None]:
    """The nodes, their links, and the origin of the plane if degrees had to fix one."""
    path, graph = settings.file, _read(settings.file)
    if not 0 < len(graph) <= MAX_NODES:
        raise problem(path, None, f"has {len(graph):,} nodes; give a graph of 1 to {MAX_NODES:,}")
    attributes = {node: _by_plain_name(data) for node, data in graph.nodes(data=True)}
    names = _names(attributes)
    degrees = _points(path, attributes, ("latitude", "lat"), ("longitude", "lon", "lng"))
    if any(abs(lat) > 90 or abs(lon) > 180 for lat, lon in degrees.values()):
        raise problem(path, None, "a latitude is beyond 90 or a longitude beyond 180; name metres x and y")
    if degrees:
        origin = origin or middle(np.array(list(degrees.values())))
        points = dict(
            zip(degrees, project(np.array(list(degrees.values())), origin).round(2).tolist(), strict=True)
        )
    else:
        points = _points(path, attributes, ("xm", "x"), ("ym", "y"))

    def fibre_ms(a: object, b: object) -> float:
        if a not in points or b not in points:
            return _UNKNOWN_DELAY_MS
        apart_m = (
            distances_m(np.array([degrees[a]]), np.array([degrees[b]]))[0]
            if degrees
            else math.dist(points[a], points[b])
        )
        return round(float(apart_m) / _FIBRE_M_PER_MS, 3)

    try:
        nodes = _nodes(settings, attributes, names, points)
        links = [
            Link(
                between=(names[a], names[b]),
                rate_mbps=min(rate_mbps, _MOST_MBPS),
                delay_ms=fibre_ms(a, b) if delay_ms is None else delay_ms,
            )
            for (a, b), (rate_mbps, delay_ms) in _bundles(settings, graph).items()
        ]
    except ValidationError as error:
        first = error.errors()[0]
        raise problem(path, None, f"{first['loc'][0]} is {first['input']!r:.60}: {first['msg']}") from None
    return nodes, links, origin


def _read(path: Path) -> Any:
    head(path)  # Words the problem of a missing, empty or binary file.
    pieces, size = [], 0
    for piece in text_lines(path, 1_000_000):
        if (size := size + len(piece)) > MAX_GRAPH_CHARS:
            raise problem(path, None, f"over {MAX_GRAPH_CHARS // 10**6} MB; give a smaller graph")
        pieces.append(piece)
    text = "".join(pieces).lstrip()
    if "<!ENTITY" in text:
        raise problem(path, None, "declares XML entities, which GraphML has no need of; remove them")
    try:
        if text.startswith("<"):
            return nx.parse_graphml(re.sub(r"^<\?xml.*?\?>", "", text), force_multigraph=True)
        # The Topology Zoo lists parallel links without declaring them.
        declared = (
            text if "multigraph" in text else re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
        )
        return nx.parse_gml(declared.encode("ascii", "xmlcharrefreplace").decode(), label=None)
    except (
        nx.NetworkXError,
        ParseError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise problem(path, None, f"is neither GraphML nor GML ({error!s:.200})") from None


def _by_plain_name(data: Mapping[str, Any]) -> dict[str, Any]:
    graphics = data.get("graphics")
    nested = graphics if isinstance(graphics, dict) else {}
    return {plain(key): value for key, value in {**nested, **data}.items() if value not in ("", None)}


def _slug(label: object) -> str:
    ascii_ = unicodedata.normalize("NFKD", str(label)).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", ascii_.lower()).strip("-")[:_NAME_LENGTH].strip("-")


def _names(attributes: Mapping[object, dict[str, Any]]) -> dict[object, str]:
    names: dict[object, str] = {}
    taken = {"controller", "redis"}
    for node, data in attributes.items():
        name = stem = _slug(data.get("label", data.get("name", node))) or "node"
        number = 1
        while name in taken:
            name = f"{stem}-{(number := number + 1)}"
        taken.add(name)
        names[node] = name
    return names


def _number(path: Path, key: str, value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise problem(path, None, f"{key} is {value!r:.60}, not a number; correct it")
    return number


def _points(
    path: Path, attributes: Mapping[object, dict[str, Any]], *axes: tuple[str, ...]
) -> dict[object, Any]:
    points = {}
    for node, data in attributes.items():
        keys = [next((key for key in axis if key in data), "") for axis in axes]
        if all(keys):
            points[node] = [_number(path, key, data[key]) for key in keys]
    return points


def _nodes(
    settings: TopologyFile,
    attributes: Mapping[object, dict[str, Any]],
    names: Mapping[object, str],
    points: Mapping[object, Any],
) -> list[Node]:
    roles = {_slug(name): "edge" for name in settings.edges or ()} | {
        _slug(name): "cloud" for name in settings.clouds
    }
    if unknown := [name for name in roles if name not in names.values()]:
        raise InputError(
            *(f"{settings.file} has no node {name}; {suggest(name, names.values())}" for name in unknown)
        )
    nodes = []
    for node, data in attributes.items():
        usual = "edge" if settings.edges is None and node in points else "router"
        own = str(data.get("role")).lower()
        role = roles.get(names[node], own if own in ("edge", "router", "cloud") else usual)
        if role == "edge" and node not in points:
            raise problem(settings.file, None, f"{names[node]} has no position for its cell; give it x and y")
        keys = {
            "cpus": data.get("cpus", settings.cloud_cpus if role == "cloud" else settings.cpus),
            "range_m": data.get("rangem", settings.range_m),
            "position_m": points.get(node, (0, 0)),
        }
        nodes.append(Node.model_validate({"name": names[node], "role": role} | keys))
    return nodes


def _bundles(settings: TopologyFile, graph: Any) -> dict[tuple[object, object], tuple[float, float | None]]:
    """Parallel links become one, with the sum of their rates. A directed graph's two ways count once."""
    ways: dict[tuple[object, object], tuple[float, float | None]] = {}
    for a, b, given in graph.edges(data=True):
        data = _by_plain_name(given)
        rate_mbps = _amount(settings, data, "rate_mbps", _RATES) or settings.rate_mbps
        ways[a, b] = (
            ways.get((a, b), (0.0, None))[0] + rate_mbps,
            _amount(settings, data, "delay_ms", _DELAYS),
        )
    bundles: dict[tuple[object, object], tuple[float, float | None]] = {}
    for (a, b), bundle in ways.items():
        if a != b and (b, a) not in bundles:
            bundles[a, b] = bundle
    return bundles


def _amount(
    settings: TopologyFile, data: dict[str, Any], ours: str, known: Mapping[str, float]
) -> float | None:
    if key := next((key for key in known if key in data), None):
        return _number(settings.file, key, data[key]) * known[key]
    for key in (key for key in _UNITLESS[ours] if key in data):
        if written := re.fullmatch(rf"([\d.]+) ?({'|'.join(_UNITS)})", str(data[key]).strip().lower()):
            return _number(settings.file, key, written[1]) * _UNITS[written[2]]
        if ours not in settings.model_fields_set:
            remedy = f"rename it {ours}, or set topology.{ours} for all links"
            raise problem(settings.file, None, f"the links' {key} has no unit; {remedy}")
    return getattr(settings, ours)
