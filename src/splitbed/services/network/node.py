"""Each hop receives a whole frame before it forwards it. The node's own units attach to it unshaped."""

from splitbed.control.disruptions import Disruptions, link_name
from splitbed.control.network import Conditions
from splitbed.scenario.traces import load_traces
from splitbed.services.base.unit import Unit
from splitbed.services.network import tc
from splitbed.services.network.link import OutLink
from splitbed.services.transport.messages import Address, Heartbeat, RunState
from splitbed.services.transport.wire import Connection, Frame


def _avoided(disruptions: Disruptions) -> set[str]:
    cut = {link_name(*fault.between) for fault in disruptions.link_faults if fault.cut}
    return cut | {f"net-{node}" for node in disruptions.down}


class NetworkNode(Unit):
    role = "net"

    async def load(self) -> None:
        self._name = self.settings.node
        self._conditions = Conditions(self.scenario, load_traces(self.scenario))
        ends = [link.between for link in self.scenario.links if self._name in link.between]
        self._neighbours = [a if b == self._name else b for a, b in ends]
        self._tc = tc.traffic_control(self.host, len(ends)) if self.settings.use_tc else None
        self._endpoints: dict[str, Connection] = {}
        self._links: dict[str, OutLink] = {}

    async def start(self) -> None:
        for number, neighbour in enumerate(self._neighbours):
            # Each direction has its own connection, so that it is shaped where it leaves.
            dialer = self.system.dialer(
                self.settings.unit,
                self._forward,
                self.connection_counter(link_name(self._name, neighbour)),
                tc.class_id(number) if self._tc else 0,
            )
            self._links[neighbour] = OutLink(
                self._name, neighbour, dialer, self._conditions, self.clock, self.scenario
            )
            self.spawn(dialer.run())
        self._shape()
        self._address = Address(self.host, await self.system.accept(self._welcome, self._forward))

    @property
    def ready(self) -> bool:
        """Whatever its neighbours do, once the run has started: losing one is their fault, not its own."""
        started = self.run_state.phase != "starting"
        return super().ready and (started or all(link.dialer.connected for link in self._links.values()))

    def describe(self, heartbeat: Heartbeat) -> None:
        heartbeat.address = self._address

    def on_run_state(self, before: RunState) -> None:
        disruptions = self.run_state.disruptions
        for neighbour, link in self._links.items():
            link.dialer.aim(self.run_state.addresses.get(neighbour))
        if not self._conditions.follow(disruptions, self.clock.now_s()):
            return
        self._shape()
        avoided = _avoided(disruptions)
        for neighbour, link in self._links.items():
            if link_name(self._name, neighbour) in avoided:
                link.drop_all()
        # This node may hear late that a part is back, and has dropped frames for want of it until now.
        for part in sorted(_avoided(before.disruptions) - avoided):
            self.regain(part)

    def _shape(self) -> None:
        """A trace changes rate every few milliseconds, which user space follows exactly and tc cannot."""
        if self._tc is None:
            return
        for number, (neighbour, link) in enumerate(self._links.items()):
            ends, conditions = (self._name, neighbour), self._conditions
            rate_mbps = conditions.steady_rate_mbps(*ends) and conditions.limit_mbps(*ends)
            link.kernel_burst_bytes = self._tc.shape(
                number, rate_mbps and rate_mbps / self.scenario.time_scale
            )

    def _welcome(self, endpoint: str, connection: Connection) -> None:
        self._endpoints = {
            name: open_ for name, open_ in self._endpoints.items() if not open_.closed.is_set()
        }
        self._endpoints[endpoint] = connection

    def _forward(self, frame: Frame) -> None:
        """A frame with nowhere to go is dropped, as in a real network."""
        node, _, endpoint = frame.destination.partition("/")
        if node == self._name:
            if connection := self._endpoints.get(endpoint):
                connection.send(frame.data)
        elif path := self._conditions.topology.path(self._name, node):
            self._links[path[1]].send(frame)
