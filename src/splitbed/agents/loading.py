"""Turns the name of an agent into an instance."""

import difflib
import inspect
import pkgutil
import re
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from splitbed.agents import private_modules
from splitbed.agents.registry import BUILT_IN, installed
from splitbed.control.api import Agent, Context
from splitbed.errors import InputError
from splitbed.scenario.model import SLOTS, Scenario, Slot
from splitbed.scenario.specs import without_home
from splitbed.world.profile import Profile

AnyAgent = Agent[Any, Any]

_FILE_SPEC = re.compile(r"(?P<file>[^:]+\.py)(:(?P<name>[^:]*)(:(?P<argument>.*))?)?")
# Keeps agents' random streams apart from those of arrivals and motion, which start from the same seed.
_AGENT_STREAM = 0xA6E27


def make_agent(slot: Slot, spec: str | type[AnyAgent], scenario: Scenario, profile: Profile) -> AnyAgent:
    """Make the agent that `spec` names: NAME, NAME:ARGUMENT, file.py:Class[:ARGUMENT] or a class.

    NAME is a built-in agent or an entry point. Raises `InputError` if it cannot serve this slot and scenario.
    """
    agent_class, argument = find_agent(spec, slot)
    rng = np.random.default_rng([scenario.seed, _AGENT_STREAM, SLOTS.index(slot)])
    try:
        return agent_class(Context(scenario, profile, rng, argument))
    except InputError as error:
        raise InputError(
            *(f"{slot} agent {_shown(spec)}: {problem}" for problem in error.problems)
        ) from error
    except (Exception, SystemExit) as error:
        raise InputError(f"{slot} agent {_shown(spec)} failed to start: {describe_failure(error)}") from error


def find_agent(spec: str | type[AnyAgent], slot: Slot | None = None) -> tuple[type[AnyAgent], str | None]:
    """The class that `spec` names, and its argument. With a slot, an agent of another slot is refused."""
    if not isinstance(spec, str):
        found, argument = spec, None
    elif match := _FILE_SPEC.fullmatch(spec.strip()):
        found, argument = _from_file(Path(match["file"]).expanduser(), match["name"], slot), match["argument"]
    else:
        name, _, argument = spec.strip().partition(":")
        found = _from_name(name, argument, slot)
    if not _is_agent(found):
        raise InputError(
            f"{_shown(spec)} is not an agent: subclass splitbed.PartitionAgent, OffloadAgent or "
            "MigrationAgent and define decide(); `splitbed agent new` writes an example"
        )
    if slot is not None and found.slot != slot:
        raise InputError(f"{_shown(spec)} is for the {found.slot} slot, not {slot}; {_choices(slot)}")
    return found, argument or None


def describe_failure(error: BaseException) -> str:
    """An exception from a user's code in one line, with the place that raised it."""
    if isinstance(error, SyntaxError):
        return without_home(f"SyntaxError: {error.msg} ({error.filename}, line {error.lineno})")
    frames = traceback.extract_tb(error.__traceback__)
    # A failed import is the fault of the line that asked for it.
    frame = next((f for f in reversed(frames) if f.filename != private_modules.__file__), frames[-1])
    return without_home(f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})")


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
    names = [name for name, entry in BUILT_IN.items() if slot in (None, entry.slot)]
    return f"choose from {', '.join(names)} or give file.py:Class"


def _from_name(name: str, argument: str, slot: Slot | None) -> Any:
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


def _from_file(path: Path, name: str | None, slot: Slot | None) -> Any:
    module = _import_file(path, slot)
    if name and hasattr(module, name):
        return getattr(module, name)
    own = [
        key for key, found in vars(module).items() if _is_agent(found) and found.__module__ == module.__name__
    ]
    if not name and len(own) == 1:
        return getattr(module, own[0])
    problem = f"has no class {name!r}" if name else "needs a class name, as in file.py:Class"
    raise InputError(f"{path} {problem}; its agents: {', '.join(own) or 'none'}")


def _import_file(path: Path, slot: Slot | None) -> ModuleType:
    if not path.is_file():
        raise InputError(f"agent file {path} does not exist; `splitbed agent new` writes one")
    path = path.resolve()
    try:
        return private_modules.run_privately(path, slot)
    except (Exception, SystemExit) as error:
        raise InputError(f"agent file {path} failed to load: {describe_failure(error)}") from error
