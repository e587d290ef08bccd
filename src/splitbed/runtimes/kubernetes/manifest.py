"""Turns one of the chart's pod templates into a unit's pod."""

import json
from collections.abc import Mapping
from typing import Any

from splitbed.runtimes.driver.blueprint import app_environment
from splitbed.runtimes.driver.cpu_quota import CPU_PERIOD_US, cpu_quota_us
from splitbed.runtimes.driver.gpus import gpu_nodes, needs_gpu
from splitbed.runtimes.kubernetes.cluster import (
    APP,
    GPU,
    NODE_LABEL,
    RELEASE_LABEL,
    ROLE_LABEL,
    UNIT_LABEL,
    Pod,
    release_labels,
)
from splitbed.scenario.model import Scenario, Service
from splitbed.services.base.settings import UnitSpec

Placement = Mapping[str, Mapping[str, str]]
"""For some scenario nodes, the labels that their cluster node must have."""

RESIZABLE = "splitbed/resizable"
"""Marks a pod whose CPU limit is ours to change, and not the user's."""

_MACHINE = "kubernetes.io/hostname"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def cpu_limit(scenario: Scenario, unit: UnitSpec, share: float = 0.0) -> str | None:
    """The same guard as under Docker, spelt as the API gives it back."""
    if (quota_us := cpu_quota_us(scenario, unit, share)) is None:
        return None
    millicores = quota_us * 1000 // CPU_PERIOD_US
    return f"{millicores}m" if millicores % 1000 else str(millicores // 1000)


def unit_pod(templates: dict[str, Any], scenario: Scenario, unit: UnitSpec, placement: Placement) -> Pod:
    """`templates` is a ConfigMap. It owns the pod, which so goes with the release, supervised or not."""
    pod = json.loads(templates["data"][unit.role])
    metadata, spec, (container,) = pod["metadata"], pod["spec"], pod["spec"]["containers"]
    release, owner = metadata["labels"][RELEASE_LABEL], templates["metadata"]
    metadata["name"] = f"{release}-{unit.name}"
    metadata["labels"] |= {UNIT_LABEL: unit.name, NODE_LABEL: unit.node}
    metadata["ownerReferences"] = [
        {"apiVersion": "v1", "kind": "ConfigMap", "name": owner["name"], "uid": owner["uid"]}
    ]
    container["env"] += [{"name": name, "value": value} for name, value in unit.environment.items()]
    limits = container["resources"].setdefault("limits", {})
    if "cpu" not in limits and (limit := cpu_limit(scenario, unit)):
        limits["cpu"] = limit
        metadata["annotations"] = {RESIZABLE: "true"}
    if unit.node:
        spec["nodeSelector"] = dict(placement.get(unit.node, {}))
        spec["affinity"] = _affinity(release, scenario, unit)
    if unit.node in gpu_nodes(scenario):
        spec.setdefault("tolerations", []).append({"key": GPU, "operator": "Exists", "effect": "NoSchedule"})
    if needs_gpu(scenario, unit):
        limits.setdefault(GPU, "1")
    if unit.role == "service" and scenario.service.image:
        _add_app(spec, json.loads(templates["data"][APP]), scenario.service)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _add_app(spec: dict[str, Any], template: dict[str, Any], service: Service) -> None:
    app = next(container for container in template["containers"] if container["name"] == APP)
    app["image"] = service.image
    app["env"] = [{"name": name, "value": value} for name, value in app_environment(service).items()]
    spec |= template | {"containers": spec["containers"] + template["containers"]}


def _affinity(release: str, scenario: Scenario, unit: UnitSpec) -> dict[str, Any]:
    """The scheduler maps the nodes, because a Role in one namespace cannot even list the cluster's.

    A scenario node's pods share a machine: the one with its label if there is one, and for an edge node
    otherwise one without other edge nodes.
    """
    node, together = unit.node, _beside(release, [unit.node])
    if node in gpu_nodes(scenario) and unit.role != "worker":
        # Only the worker may choose the machine, or the first pod could pick one that has no GPU.
        together["labelSelector"]["matchLabels"][ROLE_LABEL] = "worker"
    labelled = {"matchExpressions": [{"key": NODE_LABEL, "operator": "In", "values": [node]}]}
    affinity: dict[str, Any] = {
        "podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [together]},
        "nodeAffinity": {_PREFERRED: [{"weight": 100, "preference": labelled}]},
    }
    edges = [other.name for other in scenario.nodes if other.role == "edge"]
    if node in edges and len(edges) > 1:
        others = _beside(release, [edge for edge in edges if edge != node])
        affinity["podAntiAffinity"] = {_PREFERRED: [{"weight": 100, "podAffinityTerm": others}]}
    return affinity


def _beside(release: str, nodes: list[str]) -> dict[str, Any]:
    on_nodes = {"key": NODE_LABEL, "operator": "In", "values": nodes}
    pods = {"matchLabels": release_labels(release), "matchExpressions": [on_nodes]}
    return {"topologyKey": _MACHINE, "labelSelector": pods}
