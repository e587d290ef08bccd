"""The CPU that a container may use. It is a guard against a runaway: pacing sets a node's speed."""

from splitbed.scenario.model import Scenario
from splitbed.services.base.settings import UnitSpec

CPU_PERIOD_US = 100_000
# For all that pacing does not cover: Celery, codecs and the network.
_OVERHEAD_CPUS = 0.6


def cpu_quota_us(scenario: Scenario, unit: UnitSpec, share: float = 0.0) -> int | None:
    """In steps of a tenth of a core.

    The next task may take the whole node before a new quota can arrive, so the quota always covers that.
    The `share` that tasks hold now adds headroom on top.
    """
    if not scenario.pace or unit.role not in ("worker", "ue"):
        return None
    if unit.role == "ue":
        cpus, share, busy_threads = sum(group.count * group.cpus for group in scenario.ues), 1.0, 0
    else:
        node = next(node for node in scenario.nodes if node.name == unit.node)
        # Such work is timed by the wall clock, so a freeze would count as compute. Waiting for a GPU spins.
        cpus, busy_threads = node.cpus, node.threads if node.threads > 1 or node.accelerator != "cpu" else 0
    guard_cpus = _OVERHEAD_CPUS + max(cpus / scenario.time_scale * (1 + share), busy_threads)
    return round(round(guard_cpus, 1) * CPU_PERIOD_US)
