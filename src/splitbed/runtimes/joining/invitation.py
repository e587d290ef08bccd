"""Opens a running testbed to real devices, for as long as this lasts."""

import asyncio
import os
import secrets
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

import httpx
import uvicorn

from splitbed.dnn.files import digest
from splitbed.errors import InputError
from splitbed.results.loading import read_scenario
from splitbed.runtimes.driver.directory import Listing, running
from splitbed.runtimes.joining.kit import JoinCode, write_kit
from splitbed.runtimes.joining.relay import relay

_LOOK_EVERY_S = 0.5


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.removeprefix("http://").rstrip("/").rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise InputError(f"{address!r} is no address; give HOST:PORT, such as 192.168.1.10:7300")
    return host.strip("[]"), int(port)


def invite(listing: Listing, address: str, code_file: Path, on_open: Callable[[int], None]) -> None:
    """Returns when the testbed ends. `on_open` is given the port."""
    scenario, (host, port) = read_scenario(Path(listing.run_folder)), split_address(address)
    if not any(group.joined for group in scenario.ues):
        raise InputError(f"{scenario.name} has no place for a device; give a group of UEs `joined: true`")
    with tempfile.TemporaryDirectory() as folder:
        kit = write_kit(scenario, Path(folder))
        code = JoinCode(secrets.token_hex(16), digest(kit))
        try:
            listener = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except OSError as error:
            raise InputError(f"--listen {address}: {error.strerror}; give an address of this host") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _write_code(code, code_file)
        gateway = httpx.AsyncClient(
            base_url=listing.addresses["Gateway"],
            headers={"Authorization": f"Bearer {listing.token}"},
            timeout=httpx.Timeout(5, read=scenario.give_up_s + 5),
            limits=httpx.Limits(max_connections=None),
            trust_env=False,
        )
        app = relay(scenario, code.secret, kit, gateway)
        config = uvicorn.Config(
            app, log_level="critical", lifespan="off", ws="none", timeout_graceful_shutdown=1
        )
        try:
            on_open(listener.getsockname()[1])
            asyncio.run(_serve(uvicorn.Server(config), listener, listing))
        finally:
            code_file.unlink(missing_ok=True)


def _write_code(code: JoinCode, path: Path) -> None:
    try:
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(f"{code}\n")
    except OSError as error:
        raise InputError(f"--code-file {path}: {error.strerror}; remove it, or give another name") from None


async def _serve(server: uvicorn.Server, listener: socket.socket, listing: Listing) -> None:
    serving = asyncio.create_task(server.serve([listener]))
    while not serving.done():
        server.should_exit |= not any(other.id == listing.id for other in running())
        await asyncio.wait([serving], timeout=_LOOK_EVERY_S)
