"""The files that a scenario refers to, including those named inside strings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from splitbed.errors import InputError
from splitbed.scenario.base import FilePath, parts
from splitbed.scenario.document import MAX_DEPTH, Key
from splitbed.scenario.keys import annotation_at, section_in
from splitbed.scenario.model import SLOTS, Agents, Scenario, ScenarioFile, Service
from splitbed.scenario.radio import Radio
from splitbed.scenario.specs import Rewrite, map_spec, without_home
from splitbed.scenario.workload import Workload

_Section = TypeVar("_Section", bound=BaseModel)

_PATH = TypeAdapter(FilePath)
_RESOLVING_SECTIONS = Workload, Agents, Service, Radio


def map_paths(scenario: Scenario, fn: Rewrite) -> Scenario:
    """Rewrite every file that the scenario refers to but for its workloads' models and inputs."""
    links = [_with_files(link, fn, "trace", "reverse_trace", "delay_trace") for link in scenario.links]
    ues = []
    for group in scenario.ues:
        if group.mobility and group.mobility.trace:
            mobility = group.mobility.model_copy(update={"trace": fn(group.mobility.trace)})
            group = group.model_copy(update={"mobility": mobility})
        ues.append(_with_files(group, fn, "device_profile", "uplink_trace"))
    nodes = [_with_files(node, fn, "device_profile") for node in scenario.nodes]
    changed = {
        "nodes": nodes,
        "links": links,
        "ues": ues,
        "service": _with_files(scenario.service, fn, "profile", "app"),
        "radio": _with_files(scenario.radio, fn, "path_loss"),
        "agents": _with_files(scenario.agents, fn, *SLOTS),
    }
    workloads = [_with_files(each, fn, "arrival_trace") for each in scenario.named_workloads.values()]
    return scenario.model_copy(update=changed).with_workloads(workloads)


def _with_files(section: _Section, fn: Rewrite, *keys: str) -> _Section:
    """Each key holds a file, files by name, a plug-in's spec, or nothing."""

    def mapped(files: Any) -> Any:
        if isinstance(files, dict):
            return {name: fn(path) for name, path in files.items()}
        return map_spec(files, fn, Path.is_absolute) if isinstance(files, str) else fn(files)

    changed = {key: mapped(files) for key in keys if (files := getattr(section, key))}
    return section.model_copy(update=changed) if changed else section


def with_tildes(scenario: Scenario) -> Scenario:
    """For saving: the files in the home folder as `~/...`."""
    workloads = [_workload_with_tildes(workload) for workload in scenario.named_workloads.values()]
    return map_paths(scenario, _with_tilde).with_workloads(workloads)


def _workload_with_tildes(workload: Workload) -> Workload:
    files = {
        key: type(value)(_with_tilde(Path(value)))
        for key, value in workload
        if isinstance(value, str | Path) and Path(value).is_absolute()
    }
    return workload.model_copy(update=files)


def _with_tilde(path: Path) -> Path:
    """An agent's argument may only look like one path, and must come back as it was."""
    short = Path(without_home(str(path)))
    return short if short.expanduser().resolve() == path else path


def from_working_directory(value: Any, key: Key) -> Any:
    """Copy raw data meant for `key` with its paths made absolute, out of reach of the file's folder."""
    if len(key) > MAX_DEPTH:
        raise InputError(f"{key[0]}: nested over {MAX_DEPTH} levels deep; check that it does not hold itself")
    if isinstance(value, BaseModel):
        value = value.model_dump(warnings=False)
    if isinstance(value, Mapping):
        return {name: from_working_directory(item, (*key, name)) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [from_working_directory(item, (*key, index)) for index, item in enumerate(value)]
    if not isinstance(value, str | Path):
        return value
    try:
        if Path in parts(annotation_at(ScenarioFile, key)) and key[-1] != "weights":
            return _PATH.validate_python(value)
        section = section_in(annotation_at(ScenarioFile, key[:-1]))
        if section and section in _RESOLVING_SECTIONS:
            return getattr(section.model_validate({key[-1]: str(value)}), str(key[-1]))
    except ValidationError:
        pass  # Reported with the scenario's other problems.
    return value
