"""Programs from the manual of 0.1.0, which imported inner modules. Those stay where they were."""

import pkgutil

import pytest


def test_the_twin_from_its_own_modules():
    from splitbed.dnn.workload import profile_for
    from splitbed.scenario.load import load_scenario
    from splitbed.twin.run import simulate, summarise_twin

    scenario = load_scenario("ccsms", {"duration_s": 5, "agents.migration": "nearest"})
    run = simulate(scenario, profile_for(scenario.workload))
    summary = summarise_twin(scenario, profile_for(scenario.workload))
    assert run.completed.latency_ms.median() == pytest.approx(summary.latency_ms.p50)


def test_an_environment_by_its_id():
    import gymnasium

    import splitbed.twin.envs  # noqa: F401

    env = gymnasium.make("splitbed/Partition-v0", scenario="moci", overrides={"ues.0.count": 3})
    env.reset(seed=1)
    features, *_ = env.step(env.action_space.sample())
    assert len(features) == 3


@pytest.mark.slow
@pytest.mark.live
def test_a_testbed_from_its_own_modules(tmp_path, monkeypatch):
    from splitbed.runtimes.background import running_testbed
    from splitbed.runtimes.prepare import prepare
    from splitbed.services.status import MoveRequest

    monkeypatch.chdir(tmp_path)
    with running_testbed(prepare("demo", {"agents.migration": "never"})) as testbed:
        testbed.wait_until(lambda status: status.completed >= 10)
        testbed.client.move(MoveRequest(source="edge-a", target="edge-b"))
        run = testbed.finish()
    assert run.migrations.interruption_ms.iloc[0] > 0


@pytest.mark.parametrize(
    "name",
    [
        "agents.checkpoint:Checkpoint",
        "agents.checkpoint:load_checkpoint",
        "agents.checkpoint:save_checkpoint",
        "agents.network:Mlp",
        "control.clusters:ClusterProtocol",
        "twin.envs:MigrationEnv",
        "twin.envs:PartitionParallelEnv",
        "twin.overheads:Overheads",
        "twin.views:MigrationView",
        "twin.views:PartitionView",
    ],
)
def test_a_name_is_still_defined_there(name):
    assert pkgutil.resolve_name(f"splitbed.{name}").__module__.startswith(
        f"splitbed.{name.partition(':')[0]}"
    )
