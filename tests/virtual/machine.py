"""Processes, their event loops and their connections, on one seeded schedule in which nothing waits."""

import asyncio
import contextvars
import heapq
import itertools
from random import Random


class Call:
    __slots__ = ("arguments", "context", "function")

    def __init__(self, function, arguments, context):
        self.function, self.arguments, self.context = function, arguments, context

    def cancel(self):
        self.function = None


class Machine:
    def __init__(self, seed, mean_latency_s=1e-4):
        self.now_s, self.random, self.mean_latency_s = 0.0, Random(seed), mean_latency_s
        self.listeners = {}
        """By port: the process that listens, and what makes a protocol for each connection."""
        self.ports = itertools.count(1000)
        self._agenda, self._numbers = [], itertools.count()

    def latency_s(self):
        """Of one message between two processes. Now and then the host is slow, which reorders things."""
        return (
            self.random.expovariate(1 / self.mean_latency_s)
            + (self.random.random() < 0.002) * self.random.random() * 0.01
        )

    def schedule(self, time_s, process, call):
        heapq.heappush(self._agenda, (max(time_s, self.now_s), next(self._numbers), process, call))
        return call

    def run_until(self, time_s):
        agenda = self._agenda
        while agenda and agenda[0][0] <= time_s:
            self.now_s, _, process, call = heapq.heappop(agenda)
            if call.function is None or not process.alive:
                continue
            if process.paused:
                process.deferred.append(call)
                continue
            asyncio._set_running_loop(process)
            try:
                call.context.run(call.function, *call.arguments)
            finally:
                asyncio._set_running_loop(None)
        self.now_s = time_s


class Process(asyncio.AbstractEventLoop):
    """A process is its event loop. Pausing it defers its calls, and killing it drops them."""

    def __init__(self, machine, skew_s=0.0):
        self.machine, self.skew_s = machine, skew_s
        self.alive, self.paused, self.deferred, self.pipes = True, False, [], {}
        self._context = contextvars.Context()

    def kill(self):
        for pipe in list(self.pipes):
            pipe.abort()
        self.alive = False

    def resume(self):
        deferred, self.paused, self.deferred = self.deferred, False, []
        for call in deferred:
            self.machine.schedule(0, self, call)

    def time(self):
        return self.machine.now_s + self.skew_s

    def call_soon(self, function, *arguments, context=None):
        return self.machine.schedule(0, self, Call(function, arguments, context or self._context))

    def call_later(self, delay_s, function, *arguments, context=None):
        # A real timer is never early, whatever the rounding.
        time_s = self.machine.now_s + max(delay_s, 0) + 1e-7
        return self.machine.schedule(time_s, self, Call(function, arguments, context or self._context))

    def call_at(self, time_s, function, *arguments, context=None):
        return self.call_later(time_s - self.time(), function, *arguments, context=context)

    def cancel(self, call):
        """With `call_later`, this makes a process its own `Timers`."""
        call.cancel()

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coroutine, **options):
        return asyncio.Task(coroutine, loop=self, **options)

    def get_debug(self):
        return False

    def set_exception_handler(self, handler):
        """Exceptions in callbacks fail the test instead."""

    def call_exception_handler(self, context):
        """Only a killed process's tasks come here, when they are collected."""

    def listen(self, make_protocol, port=None):
        port = port or next(self.machine.ports)
        self.machine.listeners[port] = self, make_protocol
        return port

    async def create_connection(self, make_protocol, host, port):
        await asyncio.sleep(self.machine.latency_s())
        listener, make_peer = self.machine.listeners.get(port, (None, None))
        if listener is None or not listener.alive:
            raise ConnectionRefusedError
        near, far = Pipe(self), Pipe(listener)
        near.peer, far.peer = far, near
        near.open(make_protocol)
        listener.call_soon(far.open, make_peer)
        return near, near.protocol


class Pipe:
    """One end of a TCP connection. What was written before a close still arrives, in order."""

    def __init__(self, process):
        self.process, self.protocol, self._closed, self._last_s = process, None, False, 0.0
        process.pipes[self] = None

    def open(self, make_protocol):
        self.protocol = make_protocol()
        self.protocol.connection_made(self)

    def write(self, data):
        if not self._closed and self.process.alive:
            self._tell_peer(self.peer._receive, bytes(data))

    def close(self):
        if not self._closed and self.process.alive:
            self._closed = True
            del self.process.pipes[self]
            self._tell_peer(self.peer.close)
            self.process.call_soon(lambda: self.protocol.connection_lost(None))

    abort = close

    def is_closing(self):
        return self._closed

    def get_write_buffer_size(self):
        return 0

    def _tell_peer(self, function, *arguments):
        machine, process = self.process.machine, self.peer.process
        self._last_s = max(self._last_s, machine.now_s + machine.latency_s())
        machine.schedule(self._last_s, process, Call(function, arguments, process._context))

    def _receive(self, data):
        if self._closed:
            return
        if not isinstance(self.protocol, asyncio.BufferedProtocol):
            self.protocol.data_received(data)
            return
        rest = memoryview(data)
        while rest:
            buffer = self.protocol.get_buffer(-1)
            count = min(len(buffer), len(rest))
            buffer[:count], rest = rest[:count], rest[count:]
            self.protocol.buffer_updated(count)
