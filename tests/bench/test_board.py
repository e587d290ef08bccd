"""Who plays, and how costs become scores, ranks and files."""

import math
from pathlib import Path

import pandas as pd
import pytest

from splitbed.agents.registry import BUILT_IN, Entry
from splitbed.errors import InputError
from splitbed.experiments.bench.board import Board, Result
from splitbed.experiments.bench.entrants import REFERENCE, RULES, Entrant, entrants_of, with_rivals
from splitbed.experiments.bench.export import export
from splitbed.scenario.model import SLOTS

LOCAL = Entrant("local", {"partition": "local"})
LEARNER = Entrant("learner", {"partition": "moci"})


def board_of(*entries):
    """Each entrant has costs by scenario and seed. The bounds are 1 in `a` and 10 in `b`."""
    results = [
        Result(entrant.name, scenario, seed, cost, bound, "it <b>broke</b>" if math.isnan(cost) else "")
        for entrant, costs in entries
        for scenario, bound, row in zip("ab", (1, 10), costs, strict=True)
        for seed, cost in enumerate(row, 1)
    ]
    return Board([entrant for entrant, _ in entries], ["a", "b"], [1, 2], "twin", results, [])


def test_scores_are_geometric_means_and_gains_are_paired():
    board = board_of(
        (RULES, [[2, 8], [80, 80]]), (LOCAL, [[16, 16], [40, 40]]), (LEARNER, [[1, 4], [40, 40]])
    )
    table = board.table().set_index("entrant")
    assert table["rank"].to_dict() == {"learner": 1, "rules": 2, "local": 3}
    assert table.score.tolist() == pytest.approx([8**0.5, 32**0.5, 8])
    # The seeds give 2 and 4, and Student's t for two values is 12.706.
    assert table.score_high["learner"] == pytest.approx(8**0.5 * 2 ** (12.706 / 2), rel=1e-3)
    assert table.gain_percent["learner"] == pytest.approx(50)
    assert board.best_rules == {"a": "rules", "b": "local"}
    assert table.gain_over_best_rules_percent["learner"] == pytest.approx(100 * (1 - 0.5**0.5))
    assert (table.a["learner"], table.b["learner"]) == pytest.approx((2, 4))


def test_a_run_that_does_not_count_costs_its_entrant_the_rank_and_is_named():
    board = board_of((RULES, [[2, 8], [80, 80]]), (LOCAL, [[1, 1], [10, math.nan]]))
    rules, local = board.standings
    assert (rules.rank, local.rank, local.score.count) == (1, None, 1)
    assert board.best_rules == {"a": "local", "b": "rules"}
    assert board.notes == ["local has no rank: b does not count on seed 2: it <b>broke</b>"]


def test_names_stay_text(tmp_path):
    name = "=1+1 <script>x</script>|[a](b)\n# c"
    board = board_of((RULES, [[2, 8], [80, 80]]), (Entrant(name, LOCAL.own), [[1, 1], [10, math.nan]]))
    page = export(board, tmp_path).read_text()
    assert "<script>" not in page and "<b>broke" not in page and "&lt;script&gt;x" in page
    markdown = (tmp_path / "leaderboard.md").read_text()
    assert r"| =1+1 \<script\>x\</script\>\|\[a\](b) \# c |" in markdown and "<b>" not in markdown
    for file in ("leaderboard.csv", "results.csv"):
        assert not pd.read_csv(tmp_path / file).entrant.str.startswith("=").any()


def test_lists_are_paired_in_order_and_a_single_agent_plays_with_all():
    first, second = entrants_of({"partition": ["edge", "local"], "migration": ["never", "dqn"]}, ["x", "y"])
    assert (first.name, first.agents) == ("x", REFERENCE | {"partition": "edge", "migration": "never"})
    assert (second.name, second.agents) == ("y", REFERENCE | {"partition": "local", "migration": "dqn"})
    teams = entrants_of({"all": ["edge+none+never"], "offload": ["cloud", "ronn"]})
    assert [list(each.agents.values()) for each in teams] == [["edge", o, "never"] for o in ("cloud", "ronn")]


def test_rivals_come_from_the_registry(monkeypatch):
    monkeypatch.setitem(BUILT_IN, "whole", Entry(SLOTS, "", "", "[:CHECKPOINT]"))
    monkeypatch.setitem(BUILT_IN, "twice", Entry(SLOTS[1:], "", ""))
    mine = Entrant("mine", {"migration": "/mine.py:Mine"})

    def names(entrants, *rivals):
        return {entrant.name for entrant in with_rivals(entrants, rivals)}

    assert names([mine]) >= {"mine", "rules", "papers", "whole", "migration=twice", "migration=ccsms"}
    assert not any(name.startswith(("partition=", "offload=")) for name in names([mine]))
    assert names([mine], "twice", "papers") == {"mine", "rules", "papers", "offload=twice", "migration=twice"}
    played = {spec for entrant in with_rivals([], []) for spec in entrant.agents.values()}
    assert played == BUILT_IN.keys() - {"fixed"}


@pytest.mark.parametrize(
    ("agents", "names", "rivals", "message"),
    [
        ({"migrate": ["never"]}, [], [], "did you mean migration"),
        ({"migration": ["nevr"]}, [], [], "did you mean 'never'"),
        ({"migration": ["ccsms:gone.safetensors"]}, [], [], "no such checkpoint"),
        ({"migration": [Path]}, [], [], "FILE.py:Class"),
        ({"offload": ["none", "cloud"], "partition": ["edge", "local", "moci"]}, [], [], "offload has 2"),
        ({"offload": ["none"]}, ["a", "b"], [], "one --name for each"),
        ({"offload": ["none"]}, ["papers"], [], "two entrants are called 'papers'"),
        ({}, [], ["paper"], "did you mean papers"),
    ],
)
def test_bad_entrants_are_refused(agents, names, rivals, message):
    with pytest.raises(InputError, match=message):
        with_rivals(entrants_of(agents, names), rivals)
