"""The protocol's rules over many ticks at once, to find those in which it would only count.

In a small scenario a tick costs its hundred numpy calls, whatever their size, and most ticks are calm. A
forecast decides nothing: the first tick in which a rule might act is left to `ClusterProtocol.step`.
"""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

import numpy as np

from splitbed.control.api import Bools, Floats, Ints
from splitbed.control.clusters import grouping, measurement, reviews, roles
from splitbed.control.clusters.measurement import Triggers
from splitbed.control.clusters.roster import NO_SIGNAL_DBM, Roster
from splitbed.control.clusters.tick import EPSILON_S, Cells, Tick, in_a_row
from splitbed.scenario.clustering import Clustering
from splitbed.world.coverage import Reception


class Course(NamedTuple):
    """The world in some ticks to come. All but `down_cells` have a leading axis of ticks."""

    times_s: Floats
    positions: Floats
    velocities: Floats
    reception: Reception
    down_cells: Bools


def _rows_with(flags: Bools, start: int) -> list[int]:
    return (start + flags.ravel().nonzero()[0] // flags.shape[1]).tolist()


def _first_row_with(flags: Bools) -> int:
    """Or the number of rows."""
    place = flags.argmax().item()
    return place // flags.shape[1] if flags.item(place) else len(flags)


class _Roles(NamedTuple):
    """From the row `start` on, under one set of heads."""

    start: int
    before: bytes
    """The counts that it started from."""
    stray_slots: Ints
    poor_head_slots: Ints
    elections: list[int]
    elections_s: list[float]
    """When the next is due: at the start, and after each of them."""
    acts: list[int]
    """The rows in which a role may change, and the end."""

    def counts_before(self, row: int) -> bytes:
        last = row - 1 - self.start
        return self.before if last < 0 else _joined(self.stray_slots[last], self.poor_head_slots[last])

    def election_s(self, row: int) -> float:
        return self.elections_s[bisect_right(self.elections, row)]

    def next_act(self, row: int) -> int:
        return self.acts[bisect_left(self.acts, row)]


class _Triggers(NamedTuple):
    """From the row `start` on, under one set of homes."""

    start: int
    before: bytes
    found: Triggers

    def counts_before(self, row: int) -> bytes:
        return self.before if row == self.start else self.found.better_slots[row - 1 - self.start].tobytes()


def _joined(one: Ints | Floats, other: Ints | Floats) -> bytes:
    return one.tobytes() + other.tobytes()


class Forecast:
    """From one row of a course to its end. Its reports hold for as long as the same UEs are muted.

    Triggers and roles are worked out again once the roster has left the way that they foresaw.
    """

    def __init__(
        self,
        roster: Roster,
        settings: Clustering,
        cells: Cells,
        course: Course,
        row: int,
        rng: np.random.Generator,
    ) -> None:
        self._roster, self._rng, self._peers = roster, rng, cells.peers
        self._first_slot, self._muted = roster.slots, self._mutings()
        reception = Reception._make(array[row:] for array in course.reception)
        times_s, positions, velocities = course.times_s[row:], course.positions[row:], course.velocities[row:]
        self._ticks = measurement.listen(
            roster, settings, cells, times_s[:, None], positions, velocities, reception
        )
        self._times_s: list[float] = times_s.tolist()
        self._reaches_s: list[float] = (times_s + EPSILON_S).tolist()
        drawn = rng.bit_generator.state
        self._lost = measurement.lost_reports(self._ticks, rng)
        rng.bit_generator.state = drawn
        self._blank_slots = in_a_row(roster.blank_slots, self._lost)
        self._believed_dbm = self._fill_in(reception.signal_dbm)
        """Begins with the two ticks before the first."""
        self._heard_dbm = measurement.as_heard(self._ticks, self._believed_dbm[2:])
        self._link_dbm = measurement.link_dbm(self._heard_dbm, reception.cell)
        self._triggers: dict[bytes, _Triggers] = {}
        self._roles: dict[bytes, _Roles] = {}
        """By the heads, which often return to what they were."""

    def holds(self) -> bool:
        return self._peers is self._ticks.cells.peers and self._muted == self._mutings()

    def calm_ticks(self, most: int) -> int:
        roster, now, ticks = self._roster, self._now(), self._ticks
        end = min(now + most, len(self._times_s))
        if roster.has_groups():
            end = min(end, (self._held_roles(now) or self._follow_roles(now)).next_act(now))
        if end == now:
            return 0
        start, _, found = self._held_triggers(now) or self._follow_triggers(now)
        level, target = found.level[now - start : end - start], found.target[now - start : end - start]
        calm = _first_row_with(grouping.due_to_report(roster, ticks.time_s[now:end], level, target))
        if calm and (timer_s := ticks.settings.timer_s):
            return _first_row_with(reviews.timed_out(roster, ticks[now : now + calm], timer_s))
        return calm

    def skip(self, count: int) -> None:
        """At most as many as `calm_ticks` has just given."""
        roster, last = self._roster, self._take_reports(count)
        if roster.has_groups():
            self._take_roles(self._roles[self._heads()], last)
        start, _, found = self._triggers[roster.home.tobytes()]
        roster.better_slots = found.better_slots[last - start].copy()

    def measure(self) -> tuple[Tick, Floats, Triggers]:
        """The first half of a step. What is not foreseen is worked out for this tick alone."""
        roster, now = self._roster, self._now()
        self._take_reports(1)
        tick, heard_dbm = self._ticks[now], self._heard_dbm[now]
        tick.time_s = self._times_s[now]
        if roster.has_groups():
            if (held := self._held_roles(now)) and held.next_act(now) > now:
                self._take_roles(held, now)
            else:
                roles.maintain(roster, tick, self._link_dbm[now])
        if triggers := self._held_triggers(now):
            return tick, heard_dbm, Triggers(*[array[now - triggers.start] for array in triggers.found])
        return tick, heard_dbm, measurement.find_triggers(roster, tick, heard_dbm, roster.blank_slots)

    def _now(self) -> int:
        """The row of the next tick."""
        return self._roster.slots - self._first_slot

    def _mutings(self) -> bytes:
        return _joined(self._roster.silent_until_s, self._roster.reconnect_until_s)

    def _heads(self) -> bytes:
        return _joined(self._roster.head_of, self._roster.alternate_of)

    def _take_reports(self, count: int) -> int:
        """Returns the last row taken."""
        roster, now = self._roster, self._now()
        last = now + count - 1
        self._rng.random(count * len(roster.home))
        roster.slots += count
        roster.count("lost_report", int(np.count_nonzero(self._lost[now : last + 1])))
        roster.earlier_dbm, roster.signal_dbm = self._believed_dbm[last + 1], self._believed_dbm[last + 2]
        roster.blank_slots = self._blank_slots[last]
        return last

    def _take_roles(self, held: _Roles, row: int) -> None:
        roster = self._roster
        roster.stray_slots = held.stray_slots[row - held.start].copy()
        roster.poor_head_slots = held.poor_head_slots[row - held.start].copy()
        roster.election_s = held.election_s(row)

    def _fill_in(self, signal_dbm: Floats) -> Floats:
        """A lost report follows from the two before it. Each round gets one more of a chain of them right."""
        roster, settings, ues = self._roster, self._ticks.settings, len(self._roster.home)
        reported_dbm = np.fmax(signal_dbm, NO_SIGNAL_DBM)
        believed_dbm = np.concatenate([roster.earlier_dbm[None], roster.signal_dbm[None], reported_dbm])
        rows, lost = believed_dbm.reshape(-1, signal_dbm.shape[-1]), self._lost.ravel().nonzero()[0]
        blank_slots = self._blank_slots.take(lost)
        # A UE that is long silent keeps one value, which is read where it began, or its chain would be long.
        standing = np.clip(blank_slots - settings.max_blank_slots - 1, 0, lost // ues)
        earlier, last, own = lost, lost + (1 - standing) * ues, lost + 2 * ues
        filled, before = b"", None
        while filled != before:
            last_dbm, earlier_dbm = rows.take(last, axis=0), rows.take(earlier, axis=0)
            rows[own] = trend_dbm = measurement.continue_trend(settings, last_dbm, earlier_dbm, blank_slots)
            before, filled = filled, trend_dbm.tobytes()
        return believed_dbm

    def _held_triggers(self, now: int) -> _Triggers | None:
        held = self._triggers.get(self._roster.home.tobytes())
        return held if held and held.counts_before(now) == self._roster.better_slots.tobytes() else None

    def _follow_triggers(self, now: int) -> _Triggers:
        roster, ticks = self._roster, self._ticks[now:]
        found = measurement.find_triggers(roster, ticks, self._heard_dbm[now:], self._blank_slots[now:])
        held = self._triggers[roster.home.tobytes()] = _Triggers(now, roster.better_slots.tobytes(), found)
        return held

    def _held_roles(self, now: int) -> _Roles | None:
        roster, held = self._roster, self._roles.get(self._heads())
        if not held or held.election_s(now - 1) != roster.election_s:
            return None
        return (
            held if held.counts_before(now) == _joined(roster.stray_slots, roster.poor_head_slots) else None
        )

    def _follow_roles(self, now: int) -> _Roles:
        roster, ticks = self._roster, self._ticks[now:]
        strays, poor_heads = roles.count_poor_links(roster, ticks, self._link_dbm[now:])
        flags = roles.leaderless(roster, ticks) | roles.due_to_swap(roster, ticks, poor_heads)
        acts = _rows_with(flags | roles.long_astray(ticks, strays), now)
        elections, elections_s, row = list[int](), [roster.election_s], now - 1
        while (row := bisect_left(self._reaches_s, elections_s[-1], row + 1)) < len(self._times_s):
            elections.append(row)
            elections_s.append(self._times_s[row] + ticks.settings.election_s)
        if elections and (clusters := roles.electorates(roster)):
            rows = np.array(elections)
            voting, believed_dbm = self._ticks[rows], self._believed_dbm[rows + 2]
            for cluster in clusters:
                acts += rows[roles.elected(voting, believed_dbm, cluster) != cluster.alternate].tolist()
        acts = [*sorted(acts), len(self._times_s)]
        before = _joined(roster.stray_slots, roster.poor_head_slots)
        held = self._roles[self._heads()] = _Roles(
            now, before, strays, poor_heads, elections, elections_s, acts
        )
        return held
