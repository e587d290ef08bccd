"""Frames over persistent TCP: a destination, a small typed header and a payload.

Network nodes read only the prefix and the destination, and pass the same buffer on.
"""

import asyncio
import hmac
import socket
import struct
from collections.abc import Callable
from typing import cast

from msgspec import Struct

from splitbed.services.transport.gathering import Gathering

Buffer = bytes | bytearray | memoryview

MAX_FRAME_BYTES = 256 * 2**20
MAX_BACKLOG_BYTES = 128 * 2**20
"""What may wait for one connection or link. Frames beyond it are dropped, and their tasks give up."""

# The whole frame's size, the destination's, the header's; whether it yields; and its time on links.
_PREFIX = struct.Struct("!IHI?f")
_SHAPED = struct.Struct("!f")
_MAX_GREETING_BYTES = 1024
_GATHERED_BYTES = 32 * 2**10
_INBOX_BYTES = 160 * 2**10


def new_socket() -> socket.socket:
    """With Reno, which every kernel allows. A host's default may be BBR, whose pacing would add to a link's.

    It must be chosen before connecting or listening, since a connection that began under BBR stays paced.
    """
    made = socket.socket()
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
    made.setblocking(False)
    return made


def pack(destination: str, header: bytes, payload: Buffer = b"", yields: bool = False) -> bytes:
    address = destination.encode()
    size = _PREFIX.size + len(address) + len(header) + len(payload)
    return b"".join((_PREFIX.pack(size, len(address), len(header), yields, 0.0), address, header, payload))


class Frame(Struct, frozen=True):
    data: bytearray
    destination: str
    """NODE/ENDPOINT."""
    header: memoryview
    payload: memoryview
    yields: bool
    """It takes a link only while no other frame waits for it."""
    shaped_s: float
    """How long the links before this node were to take for it, by the scenario."""

    @classmethod
    def parse(cls, data: bytearray) -> "Frame":
        _, address_bytes, header_bytes, yields, shaped_s = _PREFIX.unpack_from(data)
        header_at = _PREFIX.size + address_bytes
        payload_at = header_at + header_bytes
        view = memoryview(data)
        address = data[_PREFIX.size : header_at].decode(errors="replace")
        return cls(data, address, view[header_at:payload_at], view[payload_at:], yields, shaped_s)

    def add_shaped_time(self, seconds: float) -> None:
        _SHAPED.pack_into(self.data, _PREFIX.size - _SHAPED.size, self.shaped_s + seconds)


class Connection(asyncio.BufferedProtocol):
    """Most frames arrive in one read. The rest of a longer one goes straight into its own buffer."""

    max_frame_bytes = MAX_FRAME_BYTES

    def __init__(self, on_frame: Callable[[Frame], None]) -> None:
        self._on_frame = on_frame
        self._inbox = memoryview(bytearray(_INBOX_BYTES))
        self._unfinished: bytearray | None = None
        self._filled = 0
        """Of the unfinished frame if there is one, and otherwise of the inbox."""
        self._small = Gathering(self._write)
        self.closed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    def get_buffer(self, sizehint: int) -> memoryview:
        return memoryview(self._unfinished or self._inbox)[self._filled :]

    def buffer_updated(self, nbytes: int) -> None:
        self._filled += nbytes
        if self._unfinished is None:
            self._empty_inbox()
        elif self._filled == len(self._unfinished):
            data, self._unfinished, self._filled = self._unfinished, None, 0
            self._on_frame(Frame.parse(data))

    def _empty_inbox(self) -> None:
        unread = self._inbox[: self._filled]
        while len(unread) >= _PREFIX.size and not self.transport.is_closing():
            size = _PREFIX.unpack_from(unread)[0]
            if not _PREFIX.size < size <= self.max_frame_bytes:
                self.transport.abort()
            elif size > len(unread):
                self._unfinished = bytearray(size)
                break
            else:
                self._on_frame(Frame.parse(bytearray(unread[:size])))
                unread = unread[size:]
        self._filled = len(unread)
        memoryview(self._unfinished or self._inbox)[: self._filled] = unread

    @property
    def backlog_bytes(self) -> int:
        return self.transport.get_write_buffer_size()

    def send(self, data: Buffer) -> bool:
        if self.transport.is_closing() or self.backlog_bytes > MAX_BACKLOG_BYTES:
            return False
        if len(data) < _GATHERED_BYTES:
            self._small.add(data)
        else:
            self._small.flush()
            self.transport.write(memoryview(data))
        return True

    def _write(self, frames: list[Buffer]) -> None:
        if not self.transport.is_closing():
            self.transport.write(b"".join(frames))


class Accepted(Connection):
    """A connection that must open with the run's token and its own name."""

    max_frame_bytes = _MAX_GREETING_BYTES

    def __init__(
        self, token: str, on_greeting: Callable[[str, Connection], None], on_frame: Callable[[Frame], None]
    ) -> None:
        def greet(frame: Frame) -> None:
            if not hmac.compare_digest(bytes(frame.header), token.encode()):
                self.transport.abort()
                return
            self._on_frame, self.max_frame_bytes = on_frame, MAX_FRAME_BYTES
            on_greeting(frame.destination, self)

        super().__init__(greet)
