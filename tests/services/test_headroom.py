"""The host's two timings are fixed here. benchmarks/headroom.py holds the estimate against real runs."""

from dataclasses import replace

import pytest
from live.harness import TWO_CELLS

from splitbed.errors import InputError
from splitbed.runtimes.preflight import headroom
from splitbed.runtimes.prepare import prepare

DEAR_S, CHEAP_S = 0.02, 0.00005


@pytest.fixture
def estimate(monkeypatch):
    def of(changes, model_s=DEAR_S, slowness=1, cores=2):
        """For a model whose profile says `model_s`, on a host that is `slowness` times slower than that."""
        prepared = prepare(TWO_CELLS, changes)
        part = model_s / prepared.profile.cuts[-1].time_s
        cuts = tuple(
            replace(cut, time_s=cut.time_s * part, encode_s=cut.encode_s * part, decode_s=cut.decode_s * part)
            for cut in prepared.profile.cuts
        )
        monkeypatch.setattr(headroom, "host_model_s", lambda _: model_s * slowness)
        monkeypatch.setattr(headroom, "_slowness", lambda: slowness)
        return headroom.estimate_headroom(
            replace(prepared, profile=replace(prepared.profile, cuts=cuts)), cores
        )

    return of


@pytest.mark.parametrize(
    ("changes", "options", "obstacle"),
    [
        ({"ues.0.count": 200}, {}, "bursts"),
        ({"nodes.0.cpus": 6}, {}, "faster than"),
        ({"nodes.0.cpus": 1}, {"slowness": 3, "cores": 16}, "faster than"),
        ({"workload.arrivals": "backlog", "ues.0.count": 50}, {}, "bursts"),
        ({"ues.0.count": 50, "workload.rate_hz": 100}, {"model_s": CHEAP_S, "cores": 256}, "one process"),
    ],
)
def test_the_suggested_time_scale_is_the_least_that_fits(estimate, changes, options, obstacle):
    def at(time_scale):
        return estimate(changes | {"time_scale": time_scale}, **options)

    crowded = at(1)
    assert obstacle in str(crowded)
    assert f"time_scale={crowded.time_scale}" in str(crowded)
    assert at(crowded.time_scale).fits
    assert not at(crowded.time_scale - 1).fits


def test_a_larger_host_needs_no_slowing(estimate):
    assert estimate({"ues.0.count": 200}, cores=256).fits


def test_a_whole_core_fits_on_a_host_about_as_quick_as_the_profiles(estimate):
    assert estimate({"nodes.0.cpus": 1}, slowness=1.1).fits


def test_tasks_that_the_agent_would_keep_cost_no_hops(estimate):
    changes = {"workload.rate_hz": 200, "ues.0.cpus": 1, "radio.bandwidth_mhz": 1}
    local, greedy, edge = (
        estimate(changes | {"agents.partition": agent}, CHEAP_S).needed_cores
        for agent in ("local", "greedy", "edge")
    )
    assert local == greedy < edge / 2


def test_a_scenario_for_the_twin_needs_no_model(monkeypatch):
    def missing(_):
        raise InputError("the weights cannot be downloaded")

    monkeypatch.setattr(headroom, "host_model_s", missing)
    assert headroom.estimate_headroom(prepare("moci")).needed_cores > 0


def test_a_slower_host_needs_more_cores(estimate):
    assert estimate({}, slowness=3).needed_cores == pytest.approx(3 * estimate({}).needed_cores)


@pytest.mark.parametrize(
    ("tasks_hz", "partition", "measured_cores"),
    [
        (10, "edge", 0.14),
        (100, "edge", 0.41),
        (1000, "edge", 1.5),
        (100, "local", 0.13),
    ],
)
def test_a_cheap_model_is_within_twice_what_runs_took(estimate, tasks_hz, partition, measured_cores):
    changes = {"ues.0.count": 10, "workload.rate_hz": tasks_hz / 10, "agents.partition": partition}
    assert 0.5 < estimate(changes, CHEAP_S).needed_cores / measured_cores < 2
