"""The twin against figures from elsewhere: the MOCI setting, queueing theory and the live physics."""

from itertools import takewhile

import numpy as np
import pytest

from splitbed.control.api import PartitionDecision
from splitbed.dnn.profiling.profiles import load_profile
from splitbed.dnn.workload import profile_for
from splitbed.scenario.load import load_scenario
from splitbed.scenario.traces import Traces
from splitbed.twin.moci import paper_figures
from splitbed.twin.outcomes import take_tasks
from splitbed.twin.overheads import NO_OVERHEADS, Overheads
from splitbed.twin.run import simulate
from splitbed.twin.simulator import Twin
from splitbed.world.arrivals import Arrivals

ONE_TASK = {"arrivals": "backlog", "backlog_tasks": 1, "backlog_exact": True}


@pytest.mark.parametrize(("ues", "mbps"), [(1, 12.966), (2, 0.9999)])
def test_rates_at_50_m_and_1_w(build, profile, ues, mbps):
    radio, group = {"channels": 1, "bandwidth_mhz": 1}, {"count": ues, "position_m": (50, 0)}
    tasks = simulate(build(workload=ONE_TASK, radio=radio, ues=[group]), profile).tasks
    assert (800 / tasks.radio_ms).tolist() == pytest.approx([mbps] * ues, rel=1e-4)


@pytest.mark.parametrize(
    ("cut", "power_w", "expected"),
    [
        (5, 1.0, (0.0500, 0.0490, 0.1050, -1.559)),
        (0, 1.0, (2.0600, 1.7170, 1.7170, -465.4)),
        (1, 0.1, (0.1775, 0.1475, 0.0243, -8.264)),
    ],
    ids=["local only", "edge only", "always colliding"],
)
def test_fixed_policies_in_the_moci_setting(cut, power_w, expected):
    scenario = load_scenario("moci-evaluation")
    figures = paper_figures(
        scenario, profile_for(scenario.workload), lambda _: PartitionDecision(cut, None, power_w)
    )
    assert np.ravel(list(vars(figures).values())) == pytest.approx(expected, rel=1e-3)


def mean_latency_s(scenario, profile):
    twin = Twin(scenario, profile, overheads=NO_OVERHEADS)
    twin.run()
    return take_tasks(twin).latency_s.mean()


# A radio that takes no time, and few decisions, so that a long run is one queue and is quick.
INSTANT_RADIO = {"bandwidth_mhz": 1e9, "frame_s": 1000}


@pytest.mark.parametrize("load", [0.3, 0.7])
def test_a_ue_is_an_m_d_1_queue(build, profile, load):
    service_s = 0.4
    workload = {"rate_hz": load / service_s}
    scenario = build("local", workload=workload, radio=INSTANT_RADIO, duration_s=40_000)
    expected_s = service_s * (1 + load / (2 * (1 - load)))
    assert mean_latency_s(scenario, profile) == pytest.approx(expected_s, rel=0.02)


@pytest.mark.parametrize("load", [0.3, 0.7])
def test_a_node_is_an_m_g_1_processor_sharing_queue(build, load):
    service_s = 1.25e6 * 500 / 1e9
    workload = {"rate_hz": load / service_s / 2, "synthetic": {}, "give_up_s": 1000}
    scenario = build(
        workload=workload, radio=INSTANT_RADIO, service={"batch_window_ms": 0}, duration_s=120_000
    )
    assert mean_latency_s(scenario, profile_for(scenario.workload)) == pytest.approx(
        service_s / (1 - load), rel=0.02
    )


def test_each_stage_of_a_task_cut_twice_takes_its_arithmetic_time(build, profile, tmp_path):
    agent = tmp_path / "agent.py"
    agent.write_text(
        "import splitbed as s\n"
        "class A(s.OffloadAgent):\n"
        "    def decide(self, o): return s.OffloadDecision(2, node=1, share=0.5)\n"
    )
    scenario = build("fixed:stem", f"{agent}:A", workload=ONE_TASK, ues=[{"position_m": (50, 0)}])
    task = simulate(scenario, profile, NO_OVERHEADS).tasks.iloc[0]
    assert (task.cut, task.second_cut, task.node, task.uplink_bytes) == ("stem", "middle", "hop", 200_000)
    expected_ms = {
        "ue_compute_ms": (4 + 1) / 0.1,
        "radio_ms": 1600 / 129.66,
        "transfer_ms": (16 + 2) + (1.6 + 20),
        "router_ms": (0.5 + 11 + 2) / 0.25,
        "cloud_ms": (1 + 25) / 2,
        "return_ms": 22,
    }
    assert task[list(expected_ms)].to_dict() == pytest.approx(expected_ms, rel=1e-4)
    assert task.latency_ms == pytest.approx(sum(expected_ms.values()), rel=1e-4)
    assert task.energy_j == pytest.approx(2.5 * 0.05 + 1.0 * 1.6 / 129.66, rel=1e-4)


@pytest.mark.parametrize("time_scale", [1, 4])
@pytest.mark.parametrize(("offload", "dispatch_ms"), [("fastest", 110), ("none", 10)])
def test_overheads_add_to_their_stages_in_real_time(build, profile, time_scale, offload, dispatch_ms):
    """`none` is never asked, so it pays for no decision."""
    ues = [{"position_m": (50, 0)}]
    scenario = build(offload=offload, workload=ONE_TASK, ues=ues, time_scale=time_scale)
    task = simulate(scenario, profile, Overheads(0.001, 0.01, 0.1, 1.0)).tasks.iloc[0]
    assert [task.relay_ms, task.dispatch_ms, task.return_ms] == pytest.approx(
        np.array([1, dispatch_ms, 1002]) / time_scale
    )


def test_without_pacing_everything_computes_at_the_hosts_speed(build, profile):
    scenario = build("fixed:middle", "cloud", workload=ONE_TASK, ues=[{"position_m": (50, 0)}], pace=False)
    task = simulate(scenario, profile).tasks.iloc[0]
    assert (task.ue_compute_ms, task.cloud_ms) == pytest.approx((17, 26))


def test_a_traced_link_carries_nothing_while_its_trace_is_at_zero(build, profile, tmp_path):
    (tmp_path / "rates.txt").write_text("0 0\n1 8\n2 8\n")
    links = [{"between": ("edge-a", "cloud"), "trace": tmp_path / "rates.txt"}]
    scenario = build(offload="cloud", workload=ONE_TASK, ues=[{"position_m": (50, 0)}], links=links)
    task = simulate(scenario, profile, NO_OVERHEADS).tasks.iloc[0]
    assert task.radio_ms + task.transfer_ms == pytest.approx(1000 + 100)


@pytest.mark.parametrize("kind", ["poisson", "periodic", "per_slot", "backlog"])
def test_the_twin_sees_the_arrivals_that_live_ues_do(build, profile, kind):
    scenario = build(workload={"arrivals": kind, "rate_hz": 2, "backlog_tasks": 20}, duration_s=19.95)
    tasks = simulate(scenario, profile).tasks
    images = sorted(set(tasks.image))
    for ue in (0, 1):
        own = tasks[tasks.ue == ue]
        own = own.iloc[own.task_id.str.split("-").str[1].astype(int).argsort()]
        live = list(
            takewhile(lambda arrival: arrival[0] < 19.95, Arrivals(scenario, Traces()).of_ue(ue, len(images)))
        )
        assert own.submitted_s.tolist() == pytest.approx([time_s for time_s, _ in live])
        assert own.image.tolist() == [images[index] for _, index in live]


@pytest.mark.parametrize(
    ("model", "energy_j"), [("vgg11", 0.1893 * 2.5795), ("mobilenetv2", 0.060152 * 1.4797)]
)
def test_the_other_moci_profiles_cost_power_times_time_locally(model, energy_j):
    scenario = load_scenario("moci-evaluation")
    profile = load_profile(scenario.workload.profile.with_name(f"moci-{model}.json"))
    assert paper_figures(scenario, profile, lambda _: PartitionDecision(5)).energy_j == pytest.approx(
        [energy_j]
    )
