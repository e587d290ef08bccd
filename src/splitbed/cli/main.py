"""Assembles the commands and turns known failures into exit codes."""

import sys

import typer

from splitbed.cli import (
    agent,
    compare,
    control,
    deploy,
    doctor,
    fidelity,
    models,
    results,
    scenario,
    start,
    train,
)
from splitbed.errors import InputError, RunError

_PANELS = {
    "Run": (start, control, doctor),
    "Scenarios": (scenario,),
    "Agents": (agent, train),
    "Results": (compare, fidelity, results),
    "Models": (models,),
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


def main() -> None:
    try:
        app()
    except InputError as error:
        for problem in error.problems:
            print(f"error: {problem}", file=sys.stderr)
        sys.exit(2)
    except RunError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
