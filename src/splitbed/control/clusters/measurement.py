"""Measurement set-up, lost reports and triggers, for all UEs at once."""

from typing import Any, NamedTuple

import numpy as np

from splitbed.control.api import Bools, Floats, Ints
from splitbed.control.clusters.roster import NO_SIGNAL_DBM, Roster
from splitbed.control.clusters.tick import EPSILON_S, Cells, Tick, as_points, in_a_row
from splitbed.scenario.clustering import Clustering
from splitbed.world.coverage import Coverage, Reception, of_cells

# A cluster that was told to stay reports again, ahead of its cycle, when its trigger rises a level.
NEAR_EDGE, FADING, BEATEN = 1, 2, 3
CAUSES = {
    NEAR_EDGE: "is about to leave coverage",
    FADING: "is losing its cell",
    BEATEN: "hears a better cell",
}

# In milliwatts a falling trend would cross zero, so one blank loses at most 10 dB.
_LEAST_POWER_RATIO = 0.1


class Triggers(NamedTuple):
    level: Ints
    """Zero for a UE that has not triggered."""
    target: Ints
    """The strongest cell that the service could move to."""
    lead_db: Floats
    """How far that cell beats the service's."""
    better_slots: Ints


def listen(
    roster: Roster,
    settings: Clustering,
    cells: Cells,
    time_s: Any,
    positions: Floats,
    velocities: Floats,
    coverage: Coverage | Reception,
) -> Tick:
    muted_until_s = np.maximum(roster.silent_until_s, roster.reconnect_until_s)
    speaking = (coverage.cell >= 0) & (muted_until_s <= time_s + EPSILON_S)
    heard = coverage.in_range & ~roster.down
    return Tick(settings, cells, time_s, as_points(positions), as_points(velocities), heard, speaking)


def set_up(roster: Roster, time_s: float, cluster: int, ues: list[int], cell: int) -> None:
    """A new station takes these UEs: they measure against it, and what they counted before is void."""
    for ue in ues:
        roster.home[ue], roster.better_slots[ue], roster.asked_target[ue], roster.retry_s[ue] = (
            cell,
            0,
            -1,
            -np.inf,
        )
        roster.considered_s[ue] = time_s
    roster.log(time_s, "setup", cluster, f"{len(ues)} UEs now report to cell {cell}")


def collect_reports(roster: Roster, tick: Tick, signal_dbm: Floats, rng: np.random.Generator) -> None:
    """Update what the station believes. A lost report is not sent again, but filled in from history."""
    believed_dbm = np.fmax(signal_dbm, NO_SIGNAL_DBM)
    if roster.slots == 0:
        roster.signal_dbm = believed_dbm
    lost = lost_reports(tick, rng)
    roster.blank_slots = in_a_row(roster.blank_slots, lost)
    blanks = lost.nonzero()[0]
    if len(blanks) and roster.slots:
        last_dbm, earlier_dbm = (
            roster.signal_dbm.take(blanks, axis=0),
            roster.earlier_dbm.take(blanks, axis=0),
        )
        believed_dbm[blanks] = continue_trend(
            tick.settings, last_dbm, earlier_dbm, roster.blank_slots[blanks]
        )
    roster.count("lost_report", len(blanks))
    roster.earlier_dbm, roster.signal_dbm = roster.signal_dbm, believed_dbm


def lost_reports(tick: Tick, rng: np.random.Generator) -> Bools:
    return (rng.random(tick.speaking.shape) < tick.settings.report_loss) | ~tick.speaking


def continue_trend(settings: Clustering, last_dbm: Floats, earlier_dbm: Floats, blank_slots: Ints) -> Floats:
    """A row for each lost report."""
    trend_db = last_dbm - earlier_dbm
    # A cell that has just appeared has no trend, and neither has a UE that is long silent.
    trend_db *= (earlier_dbm > NO_SIGNAL_DBM) & (blank_slots[:, None] <= settings.max_blank_slots)
    if settings.fill == "linear":
        trend_db = 10 * np.log10(np.maximum(2 - 10 ** (-trend_db / 10), _LEAST_POWER_RATIO))
    return np.maximum(last_dbm + trend_db, NO_SIGNAL_DBM)


def as_heard(tick: Tick, believed_dbm: Floats) -> Floats:
    return np.where(tick.heard, believed_dbm, NO_SIGNAL_DBM)


def link_dbm(heard_dbm: Floats, attached: Ints) -> Floats:
    """Each UE's signal at its cell. One without a cell hears none, so any will do."""
    return of_cells(heard_dbm, np.maximum(attached, 0))


def find_triggers(roster: Roster, tick: Tick, heard_dbm: Floats, blank_slots: Ints) -> Triggers:
    settings, home = tick.settings, roster.home
    measured_dbm = np.where(tick.cells.peers.take(home, axis=0), heard_dbm, NO_SIGNAL_DBM)
    target = measured_dbm.argmax(axis=-1)
    target_dbm, home_dbm = of_cells(measured_dbm, target), of_cells(heard_dbm, home)
    lead_db = target_dbm - home_dbm

    better_slots = in_a_row(roster.better_slots, lead_db > settings.margin_db)
    leaving = _about_to_leave(tick, home, target)
    level = leaving.astype(np.int64)
    level[(lead_db > 0) & (leaving | (home_dbm < settings.weak_dbm))] = FADING
    level[better_slots >= settings.trigger_slots] = BEATEN
    # Nothing can be copied from a node that is down; recovery places those UEs.
    able = tick.speaking & ~roster.down[home] & (blank_slots <= settings.max_blank_slots)
    level *= able & (target_dbm > NO_SIGNAL_DBM)
    return Triggers(level, target, lead_db, better_slots)


def _about_to_leave(tick: Tick, home: Ints, target: Ints) -> Bools:
    cells = tick.cells
    ahead = tick.position + tick.velocity * tick.settings.edge_s
    from_home_m = np.abs(ahead - cells.position[home])
    return (from_home_m > cells.range_m[home]) & (np.abs(ahead - cells.position[target]) < from_home_m)
