"""Commands that make real devices the UEs of a running testbed."""

import socket
from pathlib import Path
from typing import Annotated

import typer

from splitbed.cli.options import TestbedChoice
from splitbed.errors import InputError

commands = typer.Typer()

_CODE_FILE = Path("join-code.txt")


@commands.command()
def invite(
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="The address to open to devices.")
    ] = "127.0.0.1:7300",
    code_file: Annotated[Path, typer.Option(help="Where to write the code that they need.")] = _CODE_FILE,
    testbed: TestbedChoice = None,
) -> None:
    """Let real devices join a running testbed, until it ends or you press Ctrl-C."""
    from splitbed.runtimes.driver.directory import find
    from splitbed.runtimes.joining import invitation

    def on_open(port: int) -> None:
        host = listen.rpartition(":")[0].replace("0.0.0.0", socket.gethostname())
        print(f"Copy {code_file} to each device, and run there: splitbed join {host}:{port}", flush=True)

    invitation.invite(find(testbed), listen, code_file, on_open)


@commands.command()
def join(
    address: Annotated[str, typer.Argument(metavar="HOST:PORT", help="Where `splitbed invite` listens.")],
    code_file: Annotated[Path, typer.Option(help="The file that it wrote.")] = _CODE_FILE,
    name: Annotated[str, typer.Option(help="Gets its UE back after a break. Default: the host's name.")] = "",
    workload: Annotated[str, typer.Option(help="Which to run, if devices may run several.")] = "",
    images: Annotated[Path | None, typer.Option(help="Its own inputs, in place of the workload's.")] = None,
    threads: Annotated[int, typer.Option(min=1, max=256, help="That run its layers.")] = 1,
    accelerator: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
) -> None:
    """Make this machine a UE: the agent chooses its cut, and it computes and sends by itself."""
    import asyncio

    from splitbed.runtimes.joining.device import Device
    from splitbed.runtimes.joining.kit import JoinCode

    try:
        code = JoinCode.parse(code_file.read_text("utf-8-sig", "replace"))
    except OSError as error:
        raise InputError(
            f"{code_file}: {error.strerror}; copy it from `splitbed invite`, or give --code-file"
        ) from None
    changes = {"images": images.resolve(), "truth": None} if images else {}
    hardware = threads, accelerator.lower()
    device = Device(
        address,
        code,
        name or socket.gethostname(),
        workload,
        changes,
        hardware,
        lambda text: print(text, flush=True),
    )
    try:
        asyncio.run(device.run())
    except* InputError as errors:
        raise errors.exceptions[0] from None
