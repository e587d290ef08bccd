from itertools import islice

import numpy as np
import pytest

from splitbed.scenario.model import Scenario
from splitbed.scenario.traces import Traces
from splitbed.world.air import Air
from splitbed.world.arrivals import Arrivals
from splitbed.world.coverage import Coverage, starting_cells
from splitbed.world.cpu import SharedCpu
from splitbed.world.radio import rate_bps


def two_cells(ues=2, **changes):
    nodes = [{"name": f"edge-{i}", "role": "edge", "position_m": [500 * i, 0]} for i in range(2)]
    settings = {"nodes": nodes, "ues": [{"count": ues, "position_m": [0, 0]}], "radio": {"bandwidth_mhz": 1}}
    return Scenario.model_validate(settings | changes)


def along_x(*x_m):
    return np.array([[x, 0.0] for x in x_m])


def covered(scenario, positions):
    coverage = Coverage(scenario)
    coverage.update(positions, np.ones(len(positions), bool))
    return coverage


def air_at(*x_m, **changes):
    scenario = two_cells(len(x_m), **changes)
    return Air(scenario.radio, covered(scenario, along_x(*x_m)))


@pytest.mark.parametrize(("channels", "mbps"), [([0], 12.966), ([0, 0], 0.9999), ([0, 1], 12.966)])
def test_rates_at_50_m_and_1_w(channels, mbps):
    air = air_at(50, 50)
    for ue, channel in enumerate(channels):
        air.start(0, ue, 1e6, channel, 1.0)
    assert 1 / air.next_finish_s() == pytest.approx(mbps, rel=1e-4)


def test_a_sender_speeds_up_when_its_interferer_ends():
    air = air_at(50, 50)
    air.start(0, 0, 1e6, 0, 1.0)
    air.start(0, 1, 2e6, 0, 1.0)
    first, second = air.advance(10)
    assert (first.ue, second.ue) == (0, 1)
    assert second.finished_s == pytest.approx(1 / 0.9999 + 1 / 12.966, rel=1e-4)
    assert second.energy_j == pytest.approx(second.finished_s)
    assert air.next_finish_s() == np.inf


def test_a_ue_of_another_cell_interferes_with_its_gain_to_this_one():
    air = air_at(50, 400)
    air.start(0, 0, 1e6, 0, 1.0)
    air.start(0, 1, 1e9, 0, 1.0)
    assert 1 / air.next_finish_s() == pytest.approx(np.log2(1 + 50.0**-3 / (1e-9 + 400.0**-3)))


def test_a_new_power_applies_at_once_and_a_cancelled_task_has_cost_energy():
    air = air_at(50)
    air.start(0, 0, 1e8, 0, 1.0)
    air.set_power(1, np.array([0.1]))
    assert air.bits_left(2)[0] == pytest.approx(1e8 - 1e6 * (np.log2(8001) + np.log2(801)))
    assert air.cancel(2, 0) == pytest.approx(1.1)
    assert air.advance(1e3) == []


def test_a_shared_cell_divides_its_bandwidth_under_the_macro_cell_loss():
    radio = {"model": "shared", "bandwidth_mhz": 20, "shadowing_db": 0}
    signal_w = 0.2 * 10 ** (-(128.1 + 37.6 * np.log10(0.1)) / 10)
    expected_bps = 10e6 * np.log2(1 + signal_w / (10**-19.5 * 10e6))
    air = air_at(100, 100, radio=radio)
    air.start(0, 0, 1e6, 0, 0.2)
    air.start(0, 1, 1e6, 0, 0.2)
    assert 1e6 / air.next_finish_s() == pytest.approx(expected_bps)
    assert rate_bps(two_cells(radio=radio).radio, signal_w, senders=2) == pytest.approx(expected_bps)


def test_a_ue_keeps_its_cell_until_another_is_clearly_stronger():
    coverage, cells = Coverage(two_cells(1)), []
    for x_m in (100, 260, 300, 245, 1000):
        coverage.update(along_x(x_m), np.array([True]))
        cells.append(coverage.cell[0])
    assert cells == [0, 0, 1, 1, -1]


def test_absent_ues_and_dead_cells_give_no_attachment():
    coverage = Coverage(two_cells(3))
    coverage.update(along_x(200, 0, 500), np.array([True, True, False]), down_cells={0})
    assert coverage.cell.tolist() == [1, -1, -1]


def test_a_service_starts_at_the_nearest_cell_even_out_of_range():
    assert starting_cells(two_cells(), along_x(-2000, 2000)).tolist() == [0, 1]


def test_shadowing_is_a_map_with_the_set_deviation_and_reach():
    places = np.random.default_rng(0).uniform(-3000, 3000, (4000, 2))

    def shadows_db(places, seed=1):
        signals = [
            covered(two_cells(4000, seed=seed, radio={"shadowing_db": db}), places).signal_dbm
            for db in (4, 0)
        ]
        return (signals[0] - signals[1]).ravel()

    here = shadows_db(places)
    assert here.std() == pytest.approx(4, rel=0.05)
    assert np.array_equal(here, shadows_db(places))
    assert np.corrcoef(here, shadows_db(places + 3))[0, 1] > 0.95
    assert abs(np.corrcoef(here, shadows_db(places + 150))[0, 1]) < 0.1
    assert abs(np.corrcoef(here, shadows_db(places, seed=2))[0, 1]) < 0.1


def test_jobs_share_a_cpu():
    cpu = SharedCpu(0.5)
    cpu.add(0, "long", 1.0)
    cpu.add(1, "short", 0.25)
    assert (len(cpu), cpu.next_finish_s()) == (2, 2.0)
    assert cpu.advance(9) == [("short", 2.0), ("long", 2.5)]
    assert (len(cpu), cpu.next_finish_s()) == (0, np.inf)


def test_a_job_gets_no_more_than_its_share_of_an_idle_cpu():
    cpu = SharedCpu(1.0)
    cpu.add(5, "job", 1.0, share=0.25)
    assert cpu.next_finish_s() == 9


def times_s(kind, ue=0, seed=1, count=4000):
    scenario = two_cells(seed=seed, workload={"arrivals": kind, "rate_hz": 2})
    return np.array([time_s for time_s, _ in islice(Arrivals(scenario, Traces()).of_ue(ue, 4), count)])


@pytest.mark.parametrize(("kind", "deviation_s"), [("poisson", 0.5), ("periodic", 0), ("per_slot", 0.447)])
def test_arrivals_have_the_set_rate_and_spread(kind, deviation_s):
    gaps_s = np.diff(times_s(kind))
    assert gaps_s.mean() == pytest.approx(0.5, rel=0.05)
    assert gaps_s.std() == pytest.approx(deviation_s, abs=0.03)


def test_the_seed_and_the_ue_fix_the_arrivals():
    first = times_s("poisson", count=5).tolist()
    assert first == times_s("poisson", count=5).tolist()
    assert first != times_s("poisson", ue=1, count=5).tolist()
    assert first != times_s("poisson", seed=2, count=5).tolist()


def test_a_backlog_arrives_at_the_start_and_external_tasks_never_do():
    backlog = times_s("backlog")
    assert 150 < len(backlog) < 250
    assert not backlog.any()
    assert len(times_s("external")) == 0
