"""When a run of the real units, or of the twin, may call itself valid."""

import chaos
import pytest
from virtual.scenarios import edge, link, scenario, two_cells
from virtual.testbed import VirtualTestbed

from splitbed.control.validity import HostLoad
from splitbed.results.history import check_history
from splitbed.results.records import STAGES
from splitbed.services.transport.messages import AgentChoice
from splitbed.twin.run import simulate

AGENTS = """
import time, splitbed

class Typo(splitbed.PartitionAgent):
    def decide(self, seen):
        return splitbed.PartitionDecision(seen.cels * 0)

class Slow(splitbed.PartitionAgent):
    def decide(self, seen):
        time.sleep(0.03)
        return splitbed.PartitionDecision(0)
"""


@pytest.fixture
def agents(tmp_path):
    (tmp_path / "mine.py").write_text(AGENTS)
    return tmp_path / "mine.py"


def with_agents(**agents):
    return scenario(duration_s=3).model_copy(update={"agents": scenario().agents.model_copy(update=agents)})


@pytest.mark.parametrize("pace", [True, False])
def test_a_host_that_is_slow_only_to_pass_messages_makes_the_run_not_valid(pace):
    def problems(mean_latency_s):
        testbed = VirtualTestbed(scenario(duration_s=3, pace=pace), chaos.PROFILE)
        testbed.machine.mean_latency_s = mean_latency_s
        return testbed.run().totals.invalid_because

    assert problems(1e-4) == []
    assert "could not keep pace" in problems(2e-3)[0]


def test_slow_links_and_queues_are_not_laid_at_the_host_s_door():
    nodes = [edge("west", cpus=0.3), {"name": "hop", "role": "router"}, {"name": "cloud", "role": "cloud"}]
    links = [
        link("west", "hop", rate_mbps=0.2, delay_ms=80),
        link("hop", "cloud", rate_mbps=0.3, delay_ms=50),
    ]
    for offload in ("cloud", "none"):
        slow = scenario(offload, nodes=nodes, links=links, duration_s=4, service={"batch_window_ms": 200})
        testbed = VirtualTestbed(slow, chaos.PROFILE)
        assert testbed.run().completed.latency_ms.median() > 300
        delays = testbed.units["controller"].lifecycle.progress.host_delays
        assert delays.tasks > 50
        assert delays.delay_s / delays.tasks < 0.001


def test_saturated_cores_make_a_run_not_valid():
    load = HostLoad()
    for busy in [0.6] * 5 + [1.0] * 5:
        load.add("worker-a", 0.001, busy)
        load.add("worker-on-another-host", 0.001, 0.1)
    assert load.problems() == []
    load.add("worker-a", 0.001, 0.99)
    assert "saturated for 55%" in load.problems()[0]


def test_an_agent_that_mostly_falls_back_makes_the_run_not_valid(agents):
    broken = with_agents(partition=f"{agents}:Typo")
    for run in (VirtualTestbed(broken, chaos.PROFILE).run(), simulate(broken, chaos.PROFILE)):
        (problem,) = run.totals.invalid_because
        assert "mine.py:Typo" in problem
        assert "no attribute 'cels'" in problem


def test_the_twin_says_that_an_agent_would_be_late(agents):
    (problem,) = simulate(
        with_agents(partition=f"{agents}:Slow", timeout_ms=20), chaos.PROFILE
    ).totals.invalid_because
    assert "would be late" in problem


@pytest.mark.parametrize("victim", ["agent:offload", "controller"])
def test_fallbacks_that_an_injected_fault_causes_leave_the_run_valid(victim):
    faulty = scenario(duration_s=4, faults=[{"at_s": 0.5, "kill": victim, "for_s": 4}])
    for run in (VirtualTestbed(faulty, chaos.PROFILE).run(), simulate(faulty, chaos.PROFILE)):
        assert run.totals.fallbacks["offload"] > run.totals.decisions["offload"] / 2
        assert run.totals.invalid_because == []


def test_each_agent_of_a_slot_has_its_own_stretch_and_counts(agents):
    swaps = [(2, f"{agents}:Typo"), (4, "local")]

    def swap_when_due(controller):
        if swaps and controller.clock.now_s() > swaps[0][0]:
            controller.spawn(controller.agents.swap("partition", AgentChoice(swaps.pop(0)[1])))

    testbed = VirtualTestbed(scenario(duration_s=7), chaos.PROFILE)
    totals = testbed.run(swap_when_due).totals
    first, second, third = (stretch for stretch in totals.stretches if stretch.slot == "partition")
    assert (first.until_s, second.until_s) == (second.from_s, third.from_s) == pytest.approx((2, 4), abs=0.15)
    assert (first.fallbacks, second.fallbacks, third.fallbacks) == (0, 4, 0)
    assert testbed.status.agents["partition"] == third
    assert "mine.py:Typo left 4 of 4" in totals.invalid_because[0]


def test_clocks_that_differ_change_nothing():
    level, skewed = (
        VirtualTestbed(two_cells(duration_s=6), chaos.PROFILE, 0, skew_s).run() for skew_s in (0, 0.2)
    )
    assert (check_history(skewed), skewed.totals.invalid_because) == ([], [])
    assert len(skewed.migrations) == 1
    assert skewed.tasks[list(STAGES)].median().tolist() == pytest.approx(
        level.tasks[list(STAGES)].median().tolist(), abs=0.5
    )
