"""Estimates, before a live run, whether this host can keep up with it.

The profile says how long the played nodes take. What this host spends on playing them is timed here.
"""

import functools
import math
import time
import timeit
from dataclasses import dataclass

import numpy as np
import psutil

from splitbed.agents.loading import make_agent
from splitbed.agents.registry import BUILT_IN
from splitbed.control.api import Ints, PartitionObservation
from splitbed.dnn.workload import host_model_s
from splitbed.errors import InputError
from splitbed.runtimes.prepare import Prepared
from splitbed.scenario.model import Scenario
from splitbed.scenario.traces import load_traces
from splitbed.services.base.settings import fixed_units
from splitbed.world.coverage import Coverage, starting_cells
from splitbed.world.mobility import Motion
from splitbed.world.radio import MIN_RATE_BPS, rate_bps

# The framework's costs, which benchmarks/headroom.py checks, on a core that takes _PROBE_S for the probe.
_PROBE_S = 0.0009
_IDLE_CORES, _IDLE_CORES_PER_UNIT = 0.045, 0.003
_SLOT_S = 0.002
_TASK_AT_UE_S = 0.0005
_TASK_AT_EDGE_S = 0.0007
# Waking the units and deciding a batch. At this rate into an edge node, two tasks share that.
_WAKE_S, _SHARED_WAKE_HZ = 0.0035, 150
# An offload agent that is asked may send tasks on, through more units.
_FURTHER_HOPS = 1.5
# A worker that wakes for one task finds its caches cold.
_COLD_LAYERS = 1.25

# Arrivals are random, so a host or a process that is busier on average falls behind in bursts.
_SAFE_UTILISATION, _SAFE_PROCESS_UTILISATION = 0.45, 0.7
# A result may be late by the larger of these, and the run stay valid.
_LATE_S, _LATE_PART = 0.005, 0.1
_MOST_TIME_SCALE = 1_000
# A hand-written profile may give layers no time at all.
_NO_TIME_S = 1e-6


@dataclass(frozen=True)
class Headroom:
    needed_cores: float
    host_cores: int
    time_scale: float
    """The scenario's own if that fits, otherwise the least whole one that does."""
    obstacle: str
    """Empty if the scenario's own fits."""

    @property
    def fits(self) -> bool:
        return not self.obstacle

    def __str__(self) -> str:
        digits = 2 if self.needed_cores < 1 else 1
        need = f"needs about {self.needed_cores:.{digits}f} of this host's {self.host_cores} cores"
        if self.fits:
            return need
        return (
            f"{need}, and is unlikely to be valid: {self.obstacle}. Try --set time_scale={self.time_scale:g}"
        )


def estimate_headroom(prepared: Prepared, host_cores: int | None = None) -> Headroom:
    scenario, host_cores = prepared.scenario, host_cores or _host_cores()
    load = _Load(prepared)

    def obstacle(time_scale: float) -> str:
        # On a host that idling alone would fill, slowing further gains nothing.
        if load.cores(time_scale) > max(_SAFE_UTILISATION * host_cores, 2 * load.idle_cores):
            return "over half of them must stay free for bursts of tasks"
        if load.ue_process_cores > _SAFE_PROCESS_UTILISATION * time_scale:
            return "one process plays all UEs, and cannot pass so many tasks"
        if load.least_pacing_scale > time_scale:
            return "a node or UE is faster than one of those cores"
        return ""

    # The last obstacle to give way is the one that explains the advice.
    fitting, last = scenario.time_scale, ""
    while found := obstacle(fitting):
        fitting, last = math.floor(fitting) + 1, found
        if fitting >= _MOST_TIME_SCALE:
            break
    return Headroom(load.cores(scenario.time_scale), host_cores, min(fitting, _MOST_TIME_SCALE), last)


class _Load:
    """Rates are per scenario second, and times are this host's."""

    def __init__(self, prepared: Prepared) -> None:
        scenario, profile = prepared.scenario, prepared.profile
        self._scenario = scenario
        self._slowness = _slowness()
        model_s, idle = _model_s(prepared), _idle_ues(scenario)
        cuts = _first_cuts(prepared, idle)
        sent = cuts < profile.last
        codec_s = float(np.mean(sent * (profile.encode_s + profile.decode_s)[cuts])) * self._slowness
        played = _played(prepared)
        # However many tasks arrive, paced nodes and UEs can compute only so many.
        capacity_hz = sum(count / task_s for count, task_s in played)
        self._tasks_hz = {
            "backlog": min(capacity_hz, _backlog_hz(prepared, idle, cuts)),
            "external": 0.0,
        }.get(scenario.workload.arrivals, scenario.ue_count * scenario.workload.rate_hz)
        computed_hz = min(self._tasks_hz, capacity_hz) if scenario.pace else self._tasks_hz
        self._sent_hz = self._tasks_hz * float(sent.mean())
        self._computing_cores = computed_hz * (model_s * _COLD_LAYERS + codec_s)
        units = len(fixed_units(scenario)) + 2 * len(scenario.edges)
        self.idle_cores = (_IDLE_CORES + _IDLE_CORES_PER_UNIT * units) * self._slowness
        self.ue_process_cores = self._tasks_hz * _TASK_AT_UE_S * self._slowness
        # One task runs on one thread, so no node can be played faster than a core.
        due_s = model_s - max(_LATE_S, _LATE_PART * model_s)
        self.least_pacing_scale = due_s / min(task_s for _, task_s in played) if scenario.pace else 0.0

    def cores(self, time_scale: float) -> float:
        scenario = self._scenario
        edge_hz = self._sent_hz / len(scenario.edges) / time_scale
        sent_s = _TASK_AT_EDGE_S + _WAKE_S / (1 + edge_hz / _SHARED_WAKE_HZ)
        if scenario.agents.offload != "none":
            sent_s *= _FURTHER_HOPS
        framework = (
            self._tasks_hz * _TASK_AT_UE_S + self._sent_hz * sent_s + _SLOT_S / scenario.clustering.slot_s
        )
        return self.idle_cores + (framework * self._slowness + self._computing_cores) / time_scale


def _model_s(prepared: Prepared) -> float:
    try:
        return host_model_s(prepared.scenario.workload)
    except InputError:  # With a profile, the twin needs no model. A live run will say what is missing.
        return prepared.profile.cuts[-1].time_s


def _backlog_hz(prepared: Prepared, idle: PartitionObservation, cuts: Ints) -> float:
    """Each UE computes and sends one task after another."""
    profile = prepared.profile
    alone_bps = np.maximum(rate_bps(prepared.scenario.radio, idle.power_w * idle.gain), MIN_RATE_BPS)
    task_s = profile.device_s[cuts] / idle.cpus + (cuts < profile.last) * 8 * profile.bytes[cuts] / alone_bps
    return float(np.sum(1 / np.maximum(task_s, _NO_TIME_S)))


def _played(prepared: Prepared) -> list[tuple[int, float]]:
    """Of each node or group of UEs that the agents can use: how many, and its time for the whole model."""
    scenario, profile, agents = prepared.scenario, prepared.profile, prepared.scenario.agents
    played = []
    if agents.partition != "local":
        nodes = scenario.edges if agents.offload == "none" else scenario.nodes
        played += [(1, profile.work_s(0, profile.last) / node.cpus) for node in nodes]
    if agents.partition != "edge":
        played += [(group.count, profile.device_work_s(profile.last) / group.cpus) for group in scenario.ues]
    return [(count, max(task_s, _NO_TIME_S)) for count, task_s in played]


def _first_cuts(prepared: Prepared, idle: PartitionObservation) -> Ints:
    """A built-in partition agent is asked. A user's might hang, and is taken to send every image."""
    spec = prepared.scenario.agents.partition
    if spec.partition(":")[0].lower() not in BUILT_IN:
        return np.zeros_like(idle.cut)
    decision = make_agent("partition", spec, prepared.scenario, prepared.profile).decide(idle)
    return np.broadcast_to(decision.cut, idle.cut.shape)


def _idle_ues(scenario: Scenario) -> PartitionObservation:
    """Each in the cell where its service starts."""
    zeros, whole_zeros = np.zeros(scenario.ue_count), np.zeros(scenario.ue_count, np.int64)
    positions = Motion(scenario, load_traces(scenario)).positions(0.0)
    coverage, cell = Coverage(scenario), starting_cells(scenario, positions)
    coverage.update(positions, np.ones(scenario.ue_count, np.bool_))
    heard, counts = (np.arange(scenario.ue_count), cell), [group.count for group in scenario.ues]
    return PartitionObservation(
        time_s=0.0,
        cell=cell,
        distance_m=coverage.distance_m[heard],
        gain=coverage.gain[heard],
        cpus=np.repeat([group.cpus for group in scenario.ues], counts),
        compute_power_w=np.repeat([group.compute_power_w for group in scenario.ues], counts),
        queued_tasks=whole_zeros,
        compute_left_s=zeros,
        bits_left=zeros,
        cut=whole_zeros,
        channel=whole_zeros,
        power_w=zeros + scenario.radio.max_power_w,
        edge_cpus=np.array([edge.cpus for edge in scenario.edges])[cell],
        edge_tasks=whole_zeros,
        relay_s_per_byte=zeros,
        relay_delay_s=zeros,
    )


@functools.cache
def _slowness() -> float:
    """Of Python on this host. A quick result is not counted on: it lasts only while the other cores idle."""
    probe = timeit.Timer(lambda: sum(n * n for n in range(20_000)), timer=time.thread_time)
    return max(1.0, min(probe.repeat(repeat=15, number=1)) / _PROBE_S)


def _host_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
