"""The command that checks a host and a cluster."""

from typing import Annotated

import typer

from splitbed.cli.options import KubeContext
from splitbed.errors import InputError

commands = typer.Typer()

_STYLES = {"ok": "green", "note": "yellow", "problem": "red"}


@commands.command()
def doctor(
    runtime: Annotated[
        str | None,
        typer.Option(help="Exit with 2 unless this one can run. Default: local, or k8s with --context."),
    ] = None,
    context: KubeContext = None,
) -> None:
    """Check spare CPU, Redis, Docker, tc, inotify and the cluster, and say which runtimes can run."""
    from rich.text import Text

    from splitbed.cli.display import console
    from splitbed.runtimes.driver.launch import RUNTIMES
    from splitbed.runtimes.preflight.checkup import check_up

    runtime = runtime or ("k8s" if context else "local")
    if runtime not in RUNTIMES:
        raise InputError(f"there is no runtime {runtime!r}; choose from {', '.join(RUNTIMES)}")
    ruled_out = set[str]()
    for finding in check_up(context):
        verdict = (f"{finding.verdict:<9}", _STYLES[finding.verdict])
        console.print(Text.assemble(f"{finding.subject:<9}", verdict, finding.text))
        ruled_out.update(finding.rules_out)
    console.print(f"\nReady: {', '.join(name for name in RUNTIMES if name not in ruled_out)}")
    if runtime in ruled_out:
        raise InputError(f"the {runtime} runtime cannot run until the problems above are mended")
