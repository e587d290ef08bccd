"""The container of a user's `service.image`: finding the image, confining it, and running it by itself."""

import contextlib
import os
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docker.errors import APIError, ImageNotFound
from docker.types import LogConfig

from splitbed.apps.calls import START_TIMEOUT_S
from splitbed.apps.container import Container as AppClient
from splitbed.errors import InputError, RunError
from splitbed.runtimes.docker import confinement, daemon
from splitbed.runtimes.docker.container import Container
from splitbed.runtimes.driver.app_containers import app_stopped
from splitbed.runtimes.driver.blueprint import APP_USER_ID, app_environment, app_limits
from splitbed.runtimes.driver.machine import LOOPBACK, free_ports
from splitbed.scenario.model import Service

_POLL_S = 0.05


def image_id(service: Service) -> str:
    """Containers are made from this, so a tag that is built again during a run changes nothing in it."""
    remedy = "Build it, or get it with `docker pull`: splitbed pulls nothing."
    try:
        with daemon.connect(daemon.ANSWER_S) as api:
            if not daemon.is_on_this_host(api):
                raise InputError(f"service.image: {daemon.ELSEWHERE}")
            return api.inspect_image(service.image)["Id"]
    except ImageNotFound:
        raise InputError(f"service.image: Docker has no image {service.image}. {remedy}") from None
    except APIError as error:
        cause = f"Docker cannot use {service.image} ({error.explanation})"
        raise InputError(f"service.image: {cause}. Check its name.") from error
    except daemon.FAILURES as error:
        raise InputError(
            f"service.image needs Docker, which does not answer ({error}). Install and start it, and check "
            "that `docker ps` works for this user. Or use --runtime k8s."
        ) from error


def image_problems(service: Service) -> list[str]:
    try:
        if service.image:
            image_id(service)
    except InputError as error:
        return list(error.problems)
    return []


def app_settings(
    place: daemon.Workspace, service: Service, image: str, *, beside: str = "", host_port: int = 0
) -> dict[str, Any]:
    """It shares the network of the container that it is `beside`, or else has `host_port` on loopback.

    It gets no volume and none of the units' variables, so it holds no secret.
    """
    limits = app_limits()
    ports = {} if beside else {service.port: (LOOPBACK, host_port)}
    return {
        "image": image,
        "environment": app_environment(service),
        "user": f"{APP_USER_ID}:{APP_USER_ID}",
        "labels": place.labels | {"splitbed.role": "app"},
        "ports": list(ports),
        "host_config": place.api.create_host_config(
            network_mode=f"container:{beside}" if beside else place.name,
            dns=None if beside else [confinement.NAME_SERVER],
            port_bindings=ports,
            cap_drop=["ALL"],
            security_opt=[confinement.NO_NEW_PRIVILEGES],
            log_config=LogConfig(type="json-file", config=confinement.LOG_LIMITS),
            **confinement.limit_options(limits),
        ),
        "use_config_proxy": False,
    }


@contextlib.contextmanager
def running_alone(service: Service, image: str) -> Iterator[AppClient]:
    with contextlib.ExitStack() as undo:
        try:
            place = undo.enter_context(daemon.workspace(secrets.token_hex(3)))
        except daemon.FAILURES as error:
            raise RunError(f"Docker could not run {service.image}: {daemon.explain(error)}") from error
        (port,) = free_ports(1)
        settings = app_settings(place, service, image, host_port=port)
        container = Container(place.api, f"{place.name}-app", settings, Path(os.devnull))
        undo.callback(lambda: container.remove().result())
        container.start()
        client = undo.enter_context(contextlib.closing(AppClient(port, service.app_timeout_ms / 1e3)))
        give_up_s = time.monotonic() + START_TIMEOUT_S
        while not client.answers():
            if not container.running:
                raise InputError(app_stopped(service, container.log()))
            if time.monotonic() > give_up_s:
                raise InputError(
                    f"{service.image} did not answer GET /ready within {START_TIMEOUT_S:g} s. It must listen "
                    f"on 0.0.0.0:{service.port}; for another port, set service.port."
                )
            time.sleep(_POLL_S)
        yield client
