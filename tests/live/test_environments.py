"""An environment whose episodes are live runs."""

import contextlib
import copy

import psutil
import pytest
from live import harness

from splitbed.running import load_run
from splitbed.twin.envs import JointEnv

pytestmark = [pytest.mark.live, pytest.mark.slow]


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_live_episode_obeys_the_learner_pays_the_runs_cost_and_leaves_no_process(tmp_path):
    def children():
        """An earlier test's command may have made this process the heir of dead orphans."""
        found = psutil.Process().children(recursive=True)
        return {process for process in found if is_alive(process)}

    changes = {"duration_s": 3, "agents.timeout_ms": 10_000}
    env, in_twin = (
        JointEnv(harness.CHAIN, overrides=changes, runtime="local", out=tmp_path),
        JointEnv(harness.CHAIN),
    )
    assert (env.observation_space, env.action_space) == (in_twin.observation_space, in_twin.action_space)
    # Both UEs send their input, and the router runs all layers.
    action, before = [0, 0, 0, 0, 1, 0, env.episodes.profile.last, 1, 0, 0], children()
    with env:
        env.reset(seed=3)
        rewards, truncated = [], False
        while not truncated:
            features, reward, _, truncated, info = env.step(action)
            assert features in env.observation_space
            rewards.append(reward)
        assert children() <= before
        env.reset()
        assert children() > before
        assert copy.deepcopy(env).episodes.seen is None
    assert children() <= before

    run = load_run(info["run_folder"])
    assert (run.scenario.seed, set(run.completed.node)) == (3, {"hop"})
    assert -2 * sum(rewards) == pytest.approx(run.summary.cost_per_task * len(run.tasks))
