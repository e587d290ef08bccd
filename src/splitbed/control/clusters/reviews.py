"""Questions that need no radio trigger: on a timer, and when a service's node is loaded."""

import numpy as np

from splitbed.control.api import Bools, Floats, Ints
from splitbed.control.clusters.roster import Cause, Cluster, Roster
from splitbed.control.clusters.tick import EPSILON_S, Tick


def clusters_to_review(roster: Roster, tick: Tick, busy_tasks: Ints) -> list[tuple[Cluster, Cause]]:
    """Of the clusters that are in no handshake. A loaded node has the one that has waited longest asked."""
    settings, found = tick.settings, dict[int, Cause]()
    if settings.load_tasks is not None:
        rested = roster.considered_s + settings.cycle_s <= tick.time_s + EPSILON_S
        due = (rested & (busy_tasks[roster.home] >= settings.load_tasks)).nonzero()[0]
        nodes = set[int]()
        for ue in due[roster.considered_s[due].argsort(kind="stable")].tolist():
            if (home := roster.home.item(ue)) not in nodes and _can_move(roster, tick, ue):
                nodes.add(home)
                found[roster.cluster_of.item(ue)] = "load"
    if settings.timer_s is not None:
        for ue in (timers_s(roster, settings.timer_s) <= tick.time_s + EPSILON_S).nonzero()[0].tolist():
            if _can_move(roster, tick, ue):
                found.setdefault(roster.cluster_of.item(ue), "timer")
    return [(roster.clusters[id_], cause) for id_, cause in found.items()]


def timers_s(roster: Roster, timer_s: float) -> Floats:
    """When each UE's timer runs out. The first are spread over one period, so that not all move at once."""
    count = len(roster.home)
    return np.maximum(roster.considered_s + timer_s, np.arange(1, count + 1) * (timer_s / count))


def heard_by_all(tick: Tick, cluster: Cluster) -> Bools:
    """By cell. Nobody is on the way to such a move's target, so one that a member cannot hear would fail."""
    return tick.heard.take(cluster.members, axis=0).all(axis=0)


def _can_move(roster: Roster, tick: Tick, ue: int) -> bool:
    """A head speaks for its cluster."""
    home = roster.home.item(ue)
    if roster.head_of.item(ue) != ue or roster.engaged[ue] or not tick.speaking[ue] or roster.down[home]:
        return False
    return bool((heard_by_all(tick, roster.cluster_with(ue)) & tick.cells.peers[home]).any())
