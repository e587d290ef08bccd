"""The handshake after a decision: admission, half switch, signalling, command and completion.

A handshake passes through `asked`, `decided`, `gathering`, `signalling`, `commanded` and `moving`, several
in one tick if nothing holds it up. The source owns the state until `complete` hears from the target.
"""

from collections import defaultdict

import msgspec
import numpy as np

from splitbed.control.api import Bools, Floats
from splitbed.control.clusters import measurement, roles
from splitbed.control.clusters.roster import RESERVING, Cluster, Handshake, Roster
from splitbed.control.clusters.tick import Tick


def start_tick(roster: Roster, time_s: float, down: Bools) -> None:
    """A node that fails or returns voids its grants, and nobody waits for the cycle to report again."""
    if down.tobytes() == roster.down.tobytes():
        return
    roster.down = np.array(down, dtype=bool)
    roster.retry_s[:] = -np.inf
    roster.log(time_s, "slot", -1, f"cells down: {down.nonzero()[0].tolist()}")
    for id_, handshake in list(roster.handshakes.items()):
        broken = down[handshake.source] or (handshake.target >= 0 and down[handshake.target])
        if broken and handshake.stage != "moving":
            _abandon(roster, roster.clusters[id_])


def _abandon(roster: Roster, cluster: Cluster) -> None:
    """The cluster gets a new id, so an answer that is still on its way is seen to be stale."""
    roster.carve(cluster, [cluster.members])


def advance(roster: Roster, tick: Tick, heard_dbm: Floats) -> None:
    for id_, handshake in list(roster.handshakes.items()):
        cluster = roster.clusters[id_]
        if handshake.stage == "asked" and tick.reached(handshake.due_s):
            _abandon(roster, cluster)
        elif handshake.stage == "decided":
            _admit(roster, tick, heard_dbm, cluster, handshake)
        elif handshake.stage == "gathering":
            _gather(roster, tick, heard_dbm, cluster, handshake)
    for id_, handshake in list(roster.handshakes.items()):
        if handshake.stage == "signalling" and tick.reached(handshake.due_s):
            _command(roster, tick, roster.clusters[id_], handshake)


def _has_room(roster: Roster, cell: int, ues: int, limit: int | None) -> bool:
    if limit is None:
        return True
    reserved = sum(
        len(roster.clusters[id_].members)
        for id_, other in roster.handshakes.items()
        if other.target == cell and other.stage in RESERVING
    )
    return int(np.count_nonzero(roster.home == cell)) + reserved + ues <= limit


def _admit(roster: Roster, tick: Tick, heard_dbm: Floats, cluster: Cluster, handshake: Handshake) -> None:
    source, target, size = handshake.source, handshake.target, len(cluster.members)
    if roster.down[target] or not _has_room(roster, target, size, tick.settings.max_hosted_ues):
        roster.log(tick.time_s, "refusal", cluster.id, f"cell {target} has no room for {size} UEs")
        roster.release(cluster)
        return
    roster.log(tick.time_s, "admission", cluster.id, f"cell {target} reserves room for {size} UEs")
    lead_db = heard_dbm.item(handshake.leader, target) - heard_dbm.item(handshake.leader, source)
    # Only a radio trigger has members that are still on their way to the target.
    handshake.lead_db = min(lead_db, tick.settings.margin_db) if handshake.cause == "radio" else -np.inf
    handshake.arrived = {handshake.leader}
    handshake.covered = {ue for ue in cluster.members if tick.heard[ue, source]}
    _note_arrivals(tick, heard_dbm, cluster, handshake)
    if len(handshake.arrived) == size:
        _switch_fully(roster, tick, cluster, handshake, start_s=handshake.due_s)
        return
    roster.log(tick.time_s, "half_switch", cluster.id, f"{len(handshake.arrived)} of {size} UEs are early")
    handshake.stage, handshake.due_s = "gathering", tick.time_s + tick.settings.half_switch_s
    _gather(roster, tick, heard_dbm, cluster, handshake)


def _note_arrivals(tick: Tick, heard_dbm: Floats, cluster: Cluster, handshake: Handshake) -> None:
    source, target = handshake.source, handshake.target
    handshake.arrived.update(
        ue
        for ue in cluster.members
        if ue not in handshake.arrived
        and tick.heard[ue, target]
        and heard_dbm[ue, target] - heard_dbm[ue, source] >= handshake.lead_db
    )


def _gather(roster: Roster, tick: Tick, heard_dbm: Floats, cluster: Cluster, handshake: Handshake) -> None:
    _note_arrivals(tick, heard_dbm, cluster, handshake)
    if len(handshake.arrived) == len(cluster.members):
        _switch_fully(roster, tick, cluster, handshake, start_s=tick.time_s)
    elif tick.reached(handshake.due_s) or _at_the_edge(roster, tick, handshake):
        if handshake.arrived:
            _break_up(roster, tick, cluster, handshake)
        else:
            roster.release(cluster)


def _at_the_edge(roster: Roster, tick: Tick, handshake: Handshake) -> bool:
    """Whether waiting one more tick would take an early member out of the source's range."""
    settings, source = tick.settings, handshake.source
    queue_s = max(roster.signalling_until_s.item(handshake.target) - tick.time_s, 0.0)
    ahead_s = queue_s + settings.signalling_ms / 1e3 + 2 * settings.slot_s
    centre, range_m = tick.cells.position[source], tick.cells.range_m[source]
    return any(
        abs(tick.position[ue] + tick.velocity[ue] * ahead_s - centre) > range_m for ue in handshake.arrived
    )


def _break_up(roster: Roster, tick: Tick, cluster: Cluster, handshake: Handshake) -> None:
    """Those who have arrived go now. The rest keep the decision and their room, and follow in their turn."""
    late = [ue for ue in cluster.members if ue not in handshake.arrived]
    roster.log(tick.time_s, "group_handover", cluster.id, f"{len(handshake.arrived)} UEs go ahead")
    roster.remove(cluster)
    first, second = roles.form(roster, tick, sorted(handshake.arrived)), roles.form(roster, tick, late)
    due_s = tick.time_s + tick.settings.half_switch_s
    roster.engage(first, handshake)
    roster.engage(second, msgspec.structs.replace(handshake, arrived=set(), due_s=due_s))
    _signal(roster, tick, first, handshake, tick.time_s)


def _switch_fully(roster: Roster, tick: Tick, cluster: Cluster, handshake: Handshake, start_s: float) -> None:
    roster.log(tick.time_s, "full_switch", cluster.id, f"{len(cluster.members)} UEs go together")
    _signal(roster, tick, cluster, handshake, start_s)


def _signal(roster: Roster, tick: Tick, cluster: Cluster, handshake: Handshake, start_s: float) -> None:
    busy_ms = tick.settings.signalling_ms + tick.settings.forwarding_ms * len(cluster.members)
    handshake.stage = "signalling"
    handshake.due_s = max(start_s, roster.signalling_until_s.item(handshake.target)) + busy_ms / 1e3
    roster.signalling_until_s[handshake.target] = handshake.due_s


def _command(roster: Roster, tick: Tick, cluster: Cluster, handshake: Handshake) -> None:
    via_source = handshake.covered if tick.settings.command_via == "source" else ()
    lost = [
        ue
        for ue in cluster.members
        if not tick.heard[ue, handshake.target] or (ue in via_source and not tick.heard[ue, handshake.source])
    ]
    if lost:
        fail(roster, tick.time_s, cluster.id, lost, tick.settings.reconnect_s, "left coverage")
        rest = [ue for ue in cluster.members if ue not in lost]
        if not rest:
            roster.release(cluster)
            return
        cluster, _ = roster.carve(cluster, [rest, lost])
        roster.engage(cluster, handshake)
    handshake.stage, handshake.move = "commanded", roster.next_move
    roster.next_move += 1


def fail(roster: Roster, time_s: float, cluster: int, ues: list[int], reconnect_s: float, why: str) -> None:
    roster.reconnect_until_s[ues] = time_s + reconnect_s
    roster.asked_target[ues] = -1
    roster.failures[ues] += 1
    roster.log(time_s, "failure", cluster, f"{len(ues)} UEs reconnect: {why}")


def complete(roster: Roster, time_s: float, cluster: Cluster, target: int) -> None:
    roster.log(time_s, "completion", cluster.id, f"{len(cluster.members)} UEs are served by cell {target}")
    cluster.handed_over_s = time_s
    measurement.set_up(roster, time_s, cluster.id, cluster.members, target)


def part_by_home(roster: Roster, cluster: Cluster) -> None:
    """End a cluster's handshake and restore the rule that its members share one home."""
    parts: dict[int, list[int]] = defaultdict(list)
    for ue in cluster.members:
        parts[int(roster.home[ue])].append(ue)
    roster.carve(cluster, list(parts.values()))
