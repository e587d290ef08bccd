"""Runs `service.image` on this host by itself, to measure, check or replay it."""

from splitbed.profiles import AppSource
from splitbed.scenario.model import Service


def image_source(service: Service) -> AppSource | None:
    """None if there is no image, or it cannot be run here."""
    return None
