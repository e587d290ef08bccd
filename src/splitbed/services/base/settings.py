"""How a unit is named and configured. Runtimes set these environment variables and nothing else."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from splitbed.scenario.model import SLOTS, Scenario

Role = Literal["controller", "ue", "shard", "agent", "net", "worker", "service", "redis", "prometheus"]


@dataclass(frozen=True)
class UnitSpec:
    """One thing for a runtime to run, as `python -m splitbed.services ROLE` unless it is a server."""

    name: str
    role: Role
    node: str = ""
    """The scenario node that it belongs to, if any."""

    @property
    def environment(self) -> dict[str, str]:
        return {"SPLITBED_UNIT": self.name, "SPLITBED_NODE": self.node}


def shard_names(scenario: Scenario) -> list[str]:
    return [f"shard-{number + 1}" for number in range(scenario.ue_shards)]


def fixed_units(scenario: Scenario) -> list[UnitSpec]:
    """The units that last for the whole run, apart from servers. The controller asks for services."""
    return [
        UnitSpec("controller", "controller"),
        UnitSpec("ue", "ue"),
        *(UnitSpec(name, "shard") for name in shard_names(scenario)),
        *(UnitSpec(f"agent-{slot}", "agent") for slot in SLOTS),
        *(UnitSpec(f"net-{node.name}", "net", node.name) for node in scenario.nodes),
        *(UnitSpec(f"worker-{node.name}", "worker", node.name) for node in scenario.nodes),
    ]


def read_secret(name: str, environment: Mapping[str, str] = os.environ) -> str:
    """The value of the variable NAME, or the content of the file that NAME_FILE points to."""
    if path := environment.get(f"{name}_FILE"):
        return Path(path).read_text().strip()
    return environment[name]


@dataclass(frozen=True)
class Settings:
    unit: str
    node: str
    bundle: Path
    runtime: str
    redis_host: str
    redis_port: int
    redis_password: str
    token: str
    bind_host: str
    health_port: int
    api_port: int
    """Of the controller's API, or of the UE emulator's gateway."""
    app_port: int
    """Where a service finds `service.image` on loopback, if not on `service.port`."""
    use_tc: bool
    endless: bool
    """Ignore duration_s and run until told to stop."""
    supervised: bool
    """Something carries out kill and pause faults. Compose has nothing that could."""

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self:
        return cls(
            unit=environment["SPLITBED_UNIT"],
            node=environment.get("SPLITBED_NODE", ""),
            bundle=Path(environment["SPLITBED_BUNDLE"]),
            runtime=environment["SPLITBED_RUNTIME"],
            redis_host=environment["SPLITBED_REDIS_HOST"],
            redis_port=int(environment.get("SPLITBED_REDIS_PORT", "6379")),
            redis_password=read_secret("SPLITBED_REDIS_PASSWORD", environment),
            token=read_secret("SPLITBED_TOKEN", environment),
            bind_host=environment.get("SPLITBED_BIND_HOST", "127.0.0.1"),
            health_port=int(environment.get("SPLITBED_HEALTH_PORT", "0")),
            api_port=int(environment.get("SPLITBED_API_PORT", "0")),
            app_port=int(environment.get("SPLITBED_APP_PORT", "0")),
            use_tc=environment.get("SPLITBED_TC") == "1",
            endless=environment.get("SPLITBED_ENDLESS") == "1",
            supervised=environment.get("SPLITBED_SUPERVISED", "1") == "1",
        )
