"""Builds each slot's observation from the live run, and passes the decision to whoever acts on it."""

import itertools

import numpy as np

from splitbed.control.api import MigrationObservation, OffloadObservation, PartitionObservation
from splitbed.control.rules import UNREACHABLE_DELAY_S
from splitbed.services.controller.agents import Agents
from splitbed.services.controller.memory import Request
from splitbed.services.controller.situation import Situation
from splitbed.services.transport.messages import OffloadAnswer, OffloadRequest, Partition, UeReport
from splitbed.services.transport.packets import Plan


class Steering:
    def __init__(self, situation: Situation, agents: Agents) -> None:
        self._situation, self._agents, self._unit = situation, agents, situation.unit

    async def partition(self, report: UeReport) -> None:
        situation = self._situation
        if len(situation.owners) < situation.scenario.ue_count:
            return
        if situation.view.phase == "starting" and not situation.roll.is_ready("agent-partition"):
            return
        homes = [situation.owners[ue].node for ue in range(len(situation.owners))]
        pairs = list(zip(report.fields["cell"].tolist(), homes, strict=True))
        relays = {pair: self._relay(*pair) for pair in set(pairs)}
        s_per_byte, delay_s = np.array([relays[pair] for pair in pairs]).T
        observation = PartitionObservation(
            **report.fields,
            edge_cpus=np.array([situation.cpus[node] for node in homes], dtype=np.float64),
            edge_tasks=np.array([situation.busy_tasks(node) for node in homes]),
            relay_s_per_byte=s_per_byte,
            relay_delay_s=delay_s,
        )
        self._unit.bus.send("ue", Partition(vars(await self._agents.decide("partition", observation))))

    def _relay(self, cell: int, home: str) -> tuple[float, float]:
        conditions = self._situation.conditions
        path = [home] if cell < 0 else conditions.topology.path(self._situation.cells[cell], home)
        if path is None:
            return 0.0, UNREACHABLE_DELAY_S
        hops = conditions.hops(path, self._situation.now_s())
        return sum((8e-6 / hop.rate_mbps for hop in hops), 0.0), sum((hop.delay_s for hop in hops), 0.0)

    async def offload(self, request: OffloadRequest) -> None:
        situation = self._situation
        whole = situation.conditions.topology.chain(request.load.node)
        working = itertools.takewhile(lambda node: situation.roll.is_ready(f"worker-{node}"), whole[1:])
        chain = [request.load.node, *working]
        has_cloud = len(chain) == len(whole) > 1
        hops = situation.conditions.hops(chain, situation.now_s())
        observation = OffloadObservation(
            time_s=situation.now_s(),
            first_cut=request.first_cut,
            batch_size=request.batch_size,
            chain=tuple(chain),
            has_cloud=has_cloud,
            cpus=np.array([situation.cpus[node] for node in chain], dtype=np.float64),
            busy_tasks=np.array([situation.busy_tasks(node) for node in chain]),
            rate_mbps=np.array([hop.rate_mbps for hop in hops], dtype=np.float64),
            delay_s=np.array([hop.delay_s for hop in hops], dtype=np.float64),
        )
        decision = await self._agents.decide("offload", observation)
        tasks = zip(
            decision.node.tolist(), decision.share.tolist(), decision.cloud_share.tolist(), strict=True
        )
        plans = [
            Plan(decision.second_cut, chain[node], share, chain[-1], cloud) for node, share, cloud in tasks
        ]
        self._unit.bus.send(request.worker, OffloadAnswer(request.number, plans))

    def run_slot(self, time_s: float) -> None:
        """Drive the cluster protocol, and ask the migration agent about clusters that have triggered."""
        situation, protocol = self._situation, self._situation.protocol
        situation.move_ues(time_s)
        if situation.view.phase != "running":
            return
        was_disconnected = protocol.disconnected(time_s - situation.scenario.clustering.slot_s)
        for observation in protocol.step(
            time_s,
            situation.motion.positions(time_s),
            situation.motion.velocities(time_s),
            situation.coverage,
            np.array([situation.busy_tasks(cell) for cell in situation.cells]),
            np.array([cell in situation.view.down for cell in situation.cells]),
        ):
            self._unit.spawn(self._migration(observation))
        memory, strategy = situation.memory, situation.scenario.service.strategy
        for move in protocol.take_moves():
            target = situation.cells[move.target]
            memory.requests.append(Request(memory.next_serial(), list(move.ues), target, strategy, move.id))
            situation.wake.set()
        for event in protocol.take_events():
            subject = f"cluster {event.cluster}" if event.cluster >= 0 else "clusters"
            self._unit.log_event("cluster", subject, f"{event.mechanism}: {event.detail}")
        if not np.array_equal(was_disconnected, protocol.disconnected(time_s)):
            situation.publish_routes()

    async def _migration(self, observation: MigrationObservation) -> None:
        decision = await self._agents.decide("migration", observation)
        self._situation.protocol.decide(self._situation.now_s(), observation.cluster, decision.target)
