"""Each hop receives a whole frame before it forwards it. The node's own units attach to it unshaped."""

import asyncio

from splitbed.scenario.traces import load_traces
from splitbed.services.base.unit import Unit
from splitbed.services.network import tc
from splitbed.services.network.conditions import Conditions
from splitbed.services.network.link import OutLink
from splitbed.services.transport.dialer import Dialer
from splitbed.services.transport.messages import Address, Heartbeat, View
from splitbed.services.transport.wire import Accepted, Connection, Frame, new_socket


class NetworkNode(Unit):
    role = "net"

    async def start(self) -> None:
        self._name = self.settings.node
        self._conditions = Conditions(self.scenario, load_traces(self.scenario))
        self._endpoints: dict[str, Connection] = {}
        ends = [link.between for link in self.scenario.links if self._name in link.between]
        neighbours = [a if b == self._name else b for a, b in ends]
        self._tc = tc.TrafficControl(self.host, len(neighbours)) if self.settings.use_tc else None
        self._links: dict[str, OutLink] = {}
        for number, neighbour in enumerate(neighbours):
            # Each direction has its own connection, so that it is shaped where it leaves.
            tc_class = tc.class_id(number) if self._tc else 0
            dialer = Dialer(self.settings.unit, self.settings.token, self._forward, tc_class)
            self._links[neighbour] = OutLink(self._name, neighbour, dialer, self._conditions, self.clock)
            self.spawn(dialer.run())
        self._shape()
        listener = new_socket()
        listener.bind((self.settings.bind_host, 0))
        self._address = Address(self.host, listener.getsockname()[1])
        self._server = await asyncio.get_running_loop().create_server(
            lambda: Accepted(self.settings.token, self._welcome, self._forward), sock=listener
        )

    @property
    def ready(self) -> bool:
        return all(link.dialer.connected for name, link in self._links.items() if name not in self.view.down)

    def describe(self, heartbeat: Heartbeat) -> None:
        heartbeat.address = self._address

    def on_view(self, before: View) -> None:
        for neighbour, link in self._links.items():
            link.dialer.aim(self.view.addresses.get(neighbour))
        if (self.view.link_faults, self.view.down) == (before.link_faults, before.down):
            return
        self._conditions.follow(self.view)
        self._shape()
        cut = [set(fault.between) for fault in self.view.link_faults if fault.cut]
        for neighbour, link in self._links.items():
            if {self._name, neighbour} in cut:
                link.drop_all()

    def _shape(self) -> None:
        """A trace changes rate every few milliseconds, which user space follows exactly and tc cannot."""
        if self._tc is None:
            return
        scale = self.scenario.time_scale
        for number, (neighbour, link) in enumerate(self._links.items()):
            rate_mbps = self._conditions.steady_rate_mbps(self._name, neighbour)
            delay_s = self._conditions.delay_s(self._name, neighbour)
            link.kernel_burst_bytes = self._tc.shape(number, rate_mbps and rate_mbps / scale, delay_s * scale)
            link.kernel_adds_delay = self._tc.has_netem

    def _welcome(self, endpoint: str, connection: Connection) -> None:
        self._endpoints = {
            name: open_ for name, open_ in self._endpoints.items() if not open_.closed.is_set()
        }
        self._endpoints[endpoint] = connection

    def _forward(self, frame: Frame) -> None:
        """A frame with nowhere to go is dropped, as in a real network. Its UE retries."""
        node, _, endpoint = frame.destination.partition("/")
        if node == self._name:
            if connection := self._endpoints.get(endpoint):
                connection.send(frame.data)
        elif path := self._conditions.topology.path(self._name, node):
            self._links[path[1]].send(frame.data)
