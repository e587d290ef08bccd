"""Lays a scenario out in the kernel's arrays."""

import math
from itertools import accumulate
from typing import Any

import numpy as np

from splitbed.scenario.model import Scenario
from splitbed.scenario.topology import Topology
from splitbed.twin.kernel import state
from splitbed.twin.overheads import Overheads
from splitbed.twin.routes import next_links
from splitbed.world.arrivals import KINDS
from splitbed.world.profile import MOST_SIZE_RATIOS, Profile
from splitbed.world.radio import noise_w_per_hz

# Room for the ended tasks, beyond the most that can end at once.
_ENDED_BATCH = 1024


def blank_world(
    scenario: Scenario, profile: Profile, overheads: Overheads, topology: Topology
) -> state.World:
    """One world before its UEs are placed, with no room for tasks yet and no axis of worlds."""
    control = _control(scenario, overheads)
    cell_nodes = np.array([n for n, node in enumerate(scenario.nodes) if node.role == "edge"])
    return state.World(
        control=control,
        ues=_ues(scenario, profile),
        tasks=np.zeros(0, state.TASK),
        ended=np.zeros(0, state.TASK),
        nodes=_nodes(scenario),
        links=_links(scenario),
        lines=np.zeros(control["asked_line"] + 1, state.LINE),
        heap=np.zeros(0, state.TIMER),
        places=np.zeros(0, np.int64),
        gain=np.zeros((scenario.ue_count, len(cell_nodes))),
        heard_w=np.zeros((scenario.radio.channels, len(cell_nodes))),
        cuts=_cuts(profile),
        routes=next_links(scenario, topology),
        cell_nodes=cell_nodes,
    )


def with_room(worlds: state.World, tasks: int) -> state.World:
    """The same worlds with room for this many tasks in each."""
    control = worlds.control[0]
    timers = control["task_0"] + tasks + 1
    return worlds._replace(
        tasks=_widened(worlds.tasks, tasks),
        ended=_widened(worlds.ended, (tasks + _ENDED_BATCH) * control["keeps_records"]),
        heap=_widened(worlds.heap, timers),
        places=_widened(worlds.places, timers),
    )


def _widened(array: Any, length: int) -> Any:
    wider = np.zeros((len(array), length), array.dtype)
    wider.view(np.uint8)[:, : array.shape[1] * array.itemsize] = array.view(np.uint8)
    return wider


def _filled(dtype: np.dtype[np.void], shape: int | tuple[()], **fields: Any) -> Any:
    array = np.zeros(shape, dtype)
    for name, value in fields.items():
        array[name] = value
    return array


def _control(scenario: Scenario, overheads: Overheads) -> Any:
    workload, radio, ue_count, node_count = (
        scenario.workload,
        scenario.radio,
        scenario.ue_count,
        len(scenario.nodes),
    )
    shared = radio.model == "shared"
    groups = radio.channels * (len(scenario.edges) if shared else 1)
    air_0, cpu_0, batch_0, link_0, arrival_0, task_0 = accumulate(
        (ue_count, groups, node_count, node_count, 2 * len(scenario.links), ue_count)
    )
    costs = overheads.in_scenario_time(scenario.time_scale)
    sizes, deadlines_ms = (1.0, 1.0), (workload.deadline_ms, workload.deadline_ms)
    if workload.synthetic:
        sizes, deadlines_ms = workload.synthetic.size_mbit, workload.synthetic.deadline_ms or deadlines_ms
    return _filled(
        state.CONTROL,
        (),
        arrival_kind=KINDS.index(workload.arrivals),
        rate_hz=workload.rate_hz,
        slot_s=scenario.clustering.slot_s,
        frame_s=radio.frame_s,
        duration_s=scenario.duration_s,
        give_up_s=workload.give_up_s,
        queue_limit=workload.queue_limit,
        least_size=2 * sizes[0] / sum(sizes),
        most_size=2 * sizes[1] / sum(sizes),
        least_deadline_s=deadlines_ms[0] / 1e3,
        most_deadline_s=deadlines_ms[1] / 1e3,
        shared_radio=shared,
        channels=radio.channels,
        bandwidth_hz=radio.bandwidth_mhz * 1e6,
        noise_w=radio.noise_w,
        noise_w_per_hz=noise_w_per_hz(radio),
        batch_window_s=scenario.service.batch_window_ms / 1e3,
        unpaced_cpus=0.0 if scenario.pace else scenario.time_scale / overheads.unpaced_slowdown,
        hop_s=costs.hop_s,
        dispatch_s=costs.dispatch_s,
        decision_s=costs.decision_s,
        record_s=costs.record_s,
        header_bytes=costs.header_bytes,
        air_0=air_0,
        cpu_0=cpu_0,
        batch_0=batch_0,
        link_0=link_0,
        arrival_0=arrival_0,
        task_0=task_0,
        held_line=arrival_0,
        free_line=arrival_0 + 1,
        asked_line=arrival_0 + 2,
        broker_up=True,
        orders=state.BEGIN,
    )


def _ues(scenario: Scenario, profile: Profile) -> Any:
    counts = [group.count for group in scenario.ues]
    return _filled(
        state.UE,
        scenario.ue_count,
        cpus=np.repeat([group.cpus for group in scenario.ues], counts),
        compute_power_w=np.repeat([group.compute_power_w for group in scenario.ues], counts),
        cut=profile.last,
        channel=np.arange(scenario.ue_count) % scenario.radio.channels,
        power_w=scenario.radio.max_power_w,
        arrival_limit=-1,
    )


def _nodes(scenario: Scenario) -> Any:
    return _filled(
        state.NODE,
        len(scenario.nodes),
        is_edge=[node.role == "edge" for node in scenario.nodes],
        is_cloud=[node.role == "cloud" for node in scenario.nodes],
        cpus=[node.cpus for node in scenario.nodes],
    )


def _links(scenario: Scenario) -> Any:
    number = {node.name: index for index, node in enumerate(scenario.nodes)}
    links = scenario.links
    return _filled(
        state.LINK,
        2 * len(links),
        to=[number[end] for link in links for end in reversed(link.between)],
        up=True,
        traced=np.repeat([link.trace is not None for link in links], 2),
        rate_bps=np.repeat([(link.rate_mbps or math.inf) * 1e6 for link in links], 2),
        delay_s=np.repeat([link.delay_ms / 1e3 for link in links], 2),
    )


def _cuts(profile: Profile) -> Any:
    ratios = [cut.size_ratios or (1.0,) for cut in profile.cuts]
    return _filled(
        state.CUT,
        len(profile.cuts),
        time_s=profile.time_s,
        device_s=profile.device_s,
        bytes=profile.bytes,
        ratio_count=[len(row) for row in ratios],
        size_ratios=[np.resize(row, MOST_SIZE_RATIOS) for row in ratios],
        encode_s=profile.encode_s,
        decode_s=profile.decode_s,
        power_w=[cut.power_w or 0.0 for cut in profile.cuts],
    )
