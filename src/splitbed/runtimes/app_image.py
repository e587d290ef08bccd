"""Runs `service.image` on this host by itself, to measure, check or replay it."""

from functools import partial

from splitbed.errors import InputError
from splitbed.profiles import AppSource
from splitbed.scenario.model import Service


def image_source(service: Service) -> AppSource | None:
    """None if there is no image, or it cannot be run here."""
    if service.image is None:
        return None
    from splitbed.runtimes.docker import app  # Other runs need not wait for Docker's SDK.

    try:
        image_id = app.image_id(service)
    except InputError:
        return None
    return AppSource((image_id, service.port), partial(app.running_alone, service, image_id))
