"""Commands for testbeds that Compose or Helm runs."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from splitbed.cli.options import Changes, Out, Source, overrides
from splitbed.errors import InputError

if TYPE_CHECKING:
    from splitbed.runtimes.driver.directory import Listing
    from splitbed.services.status import Status

commands = typer.Typer()


@commands.command()
def bundle(
    source: Source,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    mounted_at: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Where units will see it. Default: where it is.")
    ] = None,
    change: Changes = None,
) -> None:
    """Gather a scenario, its model and all its files into one folder for units to mount."""
    from splitbed.results.folder import check_out
    from splitbed.runtimes.driver.bundling import write_bundle
    from splitbed.runtimes.prepare import prepare

    problems = check_out(out)
    if mounted_at is not None and not mounted_at.is_absolute():
        problems.append(f"--mounted-at {mounted_at}: give an absolute path, such as /bundle")
    prepared = prepare(source, overrides([], change or []), problems)
    write_bundle(prepared, out, mounted_at or out.resolve())


@commands.command()
def collect(
    out: Out = None,
    wait: Annotated[float, typer.Option(metavar="S", min=0, help="How long the controller may take.")] = 300,
) -> None:
    """Save the results of the testbed at SPLITBED_URL until its run ends. Ctrl-C or SIGTERM ends it."""
    from splitbed.cli.display import Watcher, show_result
    from splitbed.results.folder import check_out
    from splitbed.runtimes.driver import attached, directory

    problems = check_out(out)
    if not os.environ.get("SPLITBED_URL"):
        problems.append("set SPLITBED_URL to the controller's address, and SPLITBED_TOKEN to its token")
    if problems:
        raise InputError(*problems)
    watcher = Watcher()

    def show(listing: "Listing", status: "Status") -> None:
        watcher.listing = listing  # Or it would print the token, and this output goes to a container's log.
        watcher(listing, status)

    try:
        with contextlib.suppress(KeyboardInterrupt):
            attached.collect(directory.connect(None)[0], out, wait, show)
    finally:
        watcher.close()
        if watcher.listing:
            show_result(Path(watcher.listing.run_folder))
