"""Lets commands in another terminal find the user's running testbeds."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
import psutil
from platformdirs import user_state_path

from splitbed.errors import InputError
from splitbed.runtimes.driver.client import ControlClient
from splitbed.services.base.settings import read_secret


class Listing(msgspec.Struct):
    id: str
    name: str
    runtime: str
    url: str
    token: str
    addresses: dict[str, str]
    run_folder: str
    pid: int
    pid_started_s: float

    @property
    def is_running(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            return (
                abs(process.create_time() - self.pid_started_s) < 2
                and process.status() != psutil.STATUS_ZOMBIE
            )
        except psutil.Error:
            return False


def _folder() -> Path:
    return user_state_path("splitbed") / "testbeds"


@contextlib.contextmanager
def listed(listing: Listing) -> Iterator[None]:
    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds tokens.
    path = _folder() / f"{listing.id}.json"
    path.with_suffix(".partial").write_bytes(msgspec.json.encode(listing))
    path.with_suffix(".partial").replace(path)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def running() -> list[Listing]:
    listings = []
    for path in sorted(_folder().glob("*.json")):
        with contextlib.suppress(FileNotFoundError):
            listing = msgspec.json.decode(path.read_bytes(), type=Listing)
            if listing.is_running:
                listings.append(listing)
            else:
                path.unlink()
    return listings


def find(choice: str | None) -> Listing:
    """The testbed with this id or name, or the only one."""
    listings = running()
    matching = [listing for listing in listings if choice in (None, listing.id, listing.name)]
    if len(matching) == 1:
        return matching[0]
    if not listings:
        raise InputError(
            "no testbed is running. Use `splitbed up SCENARIO`, or set SPLITBED_URL and SPLITBED_TOKEN."
        )
    choices = ", ".join(f"{listing.id} ({listing.name}, {listing.runtime})" for listing in listings)
    raise InputError(f"choose a testbed with --testbed: {choices}")


def connect(choice: str | None) -> tuple[ControlClient, Listing | None]:
    """SPLITBED_URL names a testbed that this command did not start, such as one under Compose or Helm."""
    if choice is None and (url := os.environ.get("SPLITBED_URL")):
        try:
            return ControlClient(url, read_secret("SPLITBED_TOKEN")), None
        except (KeyError, OSError) as error:
            raise InputError(
                "SPLITBED_URL is set, so set SPLITBED_TOKEN to that testbed's token too"
            ) from error
    listing = find(choice)
    return ControlClient(listing.url, listing.token), listing
