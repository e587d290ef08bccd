"""Keeps an agent service's folders in the store, for its next life and for the run folder."""

from splitbed.control.sharing import ALL
from splitbed.plugins.own_folder import Files, OwnFolder
from splitbed.scenario.model import SLOTS, Slot
from splitbed.services.agent.slots import files_key
from splitbed.services.base.threads import SideThread
from splitbed.services.base.unit import Unit


class Folders:
    """An agent that is swapped in takes over the folder of its name, with what is in it."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self.by_name: dict[str, OwnFolder] = {}
        self._saved: dict[str, Files] = {}
        self._thread: SideThread | None = None
        self.saves = 0

    async def load(self, slot: Slot) -> None:
        for name in (slot, ALL) if slot == SLOTS[0] else (slot,):
            self._saved[name] = await self._unit.store.load(files_key(name), dict[str, bytes]) or {}
            self.by_name[name] = OwnFolder(self._saved[name])

    @property
    def in_use(self) -> bool:
        return any(folder.is_made for folder in self.by_name.values())

    async def read(self) -> dict[str, Files]:
        """Those that have changed since they were saved."""
        self._thread = self._thread or self._unit.system.thread(gives_way=False)
        return await self._thread.run(self._changed)

    async def save(self, changed: dict[str, Files]) -> None:
        if changed:
            await self._unit.store.save_all({files_key(name): files for name, files in changed.items()})
            self._saved |= changed
            self.saves += 1

    def _changed(self) -> dict[str, Files]:
        now = {name: folder.read() for name, folder in self.by_name.items()}
        return {name: files for name, files in now.items() if files != self._saved[name]}
