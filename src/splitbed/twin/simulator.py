"""One run: slots of motion and clustering, frames of partition decisions, and the kernel in between."""

import math
from collections.abc import Generator, Mapping
from typing import Any

import numpy as np

from splitbed.agents.loading import AnyAgent, make_agent
from splitbed.agents.offload import NoOffloadAgent
from splitbed.control.api import Observation, OffloadDecision, OffloadObservation
from splitbed.control.clusters import ClusterProtocol
from splitbed.control.filler import context_sizes
from splitbed.control.rules import POSITION_EVERY_S
from splitbed.results.records import MigrationRecord, PositionRecord
from splitbed.scenario.model import SLOTS, Scenario, Slot
from splitbed.scenario.traces import load_traces
from splitbed.scenario.traces.data import Traces
from splitbed.twin.deciders import Decider
from splitbed.twin.faults import Faults
from splitbed.twin.kernel import state
from splitbed.twin.migrations import Migrations
from splitbed.twin.overheads import DEFAULT_OVERHEADS, Overheads
from splitbed.twin.services import Services
from splitbed.twin.stage import Stage
from splitbed.twin.worlds import Worlds
from splitbed.world import draws
from splitbed.world.coverage import Coverage, starting_cells
from splitbed.world.mobility import Motion
from splitbed.world.profile import Profile

Questions = Generator[tuple[Slot, Observation], Any, None]
"""Yields what a slot must decide on, and takes the checked decision."""

# Multiples of a slot and of a frame that should coincide differ by rounding.
_SAME_TIME_S = 1e-9


class Twin:
    """Call `run`, or drive `play` to make a slot's decisions yourself.

    Args:
        agents: Agents to use instead of those that the scenario names.
        traces: The scenario's, if they are already loaded.
        logged: Also gather ownership, positions and cluster events, for a run folder.
    """

    def __init__(
        self,
        scenario: Scenario,
        profile: Profile,
        agents: Mapping[Slot, AnyAgent] = {},
        overheads: Overheads = DEFAULT_OVERHEADS,
        traces: Traces | None = None,
        logged: bool = False,
    ) -> None:
        traces = traces or load_traces(scenario)
        made = {
            s: agents.get(s) or make_agent(s, getattr(scenario.agents, s), scenario, profile) for s in SLOTS
        }
        self.scenario, self.profile = scenario, profile
        self._logged = logged
        self._motion, self._coverage = Motion(scenario, traces), Coverage(scenario)
        home = starting_cells(scenario, self._motion.positions(0.0))
        self.context_bytes = context_sizes(scenario.service, home.tolist())
        # The kernel makes the decisions of `none` itself, which spares a call for each task.
        asks_offload = type(made["offload"]) is not NoOffloadAgent
        self.engine = Worlds(
            scenario, profile, traces, overheads, 1, keeps_records=True, asks_offload=asks_offload
        )
        self.engine.begin(0, scenario.seed, home)
        stage = self.stage = Stage(scenario, self.engine, overheads)
        self.deciders = {slot: Decider(stage, profile, slot, agent) for slot, agent in made.items()}
        rng = np.random.default_rng([scenario.seed, draws.REPORTS])
        self.protocol = ClusterProtocol(scenario, home, self.context_bytes, rng)
        self.services = Services(stage, self._logged)
        self.migrations = Migrations(stage, self.services, self.protocol, self.context_bytes)
        self._faults = Faults(stage, self.services, self.protocol, self.migrations)
        moving = any(group.mobility and not group.mobility.scatter for group in scenario.ues)
        self._slot_s = scenario.clustering.slot_s if moving or scenario.faults else math.inf
        self._position_due_s = 0.0 if self._logged else math.inf

    @property
    def now_s(self) -> float:
        return self.stage.now_s

    @property
    def ended_migrations(self) -> list[MigrationRecord]:
        return self.migrations.ended

    def run(self) -> None:
        for _ in self.play():
            pass

    def play(self, own: Slot | None = None) -> Generator[Observation | None, Any, None]:
        """Run, letting the agents decide. Yields None after each frame, so that records can be taken.

        For the slot `own` it yields the observation instead, and must be sent the checked decision.
        """
        questions, decision = self._questions(), None
        while True:
            try:
                slot, observation = questions.send(decision)
            except StopIteration:
                return
            silent = slot in self._faults.silent_slots
            if slot == own and not silent:
                decision = yield observation
                continue
            decision = self.deciders[slot].decide(observation, silent)
            if slot == "partition":
                yield None

    def abandon(self, outcome: Any) -> None:
        """End the run now, failing every open task."""
        control = self.stage.control
        control["until_s"][0], control["abandon_as"][0] = self.stage.now_s, outcome
        self.stage.order(state.ABANDON)
        self.engine.advance()

    def _questions(self) -> Questions:
        stage, frame_s = self.stage, self.scenario.radio.frame_s
        slots = frames = 0
        self._move(0.0)
        while True:
            slot_due_s = slots * self._slot_s if self._slot_s < math.inf else math.inf
            now_s = min(slot_due_s, frames * frame_s, stage.next_action_s)
            stage.control["until_s"][0] = now_s
            self.engine.follow_traces(0, now_s)
            if not self.engine.advance():
                yield from self._serve_kernel()
            elif stage.next_action_s <= now_s:
                stage.take_action()
            elif self._over(now_s):
                return
            elif slot_due_s <= now_s + _SAME_TIME_S:
                slots += 1
                yield from self._slot(now_s)
            else:
                frames += 1
                self._log_positions(now_s)
                self.engine.partition(0, (yield "partition", self.engine.observe(0, now_s)))

    def _over(self, now_s: float) -> bool:
        scenario, control = self.scenario, self.stage.control
        if now_s < scenario.duration_s - _SAME_TIME_S or self.migrations.running:
            return False
        if control["open_tasks"][0] and now_s >= scenario.duration_s + scenario.workload.give_up_s:
            self.abandon(state.GAVE_UP)
        return not control["open_tasks"][0]

    def _serve_kernel(self) -> Questions:
        control = self.stage.control
        pause, subject = control["pause"].item(0), control["subject"].item(0)
        if pause == state.DELIVERED:
            self.migrations.proceed(subject)
        elif pause == state.UNDELIVERED:
            self.migrations.fail(subject, "a peer did not answer")
        else:
            yield from self._offload(subject)

    def _move(self, now_s: float) -> Any:
        positions, present = self._motion.positions(now_s), self._motion.present(now_s)
        self._coverage.update(positions, present, np.flatnonzero(self._faults.down_cells))
        cell = np.where(self.protocol.disconnected(now_s), -1, self._coverage.cell)
        self.engine.cover(0, self._coverage, cell, present)
        return positions

    def _slot(self, now_s: float) -> Questions:
        stage, protocol = self.stage, self.protocol
        positions = self._move(now_s)
        self._log_positions(now_s)
        if now_s >= self.scenario.duration_s - _SAME_TIME_S:
            return
        velocities, busy_tasks = self._motion.velocities(now_s), stage.busy_tasks[stage.cell_nodes]
        for seen in protocol.step(
            now_s, positions, velocities, self._coverage, busy_tasks, self._faults.down_cells
        ):
            protocol.decide(now_s, seen.cluster, (yield "migration", seen).target)
        for move in protocol.take_moves():
            self.migrations.start(move)
        for event in protocol.take_events() if self._logged else ():
            stage.log("cluster", f"cluster {event.cluster}", f"{event.mechanism}: {event.detail}")

    def _offload(self, first_task: int) -> Questions:
        stage, tasks = self.stage, self.engine.tasks
        batch = [first_task]
        while following := tasks["next"].item(0, batch[-1]):
            batch.append(following)
        chain = stage.routes.chains[tasks["at"].item(0, first_task)].before(self._faults.silent_workers)
        self.engine.follow_traces(0, stage.now_s)
        observation = OffloadObservation(
            time_s=stage.now_s,
            first_cut=tasks["cut"].item(0, first_task),
            batch_size=len(batch),
            chain=chain.names,
            has_cloud=bool(stage.nodes["is_cloud"][chain.nodes[-1]]),
            cpus=stage.nodes["cpus"][chain.nodes],
            busy_tasks=stage.busy_tasks[chain.nodes],
            rate_mbps=stage.links["rate_bps"][chain.links] / 1e6,
            delay_s=stage.links["delay_s"][chain.links],
        )
        decision: OffloadDecision = yield "offload", observation
        tasks["second_cut"][0, batch], tasks["cloud"][0, batch] = decision.second_cut, chain.nodes[-1]
        tasks["node"][0, batch] = chain.nodes[decision.node]
        tasks["share"][0, batch], tasks["cloud_share"][0, batch] = decision.share, decision.cloud_share

    def _log_positions(self, now_s: float) -> None:
        if now_s < self._position_due_s - _SAME_TIME_S:
            return
        self._position_due_s = now_s + POSITION_EVERY_S
        stage, positions = self.stage, self._motion.positions(now_s).tolist()
        cells = [*(edge.name for edge in self.scenario.edges), ""]
        for ue in np.flatnonzero(stage.ues["present"]).tolist():
            (x_m, y_m), cell = positions[ue], cells[self._coverage.cell[ue]]
            stage.records.append(PositionRecord(time_s=now_s, ue=ue, x_m=x_m, y_m=y_m, cell=cell))
