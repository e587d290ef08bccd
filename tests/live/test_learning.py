"""An agent that learns, and a program in an agent's place, among real processes."""

import pytest
from live import harness
from virtual import learners

from splitbed import OffloadDecision, OffloadObservation
from splitbed.errors import InputError
from splitbed.results.credit import costs
from splitbed.runtimes.driver.launch import run_scenario
from splitbed.runtimes.prepare import prepare

pytestmark = [pytest.mark.live, pytest.mark.slow]


def test_a_program_answers_for_a_slot_until_a_learner_takes_all_three(tmp_path):
    changes = {"agents.offload": "external", "agents.timeout_ms": 10_000}
    with pytest.raises(InputError, match=r"agents\.offload: `external` stands for"):
        run_scenario(prepare(harness.CHAIN, changes), "local", tmp_path / "refused")
    with harness.start(tmp_path, harness.CHAIN, changes) as testbed:
        assert testbed.status().phase == "starting"
        question = answer = None
        while question is None or not question.ue_costs.all():
            question, answer = testbed.client.question(answer), None
            if question:
                assert isinstance(question.observation, OffloadObservation)
                answer = question.id, OffloadDecision(question.observation.first_cut)
        testbed.client.question(answer, wait_s=0)
        testbed.swap("all", f"{learners.__file__}:Tally")
        testbed.wait_until(
            lambda status: (learning := status.agents["offload"].learning) and learning.learned
        )
        run = testbed.finish(interrupt=True)
    assert {"cloud", "edge"} <= set(run.completed.node)
    assert run.decisions.query("slot == 'partition'").cost.sum() == pytest.approx(costs(run).sum())
    assert run.transitions("offload")[0].decision.second_cut == 0
    assert run.summary.agent_metrics["all.slots"].max == 2
    assert (run.path / "agents/all/partition.txt").read_text() == "True"
