"""What all units share: identity, clock, bus, store, records, heartbeats and a way onto the network."""

import asyncio
import gc
import secrets
import socket
import time
from collections.abc import Coroutine
from typing import Any, ClassVar

from prometheus_client import Histogram

from splitbed.control.rules import SILENT_AFTER_S
from splitbed.results.records import EventRecord
from splitbed.services.base.bundle import read_bundle
from splitbed.services.base.clock import Clock
from splitbed.services.base.health import serve_health
from splitbed.services.base.recorder import Recorder
from splitbed.services.base.settings import Role, Settings
from splitbed.services.transport import packets
from splitbed.services.transport.bus import Bus
from splitbed.services.transport.dialer import Dialer
from splitbed.services.transport.messages import CONTROLLER, EVERYONE, Address, Heartbeat, Message, View
from splitbed.services.transport.packets import Packet
from splitbed.services.transport.store import RETRY_S, Store
from splitbed.services.transport.wire import Buffer, pack

HEARTBEAT_S = 0.25

_STUCK_AFTER_S = 30.0
_LAG = Histogram(
    "splitbed_timer_lag_seconds", "How late timers ring", buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1)
)


class Unit:
    """An exception in any of a unit's tasks or callbacks ends the process, and its runtime restarts it."""

    role: ClassVar[Role]

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.identity = f"{settings.unit}.{secrets.token_hex(3)}"
        self.scenario, self.profile = read_bundle(settings.bundle)
        self.clock = Clock(self.scenario.time_scale)
        self.view = View()
        self.view_age_from_s = -SILENT_AFTER_S
        self.bus = Bus(settings)
        self.store = Store(settings.redis_host, settings.redis_port, settings.redis_password)
        self.recorder = Recorder(self.store, self.identity)
        self.host = settings.bind_host
        self._attachments: dict[str, Dialer] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._beat_at_s = time.monotonic()
        self._exit: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def start(self) -> None:
        """Do this role's set-up. Messages arrive only after it."""

    def on_message(self, message: Message) -> None:
        """Handle a message other than the view."""

    def on_view(self, before: View) -> None:
        """React to a change in `self.view`."""

    def on_packet(self, packet: Packet, payload: memoryview, node: str) -> None:
        """Handle a packet that came through the given network node."""

    def describe(self, heartbeat: Heartbeat) -> None:
        """Add this role's part to a heartbeat."""

    @property
    def ready(self) -> bool:
        return all(
            dialer.connected for node, dialer in self._attachments.items() if node not in self.view.down
        )

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def exit(self, error: BaseException | None = None) -> None:
        if self._exit.done():
            return
        if error is None:
            self._exit.set_result(None)
        else:
            self._exit.set_exception(error)

    def attach(self, node: str, endpoint: str) -> None:
        """Receive the packets addressed to NODE/ENDPOINT."""
        self._attachments[node] = dialer = Dialer(
            endpoint,
            self.settings.token,
            lambda frame: self.on_packet(packets.decode(frame.header), frame.payload, node),
        )
        self.spawn(dialer.run())

    def send(self, destination: str, packet: Packet, payload: Buffer = b"", via: str = "") -> None:
        self._attachments[via or self.settings.node].send(pack(destination, packets.encode(packet), payload))

    def log_event(self, kind: str, subject: str, detail: str = "") -> None:
        self.recorder.add(EventRecord(time_s=self.clock.now_s(), kind=kind, subject=subject, detail=detail))

    def beat(self, lag_s: float = 0.0) -> None:
        heartbeat = Heartbeat(
            unit=self.settings.unit,
            identity=self.identity,
            role=self.role,
            node=self.settings.node,
            health=self._health,
            ready=self.ready,
            closed=self.view.phase == "closing" and self.recorder.flushed,
            lag_s=lag_s,
        )
        self.describe(heartbeat)
        self.bus.send(CONTROLLER, heartbeat)

    async def run(self) -> None:
        asyncio.get_running_loop().set_exception_handler(self._on_loop_error)
        self.host = await self._own_host()
        await self.start()
        probes = {
            "/healthz": lambda: time.monotonic() - self._beat_at_s < _STUCK_AFTER_S,
            "/readyz": lambda: self.ready,
        }
        self._health = Address(
            self.host, serve_health(self.settings.bind_host, self.settings.health_port, probes)
        )
        # Without this, a full collection walks everything that start-up imported, and stalls the loop.
        gc.freeze()
        self.spawn(self.bus.run([EVERYONE, self.settings.unit, self.identity], self._receive))
        self.spawn(self.recorder.write_forever())
        self.spawn(self._beat_forever())
        await self._exit

    async def _own_host(self) -> str:
        """The address at which other units reach this one: the one it uses to reach Redis."""
        while self.settings.bind_host == "0.0.0.0":
            try:
                with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
                    probe.connect((self.settings.redis_host, self.settings.redis_port))
                    return probe.getsockname()[0]
            except OSError:
                await asyncio.sleep(RETRY_S)
        return self.settings.bind_host

    async def _beat_forever(self) -> None:
        lag_s = 0.0
        while True:
            self.beat(lag_s)
            self._beat_at_s = time.monotonic()
            await asyncio.sleep(HEARTBEAT_S)
            lag_s = max(0.0, time.monotonic() - self._beat_at_s - HEARTBEAT_S)
            _LAG.observe(lag_s)

    def _receive(self, message: Message) -> None:
        if not isinstance(message, View):
            self.on_message(message)
            return
        self.view_age_from_s = time.monotonic()
        if message != self.view and self.role != "controller":
            before, self.view = self.view, message
            self.clock.origin_wall_s = message.origin_wall_s
            for node, dialer in self._attachments.items():
                dialer.aim(message.addresses.get(node))
            self.on_view(before)

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception() is not None:
            self.exit(task.exception())

    def _on_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        loop.default_exception_handler(context)
        if "exception" in context and not isinstance(context["exception"], OSError):
            self.exit(context["exception"])
