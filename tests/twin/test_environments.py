import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

from splitbed.control.api import MigrationDecision, MigrationObservation
from splitbed.errors import InputError, RunError
from splitbed.twin import envs
from splitbed.twin.rich_views import RichMigrationView, RichOffloadView, RichPartitionView
from splitbed.twin.run import simulate
from splitbed.twin.views import MigrationView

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
@pytest.mark.parametrize("name", ["Partition", "Offload", "Migration", "Joint"])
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


ALL_WEIGHTS = {"miss_weight": 0.3, "server_energy_weight": 0.2, "migration_weight": 0.1}
STANDING = {"position_m": (30, 0)}


def driver(start_m, end_m=900):
    return {"mobility": {"waypoints_m": [(start_m, 0), (end_m, 0)], "speed_mps": 20}}


def nearest(env):
    return env.unwrapped.episodes.seen.distance_m.argmin()


def test_a_joint_episodes_return_is_the_cost_of_the_same_run(build, profile, drivers):
    settings = {"ues": drivers, "cost": ALL_WEIGHTS, "workload": {"rate_hz": 2, "deadline_ms": 50}}
    run = simulate(build("fixed:middle", "cloud", "nearest", seed=7, **settings), profile)
    env, slots = envs.JointEnv(build(**settings), profile=profile), set()

    def policy(env):
        seen = env.episodes.seen
        slots.add(int(env.episodes.view.encode(seen)[:3].argmax()))
        return [2, 0, 0, 2, 1, 0, 0, 0, 0, nearest(env) if isinstance(seen, MigrationObservation) else 0]

    rewards = play(env, policy, seed=7)[0]
    assert slots == {0, 1, 2}
    assert run.migrations.sent_bytes.sum() > 0
    assert -2 * sum(rewards) == pytest.approx(run.summary.cost_per_task * len(run.tasks))


def test_stable_baselines_accepts_the_joint_spaces(options):
    from stable_baselines3.common.env_checker import check_env

    check_env(envs.JointEnv(**options))


def test_bystanders_leave_a_migrations_reward_as_it_is(build, profile, drivers):
    def rewards(bystanders):
        # They compute by themselves, so that they slow nobody down.
        scenario = build(ues=drivers + bystanders)
        return play(envs.MigrationEnv(scenario, profile=profile), lambda _: 0)[0]

    alone = rewards([])
    assert len(alone) > 3
    assert max(alone) <= 0 > sum(alone)
    assert rewards([{"count": 3, "position_m": (9_000, 0)}]) == pytest.approx(alone)


def test_each_cost_of_a_ue_is_paid_once_from_the_first_decision_about_it(build, profile):
    steps = []
    scenario = build(ues=[driver(200), driver(20), STANDING], cost=ALL_WEIGHTS)
    env = envs.MigrationEnv(scenario, profile=profile, reward=lambda step: steps.append(step) or step.reward)
    rewards = play(env, nearest)[0]
    assert [step.observation.members for step in steps] == [(0,), (1,)]
    first, second = (step.costs for step in steps)
    assert min(*first, *second) > 0
    assert rewards == pytest.approx([-first[0], -second[0] - second[1]])


def test_arrears_wait_until_their_ue_is_asked_about_again(build, profile):
    steps = []
    scenario = build(ues=[driver(240), driver(150), driver(60)], workload={"rate_hz": 10})
    env = envs.MigrationEnv(scenario, profile=profile, reward=lambda step: steps.append(step) or step.reward)
    play(env, lambda _: 0)
    asked = [step.observation.members for step in steps]
    assert set(asked) == {(0,), (1,), (2,)}
    waited = 0
    for at in range(asked.index((2,)), len(steps) - 1):
        (now,), (following,) = asked[at : at + 2]
        since = max(n for n in range(at + 1) if asked[n] == (following,)) + 1
        arrears = sum(step.costs[following] for step in steps[since : at + 1])
        assert steps[at].reward == pytest.approx(-steps[at].costs[now] - arrears)
        waited += arrears > steps[at].costs[following]
    assert waited


def test_the_node_that_decided_on_a_migration_pays_for_it(build, profile):
    steps, returns = [], {"edge_0": 0.0, "edge_1": 0.0}
    env = envs.MigrationAecEnv(
        build(ues=[driver(200), driver(450, -300)]),
        profile=profile,
        reward=lambda step: steps.append(step) or step.reward,
    )
    env.reset(seed=1)
    for name in env.agent_iter():
        _, reward, _, truncated, _ = env.last()
        returns[name] += reward
        env.step(None if truncated else nearest(env))
    assert [step.observation.source for step in steps] == [0, 1]
    first, second = (step.costs for step in steps)
    assert returns == pytest.approx({"edge_0": -first[0] - second[0], "edge_1": -second[1]})


def queues(seen):
    return np.minimum(seen.queued_tasks, 9).astype(np.float32)[:, None]


def time_only(seen):
    return np.array([seen.time_s], np.float32)


def completions(step):
    return step.sums.completed.sum()


@pytest.mark.parametrize("name", envs.__all__)
def test_every_environment_takes_its_features_and_reward_from_the_user(name, options):
    observe, shape = (queues, (2, 1)) if name == "PartitionParallelEnv" else (time_only, (1,))
    space = spaces.Box(0, 99, shape)
    env = getattr(envs, name)(**options, observe=observe, observation_space=space, reward=completions)
    env.reset(seed=1)
    steps = sampled_steps(pickle.loads(pickle.dumps(env)), 1_000)
    features, rewards = zip(*(step[:2] for step in steps), strict=True)
    if name == "PartitionParallelEnv":
        features, rewards = ([each["ue_1"] for each in values] for values in (features, rewards))
        assert env.observation_space("ue_1") == spaces.Box(0, 99, (1,))
    assert {each.shape for each in features} == {(1,)}
    assert all(reward == round(reward) >= 0 for reward in rewards)
    assert sum(rewards) > 0


class StayOrFollow(MigrationView):
    """Counts the questions of an episode."""

    def __init__(self, scenario, profile):
        self.observation_space, self.action_space = spaces.Discrete(99), spaces.Discrete(2)

    def reset(self):
        self.asked = 0

    def encode(self, seen):
        self.asked += 1
        return self.asked

    def decode(self, action, seen):
        return MigrationDecision(seen.cell if action else None)


def test_a_view_may_have_its_own_actions_and_a_memory(build, profile, drivers):
    env = envs.MigrationEnv(build(ues=drivers), profile=profile, view=StayOrFollow)
    assert len(play(env, lambda _: 1)[0]) < len(play(env, lambda _: 0)[0])
    assert env.reset(seed=1)[0] == 1
    assert env.step(0)[0] == 2
    assert copy.deepcopy(env).step(0)[0] == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observe": queues}, "together with"),
        ({"observation_space": spaces.Box(0, 1)}, "together with"),
        ({"view": "rich"}, "view must be a class"),
        ({"view": lambda scenario, profile: 3}, "lacks observation_space, action_space"),
        ({"reward": 1.0}, "reward must be a function"),
        ({"reward": lambda step: np.nan}, "one finite number"),
        ({"reward": lambda step: step.costs}, "one finite number"),
        ({"reward": lambda step: None}, "one finite number"),
        ({"runtime": "cloud"}, "runtime must be one of"),
        ({"runtime": "local"}, "describe the twin"),
        ({"out": "runs"}, "writes no files"),
    ],
)
def test_wrong_arguments_are_refused(arguments, message, options):
    with pytest.raises(InputError, match=message):
        play(envs.PartitionEnv(**options, **arguments), lambda _: [0] * 6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "view"),
    [("Partition", RichPartitionView), ("Offload", RichOffloadView), ("Migration", RichMigrationView)],
)
def test_the_rich_views_pass_the_checker(name, view, options):
    check_env(gymnasium.make(f"splitbed/{name}-v0", view=view, **options).unwrapped)


def amounts(features):
    return features / (1 - features)


def test_the_rich_views_show_the_paths_and_the_copy_time(build, profile, drivers):
    scenario = build(ues=drivers, service={"ue_state_mb": 5})
    row = envs.PartitionEnv(scenario, profile=profile, view=RichPartitionView).reset(seed=1)[0][0]
    cpus = scenario.ues[0].cpus
    # 100 kB cross 100 and 50 Mbit/s, 22 ms pass each way, and the cloud has 2 CPUs.
    assert amounts(row[14:]) == pytest.approx(
        [1, (0.008 + 0.016 + 0.044) / (0.04 / cpus), cpus / 2], rel=1e-4
    )

    env = envs.MigrationEnv(scenario, profile=profile, view=RichMigrationView)
    cells = amounts(env.reset(seed=1)[0][7:]).reshape(2, 14)
    copy_s = env.episodes.seen.state_mb * 8 / 100 + 2 * 0.004
    assert cells[:, 11:13] == pytest.approx(np.array([[0, 0], [copy_s / 5, 2]]), rel=1e-4)


def test_the_rich_offload_view_reaches_a_node_beside_the_chain(build, profile):
    env = envs.OffloadEnv(build(), profile=profile, view=RichOffloadView)
    env.reset(seed=1)
    seen = env.episodes.seen
    assert "edge-b" not in seen.chain
    assert env.episodes.view.decode([3, 1, 0], seen).node == "edge-b"
    at_the_edge, beside = (sum(play(env, lambda _, node=node: [3, node, 0])[0]) for node in (0, 1))
    assert beside < at_the_edge
