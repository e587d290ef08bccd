"""A migration's steps, in the live service's order. Its bytes and notices cross the kernel's links."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from splitbed.control.api import Ints
from splitbed.control.clusters import ClusterProtocol
from splitbed.control.clusters.roster import Move
from splitbed.control.filler import PAGE_BYTES
from splitbed.control.precopy import needs_another_round, piece_pages
from splitbed.results.records import MigrationRecord
from splitbed.scenario.model import Phase
from splitbed.twin.kernel import state
from splitbed.twin.services import Services
from splitbed.twin.stage import Stage

_NOTICE_BYTES = 100


class _Send(NamedTuple):
    source: int
    target: int
    size_bytes: float = _NOTICE_BYTES


class Migration:
    """`source`, `target` and `cell` are nodes. The UEs' tasks are held at `cell` during the pause."""

    def __init__(self, stage: Stage, services: Services, move: Move, context_bytes: Ints) -> None:
        self._stage, self._services = stage, services
        self.move, self.ues = move, list(move.ues)
        self.source, self.target = int(stage.cell_nodes[move.source]), int(stage.cell_nodes[move.target])
        cells = Counter(cell for cell in stage.ues["cell"][self.ues].tolist() if cell >= 0)
        self._cell = int(stage.cell_nodes[cells.most_common(1)[0][0]]) if cells else self.source
        self._context_bytes = context_bytes[self.ues]
        self.rate_bps = stage.slowest_bps(self.source, self.target)
        self.committed = self.broken = False
        self._phase: Phase = "prepare"
        self._phase_from_s = self._held_s = stage.now_s
        self.record = MigrationRecord(
            migration_id=f"move-{move.id}",
            started_s=stage.now_s,
            source=stage.names[self.source],
            target=stage.names[self.target],
            strategy=stage.scenario.service.strategy,
            status="failed",
            ues=" ".join(map(str, self.ues)),
            source_service=services.of(self.ues[0]),
            target_service=services.start(self.target),
            state_bytes=int(self._context_bytes.sum()),
        )

    def steps(self, prepare_s: float) -> Iterator[Phase | float | _Send]:
        """Yields each phase as it begins, a time to wait, or something to send and wait for."""
        ues, record = self._stage.ues, self.record
        yield "prepare"
        yield prepare_s
        yield self._enter("copy")
        dirty_bytes, recorded = record.state_bytes, ues["recorded"][self.ues]
        while record.strategy == "live":
            round_bytes, recorded = dirty_bytes, ues["recorded"][self.ues]
            yield self._round(round_bytes)
            yield _Send(self.target, self.source)
            dirty_bytes = self._dirtied_since(recorded)
            if not needs_another_round(dirty_bytes, round_bytes, record.rounds, self.rate_bps / 1e6):
                break
        yield self._enter("switch")
        yield _Send(self.source, self._cell)
        ues["holding"][self.ues], self._held_s = True, self._stage.now_s
        yield _Send(self._cell, self.source)
        ues["frozen"][self.ues] = True
        yield self._round(self._dirtied_since(recorded) if record.rounds else dirty_bytes)
        self.committed = True
        self._services.hand_over(self.ues, record.target_service, self.target)
        yield _Send(self.target, self._cell)
        self._resume()
        yield self._enter("drain")

    def end(self, reason: str) -> None:
        """Once the target has taken over, the migration has succeeded whatever follows."""
        self._enter(self._phase)
        if self._stage.ues["holding"][self.ues[0]]:
            self._resume()
        self.record.status, self.record.reason = ("completed", "") if self.committed else ("failed", reason)

    def _enter(self, phase: Phase) -> Phase:
        setattr(self.record, f"{self._phase}_ms", (self._stage.now_s - self._phase_from_s) * 1e3)
        self._phase, self._phase_from_s = phase, self._stage.now_s
        return phase

    def _round(self, size_bytes: int) -> _Send:
        self.record.rounds += 1
        self.record.sent_bytes += size_bytes
        return _Send(self.source, self.target, size_bytes + _NOTICE_BYTES)

    def _dirtied_since(self, recorded: Ints) -> int:
        """The expected size of the union of the places that the tasks recorded since then rewrote."""
        tasks, sizes = self._stage.ues["recorded"][self.ues] - recorded, self._context_bytes
        part = np.minimum(self._stage.scenario.service.rewrite_kb * 1e3 / np.maximum(sizes, 1), 1.0)
        return round(sizes @ (1 - (1 - part) ** tasks))

    def _resume(self) -> None:
        stage = self._stage
        stage.ues["holding"][self.ues] = stage.ues["frozen"][self.ues] = False
        self.record.interruption_ms = (stage.now_s - self._held_s) * 1e3
        stage.order(state.RELEASE)


class Migrations:
    """Runs the moves that the cluster protocol commands, and tells it how each ended."""

    def __init__(
        self, stage: Stage, services: Services, protocol: ClusterProtocol, context_bytes: Sequence[int]
    ) -> None:
        self._stage, self._services, self._protocol = stage, services, protocol
        self._context_bytes = np.array(context_bytes)
        self._steps: dict[int, Iterator[Phase | float | _Send]] = {}
        self.running: dict[int, Migration] = {}
        self.ended: list[MigrationRecord] = []
        self.on_phase: Callable[[Phase, Migration], None] | None = None

    def start(self, move: Move) -> None:
        migration = self.running[move.id] = Migration(self._stage, self._services, move, self._context_bytes)
        # Lone UEs share a service, so only a cluster takes one from the warm pool.
        wait_s = self._services.take_warm(migration.target) if len(move.ues) > 1 else 0.0
        self._steps[move.id] = migration.steps(wait_s + self._stage.overheads.migration_s)
        if self._stage.ues["service"][migration.ues].any():
            self.fail(move.id, "the source did not answer")
        self.proceed(move.id)

    def proceed(self, move_id: int) -> None:
        """What the migration was waiting for has happened."""
        migration = self.running.get(move_id)
        while migration and not migration.broken:
            step = next(self._steps[move_id], None)
            if isinstance(step, str):
                if self.on_phase:
                    self.on_phase(step, migration)
                continue
            if step is None:
                self._end(migration, "")
            elif isinstance(step, _Send):
                self._stage.post(move_id, *step, piece_pages(migration.rate_bps / 1e6) * PAGE_BYTES)
            else:
                self._stage.after(step, lambda: self.proceed(move_id))
            return

    def fail(self, move_id: int, reason: str) -> None:
        """Nothing more comes of it, which its source notices only after a silence."""
        migration = self.running.get(move_id)
        if migration and not migration.broken:
            migration.broken = True
            self._stage.after(self._stage.silence_s, lambda: self._end(migration, reason))

    def _end(self, migration: Migration, reason: str) -> None:
        move_id = migration.move.id
        del self.running[move_id], self._steps[move_id]
        migration.end(reason)
        self.ended.append(migration.record)
        self._stage.records.append(migration.record)
        self._protocol.finish(self._stage.now_s, move_id, migration.committed)
