import chaos
import pandas as pd
import pytest
from virtual.soak import problems_of, soak
from virtual.testbed import VirtualTestbed

from splitbed.control.losses import LossWatch
from splitbed.scenario.model import Scenario
from splitbed.services.service.source import LiveSource


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 8))]
)
def test_migrations_under_overlapping_faults_lose_nothing(seed):
    run = soak(seed, duration_s=20)
    assert problems_of(run) == []
    assert (run.migrations.status == "completed").sum() > 30
    assert (run.events.kind == "fault").sum() >= 5


def test_a_seed_fixes_a_run_of_the_real_units():
    scenario = Scenario.model_validate(chaos.scenario(3, duration_s=8, faults=4))
    first, again, other = (VirtualTestbed(scenario, chaos.PROFILE, seed).run() for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first.tasks, again.tasks)
    assert first.tasks.latency_ms.tolist() != other.tasks.latency_ms.tolist()


def test_a_source_that_freezes_only_after_its_last_round_is_caught(monkeypatch):
    freeze, hand_over = LiveSource.freeze, LiveSource.hand_over

    async def not_yet(source):
        pass

    async def hand_over_then_freeze(source):
        await hand_over(source)
        await source.sleep(0.02)
        await freeze(source)

    monkeypatch.setattr(LiveSource, "freeze", not_yet)
    monkeypatch.setattr(LiveSource, "hand_over", hand_over_then_freeze)
    assert any(
        "lost from its state" in problem or "another place" in problem for problem in problems_of(soak(0, 12))
    )


def test_a_switch_that_skips_the_last_pages_is_caught(monkeypatch):
    freeze = LiveSource.freeze

    async def freeze_and_forget(source):
        await freeze(source)
        for pages in source._dirty.values() if source.order.strategy == "live" else ():
            pages.clear()

    monkeypatch.setattr(LiveSource, "freeze", freeze_and_forget)
    assert any("stale or damaged page" in problem for problem in problems_of(soak(0, 12)))


@pytest.mark.slow
def test_losses_that_are_never_announced_are_caught(monkeypatch):
    monkeypatch.setattr(LossWatch, "survey", lambda *_: None)
    assert any("gave_up" in problem for problem in problems_of(soak(2, 20)))
