"""Keeps one connection to a network node open, wherever that node is now."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import closing

from splitbed.services.transport.messages import Address
from splitbed.services.transport.wire import Buffer, Connection, Frame, new_socket, pack

_RETRY_S = 0.05
_CONNECT_TIMEOUT_S = 1.0


class Dialer:
    def __init__(
        self,
        name: str,
        token: str,
        on_frame: Callable[[Frame], None],
        on_connected: Callable[[], None],
        tc_class: int = 0,
    ) -> None:
        self._greeting = pack(name, token.encode())
        self._on_frame, self._on_connected = on_frame, on_connected
        self._tc_class = tc_class
        self._address: Address | None = None
        self._connection: Connection | None = None

    @property
    def connected(self) -> bool:
        return self._connection is not None

    @property
    def backlog_bytes(self) -> int:
        return self._connection.backlog_bytes if self._connection else 0

    def aim(self, address: Address | None) -> None:
        if address is not None and address != self._address:
            self._address = address
            if self._connection is not None:
                self._connection.transport.abort()

    def send(self, data: Buffer) -> bool:
        return self._connection is not None and self._connection.send(data)

    async def run(self) -> None:
        while True:
            if self._address is not None:
                try:
                    await self._hold_open(self._address)
                except OSError:
                    pass  # The node is down or restarting.
                finally:
                    self._connection = None
            await asyncio.sleep(_RETRY_S)

    async def _hold_open(self, address: Address) -> None:
        connection = await self.connect(address, Connection(self._on_frame))
        with closing(connection.transport):
            if address == self._address:
                connection.send(self._greeting)
                self._connection = connection
                self._on_connected()
                await connection.closed.wait()

    async def connect(self, address: Address, connection: Connection) -> Connection:
        loop = asyncio.get_running_loop()
        with new_socket() as near:
            if self._tc_class:
                near.setsockopt(socket.SOL_SOCKET, socket.SO_PRIORITY, self._tc_class)
            async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                await loop.sock_connect(near, (address.host, address.port))
            await loop.create_connection(lambda: connection, sock=near.dup())
        return connection
