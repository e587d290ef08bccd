"""Who reports together: grouping of triggered UEs, the bounded group queue, and splits by target."""

from collections import defaultdict

import numpy as np

from splitbed.control.clusters import roles
from splitbed.control.clusters.measurement import Triggers
from splitbed.control.clusters.roster import Cluster, Roster
from splitbed.control.clusters.tick import EPSILON_S, Tick

_STAYING = -1


def clusters_to_report(roster: Roster, tick: Tick, triggers: Triggers) -> list[Cluster]:
    """Regroup around the UEs that are due to report, and return the clusters that they end up in."""
    news = (triggers.target != roster.asked_target) | (triggers.level > roster.asked_level)
    due = (triggers.level > 0) & ~roster.engaged & (news | (roster.retry_s <= tick.time_s + EPSILON_S))
    ues: list[int] = due.nonzero()[0].tolist()
    if tick.settings.enabled:
        settled: set[int] = set()
        for ue in ues:
            if ue not in settled:
                for cluster in _regroup(roster, tick, triggers, ue, settled):
                    settled.update(cluster.members)
    return [roster.clusters[id_] for id_ in dict.fromkeys(roster.cluster_of[ues].tolist())]


def _regroup(roster: Roster, tick: Tick, triggers: Triggers, ue: int, settled: set[int]) -> list[Cluster]:
    cluster = roster.cluster_with(ue)
    parts = _parts_by_target(cluster, tick, triggers)
    if len(parts) > 1:
        roster.log(tick.time_s, "split_by_target", cluster.id, f"into {len(parts)} subgroups")
        roster.remove(cluster)
        return [roles.form(roster, tick, part) for part in parts]
    repeated = roster.asked_target[ue] == triggers.target[ue] and not tick.reached(
        roster.retry_s[ue] + tick.settings.cycle_s
    )
    if repeated:
        return [cluster]
    others = [other for other in _companions(roster, tick, triggers, ue) if other.head not in settled]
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


def _companions(roster: Roster, tick: Tick, triggers: Triggers, ue: int) -> list[Cluster]:
    """Other clusters in earshot with the same source, which have this trigger or will within the cycle."""
    settings = tick.settings
    near = (roster.home == roster.home.item(ue)).nonzero()[0]
    gap_m = np.abs(tick.position[near] - tick.position.item(ue))
    heads = (
        (gap_m <= settings.poor_peer_m) & (roster.head_of[near] == near) & (near != roster.head_of.item(ue))
    )
    near, gap_m = near[heads], gap_m[heads]
    if len(near) == 0:
        return []
    speed_mps = abs(tick.velocity[ue])
    alongside = np.abs(tick.velocity[near] - tick.velocity[ue]) <= speed_mps / 2
    same_trigger = np.where(
        triggers.level[near] > 0,
        triggers.target[near] == triggers.target[ue],
        gap_m < speed_mps * settings.cycle_s,
    )
    free = tick.speaking[near] & ~roster.engaged[near]
    return [roster.cluster_with(head) for head in near[alongside & same_trigger & free].tolist()]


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
