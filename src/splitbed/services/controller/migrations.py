"""Takes each migration from request to record.

Source, target and sender leave their facts in the store, and each step here follows from those facts alone.
So a restarted controller carries on where the last one stopped, and is never needed during the pause.
"""

import asyncio
import time
from collections import deque
from typing import Any

import msgspec
from prometheus_client import Counter

from splitbed.control.rules import SHARE_AFTER_S
from splitbed.errors import InputError
from splitbed.results.records import MigrationRecord
from splitbed.services.controller.faults import Faults
from splitbed.services.controller.memory import Migration, Request
from splitbed.services.controller.placement import Placement
from splitbed.services.controller.roll import unit_of
from splitbed.services.controller.situation import Situation
from splitbed.services.status import MoveRequest
from splitbed.services.transport.messages import DWELL_S, Cancel, Migrate
from splitbed.services.transport.packets import Owner

_GIVE_UP_AFTER_WALL_S = 60.0
_REPEAT_ORDER_S = 0.5
# The sender reports the interruption on its own path, so that may come a little after the source's report.
_LAST_FACT_WALL_S = 2.0
_UNLIMITED_MBPS = 10_000.0
_RECENT = 50

_ENDED = Counter("splitbed_migrations", "Migrations that ended", ("source", "target", "strategy", "status"))


class Migrations:
    def __init__(self, situation: Situation, placement: Placement, faults: Faults) -> None:
        self._situation, self._placement, self._faults = situation, placement, faults
        self._memory, self._roll, self._unit = situation.memory, situation.roll, situation.unit
        self.recent: deque[MigrationRecord] = deque(maxlen=_RECENT)
        self._order_at_s: dict[str, float] = {}
        self._commands: dict[int, tuple[list[MigrationRecord], asyncio.Event]] = {}

    async def command(self, wish: MoveRequest) -> list[MigrationRecord]:
        """Move what a user named, and return the records when that has ended."""
        situation = self._situation
        strategy = wish.strategy or situation.scenario.service.strategy
        request = Request(self._memory.next_serial(), self._named_ues(wish), wish.target, strategy)
        records, ended = self._commands[request.id] = [], asyncio.Event()
        self._memory.requests.append(request)
        situation.wake.set()
        await ended.wait()
        return records

    def _named_ues(self, wish: MoveRequest) -> list[int]:
        situation, owners = self._situation, self._situation.owners
        if situation.view.phase != "running":
            raise InputError(f"the run is {situation.view.phase}; services move only while it is running")
        if wish.target not in situation.cells:
            raise InputError(f"{wish.target!r} is not an edge node; choose from {', '.join(situation.cells)}")
        if unknown := [ue for ue in wish.ues if ue not in owners]:
            raise InputError(f"there is no UE {unknown[0]}; they are numbered from 0 to {len(owners) - 1}")
        if not wish.source and not wish.ues:
            raise InputError("name the service, node or UEs to move")
        ues = [
            ue
            for ue in sorted(set(wish.ues) or owners)
            if wish.source in ("", owners[ue].service, unit_of(owners[ue].service), owners[ue].node)
        ]
        if not ues:
            raise InputError(
                f"{wish.source!r} holds no such UEs; services: {', '.join(situation.ues_by_service())}"
            )
        if all(owners[ue].node == wish.target for ue in ues):
            raise InputError(f"that service is already on {wish.target}")
        return ues

    async def reconcile(self) -> None:
        for request in list(self._memory.requests):
            if not request.begun:
                self._begin(request)
        for migration in list(self._memory.migrations):
            await self._advance(migration)
        under_way = {migration.request for migration in self._memory.migrations}
        for request in [r for r in self._memory.requests if r.begun and r.id not in under_way]:
            self._close(request)
            await self._situation.save()

    def _begin(self, request: Request) -> None:
        situation = self._situation
        if (situation.migrating_ues() | self._placement.rebuilding).intersection(request.ues):
            return
        request.begun = True
        for ues in situation.ues_by_service().values():
            owners = {ue: situation.owners[ue] for ue in ues if ue in request.ues}
            if owners and situation.owners[ues[0]].node != request.target:
                id_, by_command = f"m{self._memory.next_serial()}", request.move is None
                self._memory.migrations.append(
                    Migration(
                        id_,
                        request.id,
                        owners,
                        request.target,
                        request.strategy,
                        by_command,
                        situation.now_s(),
                    )
                )

    def _close(self, request: Request) -> None:
        situation = self._situation
        self._memory.requests.remove(request)
        if request.move is not None:
            arrived = all(situation.owners[ue].node == request.target for ue in request.ues)
            situation.protocol.finish(situation.now_s(), request.move, arrived)
        if command := self._commands.pop(request.id, None):
            command[1].set()

    async def _advance(self, migration: Migration) -> None:
        store, bus, source = self._unit.store, self._unit.bus, migration.source.service
        if not migration.target_service:
            await self._find_target(migration)
        facts = await store.facts(migration.id)
        self._faults.strike_in_phase(migration, facts)
        trouble = self._trouble(migration)
        if "committed" not in facts:
            if trouble:
                await store.note(migration.id, trouble=trouble)
                await store.settle(migration.id)
            elif migration.target_service and "copy_s" not in facts:
                self._order(migration)
            return
        if facts["committed"]:
            await self._follow_owners(migration)
        else:
            for service in filter(None, (source, migration.target_service)):
                bus.send(service, Cancel(migration.id))
        if self._roll.is_dead(source):
            self._situation.log("recovery", source, f"died during migration {migration.id}")
            await self._end(migration, facts)
        elif self._has_reported(facts):
            await self._end(migration, facts)

    def _has_reported(self, facts: dict[str, Any]) -> bool:
        if "ended_s" not in facts:
            return "copy_s" not in facts
        waited_wall_s = -self._unit.clock.wall_until_s(facts["ended_s"])
        return "interruption_ms" in facts or "switch_s" not in facts or waited_wall_s > _LAST_FACT_WALL_S

    def _trouble(self, migration: Migration) -> str:
        situation = self._situation
        if self._roll.is_dead(migration.source.service):
            return "the source died"
        if migration.target in situation.view.down or (
            migration.target_service and self._roll.is_dead(migration.target_service)
        ):
            return "the target died"
        if situation.conditions.topology.path(migration.source.node, migration.target) is None:
            return "no route to the target"
        if not migration.target_service and self._waited_wall_s(migration) > _GIVE_UP_AFTER_WALL_S:
            return "no warm service started on the target"
        return "the run was interrupted" if situation.view.interrupted else ""

    def _waited_wall_s(self, migration: Migration) -> float:
        return -self._unit.clock.wall_until_s(migration.started_s)

    async def _find_target(self, migration: Migration) -> None:
        """A cluster gets a service of its own. A lone UE joins a shared one, as does anyone kept waiting."""
        situation, memory = self._situation, self._memory
        siblings = [m for m in memory.migrations if m.request == migration.request]
        lone = sum(len(m.owners) for m in siblings) == 1
        there = {owner.service for owner in situation.owners.values() if owner.node == migration.target}
        there |= {
            m.target_service for m in memory.migrations if m.target == migration.target and m.target_service
        }
        there = {service for service in there if not self._roll.is_dead(service)}
        service = min(there & memory.shared, default=None) if lone else None
        service = service or self._placement.warm_service(migration.target)
        if service is None and self._waited_wall_s(migration) > SHARE_AFTER_S:
            service = min(there, default=None)
        if service is None:
            return
        if lone:
            memory.shared.add(service)
        for sibling in siblings:
            sibling.target_service = service
        self._faults.aim_at(migration)
        if migration.dwell_in == "prepare":
            self._order_at_s[migration.id] = time.monotonic() + DWELL_S
        await situation.save()
        situation.publish_routes()

    def _order(self, migration: Migration) -> None:
        situation, source = self._situation, migration.source
        if time.monotonic() < self._order_at_s.get(migration.id, 0.0):
            return
        self._order_at_s[migration.id] = time.monotonic() + _REPEAT_ORDER_S
        path = situation.conditions.topology.path(source.node, migration.target) or []
        hops = situation.conditions.hops(path, situation.now_s())
        cells = [cell for cell in situation.coverage.cell[list(migration.owners)].tolist() if cell >= 0]
        order = Migrate(
            migration.id,
            {
                ue: Owner(migration.target_service, migration.target, was.epoch + 1)
                for ue, was in migration.owners.items()
            },
            migration.strategy,
            cell=situation.cells[max(set(cells), key=cells.count)] if cells else source.node,
            hops=len(hops),
            rate_mbps=min(_UNLIMITED_MBPS, *(hop.rate_mbps for hop in hops)),
            round_trip_s=2 * sum(hop.delay_s for hop in hops),
            dwell_in=migration.dwell_in,
        )
        self._unit.bus.send(source.service, order)

    async def _follow_owners(self, migration: Migration) -> None:
        situation = self._situation
        if any(situation.owners[ue] == owner for ue, owner in migration.owners.items()):
            situation.owners = await self._unit.store.owners()
            situation.publish_routes()

    async def _end(self, migration: Migration, facts: dict[str, Any]) -> None:
        situation, memory = self._situation, self._memory
        state_bytes = sum(situation.context_bytes[ue] for ue in migration.owners)
        record = migration.as_record(facts, state_bytes, situation.now_s())
        # Under the migration's own name, so that a restarted controller cannot record it again.
        await self._unit.store.append_records(migration.id, 1, msgspec.msgpack.encode([record]))
        await self._unit.store.forget(migration.id)
        memory.migrations.remove(migration)
        memory.migrations_completed += record.status == "completed"
        memory.migrations_failed += record.status == "failed"
        self._order_at_s.pop(migration.id, None)
        self.recent.append(record)
        _ENDED.labels(record.source, record.target, record.strategy, record.status).inc()
        if command := self._commands.get(migration.request):
            command[0].append(record)
        situation.publish_routes()
