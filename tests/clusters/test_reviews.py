"""The agent is also asked on a timer and on load."""

from pathlib import Path

import chaos
import numpy as np
import pytest
from clusters.field import THREE_CELLS, Field, never, on_the_road, settled_cluster
from virtual.scenarios import edge, two_cells
from virtual.testbed import VirtualTestbed

from splitbed.results.history import check_history
from splitbed.twin.run import simulate


def questions(field):
    return [(round(seen.time_s, 6), seen.members, seen.cause) for seen in field.asked]


def to_cell(cell, cause):
    return lambda seen: cell if seen.cause == cause else None


def test_timers_are_spread_over_the_clusters():
    field = Field(on_the_road(150, 160, 170, 180), timer_s=2).run(4, never)
    assert questions(field) == [(0.5 * n, ((n - 1) % 4,), "timer") for n in range(1, 9)]


def test_a_standing_ue_is_moved_to_a_weaker_cell_and_its_timer_starts_again():
    field = Field(on_the_road(245), timer_s=2).run(4.5, to_cell(1, "timer"))
    assert [(time_s, move.target) for time_s, move in field.moves] == [(2.1, 1)]
    assert questions(field) == [(2, (0,), "timer"), (4.1, (0,), "timer")]


def test_a_whole_cluster_is_asked_once_and_moves_at_once():
    field = settled_cluster(400, 420, 440, timer_s=3).run(3, to_cell(0, "timer"))
    assert [seen.members for seen in field.asked if seen.cause == "timer"] == [(0, 1, 2)]
    assert field.moved() == [(0, 1, 2)]
    assert field.happened("full_switch", "half_switch", "failure") == ["full_switch"]


def test_only_cells_that_every_member_hears_are_offered():
    field = settled_cluster(400, 420, 440, timer_s=3)
    field.positions[2, 0] = 451
    assert field.run(4, to_cell(0, "timer")).asked == []


def test_a_ue_with_nowhere_to_go_is_not_asked_about():
    field = Field(on_the_road(50, 150), timer_s=1).run(2, never)
    assert {seen.members for seen in field.asked} == {(1,)}
    field.down[1], field.asked = True, []
    assert field.run(2, never).asked == []


def test_a_timer_does_not_hold_back_a_radio_trigger():
    plain, timed = (
        Field(on_the_road(200), 20, timer_s=timer_s).run(5, to_cell(1, "radio")) for timer_s in (None, 0.3)
    )
    assert {seen.cause for seen in timed.asked} == {"timer", "radio"}
    assert timed.moves == plain.moves != []


def test_a_loaded_node_has_one_cluster_asked_a_tick_and_each_once_a_cycle():
    field = Field([(200, 0), (210, 0), (300, 0), (0, 300)], cells=THREE_CELLS, load_tasks=5)
    field.busy_tasks[:] = 5, 9, 4
    assert [question[:2] for question in questions(field.run(1.5, never))] == [
        (cycle_s + time_s, (ue,)) for cycle_s in (0, 1) for time_s, ue in [(0.1, 0), (0.1, 2), (0.2, 1)]
    ]
    assert {seen.cause for seen in field.asked} == {"load"}


def test_every_cluster_of_a_loaded_node_gets_its_turn():
    field = Field(on_the_road(*range(150, 180)), load_tasks=1)
    field.busy_tasks[:] = 1
    assert [seen.members[0] for seen in field.run(6, never).asked] == [*range(30)] * 2


def test_load_does_not_ask_straight_after_a_move():
    field = Field(on_the_road(245), load_tasks=1)
    field.busy_tasks[:] = 1
    field.run(3, to_cell(1, "load"), ok=None)
    field.protocol.finish(field.time_s, 0, True)
    assert questions(field.run(1.5, never)) == [(0.1, (0,), "load"), (4, (0,), "load")]


def test_timers_outlast_a_restart():
    field = Field(on_the_road(150, 160), timer_s=2).run(2.5, never)
    saved, field.protocol = field.protocol.snapshot(), field.new_protocol([0, 0])
    field.protocol.restore(saved)
    assert [time_s for time_s, *_ in questions(field.run(2, never))] == [1, 2, 3, 4]


def test_a_snapshot_without_timers_gets_them():
    field = Field(on_the_road(300, 301), timer_s=1)
    field.protocol.restore((Path(__file__).parent / "snapshot-1.msgpack").read_bytes())
    field.protocol.finish(0, 0, True)
    assert questions(field.run(1, never)) == [(1, (0, 1), "timer")]


TO_THE_EAST = """
import splitbed
class East(splitbed.MigrationAgent):
    def decide(self, seen):
        return splitbed.MigrationDecision(1 if seen.cause == self.context.argument else None)
"""


@pytest.mark.parametrize(("cause", "keys"), [("timer", {"timer_s": 2}), ("load", {"load_tasks": 2})])
def test_standing_ues_leave_a_slow_node_in_the_units_and_in_the_twin(tmp_path, cause, keys):
    (tmp_path / "east.py").write_text(TO_THE_EAST)
    scenario = two_cells(
        f"{tmp_path}/east.py:East:{cause}",
        nodes=[edge("west", cpus=0.1), edge("east", 300)],
        ues=[{"count": 4, "position_m": [100, 0]}],
        workload={"rate_hz": 3},
        clustering=keys,
        duration_s=6,
    )
    live, twin = VirtualTestbed(scenario, chaos.PROFILE).run(), simulate(scenario, chaos.PROFILE)
    for run in (live, twin):
        assert check_history(run) == []
        assert set(run.migrations.status) == {"completed"}
        assert (run.ownership.groupby("ue").node.last() == "east").sum() >= 3
    if cause == "timer":
        assert np.array(live.migrations.started_s) == pytest.approx(twin.migrations.started_s, abs=0.11)
