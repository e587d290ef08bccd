"""Questions that need no radio trigger: on a timer, and when a service's node is loaded."""

import numpy as np

from splitbed.control.api import Bools, Ints
from splitbed.control.clusters.roster import Cause, Cluster, Roster
from splitbed.control.clusters.tick import Tick


def clusters_to_review(roster: Roster, tick: Tick, busy_tasks: Ints) -> list[tuple[Cluster, Cause]]:
    """A loaded node has one cluster asked about: the one that has waited longest."""
    settings, found = tick.settings, dict[int, Cause]()
    if settings.load_tasks is not None and (loaded := busy_tasks >= settings.load_tasks).any():
        rested = tick.reached(roster.considered_s + settings.cycle_s)
        due, nodes = (rested & loaded[roster.home] & _may_move(roster, tick)).nonzero()[0], set[int]()
        for ue in due[roster.considered_s[due].argsort(kind="stable")].tolist():
            if (home := roster.home.item(ue)) not in nodes and _has_target(roster, tick, ue):
                nodes.add(home)
                found[roster.cluster_of.item(ue)] = "load"
    if settings.timer_s is not None:
        for ue in timed_out(roster, tick, settings.timer_s).nonzero()[0].tolist():
            if _has_target(roster, tick, ue):
                found.setdefault(roster.cluster_of.item(ue), "timer")
    return [(roster.clusters[id_], cause) for id_, cause in found.items()]


def timed_out(roster: Roster, tick: Tick, timer_s: float) -> Bools:
    """The first timers are spread over one period, so that not all clusters move at once."""
    count = len(roster.home)
    first_s = np.arange(1, count + 1) * (timer_s / count)
    return tick.reached(np.maximum(roster.considered_s + timer_s, first_s)) & _may_move(roster, tick)


def heard_by_all(tick: Tick, cluster: Cluster) -> Bools:
    """By cell. Nobody is on the way to such a move's target, so one that a member cannot hear would fail."""
    return np.logical_and.reduce(tick.heard.take(cluster.members, axis=0))


def _may_move(roster: Roster, tick: Tick) -> Bools:
    """Heads that are in no handshake, can speak for their cluster, and hear a cell to move to."""
    free = (roster.head_of == np.arange(len(roster.home))) & ~(roster.engaged | roster.down[roster.home])
    targets = tick.heard & tick.cells.peers.take(roster.home, axis=0)
    return free & tick.speaking & targets.any(axis=-1)


def _has_target(roster: Roster, tick: Tick, head: int) -> bool:
    return bool((heard_by_all(tick, roster.cluster_with(head)) & tick.cells.peers[roster.home[head]]).any())
