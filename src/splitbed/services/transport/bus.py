"""Messages between units, over Redis publish and subscribe.

An offload decision crosses the bus four times while a task waits. So this speaks to Redis through hiredis
and a bare transport: a message is handled as it is read, with no task switch between.
"""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable
from typing import cast

import hiredis

from splitbed.services.base.settings import Settings
from splitbed.services.transport import messages
from splitbed.services.transport.gathering import Gathering
from splitbed.services.transport.messages import Message
from splitbed.services.transport.store import RETRY_S

MOST_WAITING_JOBS = 65_536
_MOST_UNSENT_BYTES = 64 * 2**20
# The controller speaks twice a second, so a longer silence may be a connection that died unnoticed.
_SILENCE_S = 3.0


class _Subscription(asyncio.Protocol):
    def __init__(self, handle: Callable[[Message], None], on_serving: Callable[[], None]) -> None:
        self._handle, self._on_serving = handle, on_serving
        self._reader = hiredis.Reader()
        self._now_s = asyncio.get_running_loop().time
        self.heard_s = self._now_s()
        self.lost = asyncio.Event()
        self._commands = Gathering(self._write)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost.set()

    def data_received(self, data: bytes) -> None:
        self.heard_s = self._now_s()
        self._reader.feed(data)
        while (reply := self._reader.gets()) is not False:
            if isinstance(reply, hiredis.ReplyError):
                self.transport.abort()  # Redis is still loading its data.
            elif isinstance(reply, list) and reply[0] == b"message":
                self._handle(messages.decode(reply[2]))
            elif reply == b"PONG":
                self._on_serving()

    def command(self, *words: str | bytes) -> None:
        self._commands.add(hiredis.pack_command(words))  # type: ignore[arg-type]

    def flush(self) -> None:
        self._commands.flush()

    def _write(self, commands: list[bytes]) -> None:
        if not self.transport.is_closing() and self.transport.get_write_buffer_size() < _MOST_UNSENT_BYTES:
            self.transport.write(b"".join(commands))


class Bus:
    def __init__(self, settings: Settings, on_connected: Callable[[], None]) -> None:
        self._settings, self._on_connected = settings, on_connected
        self._unpushed: deque[tuple[str, bytes]] = deque(maxlen=MOST_WAITING_JOBS)
        self._subscription: _Subscription | None = None

    @property
    def connected(self) -> bool:
        return self._subscription is not None

    def send(self, channel: str, message: Message) -> None:
        """Never waits. A message is lost if Redis or its receiver is away."""
        if self._subscription is not None:
            self._subscription.command("PUBLISH", channel, messages.encode(message))

    def push(self, queue: str, item: bytes) -> None:
        """Add to a Redis list, now or once Redis is back. Only what is on its way as it dies is lost."""
        if self._subscription is None:
            self._unpushed.append((queue, item))
        else:
            self._subscription.command("LPUSH", queue, item)
            self._subscription.flush()

    async def run(self, channels: list[str], handle: Callable[[Message], None]) -> None:
        while True:
            with contextlib.suppress(OSError):
                await self._stay_subscribed(channels, handle)
            await asyncio.sleep(RETRY_S)

    async def _stay_subscribed(self, channels: list[str], handle: Callable[[Message], None]) -> None:
        def on_serving() -> None:
            self._subscription = subscription
            while self._unpushed:
                self.push(*self._unpushed.popleft())
            self._on_connected()

        settings, loop = self._settings, asyncio.get_running_loop()
        async with asyncio.timeout(_SILENCE_S / 3):
            transport, subscription = await loop.create_connection(
                lambda: _Subscription(handle, on_serving), settings.redis_host, settings.redis_port
            )
        # Version 3 of the protocol lets one connection both subscribe and publish.
        subscription.command("HELLO", "3", "AUTH", "default", settings.redis_password)
        subscription.command("SUBSCRIBE", *channels)
        subscription.command("PING")
        while not subscription.lost.is_set() and loop.time() - subscription.heard_s < _SILENCE_S:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(subscription.lost.wait(), _SILENCE_S / 3)
        self._subscription = None
        transport.abort()
