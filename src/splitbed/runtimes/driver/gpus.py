"""Which units need a GPU, and whether one can be had where this code runs."""

from splitbed.scenario.model import Scenario
from splitbed.services.base.settings import UnitSpec


def gpu_nodes(scenario: Scenario) -> list[str]:
    return [node.name for node in scenario.nodes if node.accelerator == "cuda"]


def needs_gpu(scenario: Scenario, unit: UnitSpec) -> bool:
    return unit.role == "worker" and unit.node in gpu_nodes(scenario)


def gpu_problems(scenario: Scenario) -> list[str]:
    if not (nodes := gpu_nodes(scenario)):
        return []
    from splitbed.dnn.workload import accelerator_problems  # It is slow to import in a container.

    backends = sorted({workload.backend for workload in scenario.named_workloads.values()})
    problems = dict.fromkeys(text for backend in backends for text in accelerator_problems("cuda", backend))
    return [f"node {', '.join(nodes)}: {text}" for text in problems]
