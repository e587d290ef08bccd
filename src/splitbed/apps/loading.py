"""Turns the name of an app into an instance."""

import inspect
from pathlib import Path

from splitbed.apps.api import App
from splitbed.errors import InputError
from splitbed.plugins.loading import FILE_SPEC, describe_failure, from_file


def make_app(spec: str) -> App:
    """`spec` is file.py[:Class[:ARGUMENT]]."""
    if (match := FILE_SPEC.fullmatch(spec.strip())) is None:
        raise InputError(f"{spec!r} names no app; give file.py:Class. `splitbed app new` writes one")
    found = from_file(Path(match["file"]).expanduser(), match["name"], "app", _is_app)
    if not _is_app(found):
        raise InputError(
            f"{spec!r} is not an app: subclass splitbed.App and define handle(); "
            "`splitbed app new` writes an example"
        )
    try:
        return found(match["argument"]) if match["argument"] else found()
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"app {spec!r} failed to start: {describe_failure(error)}") from error


def _is_app(found: object) -> bool:
    return inspect.isclass(found) and issubclass(found, App) and not inspect.isabstract(found)
