"""Generates docker-compose.yml from the demo scenario: `make compose`."""

import sys
from pathlib import Path
from typing import Any

import yaml

from splitbed.runtimes.docker import confinement
from splitbed.runtimes.driver import blueprint as plan
from splitbed.runtimes.driver.cpu_quota import CPU_PERIOD_US, cpu_quota_us
from splitbed.scenario.load import load_scenario
from splitbed.scenario.model import Scenario
from splitbed.services.base.settings import UnitSpec, fixed_units

Service = dict[str, Any]

SITE = plan.Site("compose", endless="${SPLITBED_ENDLESS:-1}", supervised="0")

_SCENARIO = "demo"
_HEADER = f"""\
# Generated from the {_SCENARIO} scenario by `make compose`. Do not edit.
# After `make image`, `docker compose up` runs it until Ctrl-C, and results go to runs/compose/.
# See docs/docker.md.
"""
_IMAGE = f"${{SPLITBED_IMAGE:-{confinement.DEFAULT_IMAGE}}}"
_REDIS_IMAGE = f"${{SPLITBED_REDIS_IMAGE:-{confinement.DEFAULT_IMAGE}}}"
_HOST_PORTS = {
    "controller": "${SPLITBED_CONSOLE_PORT:-8000}",
    "ue": "${SPLITBED_GATEWAY_PORT:-8080}",
    "prometheus": "${SPLITBED_PROMETHEUS_PORT:-9090}",
}
# Nothing here can start a container, so each edge node has enough for the demo's two clusters, a migration's
# target and a retired service that is starting again.
_SERVICES_PER_EDGE = 4
_RESULTS = "/runs/compose"

# `up` runs this again even while the testbed is running, when it must change nothing.
_SET_UP = f"""\
test -z "$$(ls /{plan.DATA})" || exit 0
find /{plan.BUNDLE} -mindepth 1 -delete
splitbed bundle {_SCENARIO} --out /{plan.BUNDLE} $$SPLITBED_BUNDLE_OPTIONS
python -m splitbed.runtimes.docker.volumes
"""
# Docker makes a missing ./runs as root. The collector writes as its own user, in the project owner's group.
_SHARE_RESULTS = f"""\
test "$$(stat -c %u /runs)" != 0 || chown --reference /project-file /runs
install -d -m 2775 -o {plan.USER_ID} -g "$$(stat -c %g /project-file)" {_RESULTS}
"""
_COLLECT = f"""\
umask 002
exec splitbed collect --out {_RESULTS}/{_SCENARIO}-$$(date +%Y%m%d-%H%M%S)
"""

_CONFINED: Service = {
    "image": _IMAGE,
    "pull_policy": "never",
    "user": confinement.USER,
    "cap_drop": ["ALL"],
    "dns": [confinement.NAME_SERVER],
    "logging": {"driver": "json-file", "options": confinement.LOG_LIMITS},
}
_ENVIRONMENT = SITE.environment
_SHARED = {"confined": _CONFINED, "environment": _ENVIRONMENT}
"""Written once, as anchors that services merge in."""
_MERGE = "<<"
_NO_NEW_PRIVILEGES = ["no-new-privileges:true"]
_DONE = {"condition": "service_completed_successfully"}


def _mount(volume: str, writable: bool) -> str:
    return f"{volume}:/{volume}:{'rw' if writable else 'ro'},nocopy"


def _unit(scenario: Scenario, unit: UnitSpec) -> Service:
    blueprint, quota_us = plan.blueprint(SITE, unit.role), cpu_quota_us(scenario, unit, share=1.0)
    own = {name: value for name, value in blueprint.environment.items() if name not in _ENVIRONMENT}
    memory = blueprint.limits and f"${{{plan.AGENT_MEMORY_VARIABLE}:-{blueprint.limits.memory_mib}}}m"
    service: Service = {
        _MERGE: _CONFINED,
        "image": unit.role == "redis" and _REDIS_IMAGE,
        "entrypoint": blueprint.command,
        "environment": blueprint.environment and {_MERGE: _ENVIRONMENT, **own, **unit.environment},
        "volumes": [_mount(*volume) for volume in blueprint.volumes.items()],
        "ports": blueprint.port and [f"127.0.0.1:{_HOST_PORTS[unit.role]}:{blueprint.port}"],
        "cpu_period": quota_us and CPU_PERIOD_US,
        "cpu_quota": quota_us,
        "mem_limit": memory,
        "memswap_limit": memory,
        "pids_limit": blueprint.limits and blueprint.limits.threads,
        "cap_add": blueprint.capabilities,
        "security_opt": confinement.security_options(blueprint),
        "restart": "unless-stopped",
        "depends_on": {"setup": _DONE},
    }
    if unit.role == "controller":
        service["environment"] |= {"SPLITBED_URL": f"http://127.0.0.1:{plan.API_PORT}"}
        service["volumes"].append(_mount(plan.DATA, False))
    return {key: value for key, value in service.items() if value}


def _script(text: str) -> Service:
    return {
        _MERGE: _CONFINED,
        "security_opt": _NO_NEW_PRIVILEGES,
        "init": True,
        "entrypoint": ["sh", "-ec", text],
    }


def _helpers(units: list[UnitSpec]) -> dict[str, Service]:
    volumes = [f"{volume}:/{volume}" for volume in (plan.BUNDLE, plan.SECRETS)]
    setup = _script(_SET_UP) | {
        "environment": {"SPLITBED_BUNDLE_OPTIONS": "${SPLITBED_BUNDLE_OPTIONS:-}", "HF_HUB_OFFLINE": "1"},
        "volumes": [*volumes, _mount(plan.DATA, False)],
    }
    results = _script(_SHARE_RESULTS) | {
        "user": "0:0",
        "cap_add": ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID"],
        "volumes": ["./runs:/runs", "./docker-compose.yml:/project-file:ro"],
    }
    collector = _script(_COLLECT) | {
        "environment": {
            "SPLITBED_URL": f"http://controller:{plan.API_PORT}",
            "SPLITBED_TOKEN_FILE": str(SITE.root / plan.TOKEN_FILE),
        },
        "volumes": [_mount(plan.SECRETS, False), f"./runs/compose:{_RESULTS}"],
        # So Compose stops it first, and the run can drain.
        "depends_on": {"results-folder": _DONE}
        | {unit.name: {"condition": "service_started"} for unit in units},
        "stop_grace_period": "1m",
    }
    return {"setup": setup, "results-folder": results, "collector": collector}


def _grafana() -> Service:
    """Anyone on this host may look. There is no account, and so no password to guess."""
    return {
        "image": "${SPLITBED_GRAFANA_IMAGE:-grafana/grafana:12.2.0}",
        "cap_drop": ["ALL"],
        "security_opt": _NO_NEW_PRIVILEGES,
        "environment": {
            "PROMETHEUS_URL": f"http://prometheus:{plan.PROMETHEUS_PORT}",
            "GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH": "/var/lib/grafana/dashboards/overview.json",
            "GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION": "true",
            "GF_AUTH_ANONYMOUS_ENABLED": "true",
            "GF_AUTH_ANONYMOUS_ORG_ROLE": "Viewer",
            "GF_AUTH_BASIC_ENABLED": "false",
            "GF_AUTH_DISABLE_LOGIN_FORM": "true",
            "GF_ANALYTICS_REPORTING_ENABLED": "false",
        },
        "volumes": [
            "./services/grafana/provisioning:/etc/grafana/provisioning:ro",
            "./services/grafana/dashboards:/var/lib/grafana/dashboards:ro",
        ],
        "ports": ["127.0.0.1:${SPLITBED_GRAFANA_PORT:-3000}:3000"],
        "depends_on": {"prometheus": {"condition": "service_started"}},
    }


def compose_file() -> str:
    scenario = load_scenario(_SCENARIO)
    pool = [
        UnitSpec(f"service-{node.name}-{number + 1}", "service", node.name)
        for node in scenario.nodes
        if node.role == "edge"
        for number in range(_SERVICES_PER_EDGE)
    ]
    units = [UnitSpec("redis", "redis"), *fixed_units(scenario), *pool, UnitSpec("prometheus", "prometheus")]
    services = (
        _helpers(units) | {unit.name: _unit(scenario, unit) for unit in units} | {"grafana": _grafana()}
    )
    # A tmpfs lasts while any container has it mounted. The controller does, so Redis may restart and keep its
    # data, but a testbed that has been stopped starts afresh.
    in_memory = {"driver_opts": {"type": "tmpfs", "device": "tmpfs", "o": f"uid={plan.USER_ID},mode=0700"}}
    volumes = {plan.BUNDLE: {}, plan.SECRETS: {}, plan.DATA: in_memory}
    document = {f"x-{name}": value for name, value in _SHARED.items()} | {
        "services": services,
        "volumes": volumes,
    }
    return _HEADER + yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=110)


class _Dumper(yaml.SafeDumper):
    """Writes scripts as blocks and lists on one line, and gives anchors only to what is shared."""

    def ignore_aliases(self, data: object) -> bool:
        return not any(data is shared for shared in _SHARED.values())

    def generate_anchor(self, node: yaml.Node) -> str:
        return next(name for name, value in _SHARED.items() if node.value[0][0].value in value)

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        tag = "tag:yaml.org,2002:merge" if value == _MERGE else tag
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)

    def represent_sequence(
        self, tag: str, sequence: Any, flow_style: bool | None = None
    ) -> yaml.SequenceNode:
        return super().represent_sequence(tag, sequence, not any("\n" in item for item in sequence))


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(compose_file(), "utf-8")
