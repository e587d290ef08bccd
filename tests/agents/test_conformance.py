from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from splitbed.agents.conformance import check_agent
from splitbed.agents.loading import make_agent
from splitbed.agents.registry import BUILT_IN
from splitbed.agents.samples import Samples
from splitbed.scenario.load import dump_scenario
from splitbed.scenario.model import SLOTS, Agents

AGENT = """
import random, time
from splitbed import PartitionAgent, PartitionDecision
class Mine(PartitionAgent):
    def decide(self, observation):
        {}
        return PartitionDecision(0)
"""


@pytest.fixture
def scenario_file(scenario, profile, tmp_path):
    (tmp_path / "profile.json").write_text(replace(profile, model=scenario.workload.model).to_json())
    workload = scenario.workload.model_copy(update={"profile": tmp_path / "profile.json"})
    (tmp_path / "toy.yaml").write_text(dump_scenario(scenario.model_copy(update={"workload": workload})))
    return tmp_path / "toy.yaml"


@pytest.mark.parametrize(
    "name", [name for name in BUILT_IN if not BUILT_IN[name].argument or name in ("fixed", "poadq", "moci")]
)
def test_every_built_in_agent_passes(name, scenario, profile):
    spec = "fixed:stem@0.5" if name == "fixed" else name
    report = check_agent(spec, scenario.model_copy(update={"agents": Agents(timeout_ms=10_000)}), profile)
    assert (report.slot, report.problems) == (BUILT_IN[name].slot, [])


@pytest.mark.parametrize(
    ("name", "slot"), [(name, slot) for name in BUILT_IN if name != "fixed" for slot in BUILT_IN[name].slots]
)
def test_no_built_in_agent_goes_by_the_other_agents_names(name, slot, scenario, profile):
    busy = scenario.model_copy(update={"workload": scenario.workload.model_copy(update={"rate_hz": 5})})

    def decisions(**names):
        named = busy.model_copy(update={"agents": Agents(**names)})
        agent, samples = make_agent(slot, name, named, profile), Samples(named, profile)
        return [vars(agent.decide(samples.draw(slot))) for _ in range(40)]

    np.testing.assert_equal(
        decisions(partition="edge", offload="none", migration="never"),
        decisions(partition="fixed:input", offload="None", migration="Never"),
    )


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("return PartitionDecision(99)", "cut must be from 0 to 3"),
        ("assert (observation.cell >= 0).all()", "raised AssertionError"),
        ("observation.gain[:] = 0", "changed its observation"),
        ("return PartitionDecision(random.randrange(4))", "draw from self.context.rng"),
        ("time.sleep(0.2)", "raise agents.timeout_ms"),
        ("time.sleep(1.5)", "no answer within 1 s"),
    ],
)
def test_each_fault_is_found(line, problem, tmp_path, scenario, profile):
    (tmp_path / "mine.py").write_text(AGENT.format(line))
    hurried = scenario.model_copy(update={"agents": Agents(timeout_ms=5 if "timeout_ms" in problem else 500)})
    assert problem in check_agent(f"{tmp_path}/mine.py", hurried, profile, hang_s=1).problems[0]


@pytest.mark.parametrize("slot", SLOTS)
def test_a_new_agent_is_short_and_passes(slot, splitbed, scenario_file):
    assert splitbed("agent", "new", "mine.py", "--slot", slot)[0] == 0
    assert len(Path("mine.py").read_text().splitlines()) <= 15
    code, output = splitbed("agent", "check", "mine.py:MyAgent", "--scenario", scenario_file)
    assert code == 0
    assert f"200 valid {slot} decisions" in output


def test_new_never_overwrites_and_check_fails_a_bad_agent(splitbed, scenario_file):
    Path("mine.py").write_text(AGENT.format("return 3"))
    assert splitbed("agent", "new", "mine.py")[0] == 2
    code, output = splitbed("agent", "check", "partition=mine.py:Mine", "--scenario", scenario_file)
    assert code == 1
    assert "must return PartitionDecision, not 3" in output


def test_state_in_a_module_beside_the_agent_is_not_taken_for_chance(tmp_path, scenario, profile):
    (tmp_path / "turns.py").write_text("import itertools\nCUTS = itertools.cycle(range(3))")
    (tmp_path / "mine.py").write_text(
        AGENT.format("import turns; return PartitionDecision(next(turns.CUTS))")
    )
    patient = scenario.model_copy(update={"agents": Agents(timeout_ms=10_000)})
    assert check_agent(f"{tmp_path}/mine.py", patient, profile).problems == []


def test_list_names_every_agent(splitbed):
    output = splitbed("agent", "list")[1]
    assert [name for name in BUILT_IN if f" {name}" not in output] == []
    assert "poadq[:CHECKPOINT]" in output


def test_the_new_agent_for_all_slots_learns_and_passes(splitbed, scenario_file):
    assert splitbed("agent", "new", "mine.py", "--slot", "all")[0] == 0
    code, output = splitbed("agent", "check", "all=mine.py:MyAgent", "--scenario", scenario_file)
    assert code == 0
    assert "600 valid partition, offload, migration decisions" in output
    assert "learned from 600 outcomes" in output


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("outcome.next_observation.time_s", "with no next observation"),
        ("1 / len(outcome.tasks.ue)", "ZeroDivisionError"),
        ("self.weights += outcome.tasks.latency_s.sum()", "not finite"),
        ("self.context.log('loss', [1, 2])", "one finite number"),
    ],
)
def test_a_learner_meets_the_awkward_outcomes_of_a_run(line, problem, tmp_path, scenario, profile):
    (tmp_path / "mine.py").write_text(
        "import splitbed\nclass Mine(splitbed.MigrationAgent):\n    weights = 0.0\n"
        "    def decide(self, observation): return splitbed.MigrationDecision()\n"
        f"    def learn(self, outcome): {line}\n"
    )
    [found] = check_agent(f"{tmp_path}/mine.py", scenario, profile).problems
    assert problem in found
