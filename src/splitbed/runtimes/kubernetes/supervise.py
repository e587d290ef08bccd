"""The supervisor's container, beside the controller's. It is ready once the run has started."""

import contextlib
import json
import logging
import os
import sys
import time
from pathlib import Path

from kubernetes import client, config

from splitbed.errors import InputError, RunError
from splitbed.runtimes.driver.app_containers import port_problems
from splitbed.runtimes.driver.blueprint import API_PORT
from splitbed.runtimes.driver.client import ControlClient, Unreachable
from splitbed.runtimes.driver.imports import look_for, read_imports
from splitbed.runtimes.driver.supervisor import Supervisor
from splitbed.runtimes.kubernetes.cluster import Cluster
from splitbed.runtimes.kubernetes.host import Pods
from splitbed.runtimes.kubernetes.manifest import Placement
from splitbed.runtimes.kubernetes.pods import Obstacles, PodWatch
from splitbed.scenario.model import Scenario
from splitbed.services.base.bundle import read_bundle
from splitbed.services.base.health import serve_health
from splitbed.services.base.settings import UnitSpec, fixed_units, read_secret

PORT = 8003
BAD_INPUT, GAVE_UP = 2, 3
"""Exit codes. After any other, the next supervisor simply carries on."""
WARNING = "Warning: "
"""Starts the lines of its log that the user should see before the run."""

_TICK_S = 0.1
_STUCK_AFTER_S = 120.0


def _placement(scenario: Scenario) -> Placement:
    placement, nodes = json.loads(os.environ["SPLITBED_PLACEMENT"]), [node.name for node in scenario.nodes]
    if unknown := sorted(placement.keys() - set(nodes)):
        raise InputError(f"placement: there is no node {', '.join(unknown)}; choose from {', '.join(nodes)}")
    return placement


def supervise() -> None:
    configuration = client.Configuration()
    config.load_incluster_config(configuration)
    cluster, release = (
        Cluster(configuration, os.environ["SPLITBED_NAMESPACE"]),
        os.environ["SPLITBED_RELEASE"],
    )
    scenario, _ = read_bundle(bundle := Path(os.environ["SPLITBED_BUNDLE"]))
    # This container has the units' image, so what it lacks, they lack.
    findings = look_for(read_imports(bundle))
    if problems := findings.problems + port_problems(scenario.service):
        raise InputError(*problems)
    for warning in findings.warnings:
        print(WARNING + warning, file=sys.stderr)
    watch = PodWatch(cluster, release)
    host = Pods(cluster, watch, release, scenario, _placement(scenario), os.environ["SPLITBED_RESIZE"] == "1")
    if os.environ["SPLITBED_SUPERVISED"] == "1":
        host.end_faults()
    units = [UnitSpec("redis", "redis"), *fixed_units(scenario)]
    supervisor = Supervisor(host, units, has_app=scenario.service.has_app)
    controller = ControlClient(f"http://127.0.0.1:{API_PORT}", read_secret("SPLITBED_TOKEN"))

    started, ticked_s = False, time.monotonic()
    probes = {"/healthz": lambda: time.monotonic() - ticked_s < _STUCK_AFTER_S, "/readyz": lambda: started}
    serve_health("0.0.0.0", PORT, probes)
    obstacles, told = Obstacles(), set[str]()
    while True:
        with contextlib.suppress(Unreachable):
            started = started or controller.status().phase != "starting"
        supervisor.tick(controller, started)
        for message in set(obstacles.lasting(list(watch.pods.values()))) - told:
            logging.getLogger(__name__).warning("%s", message)
            told.add(message)
        ticked_s = time.monotonic()
        time.sleep(_TICK_S)


def main() -> int:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s")
    try:
        supervise()
    except (InputError, RunError) as error:
        print(error, file=sys.stderr)
        Path("/dev/termination-log").write_text(str(error)[-4000:], "utf-8")
        return BAD_INPUT if isinstance(error, InputError) else GAVE_UP
    return 0


if __name__ == "__main__":
    os._exit(main())  # Without waiting for orders under way.
