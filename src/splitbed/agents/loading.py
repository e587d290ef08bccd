"""Turns the name of an agent into an instance."""

import difflib
import inspect
import pkgutil
from pathlib import Path
from typing import Any

import numpy as np

from splitbed.agents.registry import BUILT_IN, installed
from splitbed.control.api import Agent, Context
from splitbed.control.sharing import EXTERNAL
from splitbed.errors import InputError
from splitbed.plugins.loading import FILE_SPEC, describe_failure, from_file
from splitbed.plugins.own_folder import OwnFolder
from splitbed.scenario.model import SLOTS, Scenario, Slot
from splitbed.world.profile import Profile

AnyAgent = Agent[Any, Any]
Spec = str | type[AnyAgent]

NOT_AN_AGENT = (
    f"`{EXTERNAL}` stands for a program that answers a live testbed's questions, as an environment with "
    'runtime="local" does. The twin, `splitbed run` and a swap need an agent'
)

# Keeps agents' random streams apart from those of arrivals and motion, which start from the same seed.
_AGENT_STREAM = 0xA6E27


def make_agent(slot: Slot, spec: Spec, scenario: Scenario, profile: Profile) -> AnyAgent:
    """Make the agent that `spec` names: NAME, NAME:ARGUMENT, file.py:Class[:ARGUMENT] or a class.

    NAME is a built-in agent or an entry point. Raises `InputError` if it cannot serve this slot and scenario.
    """
    agent_class, argument = find_agent(spec, slot)
    return start_agent(agent_class, new_context(slot, scenario, profile, argument), slot, spec)


def new_context(
    slot: Slot,
    scenario: Scenario,
    profile: Profile,
    argument: str | None = None,
    folder: OwnFolder | None = None,
) -> Context:
    rng = np.random.default_rng([scenario.seed, _AGENT_STREAM, SLOTS.index(slot)])
    return Context(scenario, profile, rng, argument, folder or OwnFolder())


def start_agent(agent_class: type[AnyAgent], context: Context, slot: Slot, spec: Spec) -> AnyAgent:
    workloads = context.scenario.workloads
    if len(workloads) > 1 and not agent_class.handles_several_workloads:
        raise InputError(
            f"{slot} agent {_shown(spec)} is written for one workload, and this scenario has "
            f"{', '.join(workloads)}. Let it go by each observation's workload, and set "
            "`handles_several_workloads = True` in its class"
        )
    try:
        return agent_class(context)
    except InputError as error:
        raise InputError(
            *(f"{slot} agent {_shown(spec)}: {problem}" for problem in error.problems)
        ) from error
    except (Exception, SystemExit) as error:
        raise InputError(f"{slot} agent {_shown(spec)} failed to start: {describe_failure(error)}") from error


def find_agent(spec: Spec, *slots: Slot) -> tuple[type[AnyAgent], str | None]:
    """The class that `spec` names, and its argument. One that cannot serve all these slots is refused."""
    slot = slots[0] if slots else None
    if not isinstance(spec, str):
        found, argument = spec, None
    elif match := FILE_SPEC.fullmatch(spec.strip()):
        found = from_file(Path(match["file"]).expanduser(), match["name"], "agent", _is_agent, slot or "")
        argument = match["argument"]
    else:
        name, _, argument = spec.strip().partition(":")
        found = _from_name(name, argument, slot)
    if not _is_agent(found):
        raise InputError(
            f"{_shown(spec)} is not an agent: subclass splitbed.PartitionAgent, OffloadAgent or "
            "MigrationAgent and define decide(); `splitbed agent new` writes an example"
        )
    if slot := next((each for each in slots if each not in found.slots()), None):
        raise InputError(
            f"{_shown(spec)} is for the {' or '.join(found.slots())} slot, not {slot}; {_choices(slot)}"
        )
    return found, argument or None


def _shown(spec: object) -> str:
    return repr(getattr(spec, "__name__", spec))


def _is_agent(found: object) -> bool:
    return (
        inspect.isclass(found)
        and issubclass(found, Agent)
        and not inspect.isabstract(found)
        and getattr(found, "slot", None) in SLOTS
    )


def _choices(slot: Slot | None) -> str:
    names = [name for name, entry in BUILT_IN.items() if slot is None or slot in entry.slots]
    return f"choose from {', '.join(names)} or give file.py:Class"


def _from_name(name: str, argument: str, slot: Slot | None) -> Any:
    if name == EXTERNAL:
        raise InputError(NOT_AN_AGENT)
    if entry := BUILT_IN.get(name.lower()):
        if argument and entry.argument is None:
            raise InputError(f"agent {name!r} takes no argument; remove ':{argument}'")
        return pkgutil.resolve_name(entry.target)
    offered = installed()
    if name not in offered:
        close = difflib.get_close_matches(name.lower(), [*BUILT_IN, *offered], n=1)
        hint = f" (did you mean {close[0]!r}?)" if close else ""
        raise InputError(f"unknown agent {name!r}{hint}; {_choices(slot)}")
    try:
        return pkgutil.resolve_name(offered[name])
    except (Exception, SystemExit) as error:
        raise InputError(f"agent {name!r} ({offered[name]}) failed: {describe_failure(error)}") from error
