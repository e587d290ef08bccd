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
        self._wake = asyncio.Event()
        self.flushed = True

    def add(self, record: Record) -> None:
        self._waiting.append(record)
        self.flushed = False
        self._wake.set()

    async def flush(self) -> None:
        while not self.flushed:
            await asyncio.sleep(_GATHER_S / 5)

    async def write_forever(self) -> None:
        batches = 0
        while True:
            await self._wake.wait()
            await asyncio.sleep(_GATHER_S)
            self._wake.clear()
            batch, self._waiting = self._waiting, []
            batches += 1
            await self._store.append_records(self._writer, batches, msgspec.msgpack.encode(batch))
            self.flushed = not self._waiting
