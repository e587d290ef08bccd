"""Who reports together: grouping of triggered UEs, the bounded group queue, and splits by target."""

from collections import defaultdict
from typing import Any

import numpy as np

from splitbed.control.api import Bools, Ints
from splitbed.control.clusters import roles
from splitbed.control.clusters.measurement import Triggers
from splitbed.control.clusters.roster import Cluster, Roster
from splitbed.control.clusters.tick import EPSILON_S, Tick

_STAYING = -1
_MOST_AT_ONCE = 64


def due_to_report(roster: Roster, time_s: Any, level: Ints, target: Ints) -> Bools:
    news = (target != roster.asked_target) | (level > roster.asked_level)
    return (level > 0) & ~roster.engaged & (news | (roster.retry_s <= time_s + EPSILON_S))


def clusters_to_report(roster: Roster, tick: Tick, triggers: Triggers) -> list[Cluster]:
    """Regroup around the UEs that are due to report, and return the clusters that they end up in."""
    due = due_to_report(roster, tick.time_s, triggers.level, triggers.target).nonzero()[0]
    if not (ues := due.tolist()):
        return []
    if tick.settings.enabled:
        settled: set[int] = set()
        companions: dict[int, list[int]] = {}
        # One that only repeats its last report has had its chance to gather others.
        long_ago = roster.retry_s[due] + tick.settings.cycle_s <= tick.time_s + EPSILON_S
        fresh = due[(roster.asked_target[due] != triggers.target[due]) | long_ago]
        # In parts, since each takes a table of its UEs by all UEs.
        for start in range(0, len(fresh), _MOST_AT_ONCE):
            companions |= _companions(roster, tick, triggers, fresh[start : start + _MOST_AT_ONCE])
        for ue in ues:
            if ue not in settled:
                for cluster in _regroup(roster, tick, triggers, ue, companions.get(ue, []), settled):
                    settled.update(cluster.members)
    return [roster.clusters[id_] for id_ in dict.fromkeys(roster.cluster_of[due].tolist())]


def _regroup(
    roster: Roster, tick: Tick, triggers: Triggers, ue: int, companions: list[int], settled: set[int]
) -> list[Cluster]:
    cluster = roster.cluster_with(ue)
    parts = _parts_by_target(cluster, tick, triggers)
    if len(parts) > 1:
        roster.log(tick.time_s, "split_by_target", cluster.id, f"into {len(parts)} subgroups")
        roster.remove(cluster)
        return [roles.form(roster, tick, part) for part in parts]
    others = [
        other
        for head in companions
        if (other := roster.cluster_with(head)).head == head
        and other is not cluster
        and head not in settled
        and other.id not in roster.handshakes
    ]
    return _merge(roster, tick, ue, [cluster, *others]) if others else [cluster]


def _parts_by_target(cluster: Cluster, tick: Tick, triggers: Triggers) -> list[list[int]]:
    if cluster.alternate is None:
        return [cluster.members]
    parts: dict[int, list[int]] = defaultdict(list)
    for ue in cluster.members:
        parts[triggers.target.item(ue) if triggers.level.item(ue) else _STAYING].append(ue)
    # Right after a handover, those who have not triggered are content. Later they are only behind.
    if _STAYING in parts and tick.reached(cluster.handed_over_s + tick.settings.cycle_s):
        behind = parts.pop(_STAYING)
        max(parts.values(), key=len).extend(behind)
    return list(parts.values())


def _companions(roster: Roster, tick: Tick, triggers: Triggers, due: Ints) -> dict[int, list[int]]:
    """For each of these UEs: those in earshot with its source that have its trigger, or will in a cycle."""
    settings = tick.settings
    row, other = (roster.home[due, None] == roster.home).nonzero()
    ue = due[row]
    gap_m = np.abs(tick.position[other] - tick.position[ue])
    near = (gap_m <= settings.poor_peer_m).nonzero()[0]
    ue, other, gap_m = ue[near], other[near], gap_m[near]
    speed_mps = np.abs(velocity := tick.velocity[ue])
    alongside = np.abs(tick.velocity[other] - velocity) <= speed_mps / 2
    same_trigger = np.where(
        triggers.level[other] > 0,
        triggers.target[other] == triggers.target[ue],
        gap_m < speed_mps * settings.cycle_s,
    )
    found = alongside & same_trigger & tick.speaking[other]
    companions = defaultdict(list)
    for own, companion in zip(ue[found].tolist(), other[found].tolist(), strict=True):
        companions[own].append(companion)
    return companions


def _merge(roster: Roster, tick: Tick, first: int, clusters: list[Cluster]) -> list[Cluster]:
    queue = [ue for cluster in clusters for ue in cluster.members]
    limit = tick.settings.max_members
    if len(queue) > limit:
        roster.log(tick.time_s, "regrouping", clusters[0].id, f"{len(queue)} UEs overflow a queue of {limit}")
        queue.sort(key=lambda ue: (abs(tick.position[ue] - tick.position[first]), ue))
    for cluster in clusters:
        roster.remove(cluster)
    groups = [roles.form(roster, tick, queue[start : start + limit]) for start in range(0, len(queue), limit)]
    for group in groups:
        roster.log(tick.time_s, "grouping", group.id, f"{len(group.members)} UEs, led by UE {group.head}")
    return groups
