"""Passes a unit's records to the store in batches, each exactly once."""

import asyncio

import msgspec

from splitbed.results.records import Record
from splitbed.services.transport.store import Store

_GATHER_S = 0.05


class Recorder:
    def __init__(self, store: Store, writer: str) -> None:
        self._store = store
        self._writer = writer
        self._waiting: list[Record] = []
        self._wake, self._writing = asyncio.Event(), asyncio.Lock()
        self._batches = 0

    @property
    def flushed(self) -> bool:
        return not self._waiting and not self._writing.locked()

    def add(self, record: Record) -> None:
        self._waiting.append(record)
        self._wake.set()

    async def flush(self) -> None:
        """Returns once all that was added before is in the store."""
        async with self._writing:
            if batch := self._waiting:
                self._waiting = []
                self._batches += 1
                await self._store.append_records(self._writer, self._batches, msgspec.msgpack.encode(batch))

    async def write_forever(self) -> None:
        while True:
            await self._wake.wait()
            await asyncio.sleep(_GATHER_S)
            self._wake.clear()
            await self.flush()
