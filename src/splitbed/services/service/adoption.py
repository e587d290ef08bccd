"""Takes on UEs that have no service: starts their state, or rebuilds it from the journal."""

from splitbed.apps.journal import from_entries, to_entries
from splitbed.apps.pages import Pages
from splitbed.control.commands import Adopt
from splitbed.control.ownership import Owner
from splitbed.services.base.unit import Unit
from splitbed.services.service.runner import AppRunner
from splitbed.services.service.state import UeState, is_started, started
from splitbed.services.service.tenants import Tenants
from splitbed.services.transport.store import JournalWrite

# Neither Redis nor this service's loop may be kept for long.
_PAGES_A_STEP = 256


class Adoption:
    def __init__(self, unit: Unit, tenants: Tenants, runner: AppRunner) -> None:
        self._unit, self._tenants, self._runner = unit, tenants, runner

    def begin(self, order: Adopt) -> None:
        tenants = self._tenants
        owners = {
            ue: owner
            for ue, owner in order.owners.items()
            if ue not in tenants.served and not tenants.is_expected(ue)
        }
        self._runner.filler_sizes |= order.filler_bytes
        tenants.expect(owners)
        self._unit.spawn(self._adopt(owners, order))

    async def _adopt(self, owners: dict[int, Owner], order: Adopt) -> None:
        unit, began_s = self._unit, self._unit.clock.now_s()
        states = {ue: UeState(owner, await self._pages(ue, owner)) for ue, owner in owners.items()}
        fetch_s = order.journal.fetch_s(sum(state.pages.size_bytes for state in states.values()))
        if fetch_s and unit.run_state.origin_s is not None:
            await unit.clock.sleep_until(began_s + fetch_s)
        checked_s, current = unit.clock.now_s(), await unit.store.owners(owners)
        self._tenants.acquire(
            {ue: state for ue, state in states.items() if current[ue] == state.owner}, checked_s
        )
        self._tenants.forward_to({ue: current[ue] for ue in owners})
        unit.beat()

    async def _pages(self, ue: int, owner: Owner) -> Pages:
        store, pages, cursor = self._unit.store, Pages(), 0
        while True:
            cursor, entries = await store.read_journal(ue, cursor, _PAGES_A_STEP)
            pages.apply(from_entries(entries))
            if not cursor:
                break
        if not is_started(pages):
            outcome = await self._runner.start(pages, ue)
            changes, entries = outcome.changes + started(), outcome.entries + to_entries(started())
            for first in range(0, len(changes), _PAGES_A_STEP):
                pages.apply(changes[first : first + _PAGES_A_STEP])
                await store.journal([JournalWrite(ue, owner, 0, entries[first : first + _PAGES_A_STEP])])
        return pages
