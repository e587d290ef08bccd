"""Modelled energy: power times time, while a UE computes or sends, and while a node idles or computes."""

from typing import Any

from splitbed.scenario.model import Node
from splitbed.world.profile import Profile

_CORE_W = 10.0


def compute_energy_j(profile: Profile, cut: int, compute_power_w: float, compute_s: float) -> float:
    """For `compute_s` scenario seconds on the way to a cut. A power that the profile measured wins."""
    return compute_s * (profile.cuts[cut].power_w or compute_power_w)


def radio_energy_j(power_w: Any, sending_s: Any) -> Any:
    return power_w * sending_s


def node_energy_j(node: Node, profile: Profile, length_s: float, busy_s: float) -> float:
    """Power rises in a straight line from idle to fully used (Fan, Weber and Barroso, 2007)."""
    own = [each.on(node.name) for each in profile.workloads if each.on(node.name) is not each]
    measured_w = [power_w for each in own if (power_w := each.cuts[-1].power_w)]
    busy_w = sum(measured_w) / len(measured_w) if measured_w else node.idle_power_w + _CORE_W * node.cpus
    busy_w = max(busy_w, node.idle_power_w) if node.busy_power_w is None else node.busy_power_w
    return node.idle_power_w * length_s + (busy_w - node.idle_power_w) * busy_s
