"""Assembles the commands and turns known failures into exit codes."""

import contextlib
import errno
import sys
from typing import NoReturn

import typer

from splitbed.cli import (
    agent,
    bench,
    calibrate,
    compare,
    control,
    deploy,
    doctor,
    fidelity,
    join,
    models,
    results,
    scenario,
    start,
    train,
    workload,
)
from splitbed.cli import app as app_commands
from splitbed.errors import InputError, RunError
from splitbed.runtimes.driver.orphans import leaving_no_process
from splitbed.runtimes.preflight.home import home_problem

_PANELS = {
    "Run": (start, control, join, doctor),
    "Scenarios": (scenario,),
    "Agents": (agent, train),
    "Apps": (app_commands,),
    "Results": (compare, bench, fidelity, calibrate, results),
    "Models": (models, workload),
    "Compose and Helm": (deploy,),
}

app = typer.Typer(
    help="Split DNN inference across UEs, edge, routers and cloud, steered by your agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _panel, _modules in _PANELS.items():
    for _module in _modules:
        for _entry in (*_module.commands.registered_commands, *_module.commands.registered_groups):
            _entry.rich_help_panel = _panel
        app.add_typer(_module.commands)


_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def main() -> None:
    # Agents are loaded in this process too, and what they start must end with it. `up` leaves a testbed.
    tidily = contextlib.nullcontext() if sys.argv[1:2] == ["up"] else leaving_no_process()
    try:
        with tidily:
            app()
    except InputError as error:
        _fail(2, *error.problems)
    except RunError as error:
        _fail(1, str(error))
    except OSError as error:
        if error.errno in _DISK_IS_FULL:
            where = f"{error.filename}: " if error.filename else ""
            _fail(1, f"{where}{error.strerror}. Free some space, and try again.")
        if not isinstance(error.filename, str):
            raise
        _fail(2, home_problem(error) or f"{error.filename}: {error.strerror}.")


def _fail(code: int, *problems: str) -> NoReturn:
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    sys.exit(code)
