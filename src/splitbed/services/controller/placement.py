"""Keeps every UE with a living service and every edge node with a warm pool, and retires the rest."""

import time
from collections import Counter

from splitbed.services.controller.roll import unit_of
from splitbed.services.controller.situation import Situation
from splitbed.services.transport.messages import Adopt, Retire
from splitbed.services.transport.packets import Owner

_REPEAT_ORDER_S = 0.5


class Placement:
    def __init__(self, situation: Situation) -> None:
        self._situation, self._roll, self._memory = situation, situation.roll, situation.memory
        self.rebuilding: set[int] = set(range(situation.scenario.ue_count))
        """UEs whose owner has not yet shown that it holds them."""
        self._ordered_s: dict[str, float] = {}

    def warm_service(self, node: str) -> str | None:
        taken = self._taken()
        idle = (beat for beat in self._roll.living("service") if beat.ready and not beat.used)
        return next(
            (beat.identity for beat in idle if beat.node == node and beat.identity not in taken), None
        )

    async def reconcile(self) -> None:
        homeless = self._homeless()
        for node, ues in homeless.items():
            await self._rehouse(node, ues)
        self._order_adoptions()
        self._retire()
        self._stock(self._homeless())

    def _taken(self) -> set[str]:
        owners = {owner.service for owner in self._situation.owners.values()}
        moving = self._memory.migrations
        return owners | {m.target_service for m in moving} | {m.source.service for m in moving}

    def _homeless(self) -> dict[str, list[int]]:
        """UEs that have no living service, by the node that should serve them."""
        situation = self._situation
        dead = {service for service in situation.ues_by_service() if self._roll.is_dead(service)}
        if not dead and len(situation.owners) == situation.scenario.ue_count:
            return {}
        homeless: dict[str, list[int]] = {}
        migrating = situation.migrating_ues()
        for ue, cell in enumerate(situation.starting_cells):
            owner = situation.owners.get(ue)
            if owner is None or (owner.service in dead and ue not in migrating):
                node = self._refuge(ue, owner.node) if owner else situation.cells[cell]
                homeless.setdefault(node, []).append(ue)
        return homeless

    def _refuge(self, ue: int, home: str) -> str:
        situation = self._situation
        nearest = [situation.cells[cell] for cell in situation.coverage.distance_m[ue].argsort()]
        return next((node for node in [home, *nearest] if self._roll.is_ready(f"net-{node}")), home)

    async def _rehouse(self, node: str, ues: list[int]) -> None:
        situation = self._situation
        self.rebuilding.update(ues)
        if (service := self.warm_service(node)) is None:
            return
        before = {ue: situation.owners[ue] for ue in ues if ue in situation.owners}
        owners = {ue: Owner(service, node, before[ue].epoch + 1 if ue in before else 0) for ue in ues}
        for dead in {owner.service for owner in before.values()}:
            situation.log("recovery", dead, f"rebuilt from the journal in {service}")
        await situation.unit.recorder.flush()
        await situation.unit.store.assign(owners)
        situation.owners = await situation.unit.store.owners()
        self._memory.shared.add(service)
        situation.publish_routes()

    def _order_adoptions(self) -> None:
        situation, now_s = self._situation, time.monotonic()
        if not self.rebuilding:
            return
        self._ordered_s = {
            id_: at_s for id_, at_s in self._ordered_s.items() if now_s - at_s < _REPEAT_ORDER_S
        }
        migrating = situation.migrating_ues()
        for service, ues in situation.ues_by_service().items():
            beat = self._roll.last(unit_of(service))
            if beat is None or self._roll.is_dead(service):
                continue
            self.rebuilding -= set(beat.ues).intersection(ues)
            missing = [ue for ue in ues if ue in self.rebuilding and ue not in migrating]
            if missing and service not in self._ordered_s:
                self._ordered_s[service] = now_s
                owners = {ue: situation.owners[ue] for ue in missing}
                situation.unit.bus.send(
                    service, Adopt(owners, {ue: situation.context_bytes[ue] for ue in missing})
                )

    def _retire(self) -> None:
        taken, wanted = self._taken(), self._memory.wanted
        self._memory.shared &= taken
        for beat in self._roll.living("service"):
            if beat.used and beat.identity not in taken:
                self._situation.unit.bus.send(beat.identity, Retire())
                wanted.pop(beat.unit, None)
                self._roll.forget(beat.unit)
        for unit in [unit for unit in wanted if self._roll.last(unit) and self._roll.is_silent(unit)]:
            del wanted[unit]

    def _stock(self, homeless: dict[str, list[int]]) -> None:
        """A pool is refilled only after a migration ends: starting a process would slow the switch."""
        situation, memory = self._situation, self._memory
        in_use = {unit_of(service) for service in self._taken()}
        spare = Counter(node for unit, node in memory.wanted.items() if unit not in in_use)
        filling = Counter(m.target for m in memory.migrations if m.target_service)
        waiting = Counter(
            target for target, _ in {(m.target, m.request) for m in memory.migrations if not m.target_service}
        )
        for node in situation.cells:
            pool = situation.scenario.service.warm_pool
            needed = max(pool - filling[node], waiting[node]) + (node in homeless)
            for _ in range(needed - spare[node]):
                memory.wanted[f"service-{node}-{memory.next_serial()}"] = node
