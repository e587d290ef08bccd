"""Sends a bundle from this host to a release's bundle server."""

import tarfile
import tempfile
import threading
from pathlib import Path

import httpx

from splitbed.errors import InputError, RunError
from splitbed.runtimes.driver.bundling import write_bundle
from splitbed.runtimes.kubernetes.bundle_server import MAX_BUNDLE_BYTES, TOO_LARGE
from splitbed.runtimes.prepare import Prepared

# A broken connection costs one piece.
_PIECE_BYTES = 2**21
_RETRY_S = 0.5
_UNPACK_S = 120.0


def pack(prepared: Prepared, archive: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="splitbed-") as folder:
        write_bundle(prepared, Path(folder), Path("/bundle"))
        with tarfile.open(archive, "w") as tar:
            tar.add(folder, ".")
    if archive.stat().st_size > MAX_BUNDLE_BYTES:
        raise InputError(TOO_LARGE)


def upload(archive: Path, url: str, token: str, cancelled: threading.Event) -> None:
    """Waits for the bundle server, and carries on after a broken connection."""
    offset, total = 0, archive.stat().st_size
    headers = {"Authorization": f"Bearer {token}"}
    with (
        archive.open("rb") as file,
        httpx.Client(headers=headers, timeout=_UNPACK_S, trust_env=False) as http,
    ):
        while offset < total and not cancelled.is_set():
            file.seek(offset)
            piece = file.read(_PIECE_BYTES)
            try:
                answer = http.put(f"{url}/bundle", params={"offset": offset, "total": total}, content=piece)
            except httpx.TransportError:
                cancelled.wait(_RETRY_S)
                continue
            # A conflict means that the last piece arrived, and only its answer was lost.
            if answer.is_error and answer.status_code != httpx.codes.CONFLICT:
                raise RunError(f"the cluster did not take the bundle: {answer.text.strip()}")
            offset += len(piece)
