"""Who leads and who belongs: takeover, election, swap, split and eviction, in that order in each tick."""

import numpy as np

from splitbed.control.api import Bools, Floats, Ints
from splitbed.control.clusters.roster import Cluster, Roster
from splitbed.control.clusters.tick import Tick


def form(roster: Roster, tick: Tick, members: list[int], head: int | None = None) -> Cluster:
    """Make a cluster whose heads are its best-connected members."""
    line = _ranked(roster, tick, members)
    if head is not None:
        line.remove(head)
        line.insert(0, head)
    return roster.add(members, line[0], line[1] if len(line) > 1 else None)


def _ranked(roster: Roster, tick: Tick, members: list[int]) -> list[int]:
    """Those who can speak first, then by most neighbours, the better station link and the lower id."""
    if len(members) == 1:
        return list(members)
    ues = np.array(members)
    position, speaking = tick.position[ues], tick.speaking[ues]
    neighbours = ((np.abs(position[:, None] - position) <= tick.settings.neighbour_m) & speaking).sum(axis=1)
    link_dbm = roster.signal_dbm.take(ues, axis=0).max(axis=1)
    return ues[np.lexsort((ues, -link_dbm, -neighbours, ~speaking))].tolist()


def maintain(roster: Roster, tick: Tick, link_dbm: Floats) -> None:
    """`link_dbm` is each UE's signal at the cell it is attached to."""
    _take_over(roster, tick)
    if tick.reached(roster.election_s):
        roster.election_s = tick.time_s + tick.settings.election_s
        for cluster in roster.clusters.values():
            if len(cluster.members) > 2:
                _elect(roster, tick, cluster)
    ue = np.arange(len(roster.home))
    to_head, to_alternate = (_poor_links(tick, peer) for peer in (roster.head_of, roster.alternate_of))
    is_head, is_alternate = roster.head_of == ue, roster.alternate_of == ue
    roster.stray_slots += 1
    roster.stray_slots *= to_head & (to_alternate | is_alternate) & ~is_head
    _swap(roster, tick, link_dbm, to_head, to_alternate)
    _part_with_strays(roster, tick)


def _poor_links(tick: Tick, peer: Ints) -> Bools:
    near = np.abs(tick.position - tick.position[peer]) <= tick.settings.poor_peer_m
    return ~(near & tick.speaking & tick.speaking[peer])


def _take_over(roster: Roster, tick: Tick) -> None:
    leaderless = tick.speaking & ~tick.speaking[roster.head_of]
    for id_ in dict.fromkeys(roster.cluster_of[leaderless].tolist()):
        cluster = roster.clusters[id_]
        line = _ranked(roster, tick, cluster.members)
        ready = cluster.alternate is not None and tick.speaking[cluster.alternate]
        head = cluster.alternate if ready and cluster.alternate is not None else line[0]
        roster.log(tick.time_s, "takeover", id_, f"UE {head} replaces UE {cluster.head}")
        roster.appoint(cluster, head, next(ue for ue in line if ue != head))


def _elect(roster: Roster, tick: Tick, cluster: Cluster) -> None:
    alternate = next(ue for ue in _ranked(roster, tick, cluster.members) if ue != cluster.head)
    if alternate != cluster.alternate:
        roster.log(tick.time_s, "election", cluster.id, f"UE {alternate} is the alternate")
        roster.appoint(cluster, cluster.head, alternate)


def _swap(roster: Roster, tick: Tick, link_dbm: Floats, to_head: Bools, to_alternate: Bools) -> None:
    """Only an alternate that does better takes the role; otherwise the two would swap for ever."""
    count = len(roster.home)
    weak = link_dbm < tick.settings.weak_dbm
    # Each array below has an entry for each UE, which is meaningful for heads.
    poor = weak & ~weak[roster.alternate_of]
    if to_head.any():
        members = np.bincount(roster.head_of, minlength=count) - 1
        cut_off = np.bincount(roster.head_of, to_head, count)
        cut_off_after = np.bincount(roster.head_of, to_alternate, count)
        poor |= (2 * cut_off > members) & (cut_off_after < cut_off) & (weak | ~weak[roster.alternate_of])
    roster.poor_head_slots += 1
    roster.poor_head_slots *= poor & tick.speaking[roster.alternate_of]
    for ue in (roster.poor_head_slots >= tick.settings.swap_slots).nonzero()[0].tolist():
        cluster = roster.cluster_with(ue)
        if ue == cluster.head and cluster.alternate is not None:
            roster.log(tick.time_s, "swap", cluster.id, f"UE {cluster.alternate} leads instead of UE {ue}")
            roster.appoint(cluster, cluster.alternate, ue)


def _part_with_strays(roster: Roster, tick: Tick) -> None:
    """A cluster in a handshake keeps its members until that is over."""
    overdue = (roster.stray_slots >= tick.settings.evict_slots) & ~roster.engaged
    for id_ in dict.fromkeys(roster.cluster_of[overdue].tolist()):
        cluster = roster.clusters[id_]
        alternate = cluster.alternate
        if alternate is not None and overdue[alternate] and tick.speaking[alternate]:
            _split(roster, tick, cluster, alternate)
        else:
            _evict(
                roster, tick, cluster, [ue for ue in cluster.members if overdue[ue] and ue != cluster.head]
            )


def _split(roster: Roster, tick: Tick, cluster: Cluster, alternate: int) -> None:
    position = tick.position
    follows = [
        ue
        for ue in cluster.members
        if ue == alternate
        or abs(position[ue] - position[alternate]) < abs(position[ue] - position[cluster.head])
    ]
    roster.log(tick.time_s, "split", cluster.id, f"UEs {cluster.head} and {alternate} each lead a part")
    roster.remove(cluster)
    form(roster, tick, [ue for ue in cluster.members if ue not in follows], cluster.head)
    form(roster, tick, follows, alternate)


def _evict(roster: Roster, tick: Tick, cluster: Cluster, strays: list[int]) -> None:
    for ue in strays:
        roster.log(tick.time_s, "eviction", cluster.id, f"UE {ue}")
    roster.carve(cluster, [[ue for ue in cluster.members if ue not in strays], *([ue] for ue in strays)])
