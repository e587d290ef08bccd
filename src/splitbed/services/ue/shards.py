"""Spreads the UEs' first layers over the shards. Without one that answers, the emulator runs them itself."""

import asyncio
import itertools
from collections import Counter
from functools import partial

from prometheus_client import Counter as Metric

from splitbed.control.liveness import SILENT_AFTER_S
from splitbed.dnn.computed import FROM_FILE
from splitbed.services.base.layers import Computed, Input, Layers
from splitbed.services.base.settings import shard_names
from splitbed.services.base.unit import Unit
from splitbed.services.transport.wire import Frame, pack
from splitbed.services.ue.shard import ShardJob, decode_job, encode_job

_JOBS = Metric("splitbed_shard_jobs", "Stretches of layers that a shard ran for the UEs", ("shard",))


class Shards:
    def __init__(self, unit: Unit, layers: Layers) -> None:
        self._unit, self._layers = unit, layers
        self._dialers = {
            name: unit.system.dialer(unit.settings.unit, self._hear, partial(self._take_back, name))
            for name in shard_names(unit.scenario)
        }
        self._open: dict[int, tuple[str, asyncio.Future[Computed | None]]] = {}
        self._loads = Counter[str]()
        self._numbers = itertools.count()

    @property
    def connected(self) -> bool:
        return all(dialer.connected for dialer in self._dialers.values())

    def start(self) -> None:
        for dialer in self._dialers.values():
            self._unit.spawn(dialer.run())

    def aim(self) -> None:
        for name, dialer in self._dialers.items():
            dialer.aim(self._unit.run_state.addresses.get(name))

    async def front(self, workload: int, given: Input, cut: int) -> Computed:
        layers, stretch = self._layers, (given.digest, FROM_FILE, cut)
        # The input itself travels at cut 0, so a shard would spare the emulator nothing.
        if not (self._dialers and cut) or self._unit.mix.workloads[workload].synthetic:
            return await layers.front(workload, given, cut)
        if made := layers.recall(workload, stretch):
            return Computed(made)
        while usable := [name for name, dialer in self._dialers.items() if dialer.connected]:
            if computed := await self._ask(min(usable, key=self._loads.__getitem__), workload, given, cut):
                layers.keep(workload, stretch, computed.made)
                return computed
        return await layers.front(workload, given, cut)

    async def _ask(self, name: str, workload: int, given: Input, cut: int) -> Computed | None:
        """None if the shard has gone."""
        number, dialer = next(self._numbers), self._dialers[name]
        _, answer = self._open[number] = name, asyncio.Future()
        self._loads[name] += 1
        dialer.send(
            pack(
                "",
                encode_job(ShardJob(number, workload, cut)),
                self._layers.engine(workload).exact(given.prepared),
            )
        )
        while dialer.connected and not answer.done():
            await asyncio.wait([answer], timeout=SILENT_AFTER_S / 10)
        del self._open[number]
        self._loads[name] -= 1
        return answer.result() if answer.done() else None

    def _hear(self, frame: Frame) -> None:
        job = decode_job(frame.header)
        if (asked := self._open.get(job.number)) and not asked[1].done():
            asked[1].set_result(Computed(bytes(frame.payload) or None, job.took_s))
            _JOBS.labels(asked[0]).inc()

    def _take_back(self, name: str) -> None:
        """What was sent on an earlier connection is lost."""
        for shard, answer in self._open.values():
            if shard == name and not answer.done():
                answer.set_result(None)
