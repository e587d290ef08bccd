"""What agents are told and may keep, with the real units in virtual time and in the twin."""

import chaos
import numpy as np
import pytest
from virtual import learners
from virtual.scenarios import driving, two_cells
from virtual.testbed import VirtualTestbed

from splitbed.control.plain import observation_from
from splitbed.errors import InputError
from splitbed.results.credit import costs
from splitbed.results.loading import load_run
from splitbed.runtimes.driver.troubles import agent_troubles
from splitbed.scenario.model import SLOTS
from splitbed.services.status import QuestionRequest
from splitbed.services.transport.messages import AgentChoice
from splitbed.twin import accounts
from splitbed.twin.run import run_twin, simulate

RUNTIMES = pytest.mark.parametrize("runtime", [pytest.param("live", marks=pytest.mark.slow), "twin"])


def spec(name):
    return f"{learners.__file__}:{name}"


def joint(name="Tally", **keys):
    base = {"agents": dict.fromkeys(SLOTS, spec(name)), "duration_s": 6, "ues": [driving(3, 110, 700, 40)]}
    return two_cells(**base | keys)


@pytest.fixture
def play(runtime, tmp_path):
    """Gives the run, and the files of its agents."""

    def live(scenario):
        testbed = VirtualTestbed(scenario, chaos.PROFILE)
        return testbed.run(), testbed.agent_files()

    def twin(scenario):
        run = load_run(run_twin(scenario, chaos.PROFILE, tmp_path / "run", report=False))
        folders = (run.path / "agents").glob("*")
        return run, {each.name: {file.name: file.read_bytes() for file in each.iterdir()} for each in folders}

    return live if runtime == "live" else twin


def total(run, name):
    figures = run.summary.agent_metrics[name]
    return figures.count * figures.mean


def learning(run, count):
    return sum(getattr(each.learning, count) for each in run.summary.stretches if each.learning)


@pytest.mark.parametrize("runtime", ["live", "twin"])
def test_outcomes_add_up_to_the_runs_cost_and_load_again_as_they_were(play):
    weights = {"migration_weight": 0.5, "miss_weight": 1, "server_energy_weight": 0.1}
    crowded = {"rate_hz": 40, "queue_limit": 3, "deadline_ms": 100, "give_up_s": 1}
    run, files = play(joint(cost=weights, workload=crowded))
    assert set(run.tasks.status) == {"completed", "failed"}
    assert total(run, "all.partition.tasks") == pytest.approx(len(run.tasks))
    assert total(run, "all.partition.cost") == pytest.approx(costs(run).sum())
    [asked] = run.transitions("migration")
    started_s = run.tasks.submitted_s + run.tasks.ue_queue_ms / 1e3
    later = (started_s > asked.observation.time_s) & run.tasks.ue.isin(asked.observation.members)
    assert len(asked.tasks.ue) == pytest.approx(later.sum(), abs=3)
    assert asked.cost - asked.tasks.cost.sum() == pytest.approx(0.5 * run.migrations.sent_bytes.sum() / 1e6)
    assert run.migrations.sent_bytes.sum() > 0
    for slot in SLOTS:
        rows, loaded = run.decisions[run.decisions.slot == slot], run.transitions(slot)
        assert len(rows) == run.totals.decisions[slot]
        assert total(run, f"all.{slot}.cost") == pytest.approx(rows.cost.sum())
        assert total(run, f"all.{slot}.last") == pytest.approx(1)
        assert len(ids := " ".join(rows.task_ids).split()) == len(set(ids)) == rows.tasks.sum()
        assert [each.next_observation for each in loaded[:-1]] == [each.observation for each in loaded[1:]]
        if slot != "migration":
            assert [each.cost for each in loaded] == pytest.approx([each.tasks.cost.sum() for each in loaded])
    assert set(run.completed.task_id) <= set(
        " ".join(run.decisions.query("slot == 'offload'").task_ids).split()
    )
    assert run.summary.agent_metrics["all.slots"].last == 3
    assert files == {"all": {"lives.txt": b"x"} | {f"{slot}.txt": b"True" for slot in SLOTS}}
    assert agent_troubles(run.summary.stretches) == []


@RUNTIMES
def test_a_task_that_is_sent_again_counts_for_its_last_decision_only(play):
    run, _ = play(joint(workload={"rate_hz": 20}, faults=[{"at_s": 1, "kill": "worker:west", "for_s": 1}]))
    offloads = run.decisions[run.decisions.slot == "offload"]
    assert "-" in " ".join(offloads.task_ids).split()
    assert offloads.tasks.sum() == len(run.tasks)
    assert total(run, "all.offload.cost") == pytest.approx(costs(run).sum())


@RUNTIMES
def test_a_kill_of_one_slot_hits_all_that_share_it_and_leaves_only_the_folder(play):
    run, files = play(joint(duration_s=11, faults=[{"at_s": 6, "kill": "agent:migration", "for_s": 2}]))
    assert run.totals.fallbacks["partition"] == pytest.approx(4, abs=1)
    assert run.totals.fallbacks["offload"] > 10
    assert (run.summary.valid, run.summary.tasks.failed) == (True, 0)
    assert files["all"]["lives.txt"] == b"xx"
    assert run.summary.agent_metrics["all.slots"].max == 3
    assert run.summary.agent_metrics["all.slots"].last == 2
    assert learning(run, "raised") == 0
    assert run.decisions.query("slot == 'partition'").cost.sum() == pytest.approx(costs(run).sum())


@RUNTIMES
@pytest.mark.parametrize("fault", [None, "agent:offload"])
def test_the_safe_defaults_decisions_are_saved_but_not_learned_from(play, fault):
    run, _ = play(joint("Flaky", faults=[{"at_s": 1.2, "pause": fault, "for_s": 3}] if fault else []))
    own = run.decisions[run.decisions.fallback == ""]
    assert {"raised", *["late", "absent"] * bool(fault)} == set(run.decisions.fallback) - {""}
    assert learning(run, "learned") == len(own)
    for slot in ("partition", "offload"):
        assert total(run, f"all.{slot}.cost") == pytest.approx(own[own.slot == slot].cost.sum())


@pytest.mark.slow
@pytest.mark.parametrize("action", ["kill", "pause"])
@pytest.mark.parametrize("victim", ["controller", "redis"])
def test_no_outcome_is_learned_with_tasks_missing_when_news_is_held_up(victim, action):
    faults = [{"at_s": 2.2, action: victim, "for_s": 2}]
    run = VirtualTestbed(joint(duration_s=8, faults=faults), chaos.PROFILE).run()
    frames = run.decisions[run.decisions.slot == "partition"]
    assert len(ids := " ".join(frames.task_ids).split()) == len(set(ids))
    assert set(run.tasks[run.tasks.submitted_s > 6].task_id) <= set(ids)
    if victim == "redis" or action == "pause":
        assert frames.cost.sum() == pytest.approx(costs(run).sum())
    assert run.summary.agent_metrics["all.offload.tasks"].min == 1


@RUNTIMES
def test_a_learn_that_raises_is_reported_and_costs_no_task(play):
    run, _ = play(joint("Raises", duration_s=3))
    assert (run.summary.valid, run.summary.tasks.failed, sum(run.totals.fallbacks.values())) == (True, 0, 0)
    assert learning(run, "raised") == len(run.decisions)
    assert "ValueError: no gradient" in agent_troubles(run.summary.stretches)[0]
    assert "learners.py, line" in run.events[run.events.kind == "learn"].detail.iloc[0]


@RUNTIMES
def test_weights_that_turn_nan_are_rolled_back(play):
    run, _ = play(joint("Diverges", duration_s=3))
    updates = len(run.decisions)
    assert (learning(run, "rolled_back"), sum(run.totals.fallbacks.values())) == (updates // 3, 0)
    assert run.summary.agent_metrics["all.steps"].last == (updates - 1) - (updates - 1) // 3
    assert "rolled back" in agent_troubles(run.summary.stretches)[0]


@RUNTIMES
def test_bad_metrics_and_files_are_dropped_and_reported_once(play):
    run, files = play(joint("Untidy", duration_s=3))
    assert set(run.summary.agent_metrics) == {"all.fine", "all.slots"}
    assert set(files["all"]) == {"lives.txt"}
    told = sorted(run.events[run.events.kind == "agent"].detail)
    assert [text.split("'")[1] for text in told] == ["loss", "two words", "link"]
    assert len(agent_troubles(run.summary.stretches)) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learn_s", "duration_s", "calls", "trouble"),
    [(1, 6, 9, "too slow"), (1e6, 4, 1, "not returned"), (1e6, 63, 2, "not returned")],
)
def test_a_slow_learn_loses_outcomes_and_delays_nothing_and_a_hung_one_is_stopped(
    learn_s, duration_s, calls, trouble
):
    slow = joint(f"Slow:{learn_s:g}", duration_s=duration_s, workload={"rate_hz": 6 / duration_s})
    run = VirtualTestbed(slow, chaos.PROFILE).run()
    assert (run.summary.valid, run.summary.tasks.failed, sum(run.totals.fallbacks.values())) == (True, 0, 0)
    assert max(run.totals.decision_ms_p99.values()) < 50
    assert learning(run, "dropped") + learning(run, "learned") == len(run.decisions)
    assert run.summary.agent_metrics["all.calls"].count == pytest.approx(calls, rel=0.2)
    assert trouble in " ".join(agent_troubles(run.summary.stretches))


def test_the_twin_waits_for_a_slow_learn_and_says_that_it_would_lag(monkeypatch):
    class Slow(learners.Tally):
        def learn(self, outcome):
            spent_s.append(1.0)

    spent_s = []
    monkeypatch.setattr(accounts, "time", type("Clock", (), {"perf_counter": lambda: sum(spent_s)}))
    run = simulate(joint(duration_s=3), chaos.PROFILE, agents=dict.fromkeys(SLOTS, Slow))
    assert learning(run, "learned") == len(spent_s) == sum(run.totals.decisions.values())
    assert 0 < learning(run, "would_drop") < len(spent_s) - 10
    assert "would be dropped live" in " ".join(agent_troubles(run.summary.stretches))


@pytest.mark.slow
def test_a_swap_makes_one_object_for_its_slots_and_the_others_keep_theirs():
    swaps = [
        (1, "all", spec("Tally")),
        (3, "partition", "edge"),
        (11, ["offload", "migration"], spec("Tally")),
    ]

    def swap_when_due(controller):
        if swaps and controller.clock.now_s() > swaps[0][0]:
            _, slots, name = swaps.pop(0)
            controller.spawn(controller.agents.swap(slots, AgentChoice(name)))

    faults = [{"at_s": at_s, "kill": "agent:offload", "for_s": 1} for at_s in (7, 17)]
    testbed = VirtualTestbed(two_cells(duration_s=20, faults=faults, workload={"rate_hz": 2}), chaos.PROFILE)
    run = testbed.run(swap_when_due)
    assert [tuple(each.shared) for each in run.totals.stretches if each.slot == "offload"] == [
        (),
        SLOTS,
        SLOTS[1:],
    ]
    assert {name: files["lives.txt"] for name, files in testbed.agent_files().items()} == {
        "all": b"xx",
        "offload": b"xx",
    }
    # The first kill hits the service that still runs the shared object, and so the partition agent too.
    failed_s = run.decisions[run.decisions.fallback != ""].groupby("slot").time_s.max()
    assert failed_s["partition"] < 10 < 17 < failed_s["offload"]
    times_s = run.metrics.groupby(["slot", "name"]).time_s
    assert times_s.max()["all", "partition.cost"] <= 3
    assert 10 <= times_s.max()["all", "offload.cost"] <= 11 <= times_s.min()["offload", "offload.cost"] <= 13
    assert run.summary.valid


def test_an_external_program_answers_and_hears_the_costs_and_the_end():
    offers = []

    async def answer_questions(controller):
        request = QuestionRequest(wait_s=1)
        while not offers or offers[-1].ask:
            offer = await controller.agents.external.exchange(request, lambda: controller.lifecycle.progress)
            request = QuestionRequest(wait_s=1)
            offers.extend([offer] if offer else [])
            if (
                offer
                and (ask := offer.ask)
                and not 2 <= (seen := observation_from(ask.slot, ask.fields)).time_s < 3
            ):
                fields = {"cut": [0, 0, 0]} if ask.slot == "partition" else {"target": seen.cell}
                request.answer = ask.question, fields

    class Testbed(VirtualTestbed):
        called_s = None

        def desired(self, last_fault):
            if self.called_s is None and self.machine.now_s > 10:
                controller = self.units["controller"]
                assert controller.run_state.phase == "starting"
                self.called_s = self.machine.now_s
                self.processes["controller"].call_soon(lambda: controller.spawn(answer_questions(controller)))
            return super().desired(last_fault)

    agents = {"partition": "external", "offload": "none", "migration": "external"}
    outside = two_cells(agents=agents, duration_s=6, cost={"migration_weight": 1})
    run = Testbed(outside, chaos.PROFILE).run()
    assert run.totals.fallbacks == {"partition": 2, "offload": 0, "migration": 0}
    assert len(offers) - 1 == run.totals.decisions["partition"] + run.totals.decisions["migration"]
    assert set(run.tasks.cut) == {"input"}
    assert (run.summary.migrations.completed, offers[-1].completed) == (1, len(run.tasks))
    assert np.sum(offers[-1].ue_costs) == pytest.approx(run.summary.cost_per_task * len(run.tasks))
    with pytest.raises(InputError, match="`external` stands for"):
        simulate(outside, chaos.PROFILE)
