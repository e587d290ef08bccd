"""Finds a plug-in's class in its file, and words what its code raises."""

import re
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from splitbed.errors import InputError
from splitbed.plugins import private_modules
from splitbed.scenario.specs import without_home

FILE_SPEC = re.compile(r"(?P<file>[^:]+\.py)(:(?P<name>[^:]*)(:(?P<argument>.*))?)?")
"""file.py[:Class[:ARGUMENT]]."""


def from_file(path: Path, name: str | None, kind: str, fits: Callable[[object], bool], user: str = "") -> Any:
    """What the file calls `name`, or else the only class that it defines and that `fits`.

    Args:
        kind: agent, app or workload, as in the command that writes one.
        user: Tells apart those who load one file at the same time.
    """
    if not path.is_file():
        raise InputError(f"{kind} file {path} does not exist; `splitbed {kind} new` writes one")
    try:
        module = private_modules.run_privately(path.resolve(), user)
    except (Exception, SystemExit) as error:
        raise InputError(f"{kind} file {path.resolve()} failed to load: {describe_failure(error)}") from error
    if name and hasattr(module, name):
        return getattr(module, name)
    own = [key for key, found in vars(module).items() if fits(found) and found.__module__ == module.__name__]
    if not name and len(own) == 1:
        return getattr(module, own[0])
    problem = f"has no class {name!r}" if name else "needs a class name, as in file.py:Class"
    raise InputError(f"{path} {problem}; its {kind}s: {', '.join(own) or 'none'}")


def describe_failure(error: BaseException) -> str:
    """An exception from a user's code in one line, with the place that raised it."""
    if isinstance(error, SyntaxError):
        return without_home(f"SyntaxError: {error.msg} ({error.filename}, line {error.lineno})")
    frames = traceback.extract_tb(error.__traceback__)
    # A failed import is the fault of the line that asked for it.
    frame = next((f for f in reversed(frames) if f.filename != private_modules.__file__), frames[-1])
    return without_home(f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})")
