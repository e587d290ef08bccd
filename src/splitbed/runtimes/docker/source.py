"""Keeps a forgotten rebuild from giving results of code that the user has since changed."""

import base64
import csv
import hashlib
import io
import os
import tarfile
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import docker
from docker.errors import NotFound

from splitbed.errors import InputError
from splitbed.runtimes.docker.confinement import DEFAULT_IMAGE

_SITE_PACKAGES = "/opt/conda/lib/python3.11/site-packages"


def check_source(api: docker.APIClient, container: str) -> None:
    """An image that the user has named is taken as it is."""
    if os.environ.get("SPLITBED_IMAGE"):
        return
    installed, package = _installed_hashes(api, container), Path(str(files("splitbed")))
    for path in sorted(package.rglob("*.py")):
        name = path.relative_to(package.parent).as_posix()
        if installed.get(name) != _hash(path):
            raise InputError(
                f"the image {DEFAULT_IMAGE} was built from other source ({name} differs). Run `make image`, "
                f"or set SPLITBED_IMAGE={DEFAULT_IMAGE} to use it as it is."
            )


def _installed_hashes(api: docker.APIClient, container: str) -> dict[str, str]:
    """From the list of files that pip keeps."""
    try:
        chunks, _ = api.get_archive(
            container, f"{_SITE_PACKAGES}/splitbed-{version('splitbed')}.dist-info/RECORD"
        )
    except NotFound:
        return {}
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
        record = archive.extractfile("RECORD")
        return (
            {name: hash_ for name, hash_, _ in csv.reader(io.TextIOWrapper(record, "utf-8"))}
            if record
            else {}
        )


def _hash(path: Path) -> str:
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest()).decode().rstrip(
        "="
    )
