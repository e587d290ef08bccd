"""What varies between the runs of a comparison, and what to call it."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from splitbed.errors import InputError
from splitbed.results.credit import agents_of
from splitbed.results.loading import load_run, read_provenance, read_scenario
from splitbed.scenario.model import SLOTS
from splitbed.scenario.specs import without_folders, without_home

AGENT_KEYS = tuple(f"agents.{slot}" for slot in SLOTS)
MAX_KEY_COLUMNS = 3


@dataclass(frozen=True)
class Trial:
    path: Path
    seed: int
    choices: dict[str, Any]
    """The agent in each slot, and the value of each other key that varies."""


@dataclass(frozen=True)
class Design:
    """Runs are set against one another by the column `by`, separately for each setting of `across`."""

    trials: Sequence[Trial]
    by: str
    across: list[str]
    labels: list[dict[str, Any]]
    """Each trial's value in those columns."""
    baseline: Any


def lay_out(trials: Sequence[Trial], baseline: str | None, titles: Mapping[str, str] = {}) -> Design:
    """Contrast the agents or, if all runs have the same ones, the values of the first other key.

    `titles` is what to call some agents instead of their names.
    """
    columns = {key: short_labels([trial.choices[key] for trial in trials]) for key in trials[0].choices}
    agents = [columns.pop(key) for key in AGENT_KEYS]
    titled = _titled(agents, titles)
    varied = [slot for slot, names in enumerate(agents) if len(set(names)) > 1]
    untitled: dict[str, str] = {}
    whole_teams: dict[str, str] = {}
    if varied or not columns:
        slots = varied or range(len(SLOTS))
        columns = {"agent": _joined(titled, slots)} | columns
        untitled = dict(zip(_joined(agents, slots), columns["agent"], strict=True))
        if len(set(teams := _joined(agents, range(len(SLOTS))))) == len(untitled):
            whole_teams = dict(zip(teams, columns["agent"], strict=True))
    by, *across = columns
    labels = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    known = {plain(variant): variant for variant in columns[by]} | untitled
    # `--agent all=A+B+C` may name slots that do not vary, and that labels leave out.
    baseline = whole_teams.get(" + ".join(map(without_folders, (baseline or "").split("+"))), baseline)
    chosen = columns[by][0] if baseline is None else known[_find(baseline, known, "the baseline")]
    return Design(trials, by, across, labels, chosen)


def _joined(agents: list[list[str]], slots: Iterable[int]) -> list[str]:
    """An agent that has several slots is named once."""
    teams = list(zip(*(agents[slot] for slot in slots), strict=True))
    short = [" + ".join(dict.fromkeys(names)) for names in teams]
    return short if len(set(short)) == len(set(teams)) else [" + ".join(names) for names in teams]


def _titled(agents: list[list[str]], titles: Mapping[str, str]) -> list[list[str]]:
    known = dict.fromkeys(name for names in agents for name in names)
    renamed = {_find(typed, known, "the labelled agent"): title for typed, title in titles.items()}
    shown = [[renamed.get(name, name) for name in names] for names in agents]
    if any(len(set(after)) < len(set(before)) for before, after in zip(agents, shown, strict=True)):
        raise InputError("two agents would have one label, and be averaged together; give each its own")
    return shown


def _find(typed: str, known: Collection[str], what: str) -> str:
    """By its whole name, or else by a part that only it has, such as its class."""

    def folded(text: str) -> str:
        return text.replace(" ", "").lower()

    for wanted in (folded(without_home(typed)), folded(without_folders(typed))):
        whole = [name for name in known if folded(name) == wanted]
        found = whole[:1] or [name for name in known if wanted in folded(name).split(":")]
        if len(found) == 1:
            return found[0]
    cause = "fits more than one" if found else "is not in this comparison"
    raise InputError(f"{what} {typed!r} {cause}; choose from {', '.join(known)}")


def plain(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def short_labels(values: list[Any]) -> list[Any]:
    """Numbers stay numbers. Paths lose their folders unless that would make two of them alike."""
    if all(isinstance(value, int | float) for value in values):
        return values
    names = [
        str(value) if isinstance(value, str | Path) else json.dumps(value, default=str) for value in values
    ]
    short = [without_folders(name) for name in names]
    return short if len(set(short)) == len(set(names)) else [without_home(name) for name in names]


def flatten(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten(item, f"{key}.{name}" if key else str(name))
    else:
        yield key, value


def _swapped(path: Path) -> dict[str, str]:
    """A run with a swap is a variant of its own, and not one of the agent that it began with."""
    try:
        return {
            f"agents.{slot}": agents for slot, agents in agents_of(load_run(path)).items() if " -> " in agents
        }
    except InputError:
        # It is left out, with this as the reason, when it is measured.
        return {}


def trials_of(paths: Iterable[Path]) -> tuple[list[Trial], list[str]]:
    """Work out how saved runs differ. Returns them, and a note if more than agents and seeds do."""
    runs: dict[Path, dict[str, Any]] = {
        path: {"runtime": read_provenance(path).runtime}
        | dict(flatten(read_scenario(path).model_dump(mode="json")))
        | _swapped(path)
        for path in paths
    }
    keys = dict.fromkeys(
        key for run in runs.values() for key in run if key not in ("seed", "name", *AGENT_KEYS)
    )
    differing = [key for key in keys if len({run.get(key) for run in runs.values()}) > 1]
    notes = []
    if "runtime" in differing:
        notes.append("These runs are from different runtimes, which are never averaged together.")
    if in_scenario := [key for key in differing if key != "runtime"]:
        more = f" and {len(in_scenario) - 8} more keys" if len(in_scenario) > 8 else ""
        notes.append(
            "These runs are of different scenarios, which are never averaged together. "
            f"They differ in {', '.join(in_scenario[:8])}{more}."
        )
    if len(in_scenario) > MAX_KEY_COLUMNS:
        _name_scenarios(runs.values(), in_scenario)
        differing = ["scenario", *(key for key in differing if key not in in_scenario)]
    trials = [
        Trial(path, run["seed"], {key: run.get(key) for key in (*AGENT_KEYS, *differing)})
        for path, run in runs.items()
    ]
    return trials, notes


def _name_scenarios(runs: Iterable[dict[str, Any]], keys: list[str]) -> None:
    """Give each distinct scenario one label, numbered where two share a name."""
    labels: dict[tuple[Any, ...], str] = {}
    for run in runs:
        label = run["name"] if run["name"] not in labels.values() else f"{run['name']} #{len(labels) + 1}"
        run["scenario"] = labels.setdefault(tuple(run.get(key) for key in keys), label)
