"""Estimates, before a live run, whether this host can keep up with it."""

import math
from dataclasses import dataclass

import psutil

from splitbed.runtimes.prepare import Prepared
from splitbed.services.base.settings import fixed_units

# The framework's own costs, checked by benchmarks/headroom.py. Whether a run is valid is judged from the run.
_CORE_S_PER_TASK = 0.016
_CORES_PER_UNIT = 0.006
_CORE_S_PER_SLOT = 0.002
# Arrivals are random, so a host busier than this on average falls behind in bursts.
_SAFE_UTILISATION = 0.42


@dataclass(frozen=True)
class Headroom:
    needed_cores: float
    host_cores: int
    time_scale: float
    """The scenario's own if that fits, otherwise the least whole one that does."""
    fits: bool

    def __str__(self) -> str:
        need = f"needs about {self.needed_cores:.1f} of this host's {self.host_cores} cores"
        if self.fits:
            return need
        return f"{need}, and is unlikely to be valid. Try --set time_scale={self.time_scale:g}"


def estimate_headroom(prepared: Prepared, host_cores: int | None = None) -> Headroom:
    scenario, profile = prepared.scenario, prepared.profile
    if host_cores is None:
        process = psutil.Process()
        host_cores = (
            len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
        )
    speeds = [node.cpus for node in scenario.nodes] + [group.cpus for group in scenario.ues]
    # However many tasks arrive, the nodes and UEs can do only so much.
    capacity = sum(node.cpus for node in scenario.nodes) + sum(
        group.cpus * group.count for group in scenario.ues
    )
    model_s = profile.work_s(0, profile.last)
    tasks_hz = {"backlog": math.inf, "external": 0.0}.get(
        scenario.workload.arrivals, scenario.ue_count * scenario.workload.rate_hz
    )
    if scenario.pace or math.isinf(tasks_hz):
        tasks_hz = min(tasks_hz, capacity / model_s)
    scaling_cores = tasks_hz * (model_s + _CORE_S_PER_TASK) + _CORE_S_PER_SLOT / scenario.clustering.slot_s
    idle_cores = _CORES_PER_UNIT * (len(fixed_units(scenario)) + 2 * len(scenario.edges))
    spare_cores = max(_SAFE_UTILISATION * host_cores - idle_cores, idle_cores)
    # One task runs on one thread, so a node faster than one core needs time slowed by that much.
    least_scale = max(scaling_cores / spare_cores, max(speeds) if scenario.pace else 0.0)
    fits = least_scale <= scenario.time_scale
    return Headroom(
        needed_cores=scaling_cores / scenario.time_scale + idle_cores,
        host_cores=host_cores,
        time_scale=scenario.time_scale if fits else math.ceil(least_scale),
        fits=fits,
    )
