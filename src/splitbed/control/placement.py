"""Where services run: each UE has a living one, each edge node a warm pool, and the rest are retired."""

from collections import defaultdict

from splitbed.control.commands import REPEAT_S, Adopt, Retire
from splitbed.control.ownership import Owner, unit_of
from splitbed.control.plane import ControlPlane
from splitbed.control.state import Migration
from splitbed.control.state_sizes import journal_path

SHARE_AFTER_S = 5.0
"""Real seconds. A cluster kept waiting this long for a warm service joins one that is already running."""


class Placement:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane, self._state, self._driver = plane, plane.state, plane.driver
        self._most_services = plane.scenario.services_per_node
        self._ordered_s: dict[str, float] = {}
        self._short_of_a_home: set[str] = set()
        """Nodes that need a service for UEs that have none."""

    def warm_service(self, node: str) -> str | None:
        liveness = self._plane.liveness
        idle = [report for report in liveness.services_on(node) if not report.used]
        taken = self._taken(node) if idle else set()
        return next(
            (r.identity for r in idle if r.identity not in taken and r.ready and liveness.is_fresh(r.unit)),
            None,
        )

    def is_stocked(self, node: str) -> bool:
        return self._is_full(node) or self.warm_service(node) is not None

    def target_for(self, migration: Migration, lone: bool, waited_real_s: float) -> str | None:
        """A cluster gets a service of its own. A lone UE joins a shared one.

        Anyone shares who is kept waiting, or comes to a node that has as many services as it may.
        """
        node, shared = migration.target, self._state.shared
        service = self._running_service(node, among=shared) if lone else None
        if service is None:
            service = self.warm_service(node)
            migration.from_pool = service is not None
        if service is None and (waited_real_s >= SHARE_AFTER_S or self._is_full(node)):
            service = self._running_service(node)
        if service is not None and lone:
            shared.add(service)
        return service

    async def reconcile(self) -> None:
        self._short_of_a_home.clear()
        for node, ues in self._homeless().items():
            await self._rehouse(node, ues)
        self._order_adoptions()
        for node in self._plane.cells:
            self.retire(node)
            self.stock(node)

    def retire(self, node: str) -> None:
        """Let go of the node's services that are no longer needed, and of those that have gone silent."""
        liveness, state = self._plane.liveness, self._state
        taken, wanted = self._taken(node), state.wanted.setdefault(node, [])
        for report in liveness.services_on(node):
            if liveness.is_silent(report.unit):
                gone = True
            elif gone := report.used and not report.forwarding and report.identity not in taken:
                self._driver.command(report.identity, Retire())
                liveness.forget(report)
                state.sightings.pop(report.unit, None)
            if gone:
                state.shared.discard(report.identity)
                if report.unit in wanted:
                    wanted.remove(report.unit)

    def stock(self, node: str) -> None:
        """A pool is refilled only after a migration ends: starting a process would slow the switch."""
        plane, state = self._plane, self._state
        wanted = state.wanted.setdefault(node, [])
        taken = {unit_of(service) for service in self._taken(node) if not plane.liveness.is_dead(service)}
        in_use = {unit_of(service) for service in self._taken(node)}
        in_use.update(report.unit for report in plane.liveness.services_on(node) if report.used)
        arriving = [migration for migration in state.migrations.values() if migration.target == node]
        filling = sum(migration.from_pool for migration in arriving)
        waiting = len({migration.request for migration in arriving if not migration.target_service})
        needed = max(plane.scenario.service.warm_pool - filling, waiting) + (node in self._short_of_a_home)
        # One that is only passing on its last results does not count, or a node might wait for it.
        room = self._most_services - sum(unit in taken or unit not in in_use for unit in wanted)
        for _ in range(min(room, needed - sum(unit not in in_use for unit in wanted))):
            wanted.append(unit := f"service-{node}-{state.next_serial()}")
            self._driver.start_service(unit, node)

    def _is_full(self, node: str) -> bool:
        living = (service for service in self._taken(node) if service and self._answers(service))
        return sum(1 for _ in living) >= self._most_services

    def _running_service(self, node: str, among: set[str] | None = None) -> str | None:
        there = self._plane.owners.services_on[node].union(
            m.target_service for m in self._state.migrations.values() if m.target == node and m.target_service
        )
        ues_of = self._plane.owners.ues_of
        choices = (
            sorted(there, key=lambda s: (len(ues_of.get(s, ())), s))
            if among is None
            else sorted(there & among)
        )
        return next((service for service in choices if self._answers(service)), None)

    def _answers(self, service: str) -> bool:
        """Not merely not yet taken for dead: units that die together fall silent at different moments."""
        return self._plane.liveness.is_fresh(unit_of(service)) and not self._plane.liveness.is_dead(service)

    def _taken(self, node: str) -> set[str]:
        taken = set(self._plane.owners.services_on[node])
        for migration in self._state.migrations.values():
            if migration.target == node:
                taken.add(migration.target_service)
            elif migration.source.node == node:
                taken.add(migration.source.service)
        return taken

    def _homeless(self) -> dict[str, list[int]]:
        """UEs that have no living service, by the node that should serve them."""
        plane, owners = self._plane, self._plane.owners
        homeless: dict[str, list[int]] = defaultdict(list)
        if len(owners.by_ue) < len(plane.home):
            for ue, cell in enumerate(plane.home.tolist()):
                if ue not in owners.by_ue:
                    homeless[plane.cells[cell]].append(ue)
        for service, ues in owners.ues_of.items():
            for ue in sorted(ues - plane.migrating) if plane.liveness.is_dead(service) else ():
                homeless[self._refuge(ue)].append(ue)
        return homeless

    def _refuge(self, ue: int) -> str:
        """The node of the UE's dead service if that is up, and otherwise the one nearest to the UE."""
        plane, home = self._plane, self._plane.owners.by_ue[ue].node
        nearest = [plane.cells[cell] for cell in plane.coverage.distance_m[ue].argsort()]
        return next((node for node in [home, *nearest] if plane.liveness.is_fresh(f"net-{node}")), home)

    async def _rehouse(self, node: str, ues: list[int]) -> None:
        plane, driver = self._plane, self._driver
        self._state.rebuilding.update(ues)
        service = self.warm_service(node) or self._running_service(node, among=self._state.shared)
        if service is None and self._is_full(node):
            service = self._running_service(node)
        if service is None:
            self._short_of_a_home.add(node)
            return
        before = {ue: plane.owners.by_ue[ue] for ue in ues if ue in plane.owners.by_ue}
        for dead in sorted({owner.service for owner in before.values()}):
            driver.log("recovery", dead, f"rebuilt from the journal in {service}")
        self._state.shared.add(service)
        await driver.save()
        await driver.store.assign(
            {ue: Owner(service, node, before[ue].epoch + 1 if ue in before else 0) for ue in ues}
        )
        plane.learn_owners(await driver.store.owners(ues))
        driver.announce_routes(ues)

    def _order_adoptions(self) -> None:
        plane, state, now_s = self._plane, self._state, self._driver.real_s()
        self._ordered_s = {id_: at_s for id_, at_s in self._ordered_s.items() if now_s - at_s < REPEAT_S}
        owners = plane.owners.by_ue
        for service in sorted({owners[ue].service for ue in state.rebuilding if ue in owners}):
            report = plane.liveness.last(unit_of(service))
            if report is None or plane.liveness.is_dead(service):
                continue
            awaited = state.rebuilding & plane.owners.ues_of[service]
            rebuilt = awaited.intersection(report.ues)
            state.rebuilding -= rebuilt
            if any(owners[ue].epoch for ue in rebuilt):
                state.unannounced[service] = False
            missing = sorted(awaited - rebuilt - plane.migrating)
            if not missing or service in self._ordered_s:
                continue
            if path := journal_path(
                plane.scenario.service, report.node, plane.conditions, self._driver.now_s()
            ):
                self._ordered_s[service] = now_s
                sizes = {ue: plane.state_bytes[ue] for ue in missing}
                self._driver.command(service, Adopt({ue: owners[ue] for ue in missing}, sizes, path))
