"""Who plays. An entrant is a team of three agents, and the reference rules fill the slots that it leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from splitbed.agents.loading import find_agent
from splitbed.agents.registry import BUILT_IN
from splitbed.errors import InputError
from splitbed.scenario.keys import suggest
from splitbed.scenario.model import SLOTS, Agents, Slot, by_slot
from splitbed.scenario.specs import without_home

REFERENCE: dict[Slot, str] = {"partition": "greedy", "offload": "fastest", "migration": "payback"}
PAPERS: dict[Slot, str] = {"partition": "moci", "offload": "poadq", "migration": "ccsms"}
ALL, TEAMS = "all", "teams"


@dataclass(frozen=True)
class Entrant:
    name: str
    own: Mapping[Slot, str]

    @property
    def agents(self) -> dict[Slot, str]:
        return {slot: self.own.get(slot, REFERENCE[slot]) for slot in SLOTS}

    @property
    def is_built_in(self) -> bool:
        """Then splitbed's own files decide its results."""
        return all(spec in BUILT_IN for spec in self.agents.values())

    @property
    def is_rules(self) -> bool:
        """None of its agents has learned anything."""
        entries = [BUILT_IN.get(spec.partition(":")[0].lower()) for spec in self.agents.values()]
        return all(entry and "CHECKPOINT" not in (entry.argument or "") for entry in entries)


RULES = Entrant("rules", REFERENCE)


def entrants_of(agents: Mapping[str, Sequence[str]], names: Sequence[str] = ()) -> list[Entrant]:
    """The first agents of each slot play together, then the second. A slot's only agent plays with all."""
    count = max(map(len, agents.values()), default=0)
    problems = []
    for slot, specs in agents.items():
        if slot not in (*SLOTS, ALL):
            problems.append(f"unknown agent slot {slot!r}; {suggest(slot, [*SLOTS, ALL])}")
        elif not specs or len(specs) not in (1, count):
            problems.append(f"{slot} has {len(specs)} agents; give it one, or one for each entrant")
        elif not all(isinstance(spec, str) for spec in specs):
            problems.append(f"{slot}: each run has a process of its own; give the agent as 'FILE.py:Class'")
    if names and len(names) != count:
        problems.append(f"there are {count} entrants and {len(names)} names; give one --name for each")
    if problems:
        raise InputError(*problems)
    entrants = []
    for number in range(count):
        given = {slot: specs[number % len(specs)] for slot, specs in agents.items()}
        written = without_home(" ".join(f"{slot}={spec}" for slot, spec in given.items()))
        entrants.append(Entrant(names[number] if names else written, _resolved(by_slot(given))))
    return entrants


def _resolved(own: Mapping[str, str]) -> dict[Slot, str]:
    """With whole paths. A mistyped agent is refused now, and not by each of its runs."""
    agents = Agents.model_validate(own)
    resolved: dict[Slot, str] = {slot: getattr(agents, slot) for slot in SLOTS if slot in own}
    for slot, spec in resolved.items():
        argument = find_agent(spec, slot)[1] or ""
        if argument.endswith(".safetensors") and not Path(argument).is_file():
            raise InputError(f"{argument}: no such checkpoint; check the path")
    return resolved


def with_rivals(entrants: Sequence[Entrant], rivals: Sequence[str]) -> list[Entrant]:
    """The user's entrants, the reference rules, and the built-in entrants that `rivals` choose."""
    teams, singles = _built_in()
    slots = {slot for entrant in entrants for slot in entrant.own} or set(SLOTS)
    chosen = [] if rivals else [*teams, *(single for single in singles if slots & single.own.keys())]
    groups = {ALL: [*teams, *singles], TEAMS: teams} | {each.name: [each] for each in (*teams, *singles)}
    for single in singles:
        [agent] = single.own.values()
        groups.setdefault(agent, []).append(single)
    for rival in rivals:
        if rival.lower() not in groups:
            raise InputError(f"no built-in rival {rival!r}; {suggest(rival, groups)}")
        chosen += groups[rival.lower()]
    # Of two that are the same team, the first stays.
    by_team: dict[tuple[str, ...], Entrant] = {}
    for entrant in (RULES, *entrants, *chosen):
        by_team.setdefault(tuple(entrant.agents.values()), entrant)
    names = [entrant.name for entrant in by_team.values()]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two entrants are called {twice[0]!r}; choose another --name")
    return list(by_team.values())


def _built_in() -> tuple[list[Entrant], list[Entrant]]:
    """The teams, and each other agent in each of its slots. One that needs an argument is left out."""
    teams, singles = [RULES, Entrant("papers", PAPERS)], []
    for name, entry in BUILT_IN.items():
        if entry.argument and not entry.argument.startswith("["):
            continue
        if entry.slots == SLOTS:
            teams.append(Entrant(name, dict.fromkeys(SLOTS, name)))
        else:
            singles += [Entrant(f"{slot}={name}", {slot: name}) for slot in entry.slots]
    return teams, singles
