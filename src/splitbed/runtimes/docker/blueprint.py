"""What each unit's container is made of, whether the SDK or Compose makes it."""

from dataclasses import dataclass, field
from pathlib import Path

from splitbed.runtimes.driver.servers import REDIS_OPTIONS
from splitbed.scenario.model import Scenario
from splitbed.services.base.settings import UnitSpec

DEFAULT_IMAGE = "splitbed:dev"
USER_ID = 10001
USER = f"{USER_ID}:{USER_ID}"

# Each volume is mounted at /NAME.
BUNDLE, SECRETS, DATA = "bundle", "secrets", "data"
TOKEN_FILE = Path("/", SECRETS, "token")
PASSWORD_FILE = Path("/", SECRETS, "redis-password")
REDIS_FILE = Path("/", SECRETS, "redis.conf")
PROMETHEUS_FILE = Path("/", BUNDLE, "prometheus.yml")
ALERTS_FILE = Path("/", BUNDLE, "alerts.yml")

API_PORT = 8000
HEALTH_PORT = 8001
PROMETHEUS_PORT = 9090

CPU_PERIOD_US = 100_000
# For all that pacing does not cover: Celery, codecs and the network.
_OVERHEAD_CPUS = 0.6

# While a container is down, Docker passes its name on to the host's name servers, which may be slow or may
# even know a "redis". Nothing listens at this address.
NAME_SERVER = "127.0.0.1"
LOG_LIMITS = {"max-size": "20m", "max-file": "2"}


@dataclass(frozen=True)
class Blueprint:
    command: list[str]
    volumes: dict[str, bool]
    """Whether each is writable."""
    environment: dict[str, str] = field(default_factory=dict)
    """The unit's own, on top of the shared one. Servers have none."""
    port: int | None = None
    """To be published on the host's loopback."""
    cpu_quota_us: int | None = None
    capabilities: list[str] = field(default_factory=list)
    sysctls: dict[str, str] = field(default_factory=dict)

    @property
    def security_options(self) -> list[str]:
        """`with-net-admin` gets its capability from a file, which this option would forbid."""
        return [] if self.capabilities else ["no-new-privileges=true"]


def cpu_quota_us(scenario: Scenario, unit: UnitSpec, share: float = 0.0) -> int | None:
    """A guard against a runaway, in steps of a tenth of a core. It is pacing that sets a node's speed.

    The next task may take the whole node before a new quota can arrive, so the quota always covers that.
    The `share` that tasks hold now adds headroom on top.
    """
    if not scenario.pace or unit.role not in ("worker", "ue"):
        return None
    if unit.role == "ue":
        cpus, share = sum(group.count * group.cpus for group in scenario.ues), 1.0
    else:
        cpus = next(node.cpus for node in scenario.nodes if node.name == unit.node)
    guard_cpus = _OVERHEAD_CPUS + cpus / scenario.time_scale * (1 + share)
    return round(round(guard_cpus, 1) * CPU_PERIOD_US)


def shared_environment(runtime: str) -> dict[str, str]:
    """For every unit that is not a server. Secrets are in files, out of `docker inspect`'s sight."""
    return {
        "SPLITBED_RUNTIME": runtime,
        "SPLITBED_BUNDLE": f"/{BUNDLE}",
        "SPLITBED_REDIS_HOST": "redis",
        "SPLITBED_REDIS_PASSWORD_FILE": str(PASSWORD_FILE),
        "SPLITBED_TOKEN_FILE": str(TOKEN_FILE),
        "SPLITBED_BIND_HOST": "0.0.0.0",
        "SPLITBED_API_PORT": str(API_PORT),
        "SPLITBED_HEALTH_PORT": str(HEALTH_PORT),
    }


def blueprint(scenario: Scenario, unit: UnitSpec) -> Blueprint:
    if unit.role == "redis":
        command = ["redis-server", str(REDIS_FILE), "--dir", f"/{DATA}", *REDIS_OPTIONS]
        return Blueprint(command, {SECRETS: False, DATA: True})
    if unit.role == "prometheus":
        command = ["prometheus", f"--config.file={PROMETHEUS_FILE}", "--log.level=warn"]
        return Blueprint(command, {BUNDLE: False}, port=PROMETHEUS_PORT)
    command = ["python", "-m", "splitbed.services", unit.role]
    volumes, environment = {BUNDLE: False, SECRETS: False}, unit.environment
    if unit.role == "net":
        return Blueprint(
            ["with-net-admin", *command],
            volumes,
            environment | {"SPLITBED_TC": "1"},
            capabilities=["NET_ADMIN"],
            # Under netem, a link that has been idle would need several round trips for one tensor.
            sysctls={"net.ipv4.tcp_slow_start_after_idle": "0"},
        )
    port = API_PORT if unit.role in ("controller", "ue") else None
    return Blueprint(command, volumes, environment, port, cpu_quota_us(scenario, unit))
