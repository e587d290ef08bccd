"""Redis and its clients, as far as the units use them. Its data outlive a kill, as its log makes them."""

import asyncio
import contextlib
from collections import defaultdict, deque

import hiredis
import msgspec

from splitbed.control.ownership import MemoryStore
from splitbed.services.transport.packets import Job
from splitbed.services.transport.store import RETRY_S
from splitbed.twin.timeline import at_once

PORT = 6379
_TIMEOUT_S = 2.0
_CELERY_S = 0.0007


class Data(MemoryStore):
    def __init__(self):
        super().__init__()
        self.values, self.records, self.queues = {}, [], defaultdict(deque)
        self.journals, self._effects, self._written = defaultdict(dict), defaultdict(int), {}

    async def set(self, values):
        self.values |= values

    async def get(self, key):
        return self.values.get(key)

    async def trim_queue(self, queue, most):
        while len(self.queues[queue.encode()]) > most:
            self.queues[queue.encode()].popleft()

    async def journal(self, writes):
        return [await self._write(*write) for write in writes]

    async def _write(self, ue, owner, seq, entries, record):
        if (await self.owners([ue])).get(ue) != owner:
            return False
        if self._effects[ue] <= seq:
            for place, content in entries:
                self.journals[ue][place] = content
                if not content:
                    del self.journals[ue][place]
            if record:
                self._effects[ue] = seq + 1
                self.records.append(b"\x91" + record)
        return True

    async def read_journal(self, ue, cursor, about):
        entries = list(self.journals[ue].items())
        return (cursor + about) * (cursor + about < len(entries)), entries[cursor : cursor + about]

    async def append_records(self, writer, number, batch):
        if self._written.get(writer, 0) < number:
            self._written[writer] = number
            self.records.append(batch)


def _array(*words):
    return hiredis.pack_command(words)


class Server:
    """One life of the server."""

    def __init__(self, process, data):
        self.process, self.data, self.subscribers, self.consumers = process, data, defaultdict(list), {}
        process.listen(lambda: _Session(self), PORT)

    def hand_out(self, queue):
        consumer, jobs = self.consumers.get(queue), self.data.queues[queue]
        while jobs and consumer and not consumer.is_closing():
            consumer.write(_array(jobs.popleft()))


class _Session(asyncio.Protocol):
    def __init__(self, server):
        self._server, self._reader = server, hiredis.Reader()

    def connection_made(self, transport):
        self._pipe = transport

    def data_received(self, data):
        server = self._server
        self._reader.feed(data)
        while words := self._reader.gets():
            match words:
                case [b"PUBLISH", channel, message]:
                    pipes = server.subscribers[channel] = [
                        pipe for pipe in server.subscribers[channel] if not pipe.is_closing()
                    ]
                    reply = _array(b"message", channel, message)
                    for pipe in pipes:
                        pipe.write(reply)
                case [b"LPUSH", queue, job]:
                    server.data.queues[queue].append(job)
                    server.hand_out(queue)
                case [b"SUBSCRIBE", *channels]:
                    for channel in channels:
                        server.subscribers[channel].append(self._pipe)
                case [b"BRPOP", queue]:
                    server.consumers[queue] = self._pipe
                    server.hand_out(queue)
                case [b"PING"]:
                    self._pipe.write(b"+PONG\r\n")


class Store:
    """As with the real one, a call whose answer is lost is made again, and may then take effect twice."""

    def __init__(self, process, server):
        self._process, self._server, self._turn = process, server, asyncio.Lock()

    async def save(self, key, value):
        await self.save_all({key: value})

    async def save_all(self, values):
        await self.set({key: msgspec.msgpack.encode(value) for key, value in values.items()})

    async def load(self, key, kind):
        data = await self.get(key)
        return data and msgspec.msgpack.decode(data, type=kind)

    def __getattr__(self, method):
        async def call(*arguments, **keywords):
            while True:
                async with self._turn:
                    if (server := self._server()) and (
                        answer := await self._ask(server, method, arguments, keywords)
                    ):
                        return answer[0]
                await asyncio.sleep(RETRY_S)

        return call

    async def _ask(self, server, method, arguments, keywords):
        process, latency_s = self._process, self._process.machine.latency_s
        answered = asyncio.Event()
        answer = []

        def carry_out():
            answer.append(at_once(getattr(server.data, method)(*arguments, **keywords)))
            process.call_later(latency_s(), answered.set)

        server.process.call_later(latency_s(), carry_out)
        for _ in range(round(_TIMEOUT_S / RETRY_S)):
            timer = process.call_later(RETRY_S, answered.set)
            await answered.wait()
            timer.cancel()
            answered.clear()
            if not server.process.alive:
                return None
            if answer:
                return answer
        return None


class JobConsumer(asyncio.Protocol):
    """Takes a worker's jobs in Celery's message format."""

    def __init__(self, process, queue, on_job, on_connected):
        self._process, self._queue, self._on_job, self._on_connected = process, queue, on_job, on_connected
        self._listening, self._lost = asyncio.Event(), asyncio.Event()
        self._free_s = process.time()

    async def start(self):
        self._task = asyncio.create_task(self._stay_connected())
        await self._listening.wait()

    async def _stay_connected(self):
        while True:
            with contextlib.suppress(OSError):
                self._reader, self._lost = hiredis.Reader(), asyncio.Event()
                pipe, _ = await self._process.create_connection(lambda: self, "", PORT)
                pipe.write(_array("BRPOP", self._queue))
                self._listening.set()
                self._on_connected()
                await self._lost.wait()
            await asyncio.sleep(RETRY_S)

    def connection_lost(self, error):
        self._lost.set()

    def data_received(self, data):
        self._reader.feed(data)
        while reply := self._reader.gets():
            jobs, _, _ = msgspec.json.decode(msgspec.json.decode(reply[0])["body"])
            self._free_s = max(self._free_s, self._process.time()) + _CELERY_S
            for job in jobs:
                self._free_s += 1e-9
                self._process.call_at(self._free_s, self._on_job, msgspec.convert(job, Job))
