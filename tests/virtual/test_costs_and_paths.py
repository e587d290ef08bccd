"""The further weights of the cost, a slowed node and what agents see of the network: twin and live alike."""

import pytest
from virtual.scenarios import edge, link, scenario, two_cells
from virtual.testbed import VirtualTestbed

import splitbed
from splitbed.errors import InputError
from splitbed.profiles import assemble
from splitbed.scenario.load import load_scenario
from splitbed.twin.run import simulate
from splitbed.twin.score import score
from splitbed.world.profile import Cut, Profile

PROFILE = Profile(
    "toy",
    "int8",
    (
        Cut("input", 0, 0.0, 20_000, agreement=0.9),
        Cut("middle", 1, 0.01, 5_000, agreement=0.5),
        Cut("output", 2, 0.03, 0),
    ),
)
RUNTIMES = [simulate, lambda *setting: VirtualTestbed(*setting).run()]
SPLIT = """
import splitbed
class Split(splitbed.OffloadAgent):
    def decide(self, observation):
        return splitbed.OffloadDecision(1)
"""
SPY = """
import splitbed
class Spy(splitbed.PartitionAgent, splitbed.MigrationAgent):
    def decide(self, seen):
        if isinstance(seen, splitbed.PartitionObservation):
            reach = self.context.routes.reach(seen.network, 0)
            self.context.log("chain", reach.chain_length)
            self.context.log("delay_s", reach.delay_s[1])
            self.context.log("copying_mb", seen.network.copying_mb[0])
            return splitbed.PartitionDecision(0)
        assert seen.paths[1] == ("west", "east")
        self.context.log("copy_s", seen.copy_s[1] / seen.state_mb)
        self.context.log("s_per_mb", seen.relay_s_per_byte[1 - seen.cell] * 1e6)
        self.context.log("step_m", seen.recent_positions_m[-1][0] - seen.recent_positions_m[-2][0])
        return splitbed.MigrationDecision(1)
"""


@pytest.mark.parametrize("run", RUNTIMES)
def test_a_task_pays_for_errors_misses_and_the_nodes_energy(run, tmp_path):
    (tmp_path / "split.py").write_text(SPLIT)
    weights = {"error_weight": 1, "miss_weight": 10, "server_energy_weight": 100}
    setting = scenario(
        f"{tmp_path}/split.py",
        duration_s=3,
        workload={"rate_hz": 3, "deadline_ms": 20},
        nodes=[
            edge("west", cpus=0.5, idle_power_w=1, busy_power_w=5),
            {"name": "sky", "role": "cloud", "cpus": 2},
        ],
        links=[link("west", "sky", delay_ms=5)],
        cost={"latency_weight": 0, "energy_weight": 0} | weights,
    )
    energy_j = 4 * 0.01 / 0.5 + 20 * 0.02 / 2
    expected = (1 - 0.9 * 0.5) + 10 + 100 * energy_j
    assert run(setting, PROFILE).summary.cost_per_task == pytest.approx(expected)
    assert score(setting, PROFILE).cost_per_task == pytest.approx(expected)


def test_the_kernels_sums_give_the_records_cost_under_overload_and_migrations():
    weights = {"error_weight": 1, "miss_weight": 2, "server_energy_weight": 0.3}
    keys = {"workload": {"rate_hz": 15, "queue_limit": 5}, "service": {"state_mb": 2}}
    setting = two_cells(cost=weights | {"migration_weight": 7}, **keys)
    run = simulate(setting, PROFILE)
    assert run.summary.tasks.failed and run.summary.migrations.completed
    assert score(setting, PROFILE).cost_per_task == pytest.approx(run.summary.cost_per_task)
    moving = run.summary.cost_per_task - score(two_cells(cost=weights, **keys), PROFILE).cost_per_task
    assert moving * len(run.tasks) == pytest.approx(7 * run.migrations.sent_bytes.sum() / 1e6)


def test_errors_cannot_be_weighed_where_the_profile_does_not_know_them():
    unknown = Profile("toy", "int8", (PROFILE.cuts[0], Cut("middle", 1, 0.01, 5_000), PROFILE.cuts[2]))
    problems = []
    assemble(scenario(cost={"error_weight": 1}), [unknown], None, lambda *problem: problems.append(problem))
    [(key, text)] = problems
    assert key == ("cost", "error_weight") and "no agreement at middle" in text


@pytest.mark.parametrize("run", RUNTIMES)
def test_a_slowed_node_takes_that_much_longer_for_that_long(run):
    keys = {"workload": {"rate_hz": 2, "arrivals": "periodic"}, "ues": [{"position_m": [30, 0]}]}
    tasks = run(
        scenario(duration_s=9, faults=[{"at_s": 3, "slow": "west", "factor": 3, "for_s": 3}], **keys), PROFILE
    ).tasks
    assert tasks.edge_ms.groupby(tasks.submitted_s // 3).median().tolist() == pytest.approx(
        [30, 90, 30], abs=2
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"faults": [{"at_s": 1, "slow": "edge-a"}]}, "slow needs factor"),
        ({"faults": [{"at_s": 1, "slow": "edge-c", "factor": 2}]}, "unknown node"),
        ({"faults": [{"at_s": 1, "slow": "edge-a", "factor": 2}], "pace": False}, "only pacing"),
    ],
)
def test_a_slowdown_that_cannot_be_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        load_scenario("demo", changes)


@pytest.mark.parametrize("run", RUNTIMES)
def test_agents_see_paths_copies_and_where_a_ue_has_been(run, tmp_path):
    (tmp_path / "spy.py").write_text(SPY)
    spy = f"{tmp_path}/spy.py"
    setting = two_cells(
        duration_s=6,
        nodes=[edge("west"), edge("east", 300), {"name": "sky", "role": "cloud"}],
        links=[link("west", "east", rate_mbps=40, delay_ms=4), link("east", "sky", delay_ms=9)],
        ues=[{"mobility": {"waypoints_m": [[90, 20], [700, 20]], "speed_mps": 40}}],
        service={"state_mb": 5},
        agents={"partition": spy, "migration": spy},
    )
    ended = run(setting, PROFILE)
    assert not any(ended.summary.fallbacks.values())
    most = ended.metrics.groupby("name")["max"].max().to_dict()
    expected = {
        "chain": 3,
        "delay_s": 0.004,
        "copying_mb": 5,
        "copy_s": 0.2016,
        "s_per_mb": 0.2,
        "step_m": 40,
    }
    assert most == pytest.approx(expected)


def test_all_names_the_slots_that_are_not_named_beside_it():
    agents = splitbed.load_scenario("highway", {"agents.offload": "cloud", "agents.all": "joint"}).agents
    assert (agents.partition, agents.offload, agents.migration) == ("joint", "cloud", "joint")
    agents = splitbed.load_scenario("highway", {"agents": {"all": "local+fastest+never"}}).agents
    assert (agents.partition, agents.offload, agents.migration) == ("local", "fastest", "never")
