"""The parts of learning that need no run: accounts, weights, files, metrics and plain observations."""

import math
import pickle
from dataclasses import replace
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from splitbed.agents.samples import Samples
from splitbed.agents.weights import WeightsGuard
from splitbed.control import plain
from splitbed.control.api import Context, MigrationDecision
from splitbed.control.feedback import EndedMove, EndedTask, Feedback, News
from splitbed.control.metrics import MOST_NAMES, Metrics
from splitbed.plugins.own_folder import MOST_BYTES, MOST_FILES, OwnFolder, write_files
from splitbed.results.comparison.design import AGENT_KEYS, Trial, lay_out
from splitbed.scenario.model import SLOTS


def task(ue, started_s, cost=1.0, number=0):
    return EndedTask(ue, number, started_s, 0.1, cost, 0.0, 0.0, 0.0)


def ask(feedback, slot, time_s, members=(), target=None, batch=()):
    account = feedback.ask(slot, SimpleNamespace(time_s=time_s, members=members), batch)
    account.decision = MigrationDecision(target)
    return account


def test_a_frame_stays_open_while_one_of_its_tasks_is():
    feedback = Feedback(["partition"])
    first, second, _ = (ask(feedback, "partition", time_s) for time_s in (0, 1, 2))
    assert feedback.settle(News([task(0, 0), task(0, 1), task(1, 1.5)], [], 0.9, [])) == []
    assert feedback.settle(News([task(2, 0.9)], [], 2.5, [])) == [first, second]
    assert (first.cost, second.cost, first.next_observation) == (3, 1, second.observation)


def test_a_batch_does_not_wait_for_older_tasks_nor_for_one_that_had_ended():
    feedback = Feedback(["offload"])
    ghost, quick, _ = (ask(feedback, "offload", 5 + n, batch=[(n, 0), (n, 1)]) for n in range(3))
    assert feedback.settle(News([task(1, 4, number=1), task(1, 4)], [], 0.0, [])) == [quick]
    assert quick.outcome().tasks.place.tolist() == [1, 0]
    assert feedback.settle(News([], [], 6.5, [])) == [ghost]


def test_a_migration_answers_for_each_member_until_it_is_asked_about_again_or_a_minute_is_over():
    feedback = Feedback(["migration"])
    both = ask(feedback, "migration", 10, (0, 1), target=1)
    one = ask(feedback, "migration", 20, (1,))
    tasks = [task(ue, at_s, 10**ue) for ue in (0, 1, 2) for at_s in (5, 15, 25, 75)]
    assert feedback.settle(News(tasks, [], 90, moving=[0])) == [one]
    moves = [EndedMove([0], 1, 11, 0.5), EndedMove([0], 2, 11, 1000)]
    assert feedback.settle(News([], moves, 91, [])) == [both]
    assert (both.cost, one.cost) == (2 + 10 + 0.5, 20)
    assert (both.next_observation, one.next_observation) == (one.observation, None)


def test_weights_are_rolled_back_in_place_whatever_they_are_made_of():
    torch = pytest.importorskip("torch")
    layer, array = torch.nn.Linear(2, 2), np.ones(2)
    agent = SimpleNamespace(weights={"layer": layer, "others": [array, 0.5, torch.ones(1)]})
    guard, bias = WeightsGuard(agent), layer.bias.tolist()
    array += 1
    assert guard.check()
    for spoil in (
        lambda: layer.bias.data.fill_(math.nan),
        lambda: array.fill(math.inf),
        lambda: agent.weights["others"][2].fill_(math.nan),
        lambda: vars(agent).update(weights=math.nan),
    ):
        spoil()
        assert not guard.check()
        assert agent.weights["layer"].bias.tolist() == bias
        assert [np.asarray(each).tolist() for each in agent.weights["others"]] == [[2, 2], 0.5, [1]]
    assert agent.weights["layer"] is layer


def test_a_folder_is_made_when_asked_for_and_goes_with_its_context(scenario, profile):
    context = Context(scenario, profile, np.random.default_rng(0), None)
    context.log("loss", 1)
    assert not pickle.loads(pickle.dumps(context)).own_folder.is_made
    folder = context.folder
    assert folder.is_dir()
    del context
    assert not folder.exists()


def test_files_past_the_limits_are_left_out():
    folder = OwnFolder({"deep/first": b"1"})
    with (folder.path / "big").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    for number in range(MOST_FILES):
        (folder.path / f"x{number:03}").touch()
    assert list(folder.read()) == ["deep/first", *(f"x{number:03}" for number in range(MOST_FILES - 1))]
    assert "'big' was left out" in "".join(folder.refused.values())


def test_saved_files_stay_within_their_folder(tmp_path):
    names = ["../up", str(tmp_path / "absolute"), "a/../../up", "", "both", "both/fine"]
    write_files(tmp_path / "root", dict.fromkeys(names, b"1"))
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / "root/both/fine"]


def test_metrics_are_summed_up_by_the_second_and_limited():
    metrics, times_s = Metrics(), iter([0.1, 0.9, *[1.5] * 99])
    metrics.follow(lambda: next(times_s))
    for name, value in [("loss", 3), ("loss", np.float32(1)), *((f"m{n}", n) for n in range(MOST_NAMES))]:
        metrics.log(name, value)
    [(second, name, figures)] = metrics.take(1.9)
    assert (second, name, msgspec.structs.astuple(figures)) == (0, "loss", (2, 2, 1, 3, 1))
    assert (len(metrics.take(2)), len(metrics.refused)) == (MOST_NAMES - 1, 1)


@pytest.mark.parametrize("slot", SLOTS)
def test_observations_come_back_from_their_changes(slot, scenario, profile):
    samples, changes, known = Samples(scenario, profile), plain.Changes(), {}
    for _ in range(30):
        seen = samples.draw(slot)
        if slot == "migration":
            seen = replace(seen, signal_dbm=np.where(seen.reachable, seen.signal_dbm, -np.inf))
        known = plain.updated(known, msgspec.json.decode(plain.to_json(changes.of(seen))))
        for name, value in vars(plain.observation_from(slot, known)).items():
            was = getattr(seen, name)
            if isinstance(was, np.ndarray):
                assert (value.dtype, value.tolist()) == (was.dtype, was.tolist()), name
            else:
                assert value == was, name
    assert list(changes.of(replace(seen, time_s=-1.0))) == ["time_s"]


def test_whole_teams_are_compared_under_their_names(tmp_path):
    teams = [("joint",) * 3, ("greedy", "fastest", "nearest"), ("edge", "fastest", "nearest")]
    trials = [Trial(tmp_path, 1, dict(zip(AGENT_KEYS, team, strict=True))) for team in teams]
    assert [each["agent"] for each in lay_out(trials, None).labels[:2]] == ["joint", " + ".join(teams[1])]
    assert lay_out(trials[1:], "edge+fastest+nearest").baseline == "edge"
