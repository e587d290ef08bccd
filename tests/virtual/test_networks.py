"""Imperfect links, measured uplinks, handovers and load that varies, in the units and the twin."""

import math
from dataclasses import replace

import chaos
import numpy as np
import pytest
from virtual.scenarios import driving, edge, link, scenario, two_cells
from virtual.test_one_set_of_rules import assert_alike, both

from splitbed.twin.overheads import NO_OVERHEADS
from splitbed.twin.run import simulate
from splitbed.world.profile import Cut

CLOUD = {"name": "cloud", "role": "cloud"}
STEADY = {"rate_hz": 5, "arrivals": "periodic"}
PHOTO = replace(chaos.PROFILE, cuts=(Cut("input", 0, 0, 49_800), *chaos.PROFILE.cuts[1:]))


def to_cloud(link_keys, **keys):
    base = {
        "workload": STEADY,
        "ues": [{"position_m": [10, 0]}],
        "links": [link("west", "cloud", **link_keys)],
    }
    return scenario("cloud", nodes=[edge("west"), CLOUD], **base | keys)


def ideal(scenario, profile=chaos.PROFILE):
    return simulate(scenario, profile, NO_OVERHEADS).tasks


def test_jitter_has_the_mean_and_deviation_that_are_set():
    keys = {"delay_ms": 20, "jitter_ms": 8}
    one_way_ms = ideal(to_cloud(keys, duration_s=600)).transfer_ms
    assert (one_way_ms.mean(), one_way_ms.std()) == pytest.approx((20, 8), rel=0.05)
    live, twin = both(to_cloud(keys))
    assert np.corrcoef(live.tasks.latency_ms, twin.tasks.latency_ms)[0, 1] > 0.98
    assert_alike(live, twin)


def test_jitter_lets_no_frame_overtake_another():
    tasks = ideal(to_cloud({"delay_ms": 50, "jitter_ms": 50}, workload=STEADY | {"rate_hz": 40}))
    arrived_s = (tasks.submitted_s + (tasks.radio_ms + tasks.transfer_ms) / 1e3)[tasks.submitted_s.argsort()]
    assert np.diff(arrived_s).min() > -1e-9
    assert (np.diff(arrived_s) < 1e-9).sum() > 20


def test_loss_costs_rate_and_round_trips_but_no_task():
    keys = {"delay_ms": 10, "loss_percent": 1, "rate_mbps": 1000}
    tasks = ideal(to_cloud(keys, duration_s=800), PHOTO)
    sending_ms = 49_800 / (1448 / 0.02 * math.sqrt(1.5 / 0.01)) * 1e3
    stalls_ms = (tasks.transfer_ms - sending_ms - 10).round().value_counts(normalize=True)
    assert stalls_ms[0] == pytest.approx(0.99**35, abs=0.02)
    assert (stalls_ms[20], stalls_ms[40]) == pytest.approx((0.99 - 0.99**35, 0.01), rel=0.4)
    live, twin = both(to_cloud(keys), PHOTO)
    assert len(live.completed) == len(live.tasks)
    assert_alike(live, twin)


def test_a_delay_trace_loops(tmp_path):
    (trace := tmp_path / "ping.csv").write_text("time,RTT (ms)\n0,20\n2,200\n")
    for run in both(to_cloud({"delay_trace": trace, "delay_ms": 1})):
        late = run.tasks[run.tasks.submitted_s % 2 < 1.7].groupby(run.tasks.submitted_s % 4 > 2).transfer_ms
        assert late.median().tolist() == pytest.approx([11, 101], abs=2)


@pytest.mark.parametrize("traced", [False, True])
def test_each_direction_has_its_own_rate(tmp_path, traced):
    (trace := tmp_path / "rates").write_text("0 0.016\n")
    slow_back = {"reverse_trace": trace} if traced else {"reverse_rate_mbps": 0.016}
    for run in both(to_cloud({"rate_mbps": 100} | slow_back, duration_s=3)):
        assert run.tasks.transfer_ms.median() < 3
        assert run.tasks.return_ms.median() == pytest.approx(100, abs=3)


def test_a_handover_silences_the_radio_both_ways():
    keys = {
        "workload": {"rate_hz": 25, "arrivals": "periodic"},
        "ues": [driving(1, 120, 300, 20)],
        "duration_s": 5,
    }
    plain = simulate(two_cells("never", **keys), chaos.PROFILE).tasks
    live, twin = both(two_cells("never", radio={"handover_ms": 200}, **keys))
    assert plain.latency_ms.max() < 50
    for run in (live, twin):
        assert 160 < run.tasks.radio_ms.max() <= 202
        assert run.tasks.energy_j.sum() == pytest.approx(plain.energy_j.sum(), rel=0.05)
    assert_alike(live, twin)
    slow = two_cells(
        "never",
        radio={"handover_ms": 200},
        link_keys={},
        nodes=[edge("west", cpus=0.2), edge("east", 300)],
        **keys | {"workload": STEADY | {"rate_hz": 9}},
    )
    assert [run.tasks.return_ms.max() > 90 for run in both(slow)] == [True, True]


def test_a_trace_drives_each_ues_uplink_and_the_agent_follows_it(tmp_path):
    (trace := tmp_path / "lte").write_text("0 40\n4 0.01\n")
    ues = [{"count": 2, "position_m": [30, 0], "uplink_trace": trace, "uplink_stagger_s": 4}]
    keys = {"ues": ues, "workload": {"rate_hz": 1, "arrivals": "periodic"}, "duration_s": 8}
    for run in both(scenario(**keys), PHOTO):
        first = run.tasks.sort_values("submitted_s").groupby("ue").first()
        assert first.radio_ms[0] == pytest.approx(49_800 * 8 / 40e3, abs=1)
        assert first.radio_ms[1] == pytest.approx((4 - first.submitted_s[1]) * 1e3 + 9, abs=3)
        assert first.energy_j[0] == pytest.approx(0.01, rel=0.02)
    for run in both(scenario(**keys, agents={"partition": "greedy"}), PHOTO):
        tasks = run.tasks[run.tasks.submitted_s.between(1.1, 3.9)]
        assert tasks.groupby("ue").cut.unique().map(list).to_dict() == {0: ["input"], 1: ["3"]}


def test_a_users_path_loss_takes_the_models_place(tmp_path):
    (tmp_path / "loss.py").write_text(
        "import numpy as np\n"
        "def wall(distance_m, ue_position_m):\n"
        "    return 30 * np.log10(distance_m) + 50 * (ue_position_m[..., 1] > 0)\n"
    )
    keys = {"ues": [{"position_m": [0, -30]}, {"position_m": [0, 30]}], "duration_s": 2, "workload": STEADY}
    usual_ms = ideal(scenario(**keys), PHOTO).groupby("ue").radio_ms.median()
    behind_ms = 49_800 * 8 / (1e4 * math.log2(1 + 30**-3 * 1e-5 / 1e-9))
    for run in both(scenario(radio={"path_loss": f"{tmp_path}/loss.py:wall"}, **keys), PHOTO):
        assert run.tasks.groupby("ue").radio_ms.median().tolist() == pytest.approx(
            [usual_ms[0], behind_ms], abs=1
        )


def test_a_curve_and_bursts_multiply_the_rate():
    workload = {
        "rate_hz": 5,
        "curve": [1, 0, 2],
        "period_s": 6,
        "bursts": [{"at_s": 1, "for_s": 1, "factor": 3, "every_s": 6}],
    }
    live, twin = both(scenario(workload=workload))
    assert sorted(live.tasks.submitted_s) == pytest.approx(sorted(twin.tasks.submitted_s))
    tasks = ideal(scenario(workload=workload, duration_s=600))
    assert np.bincount((tasks.submitted_s % 6).astype(int)) / 1500 == pytest.approx(
        [1, 3, 0, 0, 2, 2], rel=0.08
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.5\n2\n1\n3.5\n", {0: [0.5, 3.5], 1: [1], 2: [2]}),
        ("time,user\n0.5,\n1,\n", {0: [0.5], 1: [1]}),
        (
            "TIMESTAMP;user\n2023-11-16 18:15:46;a\n2023-11-16 18:15:47;b\n2023-11-16 18:15:49;a\n",
            {0: [0, 3], 1: [1]},
        ),
    ],
)
def test_recorded_arrivals_are_played_as_they_are(tmp_path, text, expected):
    (trace := tmp_path / "arrivals.csv").write_text(text)
    for run in both(scenario(workload={"arrival_trace": trace}, duration_s=5)):
        assert run.tasks.groupby("ue").submitted_s.agg(sorted).to_dict() == expected
