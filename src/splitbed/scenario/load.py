"""Loading and saving scenarios."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from splitbed.errors import InputError
from splitbed.scenario.checks import Network, check_fault, check_network, check_ues, check_workloads
from splitbed.scenario.document import Document, Key, dotted, read_document, scalar, to_yaml
from splitbed.scenario.graphs import expand_graph
from splitbed.scenario.keys import closest, suggest
from splitbed.scenario.layout import expand
from splitbed.scenario.model import (
    FORMAT_VERSION,
    Node,
    Scenario,
    ScenarioFile,
    UeGroup,
    WrittenUeGroup,
    by_slot,
)
from splitbed.scenario.paths import from_working_directory, map_paths, with_tildes
from splitbed.scenario.traces.read import read_tracks
from splitbed.scenario.validate import salvage

__all__ = [
    "Draft",
    "Source",
    "benchmarks",
    "check_fault",
    "draft_scenario",
    "dump_scenario",
    "examples",
    "load_scenario",
    "map_paths",
]

Source = str | Path | Mapping[str, Any] | Scenario
"""A built-in name, a file, the content of such a file, or a loaded scenario."""

_STAND_INS = {
    "nodes": {"name": "unreadable", "role": "edge"},
    "links": {"between": ["", ""]},
    "ues": {"position_m": [0, 0]},
    "faults": {"at_s": 0, "kill": "controller"},
}


@dataclass(frozen=True)
class Draft:
    document: Document
    """Holds the problems found so far."""
    scenario: Scenario | None
    """If there are problems, only what could be salvaged: good for further checks, but not to run."""


def examples() -> dict[str, Path]:
    """The built-in scenarios, by name."""
    return _files_in("examples")


def benchmarks() -> dict[str, Path]:
    """The scenarios of `splitbed bench`, by name. They never change: a new version gets a new name."""
    return _files_in("benchmark")


def _files_in(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parent / folder).glob("*.yaml"))}


def load_scenario(source: Source, overrides: Mapping[str, Any] = {}) -> Scenario:
    """Read and check a scenario, or raise InputError with all of its problems.

    `overrides` replace values by dotted key, such as `agents.partition` or `ues.0.count`. Paths come out
    absolute: those in the file are relative to it, and the others to the working directory.
    """
    draft = draft_scenario(source, overrides)
    if draft.document.problems or draft.scenario is None:
        raise draft.document.error()
    return draft.scenario


def dump_scenario(scenario: Scenario) -> str:
    """YAML with every default filled in, which loads back equal."""
    return to_yaml(_without_unused(with_tildes(scenario).model_dump(mode="json"), scenario))


def _without_unused(dumped: Any, source: Any) -> Any:
    """Leave out the optional keys that hold nothing."""
    if isinstance(source, list):
        return [_without_unused(*pair) for pair in zip(dumped, source, strict=True)]
    if isinstance(source, dict):
        return {name: _without_unused(dumped[name], item) for name, item in source.items()}
    if not isinstance(source, BaseModel):
        return dumped
    return {
        name: _without_unused(value, getattr(source, name))
        for name, value in dumped.items()
        if value is not None or type(source).model_fields[name].default is not None
    }


def draft_scenario(source: Source, overrides: Mapping[str, Any] = {}) -> Draft:
    """As load_scenario, but raises only if the file is too broken for any further check."""
    document = _document(source)
    version = document.data["version"] = scalar(str(document.data.get("version", FORMAT_VERSION)))
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        cause = f"format {version} is newer than the {FORMAT_VERSION} that this splitbed reads"
        raise InputError(f"{document.where(('version',))}: {cause}; upgrade splitbed")
    if isinstance(agents := document.data.get("agents"), dict):
        document.data["agents"] = by_slot(agents)
    for name, value in by_slot(overrides, "agents.").items():
        value = by_slot(value) if name == "agents" and isinstance(value, Mapping) else value
        _override(document, name, value)
    written = salvage(document, ScenarioFile, _STAND_INS)
    return Draft(document, written and _resolve(document, written))


def _document(source: Source) -> Document:
    if isinstance(source, Scenario | Mapping):
        return Document("scenario", Path.cwd(), from_working_directory(source, ()))
    if not isinstance(source, str | Path):
        raise InputError(f"{type(source).__name__} is no scenario; give a name, a path, a dict or a Scenario")
    path = _find(source)
    document = read_document(path, str(source))
    if not isinstance(document.data, dict):
        raise InputError(
            f"{source}: holds no `key: value` pairs; `splitbed examples` lists files to start from"
        )
    document.data = {"name": path.stem[:200]} | document.data
    return document


def _find(source: str | Path) -> Path:
    path, built_in = Path(source), examples() | benchmarks()
    try:
        path = path.expanduser()
        if path.exists() and not path.is_dir():
            return path
    except (OSError, RuntimeError) as error:
        raise InputError(f"{source}: cannot be read ({error}); check the path") from None
    if str(source).lower() in built_in:
        return built_in[str(source).lower()]
    nearby = [str(file) for file in path.parent.glob("*.y*ml")] + [str(file) for file in path.glob("*.y*ml")]
    guess = closest(str(source), [*built_in, *nearby])
    hint = f"did you mean {guess}? " if guess else ""
    raise InputError(f"{source}: no such file or built-in scenario; {hint}built in: {', '.join(built_in)}")


def _override(document: Document, name: str, value: Any) -> None:
    key: Key = tuple(int(part) if part.isdecimal() else part for part in name.split("."))
    document.overridden.add(key)
    holder = document.data
    for depth, part in enumerate(key):
        if problem := _no_room(holder, part):
            document.report(key, f"{dotted(key[:depth]) or 'the file'} {problem}")
            return
        if depth == len(key) - 1:
            holder[part] = from_working_directory(value, key)
        elif isinstance(holder, dict) and holder.get(part) is None:
            holder[part] = {} if isinstance(key[depth + 1], str) else []
            document.overridden.add(key[: depth + 1])
        holder = holder[part]


def _no_room(holder: Any, part: str | int) -> str | None:
    if not isinstance(holder, list):
        return None if isinstance(holder, dict) and isinstance(part, str) else f"has no {part}; set all of it"
    if isinstance(part, int) and part < len(holder):
        return None
    remedy = f"follow it with a number from 0 to {len(holder) - 1}" if holder else "set the whole list"
    return f"is a list of {len(holder)}; {remedy}"


def _resolve(document: Document, written: ScenarioFile) -> Scenario:
    """Expand the shorthands, and check what spans several keys."""
    values = {name: getattr(written, name) for name in Scenario.model_fields}
    network = Network()
    unread = {key for key in ("stations", "topology") if document.data.get(key) is not None}
    if written.topology:
        try:
            nodes, links, values["origin_deg"] = expand_graph(written.topology, written.origin_deg)
            values |= {"nodes": nodes + written.nodes, "links": written.links + links}
            network.add(nodes, links)
            unread.remove("topology")
        except InputError as error:
            for problem in error.problems:
                document.report(("topology", "file"), problem)
    if written.stations:
        try:
            nodes, links, values["origin_deg"] = expand(written.stations, values["origin_deg"])
            if twice := sorted(network.roles.keys() & {node.name for node in nodes}):
                raise InputError(f"the topology has {twice[0]} too; set another prefix")
            values |= {"nodes": nodes + values["nodes"], "links": values["links"] + links}
            network.add(nodes, links)
            unread.remove("stations")
        except InputError as error:
            document.report(("stations", "file") if written.stations.file else ("stations",), str(error))
    network.all_nodes_known = not unread
    values["ues"] = [
        _counted(document, index, _placed(document, index, group, values["nodes"]))
        for index, group in enumerate(written.ues)
    ]
    scenario = Scenario.model_construct(**values)
    if not document.has_problem_in("ues"):
        network.ue_count = scenario.ue_count
    check_network(document, network, written.stations.backhaul.to if written.stations else None)
    check_ues(
        document, scenario, network_is_sound=not document.has_problem_in("nodes", "stations", "topology")
    )
    check_workloads(document, scenario)
    return scenario


def _placed(document: Document, index: int, written: WrittenUeGroup, nodes: list[Node]) -> UeGroup:
    values = {name: getattr(written, name) for name in UeGroup.model_fields}
    if written.near and written.position_m:
        sites_m = {node.name: node.position_m for node in nodes if node.role == "edge"}
        if site_m := sites_m.get(written.near):
            values["position_m"] = site_m[0] + written.position_m[0], site_m[1] + written.position_m[1]
        elif sites_m:
            document.report(
                ("ues", index, "near"), f"{written.near!r} is no edge node; {suggest(written.near, sites_m)}"
            )
    return UeGroup.model_construct(written.model_fields_set - {"near"}, **values)


def _counted(document: Document, index: int, group: UeGroup) -> UeGroup:
    mobility = group.mobility
    if "count" in group.model_fields_set or not (mobility and mobility.trace):
        return group
    try:
        tracks = read_tracks(mobility.trace, mobility.format, mobility.columns, mobility.standing).tracks
    except InputError as error:
        document.report(("ues", index, "mobility", "trace"), str(error))
        return group
    return group.model_copy(update={"count": max(len(tracks) - mobility.first_track, 1)})
