"""Each user is a UE that sends real images through a running testbed. See docs/load.md."""

import argparse
import contextlib
import logging
import math
import random
import signal
import sys
import time
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, ClassVar

# Locust comes first, because it patches the standard library for gevent.
from locust import User, events, stats, task
from locust.argument_parser import LocustArgumentParser
from locust.env import Environment
from locust.runners import MasterRunner, WorkerRunner

# isort: split
import gevent
from crew import Crew, Director, Part
from gateway import find_scenario, find_url, open_gateway
from shapes import DEFAULT_PERIOD_S, LEVELS, SPAWN_RATE
from shapes import ChosenShape as ChosenShape  # Locust looks for it here.
from workloads import Traffic, inputs_of, traffic_of_ues

from splitbed.errors import InputError

_MOST_RATE_HZ = 1_000
_BAD_INPUT = 2


def _given_rate_hz(options: argparse.Namespace) -> float | None:
    """The option is text, since Locust's form cannot leave a number empty."""
    if not options.rate_hz:
        return None
    with contextlib.suppress(ValueError):
        if 0 < float(options.rate_hz) <= _MOST_RATE_HZ:
            return float(options.rate_hz)
    raise InputError(f"--rate-hz must be above 0 and at most {_MOST_RATE_HZ}")


def _check_numbers(options: argparse.Namespace) -> None:
    _given_rate_hz(options)
    if not 0 < options.timeout_s < math.inf:
        raise InputError("--timeout-s must be above 0")
    if not 0 <= options.period_s < math.inf:
        raise InputError("--period-s must be 0 or more")
    if options.num_users < 1:
        raise InputError("--users must be 1 or more")


@events.init_command_line_parser.add_listener
def _add_options(parser: LocustArgumentParser) -> None:
    # Locust's own default is every interface, and neither port asks for a password.
    parser.set_defaults(web_host="127.0.0.1", master_bind_host="127.0.0.1")
    parser.set_defaults(num_users=1, spawn_rate=SPAWN_RATE)

    def add(name: str, default: object, help_: str, **more: Any) -> None:
        variable = f"LOCUST_{name.upper().replace('-', '_')}"
        parser.add_argument(
            f"--{name}", type=type(default), default=default, help=help_, env_var=variable, **more
        )

    add("shape", "steady", "How the number of sending UEs varies; --users is the peak", choices=list(LEVELS))
    add("period-s", 0.0, f"Length of the shape, which repeats. 0: the run time, or else {DEFAULT_PERIOD_S}")
    add("rate-hz", "", "Tasks a second from each UE. Default: its workload's rate")
    add("arrivals", "poisson", "How a UE's tasks are spaced", choices=["poisson", "periodic"])
    add("seed", 1, "Decides arrival times and images")
    add("timeout-s", 300.0, "A task with no answer after this long has failed")
    add(
        "images", "", "A folder or CSV file of images. Default: each UE's workload's", include_in_web_ui=False
    )
    add(
        "scenario",
        "",
        "The scenario of a testbed given by --host, for its workloads",
        include_in_web_ui=False,
    )
    add("testbed", "", "Which running testbed, when there are several", include_in_web_ui=False)


@events.init.add_listener
def _join(environment: Environment, **_: Any) -> None:
    assert environment.runner is not None
    if not isinstance(environment.runner, MasterRunner):
        Ue.crew = Crew(environment)
    if not isinstance(environment.runner, WorkerRunner):
        try:
            _direct(environment)
        except InputError as error:
            print(*error.problems, sep="\n", file=sys.stderr)
            environment.runner.quit()
            sys.exit(_BAD_INPUT)


def _direct(environment: Environment) -> None:
    options: Any = environment.parsed_options
    _check_numbers(options)
    environment.host = url = find_url(options.host, options.testbed or None)
    open_gateway(url)
    Director(environment, url, traffic_of_ues(options.scenario or find_scenario(url), options.images))

    @environment.events.test_start.add_listener
    def keep_host(**_: Any) -> None:
        # Any web page can post to Locust's form, so the form must not choose where the token goes.
        if environment.host != url:
            logging.warning("The host is fixed when Locust starts, so the load goes to %s", url)
            environment.host = url

    if options.csv_prefix:
        # Locust rewrites its CSV files on a timer, and not once more at the end.
        environment.events.test_stop.add_listener(
            lambda **_: gevent.sleep(stats.CSV_STATS_INTERVAL_SEC + 0.2)
        )
    if options.headless:
        # While a headless shape runs, Locust has no handler for SIGTERM and would drop its counts.
        gevent.signal_handler(signal.SIGTERM, signal.raise_signal, signal.SIGINT)


@cache
def _draws_for(seed: int, ue: int, traffic: Traffic) -> tuple[random.Random, Iterator[tuple[str, bytes]]]:
    """Kept, so that a UE that leaves and returns does not repeat itself."""
    rng = random.Random(f"{seed}/{ue}")
    return rng, inputs_of(traffic, rng)


class Ue(User):
    """Sends on schedule and never waits for an answer, so a slow system is offered the same load."""

    crew: ClassVar[Crew]
    _part: Part | None = None

    def on_start(self) -> None:
        options = self.environment.parsed_options
        _check_numbers(options)  # The web UI may have changed them.
        self._part = self.crew.take_part()
        self._gateway = open_gateway(self._part.url)
        self._traffic = self._part.traffic
        self._rng, self._inputs = _draws_for(options.seed, self._part.ue, self._traffic)
        first_part = self._rng.random() if options.arrivals == "periodic" else 1.0
        self._due_s = time.monotonic() + first_part * self._gap_s()

    def on_stop(self) -> None:
        if self._part:
            self.crew.return_part(self._part)

    @task
    def arrive(self) -> None:
        name, content = next(self._inputs)
        gevent.sleep(max(0.0, self._due_s - time.monotonic()))
        self.crew.launch(partial(self._submit, self._due_s, name, content))
        self._due_s += self._gap_s()

    def _gap_s(self) -> float:
        options = self.environment.parsed_options
        rate_hz = _given_rate_hz(options) or self._traffic.rate_hz
        return (self._rng.expovariate(1) if options.arrivals == "poisson" else 1) / rate_hz

    def _submit(self, due_s: float, name: str, content: bytes) -> None:
        assert self._part is not None
        timeout_s = self.environment.parsed_options.timeout_s
        failure = self._gateway.submit(self._part.ue, name, content, timeout_s)
        self.environment.events.request.fire(
            request_type="POST",
            name=f"/tasks {self._traffic.name}".strip(),
            response_time=(time.monotonic() - due_s) * 1e3,
            response_length=0,
            exception=failure,
        )
