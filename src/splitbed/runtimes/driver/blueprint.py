"""What each unit is made of. The local and docker runtimes, Compose and the Helm chart all render this."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from splitbed.errors import InputError
from splitbed.scenario.model import Service
from splitbed.services.base.settings import Role

USER_ID = 10001
"""Whom containers run as."""
APP_USER_ID = 10002
"""Whom `service.image` runs as. Even in one pod, another user cannot look into the service's process."""

BUNDLE, SECRETS, DATA, TEMPORARY = "bundle", "secrets", "data", "tmp"
"""Folders under a site's root. In containers the first three are volumes."""
TOKEN_FILE = Path(SECRETS, "token")
PASSWORD_FILE = Path(SECRETS, "redis-password")
PROMETHEUS_FILE = Path(BUNDLE, "prometheus.yml")
ALERTS_FILE = Path(BUNDLE, "alerts.yml")

API_PORT = 8000
HEALTH_PORT = 8001
PROMETHEUS_PORT = 9090
REDIS_PORT = 6379
_PORTS: dict[Role, int] = {
    "controller": API_PORT,
    "ue": API_PORT,
    "redis": REDIS_PORT,
    "prometheus": PROMETHEUS_PORT,
}

# Many units share few cores, where a library's pool of spinning threads only gets in the way.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_REDIS_OPTIONS = (
    # The log is written before each reply, so killing Redis loses nothing that it confirmed. Syncing to
    # disk would only guard against losing the host, which ends the run anyway.
    *("--appendonly", "yes", "--appendfsync", "no", "--save", ""),
    *("--loglevel", "warning"),
)

AGENT_MEMORY_VARIABLE = "SPLITBED_AGENT_MEMORY_MIB"
APP_MEMORY_VARIABLE = "SPLITBED_APP_MEMORY_MIB"
_LEAST_MEMORY_MIB = 128


@dataclass(frozen=True)
class Limits:
    """On an agent or on `service.image`, with all that it starts."""

    memory_mib: int = 2048
    processes: int = 128
    threads: int = 2048
    log_mb: int = 10


def agent_limits() -> Limits:
    return _limits(AGENT_MEMORY_VARIABLE)


def app_limits() -> Limits:
    return _limits(APP_MEMORY_VARIABLE)


def app_environment(service: Service) -> dict[str, str]:
    return {"PORT": str(service.port)}


def _limits(variable: str) -> Limits:
    """The defaults, with the memory that the user has asked for."""
    given = os.environ.get(variable, "").strip() or str(Limits.memory_mib)
    if not given.isdecimal() or int(given) < _LEAST_MEMORY_MIB:
        raise InputError(f"{variable}={given}: give a whole number of MiB, {_LEAST_MEMORY_MIB} or more")
    return Limits(memory_mib=int(given))


@dataclass(frozen=True)
class Site:
    """All that differs from one runtime to the next. The defaults are those of containers."""

    runtime: str
    endless: str
    """0 or 1, or what Compose or Helm will replace with that. So is `supervised`."""
    supervised: str = "1"
    agent_limits: Limits = field(default_factory=Limits)
    root: Path = Path("/")
    redis_file: Path = Path(SECRETS, "redis.conf")
    """It holds the password, because anyone can read a command line."""
    python: str = "python"
    bind_host: str = "0.0.0.0"
    redis_host: str = "redis"
    ports: Mapping[Role, int] = field(default_factory=_PORTS.copy)
    health_port: int = HEALTH_PORT
    tc: bool = True
    """Network nodes shape their links in the kernel."""
    cgroups: bool = True
    """The kernel limits memory."""

    @property
    def environment(self) -> dict[str, str]:
        """For every unit that is not a server. Secrets are in files, out of `docker inspect`'s sight."""
        return _ONE_THREAD | {
            "SPLITBED_RUNTIME": self.runtime,
            "SPLITBED_BUNDLE": str(self.root / BUNDLE),
            "SPLITBED_REDIS_HOST": self.redis_host,
            "SPLITBED_REDIS_PORT": str(self.ports["redis"]),
            "SPLITBED_REDIS_PASSWORD_FILE": str(self.root / PASSWORD_FILE),
            "SPLITBED_TOKEN_FILE": str(self.root / TOKEN_FILE),
            "SPLITBED_BIND_HOST": self.bind_host,
            "SPLITBED_HEALTH_PORT": str(self.health_port),
            "SPLITBED_ENDLESS": self.endless,
            "SPLITBED_SUPERVISED": self.supervised,
        }


@dataclass(frozen=True)
class Blueprint:
    command: list[str]
    volumes: dict[str, bool] = field(default_factory=dict)
    """Whether each is writable."""
    environment: dict[str, str] = field(default_factory=dict)
    """Empty for a server. The others also get their own `UnitSpec.environment`."""
    port: int | None = None
    """Where users reach it."""
    capabilities: list[str] = field(default_factory=list)
    limits: Limits | None = None
    """If there are any, the command is the watchdog's."""


def blueprint(site: Site, role: Role) -> Blueprint:
    root, port = site.root, site.ports.get(role)
    if role == "redis":
        where = ["--bind", site.bind_host, "--port", str(port), "--dir", str(root / DATA)]
        command = ["redis-server", str(root / site.redis_file), *where, *_REDIS_OPTIONS]
        return Blueprint(command, {SECRETS: False, DATA: True})
    if role == "prometheus":
        command = [
            "prometheus",
            f"--config.file={root / PROMETHEUS_FILE}",
            f"--storage.tsdb.path={root / TEMPORARY / 'prometheus'}",
            f"--web.listen-address={site.bind_host}:{port}",
            "--log.level=warn",
        ]
        return Blueprint(command, {BUNDLE: False}, port=port)
    # -P keeps files in the working directory from hiding the modules that units import.
    command = [site.python, "-P", "-m", "splitbed.services", role]
    volumes = {BUNDLE: False, SECRETS: False}
    environment = site.environment | ({"SPLITBED_API_PORT": str(port)} if port else {})
    if role == "net" and site.tc:
        environment["SPLITBED_TC"] = "1"
        return Blueprint(["with-net-admin", *command], volumes, environment, capabilities=["NET_ADMIN"])
    if role == "agent":
        return Blueprint(watched(site, command), volumes, environment, limits=site.agent_limits)
    return Blueprint(command, volumes, environment, port)


def watched(site: Site, command: list[str]) -> list[str]:
    limits = site.agent_limits
    options = [f"--processes={limits.processes}", f"--threads={limits.threads}", f"--log-mb={limits.log_mb}"]
    if not site.cgroups:
        options.append(f"--memory-mib={limits.memory_mib}")
    return [site.python, "-P", "-m", "splitbed.runtimes.driver.watchdog", *options, "--", *command]
