"""The compiled loop is a second form of the radio, the CPUs, the links and energy. Here it meets `world`."""

from collections import defaultdict, deque

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from splitbed.scenario.traces.data import Traces
from splitbed.twin.outcomes import TaskRecords
from splitbed.twin.overheads import NO_OVERHEADS
from splitbed.twin.run import simulate
from splitbed.twin.simulator import Twin
from splitbed.world.air import Air
from splitbed.world.coverage import Coverage
from splitbed.world.cpu import SharedCpu
from splitbed.world.energy import compute_energy_j
from splitbed.world.links import LinkQueue
from splitbed.world.mobility import Motion

seeded = settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
SEEDS = st.integers(0, 2**32)


def sent_through(air, tasks, radio, profile, cut, compute_s):
    """How each task's transmission ends, if every UE computes and sends its own in order."""
    queues, sent, free_s = defaultdict(deque), {}, defaultdict(float)
    for task in tasks.sort_values("submitted_s").itertuples():
        queues[task.ue].append(task)
    sending = set()
    while len(sent) < len(tasks):
        ready = [
            (max(q[0].submitted_s, free_s[ue]) + compute_s, ue)
            for ue, q in queues.items()
            if q and ue not in sending
        ]
        start_s, ue = min(ready, default=(np.inf, -1))
        if start_s < air.next_finish_s():
            air.start(start_s, ue, 8 * profile.cuts[cut].bytes, ue % radio.channels, radio.max_power_w)
            sending.add(ue)
            continue
        for ended in air.advance(air.next_finish_s()):
            sent[queues[ended.ue].popleft().Index], free_s[ended.ue] = ended, ended.finished_s
            sending.remove(ended.ue)
    return [sent[index] for index in tasks.index]


@seeded
@given(
    seed=SEEDS,
    model=st.sampled_from(["sinr", "shared"]),
    channels=st.integers(1, 3),
    count=st.integers(2, 12),
    cut=st.sampled_from([0, 2]),
    power_w=st.floats(0.1, 2),
)
def test_radio_queues_and_energy_are_those_of_the_live_ues(
    build, profile, seed, model, channels, count, cut, power_w
):
    ues = [{"count": count, "mobility": {"scatter": {"center_m": (250, 0), "distance_m": (0, 150)}}}]
    radio = {"model": model, "channels": channels, "bandwidth_mhz": 8, "max_power_w": power_w}
    workload = {"rate_hz": 2, "give_up_s": 1000}
    scenario = build(
        f"fixed:{profile.names[cut]}", ues=ues, radio=radio, seed=seed, duration_s=4, workload=workload
    )
    tasks = simulate(scenario, profile, NO_OVERHEADS).tasks
    coverage = Coverage(scenario)
    coverage.update(Motion(scenario, Traces()).positions(0), np.ones(count, bool))
    compute_s = profile.device_work_s(cut) / 0.1
    sent = sent_through(Air(scenario.radio, coverage), tasks, scenario.radio, profile, cut, compute_s)

    sent_s = tasks.submitted_s + (tasks.ue_queue_ms + tasks.ue_compute_ms + tasks.radio_ms) / 1e3
    assert sent_s.tolist() == pytest.approx([each.finished_s for each in sent])
    computing_j = compute_energy_j(profile, cut, 2.5, compute_s)
    assert tasks.energy_j.tolist() == pytest.approx([each.energy_j + computing_j for each in sent])


@seeded
@given(seed=SEEDS, cpus=st.floats(0.2, 2), window_ms=st.floats(0, 50), rate_hz=st.floats(1, 8))
def test_a_node_shares_its_cpu_as_a_live_worker_does(build, profile, seed, cpus, window_ms, rate_hz):
    scenario = build(
        nodes=[{"name": "edge", "role": "edge", "cpus": cpus}],
        links=[],
        ues=[{"count": 4, "position_m": (20, 0)}],
        workload={"rate_hz": rate_hz, "give_up_s": 1000},
        service={"batch_window_ms": window_ms},
        seed=seed,
        duration_s=4,
    )
    tasks, cpu = simulate(scenario, profile, NO_OVERHEADS).tasks, SharedCpu(cpus)
    starts_s = tasks.submitted_s + (tasks.latency_ms - tasks.edge_ms) / 1e3
    batch_sizes = starts_s.round(9).map(starts_s.round(9).value_counts())
    for index, start_s in starts_s.sort_values().items():
        cpu.add(start_s, index, 0.04, 1 / batch_sizes[index])
    edge_s = {index: end_s - starts_s[index] for index, end_s in cpu.advance(1e6)}
    assert edge_s == pytest.approx((tasks.edge_ms / 1e3).to_dict())


@seeded
@given(seed=SEEDS, rate_mbps=st.floats(4, 40), pieces=st.integers(1, 60), copy_s=st.floats(0.1, 2))
def test_tasks_and_a_copy_take_turns_as_on_a_live_link(build, profile, seed, rate_mbps, pieces, copy_s):
    links = [{"between": ("edge-a", "cloud"), "rate_mbps": rate_mbps, "delay_ms": 3}]
    twin = Twin(build(offload="cloud", links=links, seed=seed, duration_s=3), profile, overheads=NO_OVERHEADS)
    testbed, arrived_s = twin.testbed, []
    copy = "edge-a", "cloud", pieces * 50_000, 50_000, 0, False, lambda: arrived_s.append(twin.now_s)
    testbed.timeline.at(copy_s, lambda: testbed.network.copy(*copy))
    # The run goes on after its last task, until the copy has arrived.
    twin.scenario = twin.scenario.model_copy(update={"duration_s": 20})
    twin.run()
    tasks = list(TaskRecords(twin, [[""]]).take())

    queue = LinkQueue(lambda start_s, size_bytes: start_s + size_bytes * 8e-6 / rate_mbps)
    for _ in range(pieces):
        queue.send_when_idle(copy_s, 50_000, None)
    entering = sorted(
        (task.submitted_s + (task.ue_queue_ms + task.radio_ms + task.dispatch_ms) / 1e3, task.transfer_ms)
        for task in tasks
    )
    turns = []
    for now_s, transfer_ms in entering:
        turns += queue.take_turns(now_s)
        assert transfer_ms == pytest.approx((queue.send(now_s, 100_000)[1] - now_s) * 1e3 + 3)
    turns += queue.take_turns(1e6)
    assert arrived_s == pytest.approx([turns[-1][0] + 0.003])
