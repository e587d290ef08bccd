import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

from splitbed.errors import InputError, RunError
from splitbed.twin import envs
from splitbed.twin.run import simulate

pytestmark = pytest.mark.filterwarnings("ignore:.*render")


@pytest.fixture
def options(build, profile):
    ues = [{"count": 2, "mobility": {"waypoints_m": [(220, 0), (380, 0)], "speed_mps": 60}}]
    return {"scenario": build(ues=ues, duration_s=4, clustering={"slot_s": 0.2}), "profile": profile}


def play(env, policy, seed=1):
    env.reset(seed=seed)
    rewards, ended = [], False
    while not ended:
        _, reward, terminated, truncated, info = env.step(policy(env))
        rewards.append(reward)
        ended = terminated or truncated
    return rewards, terminated, info


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["Partition", "Offload", "Migration"])
def test_gymnasium_checker_passes(name, options):
    check_env(gymnasium.make(f"splitbed/{name}-v0", **options).unwrapped)


def test_pettingzoo_parallel_checkers_pass(options):
    parallel_api_test(envs.PartitionParallelEnv(**options), num_cycles=50)
    parallel_seed_test(lambda: envs.PartitionParallelEnv(**options), num_cycles=20)


@pytest.mark.parametrize("env_class", [envs.OffloadAecEnv, envs.MigrationAecEnv])
def test_pettingzoo_turn_checkers_pass(env_class, options):
    api_test(env_class(**options), num_cycles=50)
    seed_test(lambda: env_class(**options), num_cycles=20)


@pytest.mark.parametrize(
    ("env_class", "policy", "agents"),
    [
        (envs.PartitionEnv, lambda _: [2, 0, 0, 2, 1, 0], {"partition": "fixed:middle"}),
        (envs.OffloadEnv, lambda _: [0, 0], {"offload": "cloud"}),
        (envs.MigrationEnv, lambda env: env.episodes.seen.distance_m.argmin(), {"migration": "nearest"}),
    ],
)
def test_an_episodes_return_is_the_cost_of_the_same_run(env_class, policy, agents, build, profile, drivers):
    tasks = simulate(build(ues=drivers, seed=7, **agents), profile).tasks
    rewards, _, info = play(env_class(build(ues=drivers), profile=profile), policy, seed=7)
    assert -sum(rewards) == pytest.approx(
        (0.5 * tasks.latency_ms.sum() / 1e3 + 0.5 * tasks.energy_j.sum()) / 2
    )
    assert info["latency_p50_ms"] == pytest.approx(tasks.latency_ms.median())


@pytest.mark.parametrize(
    ("workload", "reason"), [({"queue_limit": 5}, "overload"), ({"give_up_s": 0.7}, "gave_up")]
)
def test_a_failed_task_is_charged_the_give_up_time_once(workload, reason, build, profile):
    workload = {"rate_hz": 40, "give_up_s": 3} | workload
    scenario = build(workload=workload, duration_s=4, cost={"latency_weight": 0.8, "energy_weight": 0.1})
    run = simulate(scenario, profile)
    assert run.summary.failure_reasons[reason] > 20
    seconds = run.completed.latency_ms.sum() / 1e3 + run.summary.tasks.failed * workload["give_up_s"]
    cost = 0.8 * seconds + 0.1 * run.tasks.energy_j.sum()
    rewards, _, _ = play(envs.PartitionEnv(scenario, profile=profile), lambda _: [0, 0, 0, 0, 1, 0])
    assert -sum(rewards) == pytest.approx(cost / 2)
    assert run.summary.cost_per_task == pytest.approx(cost / len(run.tasks))


def sampled_steps(env, most):
    """What random actions bring until the episode ends, whichever library the environment is for."""
    steps = []
    while env.unwrapped.episodes.seen is not None and len(steps) < most:
        if isinstance(env, gymnasium.Env):
            steps.append(env.step(env.action_space.sample()))
        elif isinstance(env, envs.PartitionParallelEnv):
            steps.append(env.step({name: env.action_space(name).sample() for name in env.agents}))
        else:
            env.step(env.action_space(env.agent_selection).sample())
            steps.append(copy.deepcopy(env.last()))
    return steps


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("steps_before", [0, 1])
@pytest.mark.parametrize("name", envs.__all__)
def test_a_copy_goes_on_as_the_original_does(name, steps_before, duplicate, build, profile):
    ues = [{"count": 2, "mobility": {"waypoints_m": [(220, 0), (380, 0), (120, 0)], "speed_mps": 90}}]
    scenario = build("random", ues=ues, duration_s=5, workload={"rate_hz": 4}, clustering={"slot_s": 0.2})
    env = getattr(envs, name)(scenario, profile=profile, render_mode=None)
    for space in [env.action_space] if isinstance(env, gymnasium.Env) else env.action_spaces.values():
        space.seed(3)
    env.reset(seed=5)
    sampled_steps(env, steps_before)
    twin = duplicate(env)
    expected = sampled_steps(env, 1_000)
    assert expected
    np.testing.assert_equal(sampled_steps(twin, 1_000), expected)
    np.testing.assert_equal(twin.reset(), env.reset())


def test_a_copy_that_would_stray_says_so(build, profile, tmp_path):
    (tmp_path / "restless.py").write_text(
        "import os\nfrom splitbed import PartitionAgent, PartitionDecision\n"
        "class Restless(PartitionAgent):\n"
        "    def decide(self, observation):\n"
        "        return PartitionDecision(2 * os.path.exists(__file__ + '.mood'))\n"
    )
    env = envs.OffloadEnv(build(f"{tmp_path}/restless.py"), profile=profile)
    env.reset(seed=1)
    (tmp_path / "restless.py.mood").touch()
    with pytest.raises(RunError, match="decides differently under one seed"):
        copy.deepcopy(env).step([0, 0])


def test_dropping_tasks_does_not_pay(build, profile):
    def episode_return(queue_limit):
        scenario = build(workload={"rate_hz": 2, "queue_limit": queue_limit})
        return sum(play(envs.PartitionEnv(scenario, profile=profile), lambda _: [3, 0, 0] * 2)[0])

    assert episode_return(queue_limit=1) < episode_return(queue_limit=256)


def test_a_backlog_episode_terminates_when_the_queues_are_empty():
    env = envs.PartitionEnv("moci-evaluation")
    rewards, terminated, _ = play(env, lambda _: [5, 0, 0] * 5)
    assert (len(rewards), terminated) == (20, True)
    with pytest.raises(RuntimeError, match="reset"):
        env.step(np.zeros(15, int))


def test_a_scenario_may_be_a_dict_with_overrides(profile):
    scenario = {"nodes": [{"name": "edge", "role": "edge"}], "ues": [{"position_m": [30, 0]}]}
    env = envs.PartitionParallelEnv(scenario, overrides={"ues.0.count": 3}, profile=profile)
    assert list(env.reset()[0]) == ["ue_0", "ue_1", "ue_2"]


def test_a_scenario_with_nothing_to_decide_is_refused(build, profile):
    with pytest.raises(InputError, match="no cluster triggers"):
        envs.MigrationEnv(build(duration_s=1), profile=profile).reset()
