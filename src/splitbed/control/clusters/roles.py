"""Who leads and who belongs: takeover, election, swap, split and eviction, in that order in each tick."""

from typing import Any

import numpy as np

from splitbed.control.api import Bools, Floats, Ints
from splitbed.control.clusters.roster import Cluster, Roster
from splitbed.control.clusters.tick import Tick, in_a_row


def form(roster: Roster, tick: Tick, members: list[int], head: int | None = None) -> Cluster:
    """Make a cluster whose heads are its best-connected members."""
    line = _ranked(roster, tick, members)
    if head is not None:
        line.remove(head)
        line.insert(0, head)
    return roster.add(members, line[0], line[1] if len(line) > 1 else None)


def _ranked(roster: Roster, tick: Tick, members: list[int]) -> list[int]:
    return list(members) if len(members) == 1 else _ranks(tick, roster.signal_dbm, members).tolist()


def _ranks(tick: Tick, signal_dbm: Floats, members: list[int]) -> Ints:
    """Those who can speak first, then by most neighbours, the better station link and the lower id."""
    ues = np.array(sorted(members))
    position, speaking = tick.position.take(ues, axis=-1), tick.speaking.take(ues, axis=-1)
    near = np.abs(position[..., None] - position[..., None, :]) <= tick.settings.neighbour_m
    neighbours = (near & speaking[..., None, :]).sum(axis=-1)
    link_dbm = signal_dbm.take(ues, axis=-2).max(axis=-1)
    return ues[np.lexsort((-link_dbm, -neighbours, ~speaking))]


def maintain(roster: Roster, tick: Tick, link_dbm: Floats) -> None:
    """`link_dbm` is each UE's signal at the cell it is attached to."""
    _take_over(roster, tick)
    if tick.reached(roster.election_s):
        roster.election_s = tick.time_s + tick.settings.election_s
        for cluster in electorates(roster):
            _elect(roster, tick, cluster)
    roster.stray_slots, roster.poor_head_slots = count_poor_links(roster, tick, link_dbm)
    _swap(roster, tick)
    _part_with_strays(roster, tick)


def leaderless(roster: Roster, tick: Tick) -> Bools:
    return tick.speaking & ~tick.speaking.take(roster.head_of, axis=-1)


def electorates(roster: Roster) -> list[Cluster]:
    return [cluster for cluster in roster.clusters.values() if len(cluster.members) > 2]


def elected(tick: Tick, signal_dbm: Floats, cluster: Cluster) -> Ints:
    """The best member but for the head."""
    line = _ranks(tick, signal_dbm, cluster.members)
    return np.where(line[..., 0] == cluster.head, line[..., 1], line[..., 0])


def count_poor_links(roster: Roster, tick: Tick, link_dbm: Floats) -> tuple[Ints, Ints]:
    """The roster's next `stray_slots` and `poor_head_slots`."""
    ue, heads, alternates = np.arange(len(roster.home)), roster.head_of, roster.alternate_of
    to_head, to_alternate = _poor_links(tick, heads), _poor_links(tick, alternates)
    astray = to_head & (to_alternate | (alternates == ue)) & (heads != ue)
    # These are meaningful for heads. Unless the alternate did better, the two would swap for ever.
    weak = link_dbm < tick.settings.weak_dbm
    strong_alternate = ~weak.take(alternates, axis=-1)
    poor = weak & strong_alternate
    if np.count_nonzero(to_head):
        members = np.bincount(heads, minlength=len(ue)) - 1
        cut_off, cut_off_after = _sum_by_head(heads, to_head), _sum_by_head(heads, to_alternate)
        poor |= (2 * cut_off > members) & (cut_off_after < cut_off) & (weak | strong_alternate)
    poor &= tick.speaking.take(alternates, axis=-1)
    return in_a_row(roster.stray_slots, astray), in_a_row(roster.poor_head_slots, poor)


def _poor_links(tick: Tick, peer: Ints) -> Bools:
    near = np.abs(tick.position - tick.position.take(peer, axis=-1)) <= tick.settings.poor_peer_m
    return ~(near & tick.speaking & tick.speaking.take(peer, axis=-1))


def _sum_by_head(heads: Ints, flags: Bools) -> Any:
    places = np.arange(0, flags.size, len(heads))[:, None] + heads
    return np.bincount(places.ravel(), flags.ravel(), flags.size).reshape(flags.shape)


def due_to_swap(roster: Roster, tick: Tick, poor_head_slots: Ints) -> Bools:
    return (poor_head_slots >= tick.settings.swap_slots) & (roster.head_of == np.arange(len(roster.home)))


def long_astray(tick: Tick, stray_slots: Ints) -> Bools:
    return stray_slots >= tick.settings.evict_slots


def _take_over(roster: Roster, tick: Tick) -> None:
    for id_ in dict.fromkeys(roster.cluster_of[leaderless(roster, tick)].tolist()):
        cluster = roster.clusters[id_]
        line = _ranked(roster, tick, cluster.members)
        ready = cluster.alternate is not None and tick.speaking[cluster.alternate]
        head = cluster.alternate if ready and cluster.alternate is not None else line[0]
        roster.log(tick.time_s, "takeover", id_, f"UE {head} replaces UE {cluster.head}")
        roster.appoint(cluster, head, next(ue for ue in line if ue != head))


def _elect(roster: Roster, tick: Tick, cluster: Cluster) -> None:
    alternate = elected(tick, roster.signal_dbm, cluster).item()
    if alternate != cluster.alternate:
        roster.log(tick.time_s, "election", cluster.id, f"UE {alternate} is the alternate")
        roster.appoint(cluster, cluster.head, alternate)


def _swap(roster: Roster, tick: Tick) -> None:
    for ue in due_to_swap(roster, tick, roster.poor_head_slots).nonzero()[0].tolist():
        cluster = roster.cluster_with(ue)
        if cluster.alternate is not None:
            roster.log(tick.time_s, "swap", cluster.id, f"UE {cluster.alternate} leads instead of UE {ue}")
            roster.appoint(cluster, cluster.alternate, ue)


def _part_with_strays(roster: Roster, tick: Tick) -> None:
    """A cluster in a handshake keeps its members until that is over."""
    overdue = long_astray(tick, roster.stray_slots) & ~roster.engaged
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
