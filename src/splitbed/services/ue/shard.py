"""A process that runs UEs' first layers for the UE emulator, which keeps their queues and their radio."""

import msgspec

from splitbed.services.base.layers import Layers
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import Address, Heartbeat
from splitbed.services.transport.wire import Connection, Frame, pack


class ShardJob(msgspec.Struct, array_like=True):
    """Goes with the input, without loss. It comes back with its time and what it made, if anything."""

    number: int
    workload: int
    cut: int
    took_s: float = 0.0


encode_job = msgspec.msgpack.Encoder().encode
decode_job = msgspec.msgpack.Decoder(ShardJob).decode


class Shard(Unit):
    role = "shard"

    async def load(self) -> None:
        self._layers = Layers(self)
        await self._layers.load()

    async def start(self) -> None:
        self._address = Address(self.host, await self.system.accept(self._welcome, self._take))

    def describe(self, heartbeat: Heartbeat) -> None:
        heartbeat.address = self._address

    def _welcome(self, _: str, connection: Connection) -> None:
        self._emulator = connection

    def _take(self, frame: Frame) -> None:
        self.spawn(self._run(decode_job(frame.header), frame.payload))

    async def _run(self, job: ShardJob, content: memoryview) -> None:
        made, job.took_s = await self._layers.run(job.workload, content, 0, job.cut)
        self._emulator.send(pack("", encode_job(job), made or b""))
