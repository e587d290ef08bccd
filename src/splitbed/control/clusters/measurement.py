"""Measurement set-up, lost reports and triggers, for all UEs at once."""

from dataclasses import dataclass

import numpy as np

from splitbed.control.api import Bools, Floats, Ints
from splitbed.control.clusters.roster import NO_SIGNAL_DBM, Roster
from splitbed.control.clusters.tick import Tick

# A cluster that was told to stay reports again, ahead of its cycle, when its trigger rises a level.
NEAR_EDGE, FADING, BEATEN = 1, 2, 3
CAUSES = {
    NEAR_EDGE: "is about to leave coverage",
    FADING: "is losing its cell",
    BEATEN: "hears a better cell",
}

# In milliwatts a falling trend would cross zero, so one blank loses at most 10 dB.
_LEAST_POWER_RATIO = 0.1


@dataclass(slots=True)
class Triggers:
    level: Ints
    """Zero for a UE that has not triggered."""
    target: Ints
    """The strongest cell that the service could move to."""
    lead_db: Floats
    """How far that cell beats the service's."""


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
    lost = (rng.random(len(believed_dbm)) < tick.settings.report_loss) | ~tick.speaking
    roster.blank_slots += 1
    roster.blank_slots *= lost
    blanks = lost.nonzero()[0]
    if len(blanks):
        believed_dbm[blanks] = _continue_trend(roster, tick, blanks) if roster.slots else believed_dbm[blanks]
        roster.counts["lost_report"] = roster.counts.get("lost_report", 0) + len(blanks)
    roster.earlier_dbm, roster.signal_dbm = roster.signal_dbm, believed_dbm


def _continue_trend(roster: Roster, tick: Tick, ues: Ints) -> Floats:
    last_dbm, earlier_dbm = roster.signal_dbm.take(ues, axis=0), roster.earlier_dbm.take(ues, axis=0)
    trend_db = last_dbm - earlier_dbm
    # A cell that has just appeared has no trend, and neither has a UE that is long silent.
    trend_db *= (earlier_dbm > NO_SIGNAL_DBM) & (
        roster.blank_slots[ues, None] <= tick.settings.max_blank_slots
    )
    if tick.settings.fill == "linear":
        trend_db = 10 * np.log10(np.maximum(2 - 10 ** (-trend_db / 10), _LEAST_POWER_RATIO))
    return np.maximum(last_dbm + trend_db, NO_SIGNAL_DBM)


def find_triggers(roster: Roster, tick: Tick, heard_dbm: Floats) -> Triggers:
    settings, home = tick.settings, roster.home
    row = np.arange(0, heard_dbm.size, heard_dbm.shape[1])
    measured_dbm = np.where(tick.cells.peers.take(home, axis=0), heard_dbm, NO_SIGNAL_DBM)
    target = measured_dbm.argmax(axis=1)
    target_dbm, home_dbm = measured_dbm.take(row + target), heard_dbm.take(row + home)
    lead_db = target_dbm - home_dbm

    roster.better_slots += 1
    roster.better_slots *= lead_db > settings.margin_db
    leaving = _about_to_leave(tick, home, target)
    level = leaving.astype(np.int64)
    level[(lead_db > 0) & (leaving | (home_dbm < settings.weak_dbm))] = FADING
    level[roster.better_slots >= settings.trigger_slots] = BEATEN
    level *= (target_dbm > NO_SIGNAL_DBM) & (roster.blank_slots <= settings.max_blank_slots)
    # Nothing can be copied from a node that is down; recovery places those UEs.
    level *= tick.speaking & ~roster.down[home]
    return Triggers(level, target, lead_db)


def _about_to_leave(tick: Tick, home: Ints, target: Ints) -> Bools:
    cells = tick.cells
    ahead = tick.position + tick.velocity * tick.settings.edge_s
    from_home_m = np.abs(ahead - cells.position[home])
    return (from_home_m > cells.range_m[home]) & (np.abs(ahead - cells.position[target]) < from_home_m)
