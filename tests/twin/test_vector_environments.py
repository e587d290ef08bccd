import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from splitbed.control.checks import BadDecision
from splitbed.errors import InputError
from splitbed.twin.rich_views import RichPartitionView

SCATTERED = [{"count": 4, "mobility": {"scatter": {"center_m": (250, 0), "distance_m": (10, 400)}}}]
WANDERING = [{"count": 4, "mobility": {"random_waypoint": {"area_m": [(0, 0), (900, 90)]}, "speed_mps": 150}}]
LOSSY = [
    {"between": (node, "hop"), "delay_ms": 3, "jitter_ms": 2, "loss_percent": 5}
    for node in ("edge-a", "edge-b", "cloud")
]


def vectors(name="Partition", autoreset_mode=AutoresetMode.NEXT_STEP, **options):
    """The native one, and Gymnasium's own around single environments."""
    env_id, mode = f"splitbed.twin.envs:splitbed/{name}-v0", {"autoreset_mode": autoreset_mode}
    native = gymnasium.make_vec(env_id, 3, **mode, **options)
    return native, gymnasium.make_vec(env_id, 3, "sync", vector_kwargs=mode, **options)


def assert_close(ours, theirs):
    """Sums of floats may be taken in another order."""
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = list(ours.values()), [theirs[key] for key in ours]
    if isinstance(ours, tuple | list) or getattr(ours, "dtype", None) is np.dtype(object):
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair)
    elif ours is None:
        assert theirs is None
    else:
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)


def assert_alike(ours, theirs, steps=24):
    """Returns how many episodes ended."""
    ours.action_space.seed(2)
    ends = 0
    for _ in range(steps):
        actions = ours.action_space.sample()
        step = ours.step(actions)
        assert_close(step, theirs.step(actions))
        ended = step[2] | step[3]
        ends += ended.sum()
        if ended.any() and ours.metadata["autoreset_mode"] is AutoresetMode.DISABLED:
            assert_close(*(each.reset(options={"reset_mask": ended}) for each in (ours, theirs)))
    return ends


@pytest.mark.parametrize(
    "changes",
    [
        {"ues": SCATTERED, "migration": "nearest", "links": LOSSY, "cost": {"miss_weight": 1}},
        {"ues": WANDERING, "radio": {"model": "shared", "handover_ms": 80}, "clustering": {"slot_s": 0.3}},
        {"ues": WANDERING, "clustering": {"timer_s": 1}, "cost": {"server_energy_weight": 1}},
        {"ues": SCATTERED, "workload": {"arrivals": "backlog", "backlog_tasks": 5}},
        {"ues": SCATTERED, "workload": {"rate_hz": 300, "give_up_s": 0.7}},
    ],
)
def test_worlds_in_lockstep_give_what_single_environments_give(changes, build, profile):
    ours, theirs = vectors(scenario=build(duration_s=2, **changes), profile=profile)
    assert ours.whole_twins_because is None
    assert_close(ours.reset(seed=4), theirs.reset(seed=4))
    assert assert_alike(ours, theirs) >= 3


@pytest.mark.parametrize("mode", [AutoresetMode.SAME_STEP, AutoresetMode.DISABLED])
def test_the_other_autoreset_modes_are_gymnasiums(mode, build, profile):
    ours, theirs = vectors(autoreset_mode=mode, scenario=build(duration_s=2, ues=SCATTERED), profile=profile)
    assert_close(ours.reset(seed=[9, 3, 5]), theirs.reset(seed=[9, 3, 5]))
    assert assert_alike(ours, theirs) >= 3


def impatience(step):
    return step.reward - step.sums.missed.sum() - step.decision.cut[0] + (step.next_observation is None)


def test_worlds_in_lockstep_take_a_view_and_a_reward(build, profile):
    scenario = build(duration_s=2, ues=WANDERING)
    ours, theirs = vectors(scenario=scenario, profile=profile, view=RichPartitionView, reward=impatience)
    assert ours.whole_twins_because is None
    assert_close(ours.reset(seed=4), theirs.reset(seed=4))
    assert assert_alike(ours, theirs) >= 3


@pytest.mark.parametrize(
    ("name", "changes", "because"),
    [
        ("Partition", {"migration": "nearest"}, "migration agent"),
        ("Partition", {"offload": "cloud"}, "offload agent"),
        ("Partition", {"faults": [{"at_s": 1, "slow": "edge-a", "factor": 3}]}, "faults"),
        ("Offload", {}, "more than partitions"),
        ("Migration", {}, "more than partitions"),
        ("Joint", {}, "more than partitions"),
    ],
)
def test_what_lockstep_cannot_hold_runs_in_whole_twins(name, changes, because, build, profile):
    ours, theirs = vectors(name, scenario=build(duration_s=2, ues=WANDERING, **changes), profile=profile)
    assert because in ours.whole_twins_because
    assert_close(ours.reset(seed=4), theirs.reset(seed=4))
    assert_alike(ours, theirs, steps=10)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_as_the_original_does(duplicate, build, profile):
    ours, theirs = vectors(scenario=build(duration_s=2, ues=WANDERING), profile=profile)
    assert_close(ours.reset(seed=4), theirs.reset(seed=4))
    for steps in (0, 3, 5, 4):
        assert_alike(ours := duplicate(ours), theirs, steps)


def test_a_wrong_action_reaches_no_world(build, profile):
    ours, theirs = vectors(scenario=build(), profile=profile)
    with pytest.raises(RuntimeError, match="call reset"):
        ours.step(ours.action_space.sample())
    assert_close(ours.reset(seed=4), theirs.reset(seed=4))
    with pytest.raises(BadDecision, match="cut must be from 0 to 3"):
        ours.step(np.array([[0] * 6, [0] * 6, [9, 0, 0] * 2]))
    with pytest.raises(ValueError, match="each of 3"):
        ours.step(np.zeros((2, 6), int))
    assert_alike(ours, theirs, steps=2)


def test_a_number_of_environments_is_refused_past_its_limits():
    with pytest.raises(InputError, match="from 1 to 4096"):
        gymnasium.make_vec("splitbed.twin.envs:splitbed/Partition-v0", 0)
