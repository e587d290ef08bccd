"""Gets a pod's files from the bundle server. It runs before every unit, so it imports little."""

import contextlib
import http.client
import itertools
import os
import sys
import tarfile
import time
from pathlib import Path

_LAST_FILE = "scenario.json"
_RETRY_S = 0.5
_CONNECT_S = 3.0
_READ_S = 60.0
_COMPLAIN_EVERY = 60


def fetch(server: str, token: str, role: str, folder: Path) -> None:
    """`server` is HOST:PORT. Raises OSError if the part did not arrive whole."""
    with contextlib.closing(http.client.HTTPConnection(server, timeout=_CONNECT_S)) as connection:
        try:
            connection.request("GET", f"/bundle?role={role}", headers={"Authorization": f"Bearer {token}"})
            connection.sock.settimeout(_READ_S)
            response = connection.getresponse()
            if response.status != http.client.OK:
                raise OSError(response.read().decode().strip())
            with tarfile.open(fileobj=response, mode="r|") as tar:
                tar.extractall(folder, filter="data")
                if tar.getnames()[-1:] != [_LAST_FILE]:
                    raise OSError("the bundle server broke off")
        except (http.client.HTTPException, tarfile.TarError) as error:
            raise OSError(f"the bundle server broke off: {error}") from error


def main(role: str) -> None:
    token = Path(os.environ["SPLITBED_TOKEN_FILE"]).read_text().strip()
    for attempt in itertools.count(1):
        try:
            fetch(os.environ["SPLITBED_BUNDLE_SERVER"], token, role, Path(os.environ["SPLITBED_BUNDLE"]))
            return
        except OSError as error:
            if attempt % _COMPLAIN_EVERY == 0:
                print(f"waiting for the bundle: {error}", file=sys.stderr)
            time.sleep(_RETRY_S)


if __name__ == "__main__":
    main(sys.argv[1])
